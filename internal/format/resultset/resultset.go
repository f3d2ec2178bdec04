// Package resultset reads the copy of a query's result: JSON Lines whose columns have
// declared types. A decimal is a JSON string, which keeps its digits.
package resultset

import (
	"encoding/json/jsontext"
	"strings"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// Reader is the columns of one result. It is never detected or stored, so it is no registered format.
type Reader struct{ description format.Description }

// NewReader returns the reader of rows with columns, each of which has them all, in order.
func NewReader(columns []format.Column) *Reader {
	return &Reader{format.Description{Label: "query result", Columns: columns, LineEnd: "\n"}}
}

// Describe implements format.Reader.
func (r *Reader) Describe() *format.Description { return &r.description }

// NewCutter implements format.Reader.
func (*Reader) NewCutter() plugin.Cutter { return plugin.LineCutter("\n") }

// NewDecoder implements format.Reader.
func (r *Reader) NewDecoder() format.Decoder {
	var decimalIndexes []int
	for i, column := range r.description.Columns {
		if column.Type.Kind == schema.Decimal {
			decimalIndexes = append(decimalIndexes, i)
		}
	}
	return func(e *event.Event, record string) *format.RowIssue {
		if issue := format.CheckText(record); issue != nil {
			return issue
		}
		row, err := e.Batch().ParseJSON(strings.TrimSuffix(record, "\n"))
		if err != nil {
			return &format.RowIssue{Code: format.Malformed, Cause: err}
		}
		e.Fields = append(e.Fields, row.Object().Fields...)
		for _, index := range decimalIndexes {
			value := &e.Fields[index].Value
			if text, _ := value.Str(); IsJSONNumber(text) {
				*value = event.Number(text)
			}
		}
		return nil
	}
}

// IsJSONNumber reports whether text is a number as JSON writes it, unlike NaN or .5.
func IsJSONNumber(text string) bool {
	return text != "" && (text[0] == '-' || text[0]-'0' <= 9) && jsontext.Value(text).IsValid()
}
