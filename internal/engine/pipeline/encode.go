package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"datastash/event"
	"datastash/plugin"
)

// encode routes the events that came through the filters, and has each of
// their outputs encode them.
func (w *worker) encode(events []*event.Event) {
	task := w.task
	branching := slices.ContainsFunc(w.outputSteps, func(s *step) bool { return s.output == nil })
	if branching {
		w.route(events)
	}
	if w.contract == nil {
		w.protectHidden(events, branching)
	}
	if w.fatal != nil || len(w.rejected) > 0 && w.OnError == Fail {
		events = w.stopEarly(events)
	}
	last, sibling := -1, 0
	for _, e := range events {
		if sibling++; e.Record != last {
			last, sibling = e.Record, 0
		}
		if len(w.rejected) > 0 && slices.Contains(w.rejected, e.Record) {
			if !e.Dropped() {
				task.counts.SetAside++
			}
			continue
		}
		if sibling < w.resumedEvents && e.Record == w.resumedRecord {
			task.counts.Added-- // an earlier run has delivered and counted it
			continue
		}
		if sibling > 0 {
			if w.forkBytes > maxFragmentBytes && w.canFragment(e.Record) {
				w.deliverFragment(e.Record, sibling)
				if task.err != nil {
					return
				}
			}
			w.forkBytes += estimateSize(event.Hash(&e.Object))
		}
		targets := w.outputs
		if branching {
			targets = w.targets[e.Index]
		}
		if replay := task.source.Replay; replay != nil && replay.Output != "" {
			targets = w.replayTargets(e, sibling, replay, targets)
		}
		rejectedCount := len(task.rejectedRows)
		for _, o := range targets {
			w.encodeFor(o, e, sibling)
		}
		if len(task.rejectedRows) > rejectedCount {
			task.counts.SetAside++
		} else if len(targets) > 0 {
			task.counts.Written++
		}
	}
	for _, f := range w.tagged {
		if !slices.Contains(w.rejected, f.Event.Record) {
			task.counts.countTag(f.Tag, 1)
		}
	}
}

// route finds each event's outputs. One whose conditions fail goes to none:
// it is rejected, since passing it on would lose it.
func (w *worker) route(events []*event.Event) {
	for i, e := range events {
		if e.Index = i; i == len(w.targets) {
			w.targets = append(w.targets, nil)
		}
		w.targets[i] = w.targets[i][:0]
	}
	w.routing = true
	w.routeSteps(w.outputSteps, events)
	w.routing = false
}

func (w *worker) routeSteps(steps []*step, events []*event.Event) {
	for _, s := range steps {
		if s.output != nil {
			for _, e := range events {
				w.targets[e.Index] = append(w.targets[e.Index], s.output)
			}
		} else if len(events) > 0 {
			w.batch.Step()
			w.partitionByBranch(s, events, true)
			for i := range s.branches {
				w.routeSteps(s.branches[i].body, s.branches[i].events)
			}
		}
	}
}

// replayTargets keeps a row that one output rejected from reaching the others again.
func (w *worker) replayTargets(e *event.Event, sibling int, replay *plugin.Replay, targets []*output) []*output {
	named := func(o *output) bool { return o.env.ID == replay.Output }
	if replay.Sibling >= 0 && sibling != replay.Sibling {
		return nil
	}
	if i := slices.IndexFunc(targets, named); i >= 0 {
		return targets[i : i+1]
	}
	if len(w.outputs) == 1 {
		return targets
	}
	if !slices.ContainsFunc(w.outputs, named) {
		w.task.rejectedRows = append(w.task.rejectedRows, rejectedRow{record: e.Record, sibling: sibling, output: replay.Output,
			reason: fmt.Sprintf("the row is for the output %s, which this config lacks; give an output id => %[1]q", replay.Output)})
		w.task.counts.SetAside++
	}
	return nil
}

func (w *worker) encodeFor(o *output, e *event.Event, sibling int) {
	chunk := w.open[o.destination]
	if chunk == nil || chunk.output != o {
		// Outputs with one destination alternate chunks, to preserve input order.
		w.seal(o.destination)
		chunk = w.task.newChunk(o)
		w.open[o.destination] = chunk
	}
	start := len(chunk.Data)
	err := w.encoders[o.index].Encode(&chunk.Chunk, e)
	escapedCount := w.batch.EscapedFormulas
	w.batch.EscapedFormulas = 0
	if err != nil {
		chunk.Data = chunk.Data[:start]
		w.task.rejectedRows = append(w.task.rejectedRows, rejectedRow{record: e.Record, sibling: sibling, output: o.env.ID, reason: err.Error(), cause: err})
		return
	}
	// Set one by one, since copying a whole Row waits for the stores before it.
	chunk.Rows = slices.Grow(chunk.Rows, 1)[:len(chunk.Rows)+1]
	row := &chunk.Rows[len(chunk.Rows)-1]
	row.Offset, row.Record, row.Sibling, row.End, row.Route, row.Refusal = e.Offset, int32(e.Record), int32(sibling), len(chunk.Data), chunk.Route, ""
	row.EscapedFormulas = escapedCount
	w.task.counts.EscapedFormulas += int64(escapedCount)
}

func (w *worker) sealChunks() {
	for destination := range w.open {
		w.seal(destination)
	}
}

func (w *worker) seal(destination int) {
	if chunk := w.open[destination]; chunk != nil && len(chunk.Rows) > 0 {
		chunk.Position, chunk.End = w.task.position, w.task.end
		if sealer, ok := w.encoders[chunk.output.index].(plugin.Sealer); ok {
			sealer.Seal(&chunk.Chunk)
		}
	}
	w.open[destination] = nil
}

// stopEarly ends the task before its fatal record or, for --on-error fail, its
// first rejected one. That record stays unread, so a later run begins with it.
func (w *worker) stopEarly(events []*event.Event) []*event.Event {
	task, first := w.task, w.fatal
	if len(w.rejected) > 0 && w.OnError == Fail {
		rejected := slices.MinFunc(task.rejectedRows[len(task.rejectedRows)-len(w.rejected):], func(row, b rejectedRow) int { return cmp.Compare(row.record, b.record) })
		if first == nil || rejected.record < first.record {
			first = &rejected
		}
	}
	task.end = task.markAt(first.record)
	if task.positionAt != nil && task.tracker == nil {
		task.position.Value = task.positionAt(task.end)
	}
	first.line = task.end.Line + 1
	task.err = newStopError(task, *first)
	if first == w.fatal {
		task.err = fmt.Errorf("%s:%d: %s", task.source.Name, first.line, first.reason)
	}
	// The records from there on were never read, as far as the counts go.
	isLater := func(record int) bool { return record >= first.record }
	isLaterEvent := func(e *event.Event) bool { return isLater(e.Record) }
	if i := slices.IndexFunc(w.decoded, isLaterEvent); i >= 0 {
		task.counts.Read -= int64(len(w.decoded) - i)
	}
	task.rejectedRows = slices.DeleteFunc(task.rejectedRows, func(row rejectedRow) bool { return isLater(row.record) })
	countedBefore := len(w.counted)
	w.counted = slices.DeleteFunc(w.counted, isLater)
	task.counts.SetAside -= int64(countedBefore - len(w.counted))
	w.rejected, w.undecoded = slices.DeleteFunc(w.rejected, isLater), slices.DeleteFunc(w.undecoded, isLater)
	return slices.DeleteFunc(slices.Clone(events), isLaterEvent)
}

func newStopError(task *blockTask, row rejectedRow) error {
	return fmt.Errorf("%s:%d: %s (the run stops here because of --on-error fail)", task.source.Name, row.line, row.reason)
}
