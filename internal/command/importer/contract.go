package importer

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/command/importer/destination"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// RejectTag marks the rows that an import rejects.
const RejectTag = "_importfailure"

// contract gives each row the job's columns, in order, under their names and in
// the destination's encoding. It rejects a row with a value that its column does not take.
type contract struct {
	job *Job
	destination.RowEncoding
	// fields names the loaded columns in the events that it makes.
	fields []string
	// cellFormat is how the destination reads cells, if it does.
	cellFormat *schema.Format
	addsAudit  bool
	// bindings holds the *sourceBinding of each plugin.Source.ID.
	bindings sync.Map
}

// sourceBinding maps the events of one source. Workers share it.
type sourceBinding struct {
	columns []columnBinding
	// isInPlace is set if the events have the columns already, of which only those in edited change.
	isInPlace bool
	edited    []*columnBinding
	isSparse  bool
	// indexes finds a column by its key in the source's events; all lists every index.
	indexes map[event.Key]int
	all     []int
	audit   *auditValues
	// schema is nil unless the job has a Table Schema.
	schema *schemaBinding
}

// columnBinding is one field of the resulting events.
type columnBinding struct {
	key event.Key
	// from is its key in the source's events, and index its usual index there, or negative if the source lacks it.
	from  event.Key
	index int
	rule  schema.Rule
	// checksCells applies the rule to text, and checksValues to any value. converts keeps the result.
	checksCells, checksValues, converts bool
	// hasNulls is set if the job names texts that are null.
	hasNulls bool
}

func newEmptyContract() plugin.Filter { return plugin.FilterFunc(func(*event.Event) {}) }

// bind prepares the contract for the events of p, whose plugin.Source.ID is id.
func (c *contract) bind(p *SourceRange, id string) error {
	description := p.Reader.Describe()
	cellFormat, err := c.job.newCellFormat(description)
	keys, sourceIndexes := p.indexFields()
	hasCells := description.TextCells
	b := &sourceBinding{isSparse: c.Sparse && !hasCells, indexes: map[event.Key]int{}, isInPlace: p.Keys == nil && len(keys) == len(c.fields)}
	convertsAll := c.Typed || !hasCells || c.cellFormat != nil && c.cellFormat.DecimalComma != cellFormat.DecimalComma
	for i, column := range c.job.getLoadedColumns() {
		kind := column.Type.Kind
		cb := columnBinding{key: event.KeyOf(c.fields[i]), index: sourceIndexes[foldName(column.Field)] - 1, rule: schema.Rule{Type: column.Type, Sized: column.Sized, Format: &cellFormat}}
		if cb.index >= 0 {
			cb.from = event.KeyOf(keys[cb.index])
			b.indexes[cb.from] = i
			cb.rule.Format = cellFormat.ForColumn(keys[cb.index])
		}
		isTyped := kind != schema.Text && kind != schema.Null
		cb.converts = isTyped && (convertsAll || c.cellFormat != nil && cb.rule.Format != &cellFormat)
		cb.hasNulls = len(c.job.Nulls) > 0
		if extended, isExtended := cb.rule.Format.WithStats(&column.Stats, kind); isTyped && isExtended {
			// Outputs that parse cells know neither null markers nor notations.
			cb.rule.Format, cb.converts = extended, cb.converts || c.cellFormat != nil || column.Declared
		}
		if order, ok := p.DateOrders[cb.index]; ok && kind.IsTime() {
			cb.rule.Format, cb.converts = cb.rule.Format.In(order), cb.converts || c.cellFormat != nil
		}
		if column.Declared && kind.IsNumber() && c.cellFormat != nil && c.cellFormat.DecimalPoint != cellFormat.DecimalPoint {
			cb.converts = true
		}
		// Values that have types of their own keep them, except in columns that the user retyped.
		cb.checksValues = column.Declared || !hasCells && cb.rule.Format.HasDateFormat() && kind.IsTime()
		cb.checksCells = cb.checksValues
		if hasCells {
			cb.checksCells = cb.converts || column.Sized || isTyped && column.Declared && c.cellFormat == nil
		}
		if column.SchemaField > 0 { // the schema has cast its values
			cb.checksCells, cb.checksValues, cb.hasNulls = false, false, false
		}
		b.isInPlace = b.isInPlace && cb.index == i
		b.columns, b.all = append(b.columns, cb), append(b.all, i)
	}
	for i := range b.columns {
		if cb := &b.columns[i]; cb.checksCells || cb.checksValues || cb.hasNulls || cb.key != cb.from {
			b.edited = append(b.edited, cb)
		}
	}
	if c.addsAudit {
		b.audit = newAuditValues(p.Name, id)
	}
	if c.job.Schema != nil {
		b.schema = c.job.bindSchema(p)
	}
	c.bindings.Store(id, b)
	return err
}

// indexFields returns the keys of the events of p, and 1 + the index there of each folded Column.Field.
func (p *SourceRange) indexFields() (keys []string, indexes map[string]int) {
	if keys = p.Keys; keys == nil {
		keys = p.Reader.Describe().Keys()
	}
	indexes = make(map[string]int, len(p.Fields))
	for i, field := range p.Fields[:min(len(p.Fields), len(keys))] {
		indexes[foldName(field)] = i + 1
	}
	return keys, indexes
}

func (c *contract) newFilter() plugin.Filter { return &contractFilter{contract: c} }

// contractFilter is one worker's use of a contract.
type contractFilter struct {
	*contract
	source  event.Object
	indexes []int
	// checker is for the source of the last batch.
	checker *rowChecker
}

func (f *contractFilter) Filter(batch *event.Batch) {
	stored, _ := f.bindings.Load(batch.SourceID)
	b := stored.(*sourceBinding)
	if b.schema != nil {
		if f.checker == nil || f.checker.schemaBinding != b.schema {
			f.checker = b.schema.newChecker()
		}
		f.checker.offset = -1 // after a rewind, a record may come twice in a row
	}
	for _, e := range batch.Events {
		var issue *format.RowIssue
		if b.schema != nil {
			issue = f.checker.enforce(e, f.ParsesCells)
		}
		switch {
		case issue != nil:
		case len(e.Fields) == len(b.columns) && (b.isInPlace || b.hasColumnOrder(e)):
			issue = b.editInPlace(e)
		default:
			issue = f.rebuild(b, e)
		}
		if issue != nil {
			e.Reject(RejectTag, issue)
		} else if b.audit != nil {
			b.audit.addTo(e)
		}
	}
}

// hasColumnOrder reports whether each field of e is at the index of its column.
func (b *sourceBinding) hasColumnOrder(e *event.Event) bool {
	for i := range b.columns {
		if column := &b.columns[i]; column.index != i || column.from != e.Fields[i].Key {
			return false
		}
	}
	return true
}

func (b *sourceBinding) editInPlace(e *event.Event) *format.RowIssue {
	for _, column := range b.edited {
		field := &e.Fields[column.index]
		field.Key = column.key
		if issue := column.check(e.Batch(), &field.Value); issue != nil {
			return issue
		}
	}
	return nil
}

func (f *contractFilter) rebuild(b *sourceBinding, e *event.Event) *format.RowIssue {
	f.source.Fields, e.Fields = append(f.source.Fields[:0], e.Fields...), e.Fields[:0]
	source, next := f.source.Fields, 0
	for _, index := range f.selectColumns(b) {
		column := &b.columns[index]
		var value *event.Value
		switch { // rows mostly have their keys in the columns' order
		case column.index < 0:
		case next < len(source) && source[next].Key == column.from:
			value, next = &source[next].Value, next+1
		case column.index < len(source) && source[column.index].Key == column.from:
			value = &source[column.index].Value
		default:
			value = f.source.Lookup(column.from)
		}
		if value == nil {
			// An upsert leaves alone the columns that its source lacks.
			if !b.isSparse && (column.index >= 0 || len(f.job.Destination.Key) == 0) {
				e.Append(column.key, event.Null())
			}
			continue
		}
		if issue := column.check(e.Batch(), value); issue != nil {
			return issue
		}
		e.Append(column.key, *value)
	}
	return nil
}

// selectColumns lists the columns to fill, in order. A row with a few of many keys costs only those.
func (f *contractFilter) selectColumns(b *sourceBinding) []int {
	if !b.isSparse || len(b.columns) <= 4*len(f.source.Fields) {
		return b.all
	}
	f.indexes = f.indexes[:0]
	for _, field := range f.source.Fields {
		if index, ok := b.indexes[field.Key]; ok {
			f.indexes = append(f.indexes, index)
		}
	}
	slices.Sort(f.indexes)
	return f.indexes
}

// check applies the column's rule to a value, in place.
func (c *columnBinding) check(b *event.Batch, value *event.Value) *format.RowIssue {
	isText := value.Kind() == event.KindString
	if c.hasNulls && isText && c.rule.Format.IsNull(value.String()) {
		*value = event.Null()
	}
	if value.IsNull() || isText && !c.checksCells || !isText && !c.checksValues {
		return nil
	}
	text, rule, converts := b.Text(*value), &c.rule, c.converts
	if value.IsNumber() && rule.Format.DecimalComma && rule.Type.Kind.IsNumber() { // A transform has made it, with a decimal point.
		rule, converts = &schema.Rule{Type: rule.Type, Sized: rule.Sized, Format: &schema.Format{DecimalPoint: true}}, true
	}
	converted, err := rule.Coerce(b, text)
	switch {
	case err != nil:
		return &format.RowIssue{Code: format.InvalidValue, Column: c.key.String(), Cause: err}
	case converts:
		*value = converted
	default:
		*value = event.String(text)
	}
	return nil
}

// auditValues fills the audit columns of one source.
type auditValues struct {
	keys       [4]event.Key
	sourceID   string
	name, time event.Value
}

func newAuditValues(name, sourceID string) *auditValues {
	a := &auditValues{sourceID: sourceID, name: event.String(name), time: event.Time(time.Now().Truncate(time.Second))}
	for i, name := range []string{schema.TransactionID, schema.FileName, schema.ProcessedAt, schema.ModifiedDate} {
		a.keys[i] = event.KeyOf(name)
	}
	return a
}

func (a *auditValues) addTo(e *event.Event) {
	b := e.Batch()
	id := strconv.AppendInt(append(append(b.Buffer(len(a.sourceID)+20), a.sourceID...), '-'), e.Offset, 10)
	e.Append(a.keys[0], event.String(b.Keep(id)))
	e.Append(a.keys[1], a.name)
	e.Append(a.keys[2], a.time)
	e.Append(a.keys[3], a.time)
}
