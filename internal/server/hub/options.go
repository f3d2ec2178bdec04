package hub

import (
	"encoding/json"
	"slices"

	"datastash/internal/command/importer"
	"datastash/internal/command/importer/destination"
)

// ImportOptions are the user's choices. The zero value uses what the table remembers, and else
// what is detected. They are stored, so their keys are part of a format.
type ImportOptions struct {
	ReadOptions ReadOptions `json:"reading"`
	// Columns has only the columns that were changed, including those that this file lacks.
	Columns []ColumnChoice   `json:"columns,omitempty"`
	Table   string           `json:"table,omitempty"`
	Mode    destination.Mode `json:"mode,omitempty"`
	Again   bool             `json:"again,omitempty"`
	Audit   bool             `json:"audit,omitempty"`
	// Trim and Nulls apply to all columns.
	Trim     bool      `json:"trim,omitempty"`
	Nulls    []string  `json:"nulls,omitempty"`
	Contract *Contract `json:"contract,omitempty"`

	// BasedOn is the table whose remembered choices are included.
	BasedOn string `json:"based_on,omitempty"`
	// KnownFields are the columns that the user has seen beside the hidden ones.
	KnownFields []string `json:"known_fields,omitempty"`
}

// ReadOptions say how the file is written, and which of its tables is read.
type ReadOptions struct {
	Delimiter  string `json:"delimiter,omitempty"`
	Encoding   string `json:"encoding,omitempty"`
	Skip       *int   `json:"skip,omitempty"`
	Header     *bool  `json:"header,omitempty"`
	Decimal    string `json:"decimal,omitempty"`
	DateFormat string `json:"date_format,omitempty"`
	Sheet      string `json:"sheet,omitempty"`
	Member     string `json:"member,omitempty"`
	Repair     bool   `json:"repair,omitempty"`
	Records    string `json:"records,omitempty"`
	Flatten    bool   `json:"flatten,omitempty"`
	Widths     string `json:"widths,omitempty"`
}

// ColumnChoice changes the column whose importer.Column.Field is Field.
type ColumnChoice struct {
	Field      string `json:"field"`
	Name       string `json:"name,omitempty"`
	Type       string `json:"type,omitempty"`
	DateFormat string `json:"date_format,omitempty"`
	Key        bool   `json:"key,omitempty"`
	Lowercase  bool   `json:"lowercase,omitempty"`
	// Skip and Mask hide the column. If they are nil the table's remembered choice
	// applies, so only an explicit false reveals a column that was hidden.
	Skip *bool `json:"skip,omitempty"`
	Mask *bool `json:"mask,omitempty"`
}

// Contract is a file for import --schema.
type Contract struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func (c ColumnChoice) isHidden() bool { return isTrue(c.Skip) || isTrue(c.Mask) }

func (r ReadOptions) toImporter() importer.Options {
	return importer.Options{
		Delimiter: r.Delimiter, Skip: r.Skip, Header: r.Header, Decimal: r.Decimal,
		Encoding: r.Encoding, DateFormat: r.DateFormat, Sheet: r.Sheet, Repair: r.Repair, Identify: true,
		Records: r.Records, Flatten: r.Flatten, Widths: r.Widths,
	}
}

// getMode returns Mode, or the one that the command would take.
func (c *ImportOptions) getMode() destination.Mode {
	switch {
	case c.Mode != "":
		return c.Mode
	case slices.ContainsFunc(c.Columns, func(choice ColumnChoice) bool { return choice.Key }):
		return destination.Upsert
	}
	return destination.Append
}

// getChoice returns the choice for field, which is empty if there is none.
func (c *ImportOptions) getChoice(field string) ColumnChoice {
	if index := c.findChoice(field); index >= 0 {
		return c.Columns[index]
	}
	return ColumnChoice{Field: field}
}

func (c *ImportOptions) findChoice(field string) int {
	return slices.IndexFunc(c.Columns, func(choice ColumnChoice) bool { return choice.Field == field })
}

func (c *ImportOptions) setChoice(choice ColumnChoice) {
	if index := c.findChoice(choice.Field); index >= 0 {
		c.Columns[index] = choice
	} else {
		c.Columns = append(c.Columns, choice)
	}
}

// overlay returns a deep copy of base with the fields of top that are set.
func overlay[T ImportOptions | ColumnChoice](base, top T) (merged T) {
	for _, layer := range []T{base, top} {
		data, _ := json.Marshal(layer)    // plain fields cannot fail
		_ = json.Unmarshal(data, &merged) // nor can their own encoding
	}
	return merged
}

// mergeOptions is overlay, which also merges the choices for each column.
func mergeOptions(base, top ImportOptions) ImportOptions {
	topColumns := top.Columns
	top.Columns = nil
	merged := overlay(base, top)
	for _, choice := range topColumns {
		merged.setChoice(overlay(merged.getChoice(choice.Field), choice))
	}
	return merged
}
