package sqlpoll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/murmur3"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

const blockBytes = 128 << 10

// maxSeenInBlock keeps the positions that go with blocks small.
const maxSeenInBlock = 2048

// poll is one run of the statement, through its pages and broken connections.
type poll struct {
	*Input
	sink plugin.Sink

	columns []column
	// tracked is the index of the tracking column, or -1.
	tracked int
	// times are the columns that the block's codec knows to hold times.
	times  []event.Key
	isTime []bool

	// earlier are the rows that a poll before delivered, and repeated those that
	// this one sent before the statement started anew.
	earlier, repeated hashes
	sent              journal
	// started is set once the statement has begun to give its rows.
	started bool
	// rows counts those of the current result, and fresh all that were sent.
	rows, fresh int64

	// next is the position after the rows so far. high is its value, if hasHigh.
	next    position
	last    []byte
	high    mark
	hasHigh bool
	// sorted holds while no row with a lower value can follow. safe is the last
	// position that went with a block.
	sorted bool
	safe   position
}

func newPoll(in *Input, sink plugin.Sink) *poll {
	p := &poll{Input: in, sink: sink, next: in.position, safe: in.position, last: []byte(in.position.Last)}
	p.next.Seen = slices.Clone(p.next.Seen)
	p.high, p.hasHigh = parseMark(p.next.Last, p.next.Time)
	p.sorted = in.store != nil && in.Column != "" && in.Statement.revisits() && in.Statement.sortsBy(in.Column)
	if in.store != nil && in.Column == "" {
		began := time.Now()
		if in.Statement.revisits() {
			began = began.Truncate(time.Second) // A column of whole seconds dates a row before it was written.
		}
		p.last, p.high = []byte(in.formatInstant(began)), mark{whole: began.Unix(), nanos: began.Nanosecond()}
		p.next.Time, p.next.Revisit, p.next.Seen = true, true, nil
	}
	return p
}

func (p *poll) read(ctx context.Context) error {
	revisit := p.position.Revisit && p.Statement.revisits()
	if err := p.readPages(ctx, revisit); err != nil {
		return err
	}
	limited := p.Statement.limit == 0 && p.PageSize == 0 && p.Statement.has("limit", "fetch")
	if !revisit || !limited || p.fresh > 0 || p.rows == 0 {
		return nil
	}
	// The rows that were passed over may have used up the statement's limit.
	tied := p.rows
	if err := p.readPages(ctx, false); err != nil || p.fresh == 0 {
		return err
	}
	p.warnOnce("the statement's limit is no more than the %d rows that share one value of %s, so others with that value may be missed; "+
		"end the statement with LIMIT and a plain number, or leave the limit out", tied, p.Column)
	return nil
}

func (p *poll) readPages(ctx context.Context, revisit bool) error {
	values := maps.Clone(p.Parameters)
	values[LastValue], p.earlier = p.value(p.position), newHashes(p.position.Seen)
	for offset := int64(0); ; offset += p.PageSize {
		if p.started = false; p.PageSize > 0 {
			values["offset"], values["size"] = event.Int(offset), event.Int(p.PageSize)
		}
		sql, args := p.Statement.render(values, revisit, len(p.position.Seen)/8)
		p.env.Log.Debug(fmt.Sprintf("running %s with :%s at %s", sql, LastValue, values[LastValue]))
		if err := p.db.Read(ctx, sql, args, p); err != nil || p.PageSize == 0 || p.rows != p.PageSize {
			return err
		}
		p.sent.close()
		p.sent, p.repeated = journal{}, hashes{}
	}
}

// Start takes the columns of a result.
func (p *poll) Start(names []string) (err error) {
	if p.started {
		p.earlier = newHashes(p.position.Seen)
		if p.repeated, err = p.sent.all(); err != nil {
			return err
		}
	}
	if err := p.flush(); err != nil {
		return err
	}
	p.started, p.rows, p.tracked, p.columns = true, 0, -1, nil
	p.times, p.isTime, p.block.Codec = nil, make([]bool, len(names)), p.newCodec(nil)
	for i, name := range names {
		if strings.EqualFold(name, p.Column) {
			p.tracked = i
		}
		if p.Lowercase {
			name = strings.ToLower(name)
		}
		if slices.ContainsFunc(p.columns, func(c column) bool { return c.name == name }) {
			p.warnOnce("the result has two columns named %q, and only the last is kept; rename one with AS", name)
		}
		p.columns = append(p.columns, newColumn(i, name, p.Charset(name)))
	}
	if p.store != nil && p.Column != "" && p.tracked < 0 {
		return fmt.Errorf("the result has no column %q to track; it has %s", p.Column, schema.Postgres.QuoteAll(names))
	}
	return nil
}

// Row adds a row to the block, unless it has been sent before.
func (p *poll) Row(row []sqldb.Datum) error {
	p.rows++
	b := &p.block
	start := len(b.Data)
	b.Data = p.appendRecord(b.Data, p.columns, row)
	hash := murmur3.Sum64(b.Data[start:])
	if earlier := p.earlier.take(hash); earlier || p.repeated.take(hash) {
		if b.Data = b.Data[:start]; earlier && p.Column == "" && slices.ContainsFunc(row, p.isRecent) {
			p.see(hash)
		}
		return nil
	}
	if len(b.Data)-start > plugin.MaxRecord {
		b.Data = b.Data[:start]
		return fmt.Errorf("row %d is longer than %d MB, which is the limit", p.rows, plugin.MaxRecord>>20)
	}
	if err := p.track(row, hash); err != nil {
		b.Data = b.Data[:start]
		return err
	}
	b.Ends = append(b.Ends, int32(len(b.Data)))
	for i, d := range row {
		if d.ValueType == sqldb.TypeTime && !p.isTime[i] {
			p.isTime[i], p.times = true, append(p.times, event.KeyOf(p.columns[i].name))
			b.Codec = p.newCodec(p.times)
		}
	}
	p.fresh++
	if err := p.sent.add(hash); err != nil || len(b.Data) < blockBytes {
		return err
	}
	return p.flush()
}

// track moves the next position past a row.
func (p *poll) track(row []sqldb.Datum, hash uint64) error {
	switch {
	case p.store == nil:
		return nil
	case p.Column == "":
		if slices.ContainsFunc(row, p.isRecent) {
			p.see(hash)
		}
		return nil
	case row[p.tracked].ValueType == sqldb.TypeNull:
		return nil
	}
	text := mem.String(row[p.tracked].Text)
	isTime := looksLikeDate(text) || row[p.tracked].ValueType == sqldb.TypeTime
	m, ok := parseMark(text, isTime)
	switch {
	case !ok && row[p.tracked].ValueType == sqldb.TypeTime:
		return nil // such as infinity, or MySQL's 0000-00-00
	case !ok || p.hasHigh && isTime != p.next.Time:
		return fmt.Errorf("the tracking column %q must hold only numbers or only times, but has %s", p.Column, schema.Excerpt(text))
	}
	switch order := m.compare(p.high); {
	case order > 0 || !p.hasHigh:
		p.last, p.high, p.hasHigh = append(p.last[:0], text...), m, true
		p.next.Time, p.next.Revisit, p.next.Seen = isTime, p.Statement.revisits(), p.next.Seen[:0]
		fallthrough
	case order == 0:
		p.see(hash)
	case p.sorted:
		p.sorted, p.safe = false, p.position // The positions so far went too far.
		p.block.Position = plugin.Position{Store: p.store, Key: positionKey, Value: p.safe.encode()}
	}
	return nil
}

// isRecent reports whether a value is a time that the next poll will ask for.
func (p *poll) isRecent(d sqldb.Datum) bool {
	if d.ValueType != sqldb.TypeTime && d.ValueType != sqldb.TypeText {
		return false
	}
	t, ok := p.Zone.parse(mem.String(d.Text))
	return ok && t.Unix() >= p.high.whole && time.Until(t) < time.Minute
}

func (p *poll) see(hash uint64) {
	if !p.next.Revisit || !p.Statement.revisits() {
		return
	}
	if p.next.Seen = le.AppendUint64(p.next.Seen, hash); len(p.next.Seen) > 8*maxSeen {
		p.next.Revisit, p.next.Seen = false, p.next.Seen[:0]
	}
}

func (p *poll) reached() position {
	next := p.next
	next.Last, next.Seen = string(p.last), slices.Clone(next.Seen)
	return next
}

// flush sends the block, with its position if one may resume there.
func (p *poll) flush() error {
	if len(p.block.Ends) == 0 {
		return nil
	}
	if p.sorted && p.next.Revisit && len(p.next.Seen) <= 8*maxSeenInBlock {
		p.safe = p.reached()
		p.block.Position = plugin.Position{Store: p.store, Key: positionKey, Value: p.safe.encode()}
	}
	return p.send()
}

func (p *poll) send() error {
	b := &p.block
	err := p.sink.Send(*b)
	b.Offset, b.Line = b.Offset+int64(len(b.Data)), b.Line+int64(len(b.Ends))
	b.Data, b.Ends, b.Position = b.Data[:0], b.Ends[:0], plugin.Position{}
	return err
}

// finish sends what is left, and saves the position once all is delivered.
func (p *poll) finish(complete bool) (err error) {
	if complete && p.store != nil && len(p.block.Ends) > 0 {
		p.block.Position = plugin.Position{Store: p.store, Key: positionKey, Value: p.reached().encode()}
		err = p.send()
	} else {
		err = p.flush()
	}
	if err == nil {
		err = p.sink.Drain()
	}
	if err != nil || p.store == nil {
		return err
	}
	if !complete {
		return p.save(p.safe)
	}
	if p.fresh > maxSeen && !p.next.Revisit && p.Statement.revisits() {
		p.warnOnce("over %d rows share the last value, %s, so a row that gets the same value later will be missed", maxSeen, p.last)
	}
	return p.save(p.reached())
}
