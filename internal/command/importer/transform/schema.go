package transform

import (
	"slices"

	"datastash/event"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// caster reads values in the notation of the source's Table Schema, for one worker. A nil caster has no fields.
type caster struct {
	schema  *tableschema.Schema
	checker *tableschema.Checker
	// fieldIndexes has the index of each key's field, or -1.
	fieldIndexes map[event.Key]int
}

func newCaster(source *Source) *caster {
	if source.Schema == nil {
		return nil
	}
	return &caster{source.Schema, source.Schema.NewChecker(source.SchemaSource), map[event.Key]int{}}
}

// castResult says what a schema makes of a value.
type castResult int

const (
	// castNone is for a value without a field, or of a field that is neither a number nor a time.
	castNone castResult = iota
	castMissing
	castTyped
	castInvalid
)

// cast returns the logical value of field, if the result is castTyped.
func (c *caster) cast(b *event.Batch, field *event.Field) (event.Value, castResult) {
	if c == nil {
		return field.Value, castNone
	}
	index, isKnown := c.fieldIndexes[field.Key]
	if !isKnown {
		index = slices.Index(c.schema.MapColumns([]tableschema.Column{{Names: []string{field.Key.String()}}}), 0)
		c.fieldIndexes[field.Key] = index
	}
	if index < 0 {
		return field.Value, castNone
	}
	c.checker.Batch = b
	nullCount := c.checker.GetNullCount(index)
	rule := c.checker.CheckValue(index, field.Value)
	switch kind := c.schema.Fields[index].Kind(); {
	case c.checker.GetNullCount(index) > nullCount:
		return event.Null(), castMissing
	case !kind.IsNumber() && !kind.IsTime():
		return field.Value, castNone
	case rule == tableschema.RuleType:
		return field.Value, castInvalid
	}
	return c.checker.GetValue(index), castTyped
}

// isoFormat reads logical values.
var isoFormat schema.Format
