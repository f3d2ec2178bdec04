package codec

import (
	"datastash/event"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/fieldmap"
	"datastash/plugin"
)

type csvOptions struct {
	Charset
	fieldmap.Options
	IncludeHeaders bool `opt:"include_headers" doc:"When writing, put the names first, once for each file."`
}

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "csv",
		Summary: "Reads each CSV row into fields, and writes each event as a row.",
		Details: "It reads as the csv filter does, but keeps no `message`. Each file, connection or request has its own header. " +
			"It writes `columns`, or else all of an event's fields, and puts `'` before a formula. " +
			"With `include_headers` and no `columns`, an event whose fields are not those of the header, in its order, is set aside.",
		Example: `csv { autodetect_column_names => true separator => ";" }`,
	}, newCSV)
}

func newCSV(env *plugin.Env, o csvOptions) (*plugin.Codec, error) {
	spec, err := fieldmap.NewSpec(o.Options, event.PathOf("message"))
	if err != nil {
		return nil, err
	}
	spec.Consume = true
	codec, err := newPlain(env, plainOptions{Charset: o.Charset})
	if err != nil {
		return nil, err
	}
	codec.Lines = true
	codec.NewFilter = func() plugin.Filter { return spec.NewFilter() }

	writer := &csv.Writer{Separator: spec.Dialect.Separator, Quote: spec.Dialect.Quote, QuoteEmpty: true, Guard: true}
	codec.Encode = func(dst []byte, e *event.Event) []byte {
		cells := e.Batch().Values(max(len(o.Columns), len(e.Fields)))
		for _, column := range o.Columns {
			cells = append(cells, e.Get(column))
		}
		for i := 0; len(o.Columns) == 0 && i < len(e.Fields); i++ {
			cells = append(cells, e.Fields[i].Value)
		}
		counting := writer.WithCounter(&e.Batch().EscapedFormulas)
		return counting.AppendRow(dst, cells)
	}
	if o.IncludeHeaders {
		codec.OwnNames = len(o.Columns) == 0
		codec.Header = func(dst []byte, first *event.Event) []byte {
			return writer.AppendTexts(dst, csvNames(o.Columns, first))
		}
	}
	return codec, nil
}

func csvNames(given []*event.Path, first *event.Event) (names []string) {
	for _, column := range given {
		names = append(names, column.String())
	}
	for i := 0; len(given) == 0 && i < len(first.Fields); i++ {
		names = append(names, first.Fields[i].Key.String())
	}
	return names
}
