package validate

import (
	"bytes"
	"encoding/json"
	"errors"

	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// Report is the verdict on one file. As JSON it is the validation API's reply.
type Report struct {
	File  string `json:"file"`
	Valid bool   `json:"valid"`
	// Rows counts the rows of data, faulty ones included.
	Rows int64 `json:"rows"`
	// Errors and Warnings also count the repeats that Problems leaves out.
	Errors   int64     `json:"errors"`
	Warnings int64     `json:"warnings"`
	Problems []Problem `json:"problems"`
	Layout   Layout    `json:"layout"`
	Columns  []Column  `json:"columns"`
	Data     struct {
		Rules Rules `json:"rules"`
	} `json:"data"`
}

// Severity says whether a problem makes its file invalid.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Kind names a class of problems. Scripts may rely on these names.
type Kind string

// The kinds that are errors. The three that name columns are warnings when
// files are only compared with each other.
const (
	Unreadable       Kind = "unreadable"
	NotCSV           Kind = "not_csv"
	OverLimit        Kind = "over_limit"
	InvalidText      Kind = "invalid_text"
	NoHeader         Kind = "no_header"
	HeaderWidth      Kind = "header_width"
	TooManyFields    Kind = "too_many_fields"
	TooFewFields     Kind = "too_few_fields"
	UnclosedQuote    Kind = "unclosed_quote"
	StrayQuote       Kind = "stray_quote"
	MalformedRecord  Kind = "malformed_record"
	BlankLine        Kind = "blank_line"
	WillNotLoad      Kind = "will_not_load"
	MissingColumn    Kind = "missing_column"
	NewColumn        Kind = "new_column"
	ReorderedColumns Kind = "reordered_columns"

	InvalidType         Kind = "invalid_type"
	ConstraintViolation Kind = "constraint_violation"
	DuplicateKey        Kind = "duplicate_key"
)

// The kinds that are warnings.
const (
	BlankHeader     Kind = "blank_header"
	DuplicateHeader Kind = "duplicate_header"
	MultilineHeader Kind = "multiline_header"
	RepeatedHeader  Kind = "repeated_header"
	TitleRow        Kind = "title_row"
	TotalsRow       Kind = "totals_row"
	FooterRow       Kind = "footer_row"
	EmptyRow        Kind = "empty_row"
	MixedLineEnds   Kind = "mixed_line_ends"
	CurlyQuote      Kind = "curly_quote"
	PaddedValue     Kind = "padded_value"
	SpacesOnly      Kind = "spaces_only"
	TypeMismatch    Kind = "type_mismatch"
	TypeDrift       Kind = "type_drift"
)

// Problem is one finding.
type Problem struct {
	Position
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint"`
	// Field names the column, if the problem is with its values.
	Field string `json:"field,omitempty"`
	// Rule is the part of a Table Schema that is violated.
	Rule tableschema.Rule `json:"rule,omitempty"`
	// Count is how many problems the file has of this Kind and Field.
	Count int64 `json:"count"`

	// through is the last line of a row that seems to go on below this problem.
	through int64
}

// Layout is what the API's dialect has no keys for.
type Layout struct {
	// Format is set if the file is not delimited text.
	Format string `json:"format,omitempty"`
	// LineEnd is that of the table's first line.
	LineEnd      string `json:"line_end"`
	DecimalComma bool   `json:"decimal_comma"`
	SepLine      bool   `json:"sep_line"`
	TitleRows    int    `json:"title_rows"`
	// HeaderLine is 0 if there is no header.
	HeaderLine int64 `json:"header_line"`
}

// Column is a column's inferred type, under its normalised name.
type Column struct {
	schema.Column
	// Header is the name as written.
	Header string `json:"header"`
	Nulls  int64  `json:"nulls"`
	// Note says why a column is text although it looks like something else.
	Note string `json:"note,omitempty"`
	// Position is the column of the header's line at which the name starts.
	Position int `json:"position,omitempty"`

	inference tableschema.Inference
}

// Rules is the schema and the dialect, in the validation API's shape.
type Rules struct {
	Configuration struct {
		Load struct {
			PrependHeaders bool `json:"prepend_headers"`
			Schema         struct {
				Fields []schema.APIField `json:"fields"`
			} `json:"schema"`
		} `json:"load"`
	} `json:"configuration"`
	Destination struct {
		TableName string `json:"tablename"`
	} `json:"destination"`
	Dialect Dialect `json:"dialect"`
	Meta    struct {
		CreationDate *string `json:"creation_date"`
		Version      *string `json:"version"`
	} `json:"meta"`
}

// Dialect has the keys of Python's csv.Dialect, as the API's clients expect.
// Like Python's sniffer it gives CRLF as the line terminator of any file.
type Dialect struct {
	Doc              *string `json:"__doc__"`
	Module           string  `json:"__module__"`
	Name             string  `json:"_name"`
	Delimiter        string  `json:"delimiter"`
	DoubleQuote      bool    `json:"doublequote"`
	Encoding         string  `json:"encoding"`
	EscapeChar       string  `json:"escapechar,omitempty"`
	LineTerminator   string  `json:"lineterminator"`
	QuoteChar        string  `json:"quotechar"`
	Quoting          int     `json:"quoting"`
	SkipInitialSpace bool    `json:"skipinitialspace"`
}

func newReport(name, encoding string, d sniff.Dialect, columns []Column) *Report {
	r := &Report{File: name, Valid: true, Problems: []Problem{}, Columns: append([]Column{}, columns...)}
	rules := &r.Data.Rules
	rules.Configuration.Load.Schema.Fields = schema.APIFields(r.Schema())
	rules.Destination.TableName = "sample"
	rules.Dialect = Dialect{
		Module: "csv", Name: "sniffed", LineTerminator: "\r\n", Encoding: encoding,
		Delimiter: d.Separator, QuoteChar: d.Quote, EscapeChar: d.Escape, DoubleQuote: d.Escape == "", SkipInitialSpace: d.Spaced,
	}
	return r
}

// Err returns why the file could not be read at all, or nil.
func (r *Report) Err() error {
	if len(r.Problems) == 1 && r.Problems[0].Line == 0 {
		return errors.New(r.Problems[0].Message)
	}
	return nil
}

// Schema returns the names and types of the columns.
func (r *Report) Schema() []schema.Column {
	columns := make([]schema.Column, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = c.Column
	}
	return columns
}

// JSON returns the report on one line, with its line end.
func (r *Report) JSON() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.Encode(r) // no type in a Report can fail
	return out.Bytes()
}
