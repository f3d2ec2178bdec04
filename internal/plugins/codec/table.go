package codec

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"datastash/internal/config/options"
	"datastash/internal/format"
	_ "datastash/internal/format/all" // registers the formats
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/csv/table"
	"datastash/plugin"
)

const tableFailureTag = "_tableparsefailure"

type tableOptions struct {
	Format    string            `opt:"format" default:"auto" doc:"auto, csv, jsonl, json, parquet, xlsx or xml."`
	Separator options.Delimiter `opt:"separator" doc:"The text between cells. By default it is detected."`
	QuoteChar *string           `opt:"quote_char" doc:"The quote character, or \"\" for none. By default it is detected."`
	Header    *bool             `opt:"header" doc:"Whether the first row holds the names. By default it is detected."`
	Skip      *int              `opt:"skip" doc:"The number of lines above the table. By default it is detected."`
	Sheet     string            `opt:"sheet" doc:"The name or number of a workbook's sheet. By default the first that is visible and not empty."`
	Records   string            `opt:"records" doc:"The path of the rows in JSON or XML, or \".\" for one row. By default it is detected."`
	Flatten   bool              `opt:"flatten" doc:"Give each nested key a field of its own, such as buyer_name."`
	Widths    []int             `opt:"widths" doc:"The number of characters in each column of fixed-width text."`
	Repair    bool              `opt:"repair" doc:"Repair malformed rows, as import --repair does."`
	Layout    string            `opt:"layout" doc:"The detected layout, as a rejects file records it for a replay."`
	Charset
}

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "table",
		Summary: "Reads each whole file as `import` does: CSV in any dialect, fixed-width text, JSON, XML, Parquet or a workbook.",
		Details: "Each row is an event with a field for each column and no `message`. Cells are text, and an empty one is null. " +
			"It is for `stdin`, and for `file` in read mode or under `--once`. Each file is first copied to the temporary directory. " +
			"Where a message names a flag of `import`, set the option of that name; `--encoding` is `charset`. " +
			"[Tables in pipelines](../csv.md#the-table-codec) compares it with the csv filter.",
		Example: `table { sheet => "Orders" }`,
	}, newTable)
}

func newTable(env *plugin.Env, o tableOptions) (*plugin.Codec, error) {
	if o.Layout != "" {
		return restoreRowCodec(o.Format, o.Layout)
	}
	read := format.Options{
		Delimiter: string(o.Separator), Quote: o.QuoteChar, Header: o.Header, Skip: o.Skip,
		Encoding: o.Name(), Sheet: o.Sheet, Repair: o.Repair, Records: o.Records, Flatten: o.Flatten,
		Widths: sniff.FormatWidths(o.Widths),
	}
	if err := read.Check(); err != nil {
		return nil, err
	}
	if o.Format != "auto" {
		if read.Format = o.Format; format.Lookup(o.Format) == nil {
			return nil, plugin.BadOption("format", "format must be auto or one of %s", format.ListNames())
		}
	}
	newStream := func(ctx context.Context, sink plugin.Sink, config plugin.StreamConfig) plugin.Stream {
		return &tableStream{ctx: ctx, log: env.Log, options: &read, sink: sink, config: config}
	}
	return &plugin.Codec{Charset: o.Name(), NewStream: newStream}, nil
}

// newRowCodec returns the codec for the records of one table. Its Config restores
// it for a replay, unless the column order depends on a row's offset.
func newRowCodec(formatName string, reader format.Reader) *plugin.Codec {
	codec := format.NewCodec(reader.NewDecoder, tableFailureTag)
	codec.Name, codec.Config = "table", "table"
	if delimited, ok := reader.(interface{ Delimited() *table.Reader }); ok {
		if len(delimited.Delimited().HeaderChanges) > 0 {
			return codec
		}
		formatName, reader = "csv", delimited.Delimited().ForSingleRows()
	}
	if replayer, ok := reader.(format.Replayer); ok {
		reader = replayer.ForReplay()
	}
	layout, _ := json.Marshal(reader) // a Reader survives JSON
	codec.Config = fmt.Sprintf("table { format => %q layout => %q }", formatName, base64.StdEncoding.EncodeToString(layout))
	return codec
}

func restoreRowCodec(formatName, encodedLayout string) (*plugin.Codec, error) {
	layout, err := base64.StdEncoding.DecodeString(encodedLayout)
	var reader format.Reader
	if err == nil {
		reader, err = format.Restore(formatName, layout)
	}
	if err != nil {
		return nil, plugin.BadOption("layout", "the layout is not one from a rejects file: %v", err)
	}
	return format.NewCodec(reader.NewDecoder, tableFailureTag), nil
}
