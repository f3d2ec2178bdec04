package pipeline

import (
	"fmt"
	"io"
	"time"

	"datastash/event"
	"datastash/internal/config/headerfilter"
	"datastash/internal/config/logstash"
	"datastash/plugin"
)

const conditionFailure = "_conditionfailure"

// step is a filter, an output or a chain of branches, as one worker has it.
type step struct {
	*pluginInstance
	filter plugin.Filter
	// headerFilter is the filter again, if it is one.
	headerFilter headerfilter.Filter
	binding      headerfilter.Binding
	// parser is that of this worker's copy of the filter.
	parser *plugin.Parser
	// options are the common ones that the filter leaves to the worker.
	options  FilterOptions
	output   *output
	branches []branch
	tests    []*logstash.Expr // of the branches
	// lookup, if set, covers the first branches, or else series: ifs in a row.
	lookup            *lookup
	series            []*step
	chosen, compacted []*event.Event
	// isSerial is set if the only branch takes one event at a time.
	isSerial bool
	// fileUsage is the last result of collectFileUsage.
	fileUsage fileUsage
}

type branch struct {
	test   test // nil for else
	body   []*step
	events []*event.Event
}

// compile makes a worker's own steps.
func (w *worker) compile(nodes []logstash.Node) (steps []*step, err error) {
	for _, node := range nodes {
		s := new(step)
		switch node := node.(type) {
		case *logstash.If:
			s.branches = make([]branch, len(node.Branches))
			for i, b := range node.Branches {
				if s.tests = append(s.tests, b.Test); b.Test != nil {
					s.branches[i].test, _ = compileTest(b.Test) // checked at load
				}
				if s.branches[i].body, err = w.compile(b.Body); err != nil {
					return nil, err
				}
			}
			s.lookup = newLookup(len(s.tests), func(i int) []*logstash.Expr { return s.tests[i : i+1] })
		case *logstash.Plugin:
			s.pluginInstance = w.instances[node]
			if s.output = s.asOutput; s.output != nil {
				break
			}
			if w.sample != nil && (s.traits.Effects || s.traits.Ordered) {
				continue
			}
			filter, err := w.newFilter(s.pluginInstance)
			if err != nil {
				return nil, err
			}
			if closer, ok := filter.(io.Closer); ok {
				w.closers = append(w.closers, closer)
			}
			s = newFilterStep(s.pluginInstance, filter)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func newFilterStep(instance *pluginInstance, filter plugin.Filter) *step {
	s := &step{pluginInstance: instance, filter: filter, parser: traitsOf[plugin.FilterTraits](filter).Parser, options: instance.common}
	s.headerFilter, _ = filter.(headerfilter.Filter)
	return s
}

// filter takes events through steps, and returns those that are left, with
// their forks, in order.
func (w *worker) filter(steps []*step, events []*event.Event) []*event.Event {
	for _, s := range steps {
		if len(events) == 0 {
			break
		}
		if s.filter != nil {
			events = w.apply(s, events)
			continue
		}
		if s.series != nil {
			events = w.filterSeries(s, events)
			continue
		}
		mark := w.batch.Step()
		if s.isSerial {
			for i := range events {
				w.filter(s.branches[0].body, events[i:i+1])
			}
			events = w.compactEvents(s, events, mark)
			continue
		}
		w.partitionByBranch(s, events, w.batch.Table)
		for i := range s.branches {
			w.filter(s.branches[i].body, s.branches[i].events)
		}
		events = w.compactEvents(s, events, mark)
	}
	return events
}

func (w *worker) compactEvents(s *step, events []*event.Event, mark uint32) []*event.Event {
	if !w.batch.Changed(mark) {
		return events
	}
	s.compacted, _ = w.batch.Settle(events, s.compacted, mark)
	return s.compacted
}

func (w *worker) apply(s *step, events []*event.Event) []*event.Event {
	b, began := &w.batch, time.Since(w.epoch)
	mark := b.Step()
	b.Events = events
	tracksRaw := w.tracksRaw(s.parser, events)
	if tracksRaw {
		w.hidden.BeforeParse(s.parser, events)
	}
	if s.headerFilter != nil && len(s.common.AddField) == 0 && s.common.removed != nil {
		// The filter need not set the fields that it removes, unless their values are tracked.
		s.binding.Removed, s.options.RemoveField = s.common.removed, nil
		if tracksRaw {
			s.binding.Removed, s.options.RemoveField = nil, s.common.RemoveField
		}
	}
	if s.traits.RetainsText && w.hidden.HasNotes() {
		w.hidden.RedactEarly(events)
		s.filter.Filter(b)
		w.hidden.RestoreRaw()
	} else if s.headerFilter == nil || w.bind(s, events) {
		s.filter.Filter(b)
	}
	if tracksRaw {
		w.hidden.AfterParse(s.parser, events)
	}
	if b.Skipped() {
		if s == w.sourceFields.omitter {
			w.sourceFields.restore(events)
		}
		w.recordUnfinished(s.pluginInstance)
		w.recordSkipped(s.pluginInstance, events)
	}
	w.applyErrorPolicy()
	left := w.compactEvents(s, events, mark)
	if s.options.decorates() {
		for _, e := range left {
			if e.Succeeded() {
				s.options.decorate(e)
			} else if s.traits.AlwaysRemoves {
				removeFields(e, s.common.RemoveField)
			}
		}
		w.applyErrorPolicy()
	}
	if w.sample == nil {
		s.meter.add(len(events), len(left), time.Since(w.epoch)-began)
	}
	return left
}

// partitionByBranch gives each event to the first branch whose test holds. An event for
// which a test has no answer takes no branch; if unsafe, it is rejected too.
func (w *worker) partitionByBranch(s *step, events []*event.Event, unsafe bool) {
	branches := s.branches
	for i := range branches {
		branches[i].events = branches[i].events[:0]
	}
	for _, e := range events {
		first := 0
		if s.lookup != nil {
			first = s.lookup.next(e, 0)
		}
		for i := first; i < len(branches); i++ {
			b, holds := &branches[i], true
			if b.test != nil {
				var err error
				if holds, err = b.test(e); err != nil && unsafe {
					e.Reject(conditionFailure, err)
					break
				} else if err != nil {
					e.Warn(conditionFailure)
					w.recordBypassed(e, branches[i:])
					break
				}
			}
			if holds {
				b.events = append(b.events, e)
				break
			}
		}
	}
	w.applyErrorPolicy()
}

// applyErrorPolicy rejects each event that is not safe to pass on, and counts
// the tags of the others.
func (w *worker) applyErrorPolicy() {
	for _, f := range w.batch.Failures {
		if f.Cause == nil && w.contract != nil {
			f.Cause = fmt.Errorf("a filter failed with the tag %s; to load such rows, test for that tag in the filters", f.Tag)
		}
		switch {
		case f.Event.Dropped():
		case f.Fatal:
			if w.fatal == nil || f.Event.Record < w.fatal.record {
				w.fatal = &rejectedRow{record: f.Event.Record, reason: f.Cause.Error()}
			}
			f.Event.Drop()
		case f.Cause != nil && (!w.keeps(f.Tag) || w.routing):
			w.rejectRecord(f.Event.Record, w.redactMessage(f.Event, f.Cause.Error()), f.Cause)
			f.Event.Drop()
			w.countRejected(f.Event.Record)
		default:
			w.tagged = append(w.tagged, f)
		}
	}
	w.batch.Failures = w.batch.Failures[:0]
}

func (w *worker) keeps(tag string) bool {
	keep, known := w.kept[tag]
	if !known {
		keep = w.OnError == Keep || w.testsTag(tag)
		w.kept[tag] = keep
	}
	return keep
}
