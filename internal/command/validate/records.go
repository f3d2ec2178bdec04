package validate

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
	"datastash/internal/storage"
)

// recordWorker checks some blocks of a table that is not delimited text.
type recordWorker struct {
	options     *Options
	description *format.Description
	cellFormat  *schema.Format
	collector   *schema.Collector
	found       *findings
	// checker is nil without a Table Schema.
	checker *rowChecker
	batch   event.Batch

	// columns has what is known of each key, and keys lists them in the order in which they came.
	columns map[event.Key]*recordColumn
	keys    []event.Key
	// fieldKeys has the key of each field of the Table Schema, or the zero Key.
	fieldKeys []event.Key

	// row is the current one, whose values are in fields.
	row        *format.Row
	fields     event.Object
	cellFields []event.Field
}

type recordColumn struct {
	// first is where the key first occurs.
	first Position
	// expected is its type in a saved reply, or nil.
	expected  *schema.Type
	name      string
	inference tableschema.Inference
}

// checkRecords checks a table that is not delimited text: each record that an
// import would reject is an error.
func checkRecords(ctx context.Context, reader format.Reader, object *storage.Object, o Options) (*Report, error) {
	description := reader.Describe()
	cellFormat, _ := description.NewCellFormat(o.DateFormat) // Options.Check has tried it
	workers := []*recordWorker{newRecordWorker(&o, description, &cellFormat)}
	summary, err := format.Scan(ctx, reader, object, format.ScanOptions{Workers: o.workers, BlockSize: o.blockSize, NewVisitor: func() format.Visitor {
		workers = append(workers, newRecordWorker(&o, description, &cellFormat))
		return workers[len(workers)-1].visit
	}})
	total := workers[0]
	var checkers []*rowChecker
	for _, other := range workers[1:] {
		total.merge(other)
		checkers = append(checkers, other.checker)
	}
	total.found.addScanError(summary, err)
	collected := total.collector.Columns()
	var keys []string
	for _, c := range collected {
		keys = append(keys, c.Key.String())
	}
	var columns []Column
	for i, name := range schema.Names(keys, schema.AuditNames()...) {
		stats := &collected[i].Stats
		column := Column{Column: stats.Column(name), Header: keys[i], Nulls: summary.RowCount - stats.Values()}
		if known := total.columns[collected[i].Key]; known != nil {
			column.inference = known.inference
		}
		columns = append(columns, column)
	}
	locate := func(index int) Position {
		if index < len(collected) && total.columns[collected[index].Key] != nil {
			return total.columns[collected[index].Key].first
		}
		return Position{Line: 1, Column: 1}
	}
	if e := o.enforcement; e != nil {
		e.checkColumns(total.found, columns, description.Columns == nil, locate)
		e.finish(total.found, columns, func(index int) *schema.Stats { return &collected[index].Stats }, checkers)
	} else if o.Schema.Columns != nil {
		compareNames(total.found, Error, "the schema", o.Schema.Columns, columns, locate)
		if description.Columns == nil { // keys have no order, and one that is absent is null
			delete(total.found.groups, groupKey{kind: ReorderedColumns, severity: Error})
			delete(total.found.groups, groupKey{kind: MissingColumn, severity: Error})
		}
	}
	report := newReport(object.Name, object.Charset, sniff.Dialect{}, columns)
	report.Rows, report.Layout.Format = summary.RowCount+summary.RejectedCount, description.Label
	total.found.addTo(report)
	return report, nil
}

func newRecordWorker(o *Options, description *format.Description, cellFormat *schema.Format) *recordWorker {
	w := &recordWorker{
		options: o, description: description, cellFormat: cellFormat, columns: map[event.Key]*recordColumn{},
		collector: schema.NewCollector(cellFormat, description.TextCells, description.Keys()), found: newFindings(cmp.Or(o.Repeats, DefaultRepeats)),
	}
	for _, key := range description.Keys() {
		w.cellFields = append(w.cellFields, event.Field{Key: event.KeyOf(key)})
	}
	if e := o.enforcement; e != nil {
		w.fieldKeys = make([]event.Key, len(e.schema.Fields))
		w.checker = e.newRowChecker(w.found, w.found.repeats, func(fieldIndex int) Position { return w.locateValue(w.fieldKeys[fieldIndex]) })
		w.checker.Batch = &w.batch
	}
	return w
}

func (w *recordWorker) merge(other *recordWorker) {
	w.collector.Merge(other.collector)
	w.found.merge(other.found, func(groupKey) int { return w.found.repeats })
	for key, column := range other.columns {
		own := w.columns[key]
		if own == nil {
			w.columns[key] = column
			continue
		}
		if own.inference.Merge(&column.inference); comparePositions(column.first, own.first) < 0 {
			own.first = column.first
		}
	}
}

func (w *recordWorker) visit(b *format.Block, rows []format.Row) error {
	if err := format.Collect(w.collector, b, rows); err != nil {
		return err
	}
	w.batch.Reset()
	checksValues := w.checker != nil || w.options.Schema.Columns != nil || w.options.InfersNotations
	for i := range rows {
		if row := &rows[i]; row.Issue != nil && row.Issue.Action == format.Reject {
			w.found.addIssue(row)
		} else if checksValues && row.IsLoaded() {
			w.setRow(row)
			w.checkRow(b.Offset + int64(row.Start))
		}
	}
	return nil
}

func (w *recordWorker) setRow(row *format.Row) {
	w.row, w.fields.Fields = row, row.Fields
	if row.Fields == nil {
		w.fields.Fields = w.cellFields[:min(len(w.cellFields), len(row.Cells))]
		for i := range w.fields.Fields {
			w.cellFields[i].Value = event.String(row.Cells[i].Text)
		}
	}
	knownCount := len(w.keys)
	for i, field := range w.fields.Fields {
		if (i >= len(w.keys) || w.keys[i] != field.Key) && w.columns[field.Key] == nil {
			w.addColumn(field.Key)
		}
	}
	if len(w.keys) > knownCount && w.checker != nil && !w.hasAllFieldKeys() {
		w.mapFields()
	}
}

func (w *recordWorker) addColumn(key event.Key) {
	column := &recordColumn{first: w.locateValue(key), name: schema.Normalize(key.String())}
	if expected := w.options.Schema.Columns; expected != nil {
		column.expected = expectedTypes([]Column{{Name: column.name}}, expected)[0]
	}
	w.columns[key], w.keys = column, append(w.keys, key)
}

// hasAllFieldKeys reports whether each field has a key of exactly its name, which no other key can replace.
func (w *recordWorker) hasAllFieldKeys() bool {
	return slices.EqualFunc(w.fieldKeys, w.checker.schema.Fields, func(key event.Key, f *tableschema.Field) bool {
		return key != event.Key{} && key.String() == f.Name
	})
}

func (w *recordWorker) mapFields() {
	columns := make([]tableschema.Column, len(w.keys))
	for i, key := range w.keys {
		columns[i].Names = []string{key.String()}
	}
	for field, index := range w.checker.schema.MapColumns(columns) {
		if w.fieldKeys[field] = (event.Key{}); index >= 0 {
			w.fieldKeys[field] = w.keys[index]
		}
	}
}

func (w *recordWorker) checkRow(offset int64) {
	if w.checker != nil {
		for index, key := range w.fieldKeys {
			if rule := w.checker.CheckProperty(index, w.fields.Lookup(key)); rule != "" {
				w.checker.reportViolation(index, rule)
			}
		}
		w.checker.checkKeys(w.row.Line, offset)
		return
	}
	for _, field := range w.fields.Fields {
		column, cellFormat := w.columns[field.Key], w.cellFormat.ForColumn(field.Key.String())
		if w.options.InfersNotations {
			column.inference.Add(field.Value, w.description.TextCells, cellFormat, &w.batch)
		}
		if column.expected != nil && !field.Value.IsNull() {
			cell := expectedCell{text: w.batch.Text(field.Value), column: column.name, expected: column.expected, format: cellFormat}
			cell.check(w.found, w.found.repeats, func() Position { return w.locateValue(field.Key) })
		}
	}
}

// locateValue finds the value of key in the current row, or else the whole record.
func (w *recordWorker) locateValue(key event.Key) Position {
	r := record{lineEnd: "\n"}
	r.set(w.row.Line, csv.Trim(w.row.Record))
	value := w.fields.Lookup(key)
	if value == nil {
		return r.whole()
	}
	if start, end, ok := findJSONValue(r.text, key.String()); ok {
		return r.locate(start, end)
	}
	if text := value.String(); text != "" && strings.Count(r.text, text) == 1 {
		start := strings.Index(r.text, text)
		return r.locate(start, start+len(text))
	}
	return r.whole()
}

// findJSONValue returns the offsets of a property's value, if text starts with a JSON object that has it.
func findJSONValue(text, name string) (start, end int, ok bool) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return 0, 0, false
	}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		isFound := err == nil && token.String() == name
		value, err := decoder.ReadValue()
		if err != nil {
			break
		}
		if end = int(decoder.InputOffset()); isFound {
			return end - len(value), end, true
		}
	}
	return 0, 0, false
}

func (f *findings) addIssue(row *format.Row) {
	kind := MalformedRecord
	if row.Issue.Code == format.InvalidText {
		kind = InvalidText
	}
	f.fail(kind, func() Problem {
		r := record{lineEnd: "\n"}
		r.set(row.Line, csv.Trim(row.Record))
		at := r.whole()
		if syntax, ok := errors.AsType[*event.JSONError](row.Issue); ok {
			at = r.locate(min(syntax.Offset, len(r.text)), min(syntax.Offset+1, len(r.text)))
		}
		return problem(at, "%v", row.Issue).withHint("correct or remove the record; an import sets it aside")
	})
}
