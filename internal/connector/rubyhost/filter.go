package rubyhost

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"datastash/event"
	"datastash/plugin"
)

// maxStallCount is the number of crashes and timeouts in a row after which the cause is not the events'.
const maxStallCount = 10

// workerFilter is one worker's copy of a Program.
type workerFilter struct {
	*Program
	// fields are the only ones to send, unless sendsAll is set.
	fields   []*event.Path
	keys     []event.Key
	sendsAll bool
	hasRun   bool

	events  []*event.Event
	request []byte
}

// NewFilter returns a copy of the program, a plugin.FlushingFilter if its definition says so.
func (p *Program) NewFilter() plugin.Filter {
	f := &workerFilter{Program: p}
	if p.Aggregation != nil && p.IsFlushed {
		return flushingFilter{f}
	}
	return f
}

// Traits declares what the analysis has found.
func (f *workerFilter) Traits() plugin.FilterTraits { return f.Usage.traits() }

// Close ends the pipeline's processes, if this is the last filter that uses them.
func (f *workerFilter) Close() error {
	if f.hasRun {
		f.hasRun = false
		f.pool.addUsers(-1)
	}
	return nil
}

// prepare runs once the config is complete, since another aggregate filter may name the timestamp field.
func (f *workerFilter) prepare() {
	if f.hasRun {
		return
	}
	f.hasRun = true
	f.pool.addUsers(1)
	usage := f.Usage
	for _, other := range FindAggregations(f.env) {
		if f.Aggregation != nil && other.TimeoutTimestampField != "" {
			usage.Reads = append(slices.Clip(usage.Reads), other.TimeoutTimestampField)
		}
	}
	f.fields, f.sendsAll, f.keys = usage.findNeededFields(), usage.ReadsAny, nil
	for _, field := range f.fields {
		f.keys = append(f.keys, event.KeyOf(field.Names()[0]))
	}
}

// Filter sends the batch as one request. After a crash it sends the rest singly,
// until it has found the event that causes it.
func (f *workerFilter) Filter(b *event.Batch) {
	f.prepare()
	f.events = f.events[:0]
	for _, e := range b.Events {
		if f.TaskID != nil && f.TaskID.Text(e) == f.TaskID.String() {
			e.Skip()
		} else {
			f.events = append(f.events, e)
		}
	}
	for pending, limit := f.events, len(f.events); len(pending) > 0; {
		sent := pending[:min(limit, len(pending))]
		results, crash, err := f.exchange(b, f.encodeRequest(sent))
		for i, result := range results[:min(len(results), len(sent))] {
			f.apply(sent[i], result.Array())
		}
		pending = pending[min(len(results), len(sent)):]
		switch {
		case crash == nil || len(pending) == 0:
		case len(sent) > 1 && !errors.Is(crash, errUnresponsive):
			limit = 1
		default:
			f.rejectStalled(pending[0], crash)
			pending, limit = pending[1:], len(pending)
		}
		if err == nil && f.stallCount.Load() >= maxStallCount {
			err = fmt.Errorf("the filter %s crashed or exceeded code_timeout on %d events in a row", f.env.ID, maxStallCount)
		}
		if err != nil {
			f.env.FailRun(err)
			for _, e := range pending {
				e.Drop()
			}
			return
		}
	}
}

// exchange runs a request on a process of the pool. crash is set if that process
// ended, and err if the run cannot go on.
func (f *workerFilter) exchange(b *event.Batch, request []byte) (results []event.Value, crash, err error) {
	if err := f.env.RunContext().Err(); err != nil {
		return nil, nil, err
	}
	if f.pool.isStateful {
		f.pool.exclusive.Lock()
		defer f.pool.exclusive.Unlock()
	}
	process, err := f.pool.acquire(b)
	if err != nil {
		return nil, nil, err
	}
	results, crash = process.exchange(b, request, f.Timeout)
	switch {
	case crash == nil:
		f.pool.release(process)
	case FindAggregations(f.env) != nil:
		return nil, nil, fmt.Errorf("%w; the run stops, since the maps of the aggregate filter are lost", crash)
	default:
		f.env.Log.Warn(crash.Error() + "; it starts again, with new @variables")
	}
	return results, crash, nil
}

func (f *workerFilter) encodeRequest(events []*event.Event) []byte {
	dst := append(strconv.AppendInt(append(f.request[:0], `["filter",`...), int64(f.index), 10), ",["...)
	for _, e := range events {
		dst = append(closeList(f.appendEvent(append(dst, '{'), e), '}'), ',')
	}
	dst = closeList(dst, ']')
	if f.TaskID != nil {
		dst = append(dst, ",["...)
		for _, e := range events {
			dst = append(event.AppendJSONString(dst, f.TaskID.Text(e)), ',')
		}
		dst = closeList(dst, ']')
	}
	f.request = append(dst, "]\n"...)
	return f.request
}

func (f *workerFilter) appendEvent(dst []byte, e *event.Event) []byte {
	if f.sendsAll {
		return appendFields(appendFields(dst, e.Fields...), event.Field{Key: event.MetadataKey, Value: event.Hash(e.Metadata())})
	}
	for i, path := range f.fields {
		if v := e.Find(path); v != nil {
			dst = appendFields(dst, event.Field{Key: f.keys[i], Value: *v})
		}
	}
	return dst
}

// apply makes the changes of a result to e. Those before an exception stay, as in Logstash.
func (f *workerFilter) apply(e *event.Event, result []event.Value) {
	b, failure := e.Batch(), f.readMessages(e, result)
	for operation := range slices.Chunk(result, 3) {
		switch operation[0].Int() {
		case opSet:
			if err := e.Set(decodePath(b, operation[1]), decodeValue(operation[2])); err != nil {
				e.Reject(f.Tag, err)
				return
			}
		case opRemove:
			e.Remove(decodePath(b, operation[1]))
		case opCancel:
			e.Drop()
		case opSkip:
			e.Skip()
		case opEmit:
			fork := e.ForkWith(func(event.Field) event.Value { return event.Null() })
			replaceFields(fork, operation[2])
			fork.Skip()
		}
	}
	if failure != nil && failure.isTimeout {
		f.rejectStalled(e, failure)
		return
	}
	if f.stallCount.Load() != 0 {
		f.stallCount.Store(0)
	}
	if failure != nil {
		f.fail(e, failure)
	}
}

func replaceFields(e *event.Event, fields event.Value) {
	e.Fields, e.Metadata().Fields = e.Fields[:0], nil
	e.Absorb(decodeValue(fields).Object())
}

func (f *workerFilter) rejectStalled(e *event.Event, cause error) {
	f.stallCount.Add(1)
	e.Reject(f.Tag, cause)
}

func (f *workerFilter) fail(e *event.Event, failure *codeError) {
	if _, isLogged := f.loggedFailures.LoadOrStore(failure.origin, true); !isLogged {
		f.env.Log.Warn(fmt.Sprintf("the filter %s raised %v", f.env.ID, failure))
	}
	if f.TagsMessage {
		e.AddTag(f.Tag + ": " + failure.message)
	}
	if e.Batch().Table { // the code may have stopped before it masked a column
		e.Reject(f.Tag, fmt.Errorf("%s: %w", f.env.ID, failure))
	} else {
		e.Fail(f.Tag)
	}
}

// flushingFilter is an aggregate filter that pushes or saves its maps.
type flushingFilter struct{ *workerFilter }

func (f flushingFilter) Flush(b *event.Batch, isFinal bool) {
	f.prepare()
	results, _, err := f.exchange(b, fmt.Appendf(nil, "[\"flush\",%d,%t]\n", f.index, isFinal))
	for _, result := range results {
		if failure := f.readMessages(nil, result.Array()); failure != nil {
			err = fmt.Errorf("the filter %s cannot push or save a map: %w", f.env.ID, failure)
		}
		for operation := range slices.Chunk(result.Array(), 3) {
			if operation[0].Int() == opEmit {
				replaceFields(b.NewEvent(), operation[2])
			}
		}
	}
	if err != nil {
		f.env.FailRun(err)
	}
}
