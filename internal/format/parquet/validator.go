package parquet

import (
	"fmt"
	"slices"

	"datastash/event"
	"datastash/internal/format/schema"
)

// NewValidator returns a function, for one goroutine, that checks a row against
// the declared columns. It ignores other fields, and columns of kind schema.Null.
func NewValidator(declared []schema.Column) func(fields []event.Field) error {
	typed := slices.DeleteFunc(slices.Clone(declared), func(c schema.Column) bool { return c.Kind == schema.Null || c.Kind == schema.Text })
	e := NewSchema(typed, nil, nil).newEncoder()
	return func(fields []event.Field) error {
		for _, f := range fields {
			index, isTyped := e.indexes[f.Key]
			if !isTyped {
				continue
			}
			c, out := &e.columns[index], &e.values[index]
			out.reset()
			if err := e.add(c, out, f.Value, 0); err != nil {
				return err
			}
			if err := e.checkOffset(c, f.Value); err != nil {
				return err
			}
		}
		return nil
	}
}

// checkOffset returns an error if c would reinterpret an instant as a local time, or the reverse.
func (e *blockEncoder) checkOffset(c *column, v event.Value) error {
	if c.Kind != schema.Timestamp {
		return nil
	}
	var cell schema.Cell
	if text, isText := v.Str(); isText {
		e.format.ReadAs(&cell, text, c.Kind)
	} else {
		cell.SetValue(v)
	}
	switch {
	case cell.Kind == schema.Null || cell.Zoned == c.Zoned:
		return nil
	case cell.Zoned:
		return fmt.Errorf("%s has an offset, so the column %q must be a timestamptz", schema.Excerpt(v.String()), c.Name)
	}
	return fmt.Errorf("%s has no offset, so the column %q must be a timestamp", schema.Excerpt(v.String()), c.Name)
}
