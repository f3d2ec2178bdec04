package importer

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"datastash/event"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// A file appears only when it is complete, so the first pass can write it on speculation, with the
// columns of one block. If all rows turn out to have those, and none is rejected, the second
// pass is not needed. Otherwise the file is discarded, and the import goes on as usual.

// speculationID is the plugin.Source.ID of a speculation's rows.
const speculationID = "speculation"

// speculation is the output of the first pass over a job's only source. The pass's goroutines share it.
type speculation struct {
	in          *inspection
	isAbandoned atomic.Bool

	// start sets guess, the job as one block shows it, and its contract and output.
	start    sync.Once
	guess    *Job
	contract *contract
	output   plugin.Output

	mu sync.Mutex
	// waiting holds the blocks after the one at nextOffset, by offset. spare holds the chunks of those that are written.
	waiting    map[int64]encodedBlock
	nextOffset int64
	spare      []*plugin.Chunk
	counts     pipeline.Counts
}

// encodedBlock is the rows of the records up to the offset end.
type encodedBlock struct {
	chunk *plugin.Chunk
	end   int64
}

// newSpeculation returns the speculation for p, or nil if there can be none.
func (in *inspection) newSpeculation(p *SourceRange) *speculation {
	o, description := in.options, p.Reader.Describe()
	_, decodesRows := p.Reader.(format.RowDecoder)
	isPossible := o.Configure != nil && in.hasOneSource && o.destination.Lookup().HasSameEncoding != nil && !o.destination.Audit &&
		in.keys == nil && !in.transformsLater && description.HeaderError == "" && (decodesRows || description.Columns == nil)
	if !isPossible {
		return nil
	}
	return &speculation{in: in, waiting: map[int64]encodedBlock{}, nextOffset: description.Start.Offset}
}

// open guesses the job from some rows, and opens its output. The usual passes report any error again.
func (s *speculation) open(ctx context.Context, block *format.Block, rows []format.Row) error {
	part, job := *s.in.Parts[0], *s.in.Job
	job.Parts = []*SourceRange{&part}
	sample := &inspection{Job: &job, options: s.in.options, transformer: s.in.transformer}
	columns, err := sample.collectColumns(ctx, block, rows)
	if err != nil {
		return err
	}
	sample.mergeColumns(0, columns)
	s.guess = sample.finish()
	if err := errors.Join(s.in.options.Configure(s.guess), s.guess.checkColumns()); err != nil {
		return err
	}
	table, target, err := s.guess.newTarget(false)
	if err != nil {
		return err
	}
	s.contract, s.output = s.guess.newContract(table, target), target.Output
	if err := s.contract.bind(&part, speculationID); err != nil {
		return err
	}
	return s.output.(plugin.Opener).Open(ctx)
}

// collectColumns returns the columns that some rows of the only part give.
func (in *inspection) collectColumns(ctx context.Context, block *format.Block, rows []format.Row) ([]Column, error) {
	p := in.Parts[0]
	if in.transformer != nil {
		collection, err := in.newCollection(0, p)
		if err != nil {
			return nil, err
		}
		err = collection.newVisitor(ctx, nil)(block, rows)
		columns, errFinish := collection.finish()
		return columns, errors.Join(err, errFinish)
	}
	description := p.Reader.Describe()
	cellFormat, err := in.newCellFormat(description)
	collector := schema.NewCollector(&cellFormat, description.TextCells, description.Keys())
	err = errors.Join(err, format.Collect(collector, block, rows))
	return p.nameColumns(collector.Columns(), description.Keys(), description.Columns == nil, new(exampleSet)), err
}

// speculator is one goroutine's use of a speculation.
type speculator struct {
	*speculation
	decode  func(*event.Event, *format.Row)
	batch   event.Batch
	filter  plugin.Filter
	encoder plugin.Encoder
	// chunk and blockCounts are those of the current block.
	chunk       *plugin.Chunk
	blockCounts pipeline.Counts
}

// newVisitor returns a visitor that writes the rows. newCollector returns the visitor that it runs on each block. If the
// rows have transforms, that one gives their results to its argument.
func (s *speculation) newVisitor(ctx context.Context, newCollector func(func(*transformedBatch)) format.Visitor) format.Visitor {
	w := &speculator{speculation: s, decode: newRowDecoder(s.in.Parts[0].Reader)}
	collect := newCollector(w.addTransformed)
	return func(block *format.Block, rows []format.Row) error {
		s.start.Do(func() { s.isAbandoned.Store(s.open(ctx, block, rows) != nil) })
		if slices.ContainsFunc(rows, func(row format.Row) bool { return row.Issue != nil && row.Issue.Action == format.Reject }) {
			s.isAbandoned.Store(true)
		}
		if w.encoder == nil && !s.isAbandoned.Load() {
			w.filter, w.encoder, w.chunk = s.contract.newFilter(), s.output.Encoder(), new(plugin.Chunk)
		}
		w.blockCounts = pipeline.Counts{Read: int64(len(rows))}
		if err := collect(block, rows); err != nil || s.isAbandoned.Load() {
			return err
		}
		if s.in.transformer == nil {
			w.addRows(rows)
		}
		w.writeBlock(ctx, block)
		return nil
	}
}

func (w *speculator) addRows(rows []format.Row) {
	for some := range slices.Chunk(rows, filterBatchRows) {
		w.batch.Reset()
		for i := range some {
			if some[i].IsLoaded() {
				w.decode(w.batch.NewEvent(), &some[i])
			}
		}
		w.addEvents(&w.batch, w.batch.Events)
	}
}

func (w *speculator) addTransformed(b *transformedBatch) {
	if len(b.reasons) > 0 {
		w.isAbandoned.Store(true)
	}
	w.blockCounts.Added += int64(b.batch.Made() - len(b.records))
	w.addEvents(b.batch, b.events)
}

// addEvents applies the contract to events, which are of batch, and encodes them.
func (w *speculator) addEvents(batch *event.Batch, events []*event.Event) {
	if w.isAbandoned.Load() {
		return
	}
	batch.Events, batch.SourceID = events, speculationID
	w.filter.Filter(batch)
	chunk, isRejected := w.chunk, len(batch.Failures) > 0
	for i := 0; i < len(events) && !isRejected; i++ {
		isRejected = w.encoder.Encode(chunk, events[i]) != nil
		chunk.Rows = slices.Grow(chunk.Rows, 1)[:len(chunk.Rows)+1]
		chunk.Rows[len(chunk.Rows)-1].End = len(chunk.Data)
	}
	w.blockCounts.Written += int64(len(events))
	w.blockCounts.EscapedFormulas += int64(batch.EscapedFormulas)
	batch.EscapedFormulas, batch.Failures = 0, batch.Failures[:0]
	if isRejected {
		w.isAbandoned.Store(true)
	}
}

// writeBlock writes the chunk of block once those before it are written, and takes another.
func (w *speculator) writeBlock(ctx context.Context, block *format.Block) {
	if w.isAbandoned.Load() {
		return
	}
	if sealer, ok := w.encoder.(plugin.Sealer); ok {
		sealer.Seal(w.chunk)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts.Add(w.blockCounts)
	if block.Offset < w.nextOffset { // a row that the reader has withheld
		w.isAbandoned.CompareAndSwap(false, len(w.chunk.Rows) > 0)
		return
	}
	w.waiting[block.Offset] = encodedBlock{w.chunk, block.Offset + int64(len(block.Text))}
	for next, isReady := w.waiting[w.nextOffset]; isReady; next, isReady = w.waiting[w.nextOffset] {
		if len(next.chunk.Rows) > 0 && w.output.Write(ctx, &plugin.Delivery{Chunks: []*plugin.Chunk{next.chunk}}) != nil {
			w.isAbandoned.Store(true)
		}
		delete(w.waiting, w.nextOffset)
		next.chunk.Data, next.chunk.Rows = next.chunk.Data[:0], next.chunk.Rows[:0]
		w.nextOffset, w.spare = next.end, append(w.spare, next.chunk)
	}
	if w.chunk = new(plugin.Chunk); len(w.spare) > 0 {
		w.chunk, w.spare = w.spare[len(w.spare)-1], w.spare[:len(w.spare)-1]
	}
}

// isConfirmed reports whether the output is what the second pass of j would write.
func (s *speculation) isConfirmed(j *Job) bool {
	p := j.Parts[0]
	if s.guess == nil || s.isAbandoned.Load() || len(s.waiting) > 0 || s.nextOffset != p.To || !hasFinalRowDecoding(p.Reader) ||
		!slices.Equal(p.Keys, s.guess.Parts[0].Keys) || !slices.Equal(p.Fields, s.guess.Parts[0].Fields) {
		return false
	}
	for i, actual := range j.Columns {
		guess := s.guess.Columns[i]
		hasSameType := guess.Type.Kind == actual.Type.Kind && guess.Type.Zoned == actual.Type.Zoned && j.Destination.Lookup().HasSameEncoding(guess.Type, actual.Type)
		isReadAlike := guess.Stats.IsReadLike(&actual.Stats) && s.guess.Parts[0].DateOrders[i] == p.DateOrders[i]
		if guess.Name != actual.Name || guess.Skip != actual.Skip || !actual.Skip && (!hasSameType || actual.Type.Kind != schema.Text && !isReadAlike) {
			return false
		}
	}
	return true
}

// finish publishes the output, and returns the counts.
func (s *speculation) finish(ctx context.Context, p *SourceRange) (pipeline.Progress, error) {
	counts := s.counts
	counts.Read += int64(p.Reader.Describe().SkippedCount)
	counts.Dropped = counts.Read + counts.Added - counts.Written
	if err := p.CheckUnchanged(ctx); err != nil {
		return pipeline.Progress{}, p.WrapError(err)
	}
	if err := s.output.(plugin.Finisher).Finish(ctx); err != nil {
		return pipeline.Progress{}, err
	}
	return pipeline.Progress{Counts: counts}, nil
}

// close discards the output, unless it is published.
func (s *speculation) close() error {
	if s == nil || s.output == nil {
		return nil
	}
	output := s.output
	s.output, s.guess = nil, nil
	return output.(io.Closer).Close()
}

// newRowDecoder returns one goroutine's function that fills an event from a loaded row of a Scan without ScanOptions.Shallow.
func newRowDecoder(reader format.Reader) func(*event.Event, *format.Row) {
	if decoder, ok := reader.(format.RowDecoder); ok {
		return decoder.NewRowDecoder()
	}
	return func(e *event.Event, row *format.Row) { e.Fields = append(e.Fields, row.Fields...) }
}

func hasFinalRowDecoding(reader format.Reader) bool {
	decoder, ok := reader.(format.RowDecoder)
	return !ok || decoder.HasFinalRowDecoding()
}
