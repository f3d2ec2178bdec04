package importer

import (
	"errors"
	"math"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/command/importer/transform"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// schemaBinding maps the fields of a job's Schema to the events of one source. Workers share it.
type schemaBinding struct {
	schema *tableschema.Schema
	source tableschema.Source
	// fields has an element for each of the schema's, and aheadFields the indexes of those that are read before the load.
	fields       []fieldBinding
	aheadFields  []int
	repeatedKeys []*transform.RowSet
	// quotesValues is not set if a column is hidden, since a shifted cell may hold its value.
	quotesValues bool
}

// fieldBinding has a field's key in the events, and its usual index there, or -1 if the source lacks it.
type fieldBinding struct {
	key   event.Key
	index int
}

func (j *Job) bindSchema(p *SourceRange) *schemaBinding {
	description := p.Reader.Describe()
	b := &schemaBinding{
		schema: j.Schema, source: tableschema.NewSource(p.Format, description, j.Nulls), repeatedKeys: p.RepeatedKeys,
		fields: slices.Repeat([]fieldBinding{{index: -1}}, len(j.Schema.Fields)), quotesValues: j.Transforms.Filter == "" && !j.hidesColumns(),
	}
	keys, sourceIndexes := p.indexFields()
	for _, c := range j.Columns {
		if index := sourceIndexes[foldName(c.Field)] - 1; index >= 0 && c.SchemaField > 0 && c.SchemaField <= len(b.fields) {
			b.fields[c.SchemaField-1] = fieldBinding{event.KeyOf(keys[index]), index}
		}
	}
	for i, f := range j.Schema.Fields {
		if f.Kind() == schema.Timestamp || j.Schema.IsInKey(i) {
			b.aheadFields = append(b.aheadFields, i)
		}
	}
	return b
}

// rowChecker is one goroutine's use of a schemaBinding.
type rowChecker struct {
	*schemaBinding
	*tableschema.Checker
	// sibling numbers the current row among those of the record at offset.
	offset  int64
	sibling int
}

func (b *schemaBinding) newChecker() *rowChecker {
	return &rowChecker{schemaBinding: b, Checker: b.schema.NewChecker(b.source), offset: -1}
}

func (c *rowChecker) startRow(e *event.Event) {
	c.Batch = e.Batch()
	c.sibling++
	if e.Offset != c.offset {
		c.offset, c.sibling = e.Offset, 0
	}
}

// findValue returns the value of the field at index, or nil.
func (c *rowChecker) findValue(e *event.Event, index int) *event.Value {
	switch field := &c.fields[index]; {
	case field.index < 0:
		return nil
	case field.index < len(e.Fields) && e.Fields[field.index].Key == field.key:
		return &e.Fields[field.index].Value
	default:
		return e.Lookup(field.key)
	}
}

// castAhead casts the aheadFields of e.
func (c *rowChecker) castAhead(e *event.Event) {
	c.startRow(e)
	for _, index := range c.aheadFields {
		c.CheckProperty(index, c.findValue(e, index))
	}
}

// enforce replaces the values of e with their logical ones, or returns all its violations.
// Unless keepsNonFinite is set, NaN and the infinities become text, since JSON has no such numbers.
func (c *rowChecker) enforce(e *event.Event, keepsNonFinite bool) *format.RowIssue {
	c.startRow(e)
	var violations []string
	for index := range c.fields {
		value := c.findValue(e, index)
		if rule := c.CheckProperty(index, value); rule != "" {
			violations = append(violations, c.Describe(index, rule, c.quotesValues).Message)
		} else if value != nil {
			if *value = c.GetValue(index); value.Kind() == event.KindFloat && !keepsNonFinite {
				*value = spellNonFinite(*value)
			}
		}
	}
	for keyIndex, rows := range c.repeatedKeys[:min(len(c.repeatedKeys), len(c.schema.Keys))] {
		if rows.Contains(e.Offset, c.sibling) {
			violations = append(violations, c.DescribeDuplicate(keyIndex, "another row", c.quotesValues).Message)
		}
	}
	if violations == nil {
		return nil
	}
	return &format.RowIssue{Code: format.InvalidValue, Cause: errors.New(strings.Join(violations, "; "))}
}

func spellNonFinite(v event.Value) event.Value {
	switch number := v.Float(); {
	case math.IsNaN(number):
		return event.String("NaN")
	case math.IsInf(number, 1):
		return event.String("INF")
	case math.IsInf(number, -1):
		return event.String("-INF")
	}
	return v
}
