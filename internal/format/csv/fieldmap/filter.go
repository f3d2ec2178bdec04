package fieldmap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"datastash/event"
	"datastash/internal/config/headerfilter"
	"datastash/internal/format/csv"
	"datastash/plugin"
)

const (
	parseFailure      = "_csvparsefailure"
	conversionFailure = "_csvconversionfailure"
)

// Filter is one worker's use of a Spec.
type Filter struct {
	spec *Spec
	headerfilter.Binding
	// layout is that of Binding.Layout.
	layout *Layout

	splitter csv.Splitter
	extra    []column // for cells without a name, by position
	shortcut shortcut
	// eventLayout is the last layout of records outside a file's table, and
	// checkedGiven that of Spec.Columns, once it is checked against the usage.
	eventLayout, checkedGiven *Layout
}

// NewFilter returns a filter for one worker.
func (s *Spec) NewFilter() *Filter {
	return &Filter{spec: s, splitter: csv.Splitter{Dialect: s.Dialect}}
}

// Spec implements headerfilter.Filter.
func (f *Filter) Spec() headerfilter.Spec { return f.spec }

// Bind implements headerfilter.Filter.
func (f *Filter) Bind(binding *headerfilter.Binding) {
	f.Binding, f.layout = *binding, getLayout(binding.Layout)
	f.splitter.Dialect = f.spec.Dialect
	if f.layout != nil {
		f.splitter.Dialect = f.layout.syntax.Dialect
	}
	f.Header = cmp.Or(f.Header, &f.spec.header)
}

// Traits implements the planner's question.
func (f *Filter) Traits() plugin.FilterTraits {
	sources := []*event.Path{f.spec.Source}
	return plugin.FilterTraits{Reads: sources, Parser: &plugin.Parser{Sources: sources, Target: f.spec.Target, Declared: f.spec.Columns, Redact: f.redact}}
}

// Filter implements plugin.Filter.
func (f *Filter) Filter(b *event.Batch) {
	if f.shortcut.without != f.Removed {
		f.shortcut.layout = nil
	}
	f.splitter.Reset()
	f.splitter.Strict = f.layout == nil && !f.IsTable
	f.splitter.StrayQuotes = f.splitter.Separator == "\t"
	for events := f.readUsual(b.Events); len(events) > 0; events = f.readUsual(events[1:]) {
		switch err := f.read(events[0]); {
		case err == errReorderedHeader, f.IsTable && f.eventLayout != nil && err != nil && err == f.eventLayout.err:
			events[0].Abort(err)
			for _, later := range events[1:] {
				later.Drop()
			}
			return
		case err != nil:
			events[0].Reject(parseFailure, err)
		}
	}
}

// readUsual is read for a file's rows that are like the last to take the
// shortcut. It returns the events from the first that is not.
func (f *Filter) readUsual(events []*event.Event) []*event.Event {
	s, layout := &f.shortcut, f.layout
	key, _ := f.spec.Source.Key()
	source := slices.Index(s.keys, key)
	if layout == nil || source < 0 || layout.Trailing > 0 {
		return events
	}
	for i, e := range events {
		if !s.fits(e, layout) {
			return events[i:]
		}
		record, _ := e.Fields[source].Value.Str()
		marks, doubled := f.splitter.Mark(record)
		if marks.Len() != len(layout.columns) || f.spec.SkipHeader && (doubled || layout.mayRepeat(marks, record)) {
			return events[i:]
		}
		if start, end, _ := marks.Cell(0); layout.repeated != nil && layout.mayBeRepeatedHeader(record[start:end]) {
			return events[i:]
		}
		if layout.headerGuard != nil && layout.headerGuard.mayBeHeader(marks, record) {
			return events[i:]
		}
		fields := s.room(e)
		fillMarked(fields, s.set, marks, record)
		for i := 0; doubled && i < len(fields); i++ {
			if text, ok := fields[i].Value.Str(); ok {
				fields[i].Value = event.String(f.splitter.Undouble(text))
			}
		}
		if len(s.converted) > 0 {
			f.convert(e)
		}
	}
	return nil
}

func (f *Filter) convert(e *event.Event) {
	if f.shortcut.convert(e) {
		return
	}
	if e.Warn(conversionFailure); f.Removed != nil {
		e.DeleteAll(f.Removed)
	}
}

func (f *Filter) read(e *event.Event) error {
	source := e.Get(f.spec.Source)
	record, ok := source.Str()
	if f.layout == nil {
		record = csv.Trim(record)
	}
	switch {
	case source.IsNull():
		e.Skip()
		return nil
	case !ok:
		return fmt.Errorf("%s holds %s, not text", f.spec.Source, source.Kind())
	case record != "":
	case f.spec.Consume:
		e.Drop()
		return nil
	case f.spec.SkipEmptyRows:
		if e.Skip(); !e.HasTag("_csvskippedemptyfield") {
			e.AddTag("_csvskippedemptyfield")
		}
		return nil
	default:
		return errors.New("the row is empty; skip_empty_rows lets such rows pass")
	}
	cells, err := f.layout.splitRecord(&f.splitter, record)
	if err != nil {
		return err
	}
	layout := f.layout
	if layout == nil {
		layout = f.layoutFor(cells)
		f.eventLayout = cmp.Or(layout, f.eventLayout)
	}
	switch {
	case layout == nil, f.spec.SkipHeader && layout.repeats(cells), layout.isRepeatedHeader(cells):
		e.Drop()
		return nil
	case layout.err != nil:
		return layout.err
	}
	if cells, err = layout.trimRow(cells); err != nil {
		return err
	}
	if layout.headerGuard != nil && layout.headerGuard.isReordered(cells) {
		return errReorderedHeader
	}
	if f.spec.Consume {
		e.Remove(f.spec.Source)
	}
	if len(cells) == len(layout.columns) && !f.spec.SkipEmpty && (f.shortcut.fits(e, layout) || f.shortcut.find(e, layout, f.Removed)) {
		f.shortcut.fill(e, cells)
		f.convert(e)
		return nil
	}
	if err = f.setAll(e, layout, cells); err != nil && f.spec.Consume {
		e.Put(event.MessageKey, source)
	} else if err == nil && f.Removed != nil {
		e.DeleteAll(f.Removed)
	}
	return err
}

// layoutFor finds the layout of a record that probing has not seen. It returns
// nil if the record is the header.
func (f *Filter) layoutFor(cells []csv.Cell) *Layout {
	if !f.spec.Detects() {
		if f.checkedGiven == nil {
			f.checkedGiven = f.checkLayout(f.spec.givenLayout(), "", nil)
		}
		return f.checkedGiven
	}
	if f.Header.Load() == nil {
		f.WaitForTurn()
	}
	if known := f.Header.Load(); known != nil {
		return getLayout(known)
	}
	names, isRow, err := f.FindHeader(csv.CloneTexts(cells))
	checkedSource := ""
	if f.spec.ReadsMessage() {
		checkedSource = "the header"
	}
	layout := f.checkLayout(f.spec.fromHeader(names), checkedSource, err)
	f.Header.Store(layout.describe())
	if isRow {
		return nil
	}
	return layout
}

// checkLayout stores in layout why its rows cannot be read, which may be err.
func (f *Filter) checkLayout(layout *Layout, source string, err error) *Layout {
	layout.err = cmp.Or(err, f.spec.applyUsage(f.GetUsage(), layout, source))
	if f.IsTable && f.spec.Ragged != "keep" {
		layout.Width = len(layout.columns)
	}
	return layout
}

func (f *Filter) setAll(e *event.Event, layout *Layout, cells []csv.Cell) error {
	converted, older := true, event.Object{Fields: e.Fields}
	for i, cell := range cells {
		c := f.columnAt(layout, i)
		if c.path == nil || f.spec.SkipEmpty && cell.Text == "" {
			continue
		}
		v, ok := event.String(cell.Text), true
		if cell.Null() {
			v = event.Null()
		} else if c.convert != nil {
			v, ok = c.convert.apply(cell.Text, layout)
		}
		converted = converted && ok
		// Only the fields from before can be in the way of a plain column, so a
		// wide row need not be searched again for each cell.
		isNew := !layout.tangled && c.key != (event.Key{}) && (i < len(layout.columns) || !layout.keys[c.key]) && older.Lookup(c.key) == nil
		if isNew {
			e.Append(c.key, v)
		} else if err := e.Set(c.path, v); err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	if !converted {
		e.Warn(conversionFailure)
	}
	return nil
}

func (f *Filter) columnAt(layout *Layout, i int) *column {
	if i < len(layout.columns) {
		return &layout.columns[i]
	}
	for len(f.extra) <= i {
		f.extra = append(f.extra, f.spec.unnamed(len(f.extra)))
	}
	return &f.extra[i]
}
