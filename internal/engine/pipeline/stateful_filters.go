package pipeline

import (
	"slices"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/plugin"
)

const filterFlushInterval = time.Second

// flushedCodec is noted with a flushed event that is rejected, whose record is its JSON.
var flushedCodec = &plugin.Codec{Name: "json", Config: "json"}

// startFlushingFilters submits a flush task at each interval, if a filter is a
// plugin.FlushingFilter. stop submits the final one.
func (r *runner) startFlushingFilters() (stop func()) {
	if !slices.ContainsFunc(r.filters, func(instance *pluginInstance) bool { return instance.isFlusher }) {
		return func() {}
	}
	in := &input{pluginInstance: new(pluginInstance)}
	submit := func(isFinal bool) {
		task, err := r.limiter.acquire(0, 0)
		if err != nil {
			return // the run has failed
		}
		source := &plugin.Source{Name: "flushed events", ID: plugin.NewID()}
		task.sourceContext = sourceContext{input: in, source: source, codec: flushedCodec, delimiter: "\n"}
		task.isFlush, task.isFinalFlush = true, isFinal
		_ = r.limiter.submit(task) // the limiter closes after stop
	}
	var flushing sync.WaitGroup
	stopped := make(chan struct{})
	flushing.Go(func() {
		for {
			select {
			case <-time.After(filterFlushInterval):
				submit(false)
			case <-stopped:
				submit(true)
				return
			}
		}
	})
	return func() {
		close(stopped)
		flushing.Wait()
	}
}

// flushFilters flushes each plugin.FlushingFilter in steps, in config order. following
// are the steps that an event reaches after steps.
func (w *worker) flushFilters(steps, following []*step) {
	for i, s := range steps {
		flusher, isFlusher := s.filter.(plugin.FlushingFilter)
		if !isFlusher && s.filter != nil {
			continue
		}
		rest := slices.Concat(steps[i+1:], following)
		if isFlusher && w.task.err == nil {
			w.flushFilter(flusher, rest)
		}
		w.flushFilters(s.series, rest)
		for _, b := range s.branches {
			w.flushFilters(b.body, rest)
		}
	}
}

// flushFilter makes each flushed event a record of the task, and takes it through rest to the outputs.
func (w *worker) flushFilter(flusher plugin.FlushingFilter, rest []*step) {
	task, b := w.task, &w.batch
	w.resetBatch()
	b.Table, b.SourceID, b.Metadata = false, task.source.ID, nil
	flusher.Flush(b, task.isFinalFlush)
	w.decoded, b.Unfinished = b.Events, b.Unfinished[:0]
	for _, e := range w.decoded {
		e.Origin = event.Origin{Offset: int64(len(task.data)), Record: len(task.ends)}
		task.data = append(e.AppendJSON(task.data), '\n')
		task.ends = append(task.ends, int32(len(task.data)))
	}
	task.end = task.markAt(len(task.ends))
	w.applyErrorPolicy()
	w.encode(w.filter(rest, slices.DeleteFunc(slices.Clone(w.decoded), (*event.Event).Dropped)))
	// stopEarly subtracts from Read, but these events count as added.
	task.counts.Added += int64(b.Made()) + task.counts.Read
	task.counts.Read = 0
}

// refuseFlushers reports each plugin.FlushingFilter, for a plan in which every event must belong to a source row.
func (p *Plan) refuseFlushers() {
	for _, instance := range p.filters {
		if instance.isFlusher {
			p.problems.Add(diag.Errorf(instance.block.NameSpan, "this %s filter emits events that belong to no row, which an import cannot track", instance.name).
				WithHint("run it in a pipeline, with datastash -f"))
		}
	}
}

// groupSharedState makes one serial step of the steps from the first filter that
// shares state to the last, so that no result depends on the size of a batch.
func groupSharedState(steps []*step) []*step {
	first, last, total := 0, 0, 0
	for i, s := range steps {
		if count := countSharedState(s); count > 0 {
			if total == 0 {
				first = i
			}
			last, total = i, total+count
		}
	}
	if total < 2 {
		return steps
	}
	serial := &step{isSerial: true, branches: []branch{{body: steps[first : last+1]}}}
	return slices.Concat(steps[:first], []*step{serial}, steps[last+1:])
}

func countSharedState(s *step) (count int) {
	if s.filter != nil && s.traits.SharesState {
		return 1
	}
	for _, b := range s.branches {
		for _, inner := range b.body {
			count += countSharedState(inner)
		}
	}
	return count
}
