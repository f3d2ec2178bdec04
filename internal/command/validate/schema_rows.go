package validate

import (
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// mapFields finds the columns of the Table Schema's fields. A datetime is inferred too, to find whether it has offsets.
func (f *file) mapFields() {
	s := f.enforcement.schema
	f.fieldColumns = s.MapColumns(listSchemaColumns(f.columns))
	isTyped := map[int]bool{}
	for field, column := range f.fieldColumns {
		kind := s.Fields[field].Kind()
		isTyped[column] = kind != schema.Null && kind != schema.Timestamp
		if column >= 0 && s.IsInKey(field) {
			f.keyFields = append(f.keyFields, field)
		}
	}
	for column := range f.columns {
		if !isTyped[column] {
			f.inferredColumns = append(f.inferredColumns, column)
		}
	}
}

// checkTableSchema tallies and checks rows that have a cell for each column, if there is a Table Schema. numbers is empty, or
// starts with their part of format.Block.Numbers. A field without a column has been reported once, with the header.
func (w *worker) checkTableSchema(rows []format.Row, numbers []schema.Packed) {
	if w.checker == nil || len(rows) == 0 {
		return
	}
	if w.Dialect.DecimalComma {
		numbers = nil
	}
	report := func(row *format.Row, field int, rule tableschema.Rule) {
		w.row = row
		w.checker.reportViolation(field, rule)
	}
	checkField := func(field int, rows []format.Row, numbers []schema.Packed) {
		column := w.fieldColumns[field]
		if length := w.checker.CheckColumn(field, rows, column, numbers, report); length > w.tallies[column].Length {
			w.tallies[column].Length = length
		}
	}
	// One field at a time is faster, since its branches are easy to predict. Keys need all their fields of a row.
	keyFields := w.keyFields
	for field, column := range w.fieldColumns {
		if len(keyFields) > 0 && keyFields[0] == field {
			keyFields = keyFields[1:]
		} else if column >= 0 {
			checkField(field, rows, numbers)
		}
	}
	for i := range rows {
		row := &rows[i]
		for _, column := range w.inferredColumns {
			t := &w.tallies[column]
			w.sample(row, column, t.Add(row.Cells[column].Text, t.format), w.perColumn())
		}
		for _, field := range w.keyFields {
			checkField(field, rows[i:i+1], numbers[min(i*len(row.Cells), len(numbers)):])
		}
		w.row = row
		w.checker.checkKeys(row.Line, w.block.Offset+int64(row.Start))
	}
}
