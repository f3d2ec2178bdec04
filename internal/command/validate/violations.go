package validate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"datastash/internal/base/keyset"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// enforcement holds one file to a Table Schema. The first pass collects the keys. If some
// repeat, a second pass reports them, since only it knows which rows to quote.
type enforcement struct {
	schema *tableschema.Schema
	source tableschema.Source
	// keys is nil in the second pass, and if the schema has none.
	keys *keyset.Set
	// duplicates has an element for each key of the schema in the second pass.
	duplicates []duplicateList
}

// duplicateList counts the rows that repeat one key, and lists the first of them.
type duplicateList struct {
	count  int64
	listed []duplicate
}

type duplicate struct {
	offset    int64
	firstLine uint32
}

func (l *duplicateList) keepFirst(count int) {
	slices.SortFunc(l.listed, func(a, b duplicate) int { return cmp.Compare(a.offset, b.offset) })
	l.listed = l.listed[:min(len(l.listed), count)]
}

// findDuplicates ends the first pass. It reports whether a second one is needed, which lists up to repeats rows for each key.
func (e *enforcement) findDuplicates(repeats int) (hasDuplicates bool, err error) {
	e.duplicates = make([]duplicateList, len(e.schema.Keys))
	err = e.keys.VisitDuplicates(func(position, first keyset.Position) {
		_, keyIndex := tableschema.SplitIndex(position)
		list := &e.duplicates[keyIndex]
		list.count++
		hasDuplicates = true
		if list.listed = append(list.listed, duplicate{position.Offset, first.Source}); len(list.listed)/2 > repeats {
			list.keepFirst(repeats)
		}
	})
	for i := range e.duplicates {
		e.duplicates[i].keepFirst(repeats)
	}
	e.keys.Close()
	e.keys = nil
	return hasDuplicates, err
}

var mismatchKinds = map[tableschema.MismatchKind]Kind{
	tableschema.MissingColumn: MissingColumn, tableschema.ExtraColumn: NewColumn, tableschema.ReorderedColumn: ReorderedColumns,
}

// listSchemaColumns returns columns as a Table Schema matches them.
func listSchemaColumns(columns []Column) []tableschema.Column {
	list := make([]tableschema.Column, len(columns))
	for i, c := range columns {
		list[i].Names = []string{cmp.Or(c.Header, c.Name), c.Name}
	}
	return list
}

// checkColumns reports what fieldsMatch does not allow.
func (e *enforcement) checkColumns(found *findings, columns []Column, hasOwnKeys bool, locate func(columnIndex int) Position) {
	list := listSchemaColumns(columns)
	for _, m := range e.schema.ListMismatches(list, e.schema.MapColumns(list), hasOwnKeys) {
		found.once(mismatchKinds[m.Kind], Error, Problem{Position: locate(m.Column), Message: m.Message, Hint: m.Hint})
	}
}

// finish gives columns the schema's types and null counts, and found the counts of repeated keys.
func (e *enforcement) finish(found *findings, columns []Column, getStats func(columnIndex int) *schema.Stats, checkers []*rowChecker) {
	for field, index := range e.schema.MapColumns(listSchemaColumns(columns)) {
		t := e.schema.Fields[field].ColumnType()
		if index < 0 || t.Kind == schema.Null {
			continue
		}
		c := &columns[index]
		stats := getStats(index)
		if t.Length = stats.Length; t.Kind == schema.Timestamp {
			t = stats.As(t.Kind)
		}
		c.Type, c.Note, c.Nulls = t, "", 0
		for _, checker := range checkers {
			c.Nulls += checker.GetNullCount(field)
		}
		c.Nullable = c.Nulls > 0
	}
	for keyIndex, list := range e.duplicates {
		if list.count > 0 {
			found.group(e.getDuplicateGroup(keyIndex)).count = list.count
		}
	}
}

func (e *enforcement) getDuplicateGroup(keyIndex int) groupKey {
	key := e.schema.Keys[keyIndex]
	names := e.schema.Fields[key.Fields[0]].Name
	for _, index := range key.Fields[1:] {
		names += "," + e.schema.Fields[index].Name
	}
	return groupKey{DuplicateKey, Error, names}
}

// rowChecker reports the violations of one goroutine's rows.
type rowChecker struct {
	*tableschema.Checker
	*enforcement
	keyWriter *keyset.Writer
	found     *findings
	// maxListed is how many problems of a kind are listed for one field.
	maxListed int
	// locate finds the value of a field in the current row.
	locate func(fieldIndex int) Position
}

func (e *enforcement) newRowChecker(found *findings, maxListed int, locate func(fieldIndex int) Position) *rowChecker {
	c := &rowChecker{Checker: e.schema.NewChecker(e.source), enforcement: e, found: found, maxListed: maxListed, locate: locate}
	if e.keys != nil {
		c.keyWriter = e.keys.NewWriter()
	}
	return c
}

func (c *rowChecker) reportViolation(fieldIndex int, rule tableschema.Rule) {
	kind := ConstraintViolation
	if rule == tableschema.RuleType {
		kind = InvalidType
	}
	c.found.add(groupKey{kind, Error, c.schema.Fields[fieldIndex].Name}, c.maxListed, func() Problem {
		v := c.Describe(fieldIndex, rule, true)
		return Problem{Position: c.locate(fieldIndex), Rule: rule, Message: v.Message, Hint: v.Hint}
	})
}

// checkKeys follows the checks of all fields of the row at line and offset.
func (c *rowChecker) checkKeys(line, offset int64) {
	if c.keyWriter != nil {
		// Lines order the rows as offsets do, so Source can carry the line of a key's first row.
		c.AddKeys(c.keyWriter, keyset.Position{Source: uint32(min(line, math.MaxUint32)), Offset: offset})
	}
	for keyIndex := range c.duplicates {
		listed := c.duplicates[keyIndex].listed
		index, isListed := slices.BinarySearchFunc(listed, offset, func(d duplicate, offset int64) int { return cmp.Compare(d.offset, offset) })
		if !isListed {
			continue
		}
		c.found.add(c.getDuplicateGroup(keyIndex), c.maxListed, func() Problem {
			key := c.schema.Keys[keyIndex]
			v := c.DescribeDuplicate(keyIndex, fmt.Sprintf("line %d", listed[index].firstLine), true)
			return Problem{Position: c.locate(key.Fields[0]), Rule: key.Rule, Message: v.Message, Hint: v.Hint}
		})
	}
}
