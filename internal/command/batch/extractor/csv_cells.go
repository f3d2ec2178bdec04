package extractor

import (
	"slices"
	"sort"
	"unsafe"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

// rowPosition is where a row starts in its payload.
type rowPosition struct {
	offset int
	line   int64
}

// findRow returns the index of the row that holds the very string cell, or -1.
func (r *csvReader) findRow(cell string) int {
	if offset, ok := mem.OffsetIn(r.text, cell); ok {
		return sort.Search(len(r.positions), func(i int) bool { return r.positions[i].offset > offset }) - 1
	}
	if line, ok := r.copiedCells[unsafe.StringData(cell)]; ok {
		return sort.Search(len(r.positions), func(i int) bool { return r.positions[i].line > line }) - 1
	}
	return -1
}

// CountLinesBefore implements role.Cells.
func (r *csvReader) CountLinesBefore(cell string) int64 {
	if row := r.findRow(cell); row >= 0 {
		return r.positions[row].line - 1
	}
	return 0
}

// HasDecimalComma implements role.Cells.
func (r *csvReader) HasDecimalComma() bool { return r.format.DecimalComma }

// Normalize implements role.Cells.
func (r *csvReader) Normalize(cell string) (event.Value, bool) {
	row := r.findRow(cell)
	if row < 0 {
		return event.Null(), false
	}
	for column := 0; ; column++ {
		text, ok := getCell(r.rows[row], column)
		if !ok {
			return event.Null(), false
		}
		if text != "" && unsafe.StringData(text) == unsafe.StringData(cell) {
			v, err := r.getColumnFormat(column).Coerce(&r.doc.Batch, cell, schema.Type{Kind: schema.Decimal})
			if v.IsNull() {
				return v, err == nil
			}
			return event.String(r.doc.Batch.Text(v)), err == nil
		}
	}
}

// getColumnFormat returns how a column writes numbers. It reads the column on the first call.
func (r *csvReader) getColumnFormat(column int) *schema.Format {
	if format := r.columnFormats[column]; format != nil {
		return format
	}
	format := r.format
	// One column may have decimal points, although most have commas.
	if format.DecimalComma && slices.ContainsFunc(r.rows, func(row event.Value) bool { return hasDecimalPoint(row, column, &format) }) {
		format = schema.Format{}
	}
	var stats schema.Stats
	for _, row := range r.rows {
		text, _ := getCell(row, column)
		stats.Add(text, &format)
	}
	r.columnFormats[column], _ = format.WithStats(&stats, schema.Decimal)
	return r.columnFormats[column]
}

// hasDecimalPoint reports whether a cell is a number with a decimal point, and none in commaFormat.
func hasDecimalPoint(row event.Value, column int, commaFormat *schema.Format) bool {
	var c schema.Cell
	text, _ := getCell(row, column)
	return !commaFormat.ReadNumber(&c, text) && new(schema.Format).ReadNumber(&c, text)
}

// getCell returns the text at column, which is empty for null. It reports false beyond the row's end.
func getCell(row event.Value, column int) (text string, ok bool) {
	if o := row.Object(); o != nil && column < len(o.Fields) {
		text, _ = o.Fields[column].Value.Str()
		return text, true
	}
	if items := row.Array(); column < len(items) {
		text, _ = items[column].Str()
		return text, true
	}
	return "", false
}
