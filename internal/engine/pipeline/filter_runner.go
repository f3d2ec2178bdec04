package pipeline

import (
	"context"
	"errors"
	"slices"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/internal/config/logstash"
	"datastash/plugin"
)

// FilterRunner takes table rows through a plan's filters outside a run, as type
// inference does. One goroutine at a time may use it.
type FilterRunner struct {
	worker *worker
	// reasons has those of the last batch's rejected records, by offset.
	reasons map[int64]string
}

// NewFilterRunner returns a runner with its own copy of each filter. The first ctx is that of all runners.
func (p *Plan) NewFilterRunner(ctx context.Context) (*FilterRunner, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runContext == nil {
		p.stopping.Store(true) // the run is finite
		ctx, cancel := context.WithCancelCause(ctx)
		p.runContext, p.failRun = ctx, cancel
	}
	w, err := (&runner{Plan: p}).newWorker(false)
	w.task = &blockTask{sourceContext: sourceContext{source: new(plugin.Source), codec: new(plugin.Codec)}}
	return &FilterRunner{w, map[int64]string{}}, err
}

// NewBatch invalidates the last batch's events, and returns an empty batch of the source sourceID.
func (f *FilterRunner) NewBatch(sourceID string) *event.Batch {
	w := f.worker
	w.resetBatch()
	w.batch.Table, w.batch.SourceID, w.task.rejectedRows = true, sourceID, w.task.rejectedRows[:0]
	return &w.batch
}

// Run filters the events of the batch that are not dropped, each of which must have its index as its
// Origin.Record. It returns those that would be delivered, and the reason for each rejected record, by offset.
func (f *FilterRunner) Run() (events []*event.Event, reasons map[int64]string, err error) {
	w := f.worker
	w.decoded, events = w.batch.Events, w.batch.Events
	if slices.ContainsFunc(events, (*event.Event).Dropped) {
		events = slices.DeleteFunc(slices.Clone(events), (*event.Event).Dropped)
	}
	events = w.filter(w.filterSteps, events)
	w.protectHidden(events, false)
	clear(f.reasons)
	for _, row := range w.task.rejectedRows {
		f.reasons[w.decoded[row.record].Offset] = row.reason
	}
	if len(w.rejected) > 0 {
		events = slices.DeleteFunc(slices.Clone(events), func(e *event.Event) bool { return slices.Contains(w.rejected, e.Record) })
	}
	if w.fatal != nil {
		return nil, nil, errors.New(w.fatal.reason)
	}
	return events, f.reasons, context.Cause(w.runContext)
}

// Close closes the filters.
func (f *FilterRunner) Close() { f.worker.closeFilters() }

// FieldUsage returns what the plan's filters do to fields.
func (p *Plan) FieldUsage() *fieldusage.Usage { return p.getUsage() }

// AddFilter adds a filter that is no registered plugin. build makes each worker's copy.
func (p *Plan) AddFilter(name string, traits plugin.FilterTraits, build func() (plugin.Filter, error)) {
	instance := p.newInstance(plugin.KindFilter, &logstash.Plugin{Name: name})
	if filter, err := build(); p.recordBuildError(err) {
		instance.spare, instance.newCopy, instance.traits, instance.hasTraits = filter, build, traits, true
		p.filters = append(p.filters, instance)
		p.config.Filters = append(p.config.Filters, instance.block)
	}
}

// FindFilter returns the name of the first filter whose traits match, or "".
func (p *Plan) FindFilter(matches func(plugin.FilterTraits) bool) string {
	for _, instance := range p.filters {
		if matches(instance.traits) {
			return instance.name
		}
	}
	return ""
}
