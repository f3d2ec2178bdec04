package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/command/importer/transform"
	"datastash/internal/format/schema"
)

// Column is one column of the destination.
type Column struct {
	// Field names the column within the job, and is unique in any letter case.
	Field string `json:"field"`
	// Name starts as the header wrote it, and may be changed. Each destination
	// makes of it what it can hold.
	Name string      `json:"name"`
	Type schema.Type `json:"type"`
	// Declared is set if the user gave the type: a value of another type is rejected.
	Declared bool `json:"declared,omitempty"`
	// Sized says that the type has a size too, which no value may exceed.
	Sized bool         `json:"sized,omitempty"`
	Skip  bool         `json:"skip,omitempty"`
	Stats schema.Stats `json:"stats"`
	// SchemaField is the number, from 1, of its field in Job.Schema, or 0.
	SchemaField int `json:"schema_field,omitempty"`

	// examples are not stored, since the column may yet be hidden.
	examples []example
}

// ColumnEdit changes the column that Job.Column finds by the name Column.
type ColumnEdit struct {
	Column string
	// Name is the new name, and Type one such as "text" or "decimal(10,2)".
	Name, Type string
	// Drop skips every column of that name.
	Drop bool
	// Flag, if set, names the edit in an error.
	Flag string
}

// ApplyColumnEdits makes all the edits that it can, and reports the others.
func (j *Job) ApplyColumnEdits(edits []ColumnEdit) (err error) {
	addError := func(edit ColumnEdit, errEdit error) {
		if errEdit != nil && edit.Flag != "" {
			errEdit = fmt.Errorf("%s: %w", edit.Flag, errEdit)
		}
		err = errors.Join(err, errEdit)
	}
	renamed := make([]*Column, len(edits))
	for i, edit := range edits {
		if edit.Drop {
			addError(edit, j.drop(edit.Column))
			continue
		}
		column, errColumn := j.Column(edit.Column)
		if errColumn == nil && edit.Type != "" {
			errColumn = column.retype(edit.Type)
		}
		if errColumn == nil && edit.Name != "" {
			column.Name, renamed[i] = edit.Name, column
		}
		addError(edit, errColumn)
	}
	for i, column := range renamed {
		hasSameName := func(c Column) bool {
			return c.Field != column.Field && !c.Skip && strings.EqualFold(c.Name, column.Name)
		}
		if column != nil && !column.Skip && slices.ContainsFunc(j.Columns, hasSameName) {
			addError(edits[i], fmt.Errorf("two columns would be called %q", column.Name))
			break
		}
	}
	return err
}

func (c *Column) retype(name string) error {
	t, err := schema.ParseType(name)
	if err == nil {
		c.declareType(t)
	}
	return err
}

func (c *Column) declareType(t schema.Type) {
	c.Sized = t.Digits+t.Scale+t.Length > 0
	if t == (schema.Type{Kind: t.Kind}) {
		t = c.Stats.As(t.Kind)
	}
	c.Type, c.Declared = t, true
}

// Column finds a column by its name in the source or, failing that, at the destination.
func (j *Job) Column(name string) (*Column, error) {
	var fields, names []string
	for _, c := range j.Columns {
		fields, names = append(fields, c.Field), append(names, c.Name)
	}
	for _, normalize := range []func(string) string{foldName, schema.Normalize} {
		key := normalize(name)
		for _, known := range [][]string{fields, names} {
			if i := slices.IndexFunc(known, func(s string) bool { return normalize(s) == key }); i >= 0 && key != "" {
				return &j.Columns[i], nil
			}
		}
	}
	return nil, transform.DescribeMissingColumn(name, fields)
}

// ListColumns returns the columns that are loaded.
func (j *Job) ListColumns() []Column { return j.getLoadedColumns() }

// getLoadedColumns returns the columns that are not skipped. A key column with fractions
// stays text, since as numbers two keys such as 250.1 and 250.10 would merge.
func (j *Job) getLoadedColumns() []Column {
	columns := slices.DeleteFunc(slices.Clone(j.Columns), func(c Column) bool { return c.Skip })
	for _, name := range j.Destination.Key {
		key, err := j.Column(name)
		if err != nil || key.Skip || key.Declared || key.Type.Kind != schema.Decimal || key.Type.Scale == 0 {
			continue
		}
		c := &columns[slices.IndexFunc(columns, func(c Column) bool { return c.Field == key.Field })]
		c.Type, c.Declared = c.Stats.As(schema.Text), true
	}
	return columns
}

// foldName makes names equal that differ in letter case or padding.
func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
