// Package fieldmap turns CSV records into fields, for the csv filter and codec.
//
// Rows of a file are read through a Layout, which Detect makes from the file's
// head. Any other text is read event by event, as in Logstash.
package fieldmap

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/config/headerfilter"
	"datastash/internal/config/options"
	"datastash/internal/format/csv"
	"datastash/plugin"
)

// Options are those that the csv filter and codec share.
type Options struct {
	Columns      []*event.Path               `opt:"columns" doc:"The names of the columns, in order."`
	Separator    options.Delimiter           `opt:"separator" doc:"What parts the cells. Write \"\\t\" for a tab. By default a comma, or with autodetect_column_names each file's own."`
	Quote        string                      `opt:"quote_char" default:"\"" doc:"The character around a cell that holds a separator or line break. \"\\x00\" turns quoting off."`
	Autodetect   bool                        `opt:"autodetect_column_names" doc:"Take the names from each file's header, unless columns is given."`
	Autogenerate bool                        `opt:"autogenerate_column_names" default:"true" doc:"Call a cell that has no name column1, column2 and so on. Otherwise it is left out."`
	SkipEmpty    bool                        `opt:"skip_empty_columns" doc:"Set no field for an empty cell."`
	Convert      plugin.Hash[string, string] `opt:"convert" enum:"integer,float,boolean,date,date_time" doc:"The type of each named column. A cell that does not convert stays text, and the event is tagged _csvconversionfailure."`
	Target       *event.Path                 `opt:"target" doc:"The field to put the columns beneath."`
	Ragged       string                      `opt:"ragged_rows" enum:"reject,keep" default:"reject" doc:"What becomes of a file's row with too many or too few cells: it is set aside, or passed on as in Logstash."`
}

// Spec is one use of the csv filter or codec. Its workers share it.
type Spec struct {
	Options
	syntax
	// Source holds the record. Consume removes it once it is read.
	Source  *event.Path
	Consume bool
	// SkipHeader drops rows that repeat the names; SkipEmptyRows lets empty text pass.
	SkipHeader, SkipEmptyRows bool

	// header is for records that come from no file.
	header atomic.Pointer[headerfilter.Layout]
	given  *Layout
	// lastHeader and lastSyntax cache the results for the last file.
	lastHeader atomic.Pointer[mappedHeader]
	lastSyntax atomic.Pointer[encodedSyntax]
}

// NewSpec checks the options.
func NewSpec(o Options, source *event.Path) (*Spec, error) {
	s := &Spec{Options: o, Source: source, syntax: syntax{Dialect: csv.Dialect{Separator: cmp.Or(string(o.Separator), ","), Quote: o.Quote}}}
	switch o.Quote {
	case `\x00`, "\x00":
		s.Dialect.Quote = ""
	case `\"`, `\'`:
		s.Dialect.Quote = o.Quote[1:]
	}
	var problems []error
	if o.Quote == "" || utf8.RuneCountInString(s.Dialect.Quote) > 1 {
		problems = append(problems, plugin.BadOption("quote_char", "quote_char must be one character").WithHint(`"\x00" turns quoting off`))
	} else if s.Dialect.Quote != "" && strings.Contains(s.Dialect.Separator, s.Dialect.Quote) {
		problems = append(problems, plugin.BadOption("separator", "the separator holds the quote character").WithHint("set quote_char to another one"))
	}
	if len(o.Columns) > csv.MaxColumns {
		problems = append(problems, plugin.BadOption("columns", "there are more than %d columns, which is the limit", csv.MaxColumns))
	}
	s.given = &Layout{syntax: s.syntax}
	for _, path := range o.Columns {
		s.given.add(s.column(path.String(), path))
	}
	return s, errors.Join(problems...)
}

// Detects reports whether the names come from the data.
func (s *Spec) Detects() bool { return s.Autodetect && len(s.Columns) == 0 }

// ReadsMessage reports whether the records are the input's lines.
func (s *Spec) ReadsMessage() bool {
	key, ok := s.Source.Key()
	return ok && key == event.MessageKey
}

// DetectLineEnd implements headerfilter.Spec.
func (s *Spec) DetectLineEnd(prefix string) string { return csv.LineEnd(prefix) }

// column is where one cell goes.
type column struct {
	name    string
	path    *event.Path // nil if the cell is left out
	key     event.Key   // set if path is a plain top-level name
	convert *converter
}

func (s *Spec) column(name string, path *event.Path) column {
	c := column{name: name, path: path.Under(s.Target)}
	if i := slices.IndexFunc(s.Convert, func(p plugin.Pair[string, string]) bool { return p.Key == name }); i >= 0 {
		c.convert = converters[s.Convert[i].Value]
	}
	if key, ok := c.path.Key(); ok && key != event.TimestampKey && key != event.TagsKey && c.path.Err() == nil {
		c.key = key
	}
	return c
}

// unnamed is the column for a cell that has no name.
func (s *Spec) unnamed(index int) column {
	if !s.Autogenerate {
		return column{}
	}
	name := "column" + strconv.Itoa(index+1)
	return s.column(name, event.PathOf(name))
}
