package tableschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
)

// The values of fieldsMatch.
const (
	matchExact    = "exact"
	matchEqual    = "equal"
	matchSubset   = "subset"
	matchSuperset = "superset"
	matchPartial  = "partial"
)

// Column is a column of a source.
type Column struct {
	// Names are those that it may be matched by, the preferred first.
	Names []string
	// IsOptional is set if the schema need not have the column, nor have it in order.
	IsOptional bool
}

// MismatchKind says how columns differ from a schema's fields.
type MismatchKind uint8

// The kinds.
const (
	MissingColumn MismatchKind = iota
	ExtraColumn
	ReorderedColumn
)

// Mismatch is a difference that fieldsMatch does not allow.
type Mismatch struct {
	Violation
	Kind MismatchKind
	// Column is the index of the column, or 0 if one is missing.
	Column int
}

// NewColumnList returns a schema that requires columns with names, in order, and nothing of their values.
func NewColumnList(names []string) *Schema {
	s := &Schema{fieldsMatch: matchExact}
	for _, name := range names {
		s.Fields = append(s.Fields, &Field{Name: name, maxLength: -1})
	}
	return s
}

// HasAllTypes reports whether the schema gives the type of each column of a source that matches it.
func (s *Schema) HasAllTypes() bool {
	return s.fieldsMatch != matchSubset && s.fieldsMatch != matchPartial && !slices.ContainsFunc(s.Fields, func(f *Field) bool { return f.fieldType == typeAny })
}

func normalizeName(name string) string {
	return cmp.Or(schema.Normalize(name), strings.TrimSpace(name))
}

// MapColumns returns the index of each field's column, or -1. A name matches as it is or, failing that, as a database spells it.
func (s *Schema) MapColumns(columns []Column) []int {
	indexes, isTaken := slices.Repeat([]int{-1}, len(s.Fields)), make([]bool, len(columns))
	rankCount := 0
	for _, column := range columns {
		rankCount = max(rankCount, len(column.Names))
	}
	for rank := range rankCount {
		for _, normalize := range []func(string) string{strings.TrimSpace, normalizeName} {
			unmapped := map[string][]int{}
			for i, f := range s.Fields {
				if indexes[i] < 0 {
					name := normalize(f.Name)
					unmapped[name] = append(unmapped[name], i)
				}
			}
			for i := 0; i < len(columns) && len(unmapped) > 0; i++ {
				if isTaken[i] || rank >= len(columns[i].Names) {
					continue
				}
				if name := normalize(columns[i].Names[rank]); len(unmapped[name]) > 0 {
					indexes[unmapped[name][0]], isTaken[i], unmapped[name] = i, true, unmapped[name][1:]
				}
			}
		}
	}
	return indexes
}

// ListMismatches applies fieldsMatch to the result of MapColumns. If hasOwnKeys is set, each
// row names its columns, which so have no order, and are null where it lacks them.
func (s *Schema) ListMismatches(columns []Column, indexes []int, hasOwnKeys bool) (mismatches []Mismatch) {
	add := func(kind MismatchKind, column int, hint, format string, args ...any) {
		mismatches = append(mismatches, Mismatch{Violation{fmt.Sprintf(format, args...), hint}, kind, column})
	}
	allowsMissing := s.fieldsMatch == matchSuperset || s.fieldsMatch == matchPartial
	allowsExtra := s.fieldsMatch == matchSubset || s.fieldsMatch == matchPartial
	isMapped := make([]bool, len(columns))
	var missing []string
	var order []int
	for i, f := range s.Fields {
		if indexes[i] >= 0 {
			if isMapped[indexes[i]] = true; !columns[indexes[i]].IsOptional {
				order = append(order, indexes[i])
			}
			continue
		}
		missing = append(missing, f.Name)
		if f.isRequired && !hasOwnKeys {
			add(MissingColumn, 0, "add the column", "column %s is missing; the schema requires it", f.Name)
		} else if !allowsMissing && !hasOwnKeys {
			add(MissingColumn, 0, `add the column, even if it stays empty, or set the schema's fieldsMatch to "superset"`, "column %s is missing; the schema has it", f.Name)
		}
	}
	if len(missing) == len(s.Fields) && len(columns) > 0 && allowsExtra && mismatches == nil {
		add(MissingColumn, 0, "check that the schema is this file's", "no column is among the schema's fields: %s", joinFirst(missing))
	}
	for i, column := range columns {
		if isMapped[i] || allowsExtra || column.IsOptional {
			continue
		}
		hint := `remove the column, add it to the schema, or set the schema's fieldsMatch to "subset"`
		if near, ok := diag.Closest(column.Names[0], missing[:min(len(missing), 100)]); ok {
			hint = fmt.Sprintf("it may be %s under another name; if so, rename it", near)
		}
		add(ExtraColumn, i, hint, "column %s is new; the schema does not have it", column.Names[0])
	}
	if s.fieldsMatch != matchExact || hasOwnKeys {
		return mismatches
	}
	for rank, i := range slices.Sorted(slices.Values(order)) {
		if i != order[rank] {
			add(ReorderedColumn, i, `order the columns as the schema does, or set its fieldsMatch to "equal"`,
				"the columns are in another order: %s stands where the schema has %s", columns[i].Names[0], columns[order[rank]].Names[0])
			break
		}
	}
	return mismatches
}
