package output

import (
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/format/csv"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type csvOptions struct {
	fileTarget
	Fields          []*event.Path `opt:"fields,required" doc:"The field for each column, in order."`
	Header          bool          `opt:"header" default:"false" doc:"Start each new or empty file with the names of the columns. A file that starts otherwise stops the run, and is left as it is."`
	SpreadsheetSafe bool          `opt:"spreadsheet_safe" default:"true" doc:"Put ' before text that starts with =, +, - or @, so that a spreadsheet does not run it. A number, or text of only digits, spaces and +-().,/ such as a phone number, is written unchanged."`
	Style           *csvStyle     `opt:"csv_options" doc:"How the CSV is written."`
}

type csvStyle struct {
	Separator    options.Delimiter `opt:"col_sep" default:"," doc:"What goes between cells."`
	LineEnd      options.Delimiter `opt:"row_sep" default:"\\n" doc:"What ends a row."`
	Quote        string            `opt:"quote_char" default:"\"" doc:"The character around a cell that needs it."`
	ForceQuotes  bool              `opt:"force_quotes" default:"false" doc:"Quote every cell."`
	QuoteEmpty   bool              `opt:"quote_empty" default:"true" doc:"Quote empty text, which tells it from a missing field."`
	Headers      []string          `opt:"headers" doc:"Names for the header, instead of the fields' own."`
	WriteHeaders bool              `opt:"write_headers" default:"false" doc:"The same as header."`
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "csv",
		Summary: "Appends chosen fields to CSV files.",
		Details: "A missing or null field is an empty cell. A hash is written as JSON, and an array as `[\"a\", 1, nil]`.\n\n" + fileDetails,
		Example: `csv { path => "clean.csv" fields => ["Sku", "Price"] header => true csv_options => { "col_sep" => ";" } }`,
		Ignored: append([]string{"codec"}, fileIgnored...),
	}, newCSVOutput)
}

func newCSVOutput(env *plugin.Env, o csvOptions) (plugin.Output, error) {
	if len(o.Fields) == 0 {
		return nil, plugin.BadOption("fields", "fields is empty").WithHint("name a field for each column")
	}
	if o.WriteBehavior == "overwrite" {
		env.Log.Warn("the csv output appends even with write_behavior => overwrite; delete the file to start afresh")
		o.WriteBehavior = "append"
	}
	if o.Style == nil {
		o.Style = &csvStyle{Separator: ",", LineEnd: "\n", Quote: `"`, QuoteEmpty: true}
	}
	writer, err := o.Style.writer()
	if err != nil {
		return nil, err
	}
	var header func([]byte, *event.Event) []byte
	if o.Header || o.Style.WriteHeaders {
		names, err := o.Style.names(o.Fields)
		if err != nil {
			return nil, err
		}
		line := writer.AppendTexts(nil, names) // unguarded: the names are the config's, and @timestamp is a common one
		header = func(dst []byte, _ *event.Event) []byte { return append(dst, line...) }
	}
	writer.Guard = o.SpreadsheetSafe
	return newFileOutput(env, o.fileTarget, o.Fields, func() rowFormat {
		return rowFormat{header: header, encode: csvEncoder(writer, o.Fields)}
	})
}

func (s *csvStyle) writer() (*csv.Writer, error) {
	w := &csv.Writer{
		Separator: string(s.Separator), LineEnd: string(s.LineEnd), Quote: s.Quote,
		ForceQuotes: s.ForceQuotes, QuoteEmpty: s.QuoteEmpty,
	}
	switch {
	case utf8.RuneCountInString(w.Quote) != 1:
		return nil, plugin.BadOption("csv_options", "quote_char must be one character")
	case strings.ContainsAny(w.Separator, w.Quote+w.LineEnd) || strings.Contains(w.LineEnd, w.Quote):
		return nil, plugin.BadOption("csv_options", "col_sep, row_sep and quote_char must not share a character")
	}
	return w, nil
}

// names returns the header. Ruby also takes headers as true, false, or one line of names.
func (s *csvStyle) names(fields []*event.Path) ([]string, error) {
	names := s.Headers
	if len(names) == 0 || slices.Equal(names, []string{"true"}) || slices.Equal(names, []string{"false"}) {
		names = nil
		for _, field := range fields {
			if key, flat := field.Key(); flat {
				names = append(names, key.String())
			} else {
				names = append(names, field.String())
			}
		}
	} else if len(names) == 1 && len(fields) > 1 {
		names = strings.Split(names[0], string(s.Separator))
	}
	if len(names) != len(fields) {
		return nil, plugin.BadOption("csv_options", "headers has %d names for %d fields", len(names), len(fields))
	}
	return names, nil
}

func csvEncoder(w *csv.Writer, fields []*event.Path) func([]byte, *event.Event) []byte {
	cells, keys := make([]event.Value, len(fields)), make([]event.Key, len(fields))
	for i, field := range fields {
		if key, isTopLevel := field.Key(); isTopLevel {
			keys[i] = key
		}
	}
	var counting csv.Writer
	var countedBatch *event.Batch
	return func(dst []byte, e *event.Event) []byte {
		for i, key := range keys {
			if i < len(e.Fields) && e.Fields[i].Key == key { // fields are mostly listed in the event's order
				cells[i] = e.Fields[i].Value
			} else {
				cells[i] = e.Get(fields[i])
			}
			if cells[i].Kind() == event.KindArray {
				b := e.Batch()
				cells[i] = event.String(b.Keep(rubycompat.Append(b.Buffer(64), cells[i])))
			}
		}
		if b := e.Batch(); b != countedBatch {
			counting, countedBatch = w.WithCounter(&b.EscapedFormulas), b
		}
		return counting.AppendRow(dst, cells)
	}
}
