package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/config/fieldusage"
	"datastash/internal/config/headerfilter"
	"datastash/plugin"
)

// Whether a file is a table depends on which header filter its lines reach, and
// its header is the first record to get there. So the planner tries the file's
// prefix on a copy of the filters, before any block of it is cut.

// table is a source whose records are the rows of a header filter.
type table struct {
	// dialect is that of the first rows. It is nil during a probe.
	dialect headerfilter.Dialect
	layouts map[headerfilter.Spec]*headerfilter.Layout
	// first is the layout of the first rows, or nil if only the run can find it.
	first *headerfilter.Layout
	// width is that of all layouts, or 0.
	width int
	// skip holds the offsets of records that are no rows, the greatest of which is lastSkip.
	skip     []int64
	lastSkip int64
	// dropped holds those of skip that count as dropped rows.
	dropped []int64
}

func (t *table) skips(record string, offset int64) bool {
	if t.dialect == nil {
		return strings.TrimSpace(record) == ""
	}
	return t.dialect.IsBlank(record) || offset <= t.lastSkip && slices.Contains(t.skip, offset)
}

// prober is the worker that tries prefixes. One probe runs at a time.
type prober struct {
	sync.Mutex
	worker *worker
}

// sample is the result of one probe.
type sample struct {
	filters []*filterSample
	// rowCount records reached a header filter; passedCount came through all filters without.
	rowCount, passedCount int
}

// filterSample holds the rows that reached one header filter.
type filterSample struct {
	step  *step
	rows  []headerfilter.Row
	usage *fieldusage.Usage
	// first is the first row's event, until usage is collected for it.
	first *event.Event
}

// take adds events to the sample of the filter s, and drops them.
func (s *sample) take(at *step, events []*event.Event) {
	index := slices.IndexFunc(s.filters, func(f *filterSample) bool { return f.step == at })
	if index < 0 {
		index, s.filters = len(s.filters), append(s.filters, &filterSample{step: at, first: events[0], rows: make([]headerfilter.Row, 0, min(len(events), headerfilter.SampleRows))})
	}
	f := s.filters[index]
	for _, e := range events {
		text, isText := e.Get(messagePath).Str()
		if isText && !at.headerFilter.Spec().IsBlank(text) && len(f.rows) < headerfilter.SampleRows {
			f.rows = append(f.rows, headerfilter.Row{Text: strings.Clone(text), Offset: e.Offset})
		}
		s.rowCount++
		e.Drop()
	}
}

// findLineReader returns a header filter that a stream's lines may reach, or nil.
func (r *runner) findLineReader(config plugin.StreamConfig) headerfilter.Spec {
	codec := config.Codec
	switch {
	case codec.NewCutter != nil || !codec.Text:
	case codec.NewFilter != nil:
		if filter, ok := codec.NewFilter().(headerfilter.Filter); ok {
			return filter.Spec()
		}
	case config.Table && len(r.lineReaders) > 0:
		return r.lineReaders[0].headerSpec
	}
	return nil
}

// runSample takes the first records of text through the filters. text starts at from.
func (r *runner) runSample(f sourceContext, text string, ends []int32, from plugin.Mark) (found sample, err error) {
	r.prober.Lock()
	defer r.prober.Unlock()
	if r.prober.worker == nil {
		if r.prober.worker, err = r.newWorker(true); err != nil {
			return found, err
		}
	}
	w := r.prober.worker
	f.table = new(table) // the rows are to look as a table's do, whatever they turn out to be
	task := &blockTask{sourceContext: f, data: mem.Bytes(text), ends: ends, offset: from.Offset}
	w.task, *w.sample = task, sample{}
	w.checked, w.valid = len(ends), true // a header is one in any charset
	w.sourceFields.prepare(&task.sourceContext, nil)
	for first := 0; first < len(ends) && max(w.sample.rowCount, w.sample.passedCount) < headerfilter.SampleRows; {
		var events []*event.Event
		events, first = w.decode(first)
		w.sample.passedCount += len(w.filter(w.filterSteps, events))
		for _, at := range w.sample.filters {
			if at.first != nil {
				at.usage, at.first = r.collectFileUsage(at.step, at.first), nil
			}
		}
	}
	found = *w.sample
	found.filters = slices.DeleteFunc(found.filters, func(at *filterSample) bool { return len(at.rows) == 0 })
	slices.SortFunc(found.filters, func(a, b *filterSample) int { return cmp.Compare(a.rows[0].Offset, b.rows[0].Offset) })
	for _, at := range found.filters {
		line, counted := from.Line+1, 0
		for i := range at.rows {
			start := int(at.rows[i].Offset - from.Offset)
			line += f.countLines(text[counted:start])
			at.rows[i].Line, counted = line, start
		}
	}
	return found, nil
}

// probe finds the table that text starts, if it does. passedCount is the number
// of records that were seen to be no rows.
func (r *runner) probe(f sourceContext, text string, from plugin.Mark, final bool) (t *table, passedCount int, err error) {
	ends := plugin.LineCutter(f.delimiter).Cut(nil, text, final)
	found, err := r.runSample(f, text, ends, from)
	if err != nil || len(found.filters) == 0 {
		return nil, found.passedCount, err
	}
	t = &table{dialect: found.filters[0].step.headerFilter.Spec(), layouts: map[headerfilter.Spec]*headerfilter.Layout{}}
	// Cut again, now that the dialect is known. Each sample may show the dialect and the width better.
	maySpanLines, isFound := t.dialect.MaySpanLines(text), false
	for range 2 {
		if maySpanLines {
			previous := ends
			ends = t.dialect.NewCutter(f.delimiter, t.width).Cut(nil, text, final)
			if !slices.Equal(ends, previous) {
				if found, err = r.runSample(f, text, ends, from); err != nil {
					return nil, 0, err
				}
			} else if isFound {
				break
			}
		}
		previousWidth := t.width
		if isFound, err = t.detectLayouts(f.source.Name, found); err != nil || !isFound {
			return nil, found.passedCount, err
		}
		if t.width == previousWidth || !maySpanLines {
			break
		}
	}
	for _, layout := range t.layouts {
		for _, warning := range layout.Warnings {
			r.warnOnce(f.source.Name, warning)
		}
	}
	return t, 0, nil
}

// detectLayouts sets the layout of each filter, and reports whether the sample starts a table.
func (t *table) detectLayouts(file string, found sample) (isFound bool, err error) {
	t.first, t.skip, t.dropped, t.width = nil, nil, nil, 0
	for _, at := range found.filters {
		// A stateful filter is left out of a probe, yet may drop any line. It must
		// see them all, so the header is the first record to pass it in the run.
		if at.step.followsStateful {
			isFound = true
			continue
		}
		spec := at.step.headerFilter.Spec()
		layout, err := spec.DetectLayout(file, at.rows, at.usage)
		if err != nil {
			return false, err
		}
		if layout == nil {
			continue
		}
		if !isFound {
			t.first, t.dialect, t.width, isFound = layout, layout.Dialect, layout.Width, true
		} else if layout.Width != t.width {
			t.width = 0
		}
		t.layouts[spec], t.skip = layout, append(t.skip, layout.Skip...)
		t.dropped = append(t.dropped, layout.Dropped...)
	}
	t.lastSkip = slices.Max(append(t.skip, -1))
	return isFound, nil
}

// bindReplay makes a table of rows from a rejects file, as they were before.
func (s *sink) bindReplay(f *sourceContext, text string, ends []int32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replayed.source == f.source && s.replayed.table != nil {
		f.table = s.replayed.table
		return nil
	}
	found, err := s.runSample(*f, text, ends, plugin.Mark{})
	if err != nil || len(found.filters) == 0 {
		return err
	}
	at := found.filters[0]
	spec := at.step.headerFilter.Spec()
	layout, err := spec.RestoreLayout(f.source.Columns, f.source.Replay.Width, f.source.Replay.Dialect, at.usage)
	f.table = &table{dialect: spec, layouts: map[headerfilter.Spec]*headerfilter.Layout{spec: layout}, first: layout, lastSkip: -1}
	if layout != nil {
		f.table.dialect = layout.Dialect
	}
	s.replayed = *f
	return err
}

// bind tells a header filter what is known of the task's source. It reports false
// if the events were instead taken as a sample.
func (w *worker) bind(s *step, events []*event.Event) bool {
	task, spec, binding := w.task, s.headerFilter.Spec(), &s.binding
	if w.sample != nil && spec.ReadsMessage() {
		w.sample.take(s, events)
		return false
	}
	binding.Layout, binding.Header = nil, nil
	binding.IsTable = task.table != nil && spec.ReadsMessage() && s.followsStateful
	if task.table != nil {
		binding.Layout = task.table.layouts[spec]
	}
	if w.sample != nil {
		binding.Header = new(headerSlot)
	} else if task.headers != nil {
		binding.Header = task.headers.of(spec)
	}
	if binding.WaitForTurn == nil {
		binding.WaitForTurn = w.waitForEarlierTasks
		binding.FindHeader = func(row []string) ([]string, bool, error) { return w.findHeader(s, row) }
		binding.GetUsage = func() *fieldusage.Usage { return w.collectFileUsage(s, w.batch.Events[0]) }
	}
	if binding.Layout != nil && binding.Layout.MayBeTotals != nil {
		w.warnOfTotals(binding.Layout, events)
	}
	s.headerFilter.Bind(binding)
	return true
}

// findFooter returns the offsets of the totals and notes that end both the task's block and its file.
func (w *worker) findFooter() (offsets []int64) {
	task := w.task
	if task.table == nil || task.table.first == nil || task.table.first.Footer == nil || !task.source.File {
		return nil
	}
	footer, text := task.table.first.Footer, mem.String(task.data)
	for i := len(task.ends) - 1; i >= 0; i-- {
		record, offset := task.trim(text[task.start(i):task.ends[i]]), task.offsetOf(i)
		if task.table.skips(record, offset) {
			continue
		}
		if offsets == nil && !footer.MayEnd(record) {
			break
		}
		warning := footer.Find(task.line+1+task.countLines(text[:task.start(i)]), record)
		if warning == "" {
			break
		}
		w.warnOnce(task.source.Name, warning)
		offsets = append(offsets, offset)
	}
	return offsets
}

// footerRecords is how many records at the end of a block are tested for totals.
const footerRecords = 8

// warnOfTotals logs a totals row that the probe did not verify. A file's last
// records are also a block's last, so no other record is tested.
func (w *worker) warnOfTotals(layout *headerfilter.Layout, events []*event.Event) {
	task := w.task
	for _, e := range slices.Backward(events) {
		if e.Record < len(task.ends)-footerRecords {
			return
		}
		if record, _ := e.Get(messagePath).Str(); layout.MayBeTotals(record) {
			line := task.line + 1 + task.countLines(mem.String(task.data[:task.start(e.Record)]))
			w.Log.Warn("this row looks like totals, but is read as data, since its numbers are not known to be the sums; "+
				"codec => table checks them against the whole file", "file", task.source.Name, "line", line)
			return
		}
	}
}

func (w *worker) waitForEarlierTasks() {
	if w.sample == nil && w.limiter != nil {
		_ = w.limiter.waitForDelivery(w.task.seq - 1) // after a failure, the task is not delivered
	}
}

func (w *worker) findHeader(s *step, row []string) (names []string, isRow bool, err error) {
	switch {
	case w.task.headers == nil || w.sample != nil:
		return row, true, nil
	case s.env == nil:
		return w.task.headers.find(w.task, "codec", row)
	}
	return w.task.headers.find(w.task, s.env.ID, row)
}
