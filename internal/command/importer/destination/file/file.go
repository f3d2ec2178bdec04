// Package file registers text files, workbooks, Parquet files and standard output as import destinations.
package file

import (
	"path"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/command/importer/destination"
	"datastash/internal/format/csv"
	"datastash/internal/format/parquet"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

const stdoutName = "-"

func init() {
	destination.Register(destination.Kind{
		Description: "a .csv or .tsv file", Matches: matchTextExtension(".csv", ".tsv"),
		IsFile: true, IgnoresStats: true, Untyped: true, HasSameEncoding: hasSameText, NewTarget: newCSVTarget,
	})
	destination.Register(destination.Kind{
		Description: "a .jsonl or .ndjson file", Matches: matchTextExtension(".jsonl", ".ndjson"),
		IsFile: true, IgnoresStats: true, HasSameEncoding: hasSameText, NewTarget: newJSONLinesTarget,
	})
	destination.Register(destination.Kind{
		Description: "a .json file, or any of these with .gz or .zst", Matches: matchTextExtension(".json"),
		IsFile: true, IgnoresStats: true, HasSameEncoding: hasSameText, NewTarget: newJSONArrayTarget,
	})
	destination.Register(destination.Kind{
		Description: "an .xlsx file", Matches: matchExtension(".xlsx"),
		IsFile: true, NewTarget: newXLSXTarget,
	})
	destination.Register(destination.Kind{
		Description: "a .parquet file", Matches: matchExtension(".parquet"),
		IsFile: true, HasCompression: true, HasSameEncoding: parquet.HasSameStorage, NewTarget: newParquetTarget,
	})
	destination.Register(destination.Kind{Description: "- for standard output", Matches: func(to string) bool { return to == stdoutName }, NewTarget: newJSONLinesTarget})
}

// hasSameText is Kind.HasSameEncoding for text, in which a value keeps its own digits.
func hasSameText(_, _ schema.Type) bool { return true }

func matchExtension(extensions ...string) func(to string) bool {
	return func(to string) bool {
		return storage.IsWritable(to) && slices.Contains(extensions, strings.ToLower(path.Ext(to)))
	}
}

// matchTextExtension is matchExtension for a file that may be compressed.
func matchTextExtension(extensions ...string) func(to string) bool {
	return func(to string) bool { return matchExtension(extensions...)(trimCompression(to)) }
}

func trimCompression(to string) string {
	if extension := path.Ext(to); compressors[strings.ToLower(extension)] != nil {
		return strings.TrimSuffix(to, extension)
	}
	return to
}

func newJSONArrayTarget(o *destination.Options, _ *destination.Table) (*destination.Target, error) {
	encode := func(c *plugin.Chunk, e *event.Event) error {
		c.Data = e.AppendJSON(append(c.Data, ",\n"...))
		return nil
	}
	output := &textOutput{options: o, header: []byte("["), footer: "\n]\n", skippedBytes: len(","), encode: encode}
	return &destination.Target{Typed: true, Sparse: true, IsCaseSensitive: true, Output: output}, nil
}

func newJSONLinesTarget(o *destination.Options, _ *destination.Table) (*destination.Target, error) {
	encode := func(c *plugin.Chunk, e *event.Event) error {
		c.Data = append(e.AppendJSON(c.Data), '\n')
		return nil
	}
	return &destination.Target{Typed: true, Sparse: true, IsCaseSensitive: true, Output: &textOutput{options: o, encode: encode}}, nil
}

func newCSVTarget(o *destination.Options, t *destination.Table) (*destination.Target, error) {
	writer := csv.Writer{LineEnd: "\r\n", Guard: !o.KeepFormulas}
	separator := byte(',')
	if strings.EqualFold(path.Ext(trimCompression(o.To)), ".tsv") {
		writer.Separator, separator = "\t", '\t'
	}
	encode := func(c *plugin.Chunk, e *event.Event) error {
		w := writer.WithCounter(&e.Batch().EscapedFormulas)
		if len(e.Fields) == 1 { // an empty cell alone needs quotes
			c.Data = w.AppendRow(c.Data, []event.Value{e.Fields[0].Value})
			return nil
		}
		data := w.AppendValue(c.Data, e.Fields[0].Value)
		for i := 1; i < len(e.Fields); i++ {
			data = w.AppendValue(append(data, separator), e.Fields[i].Value)
		}
		c.Data = append(data, '\r', '\n')
		return nil
	}
	header := writer.AppendTexts(nil, append(t.Names(), o.ReservedNames()...))
	return &destination.Target{Output: &textOutput{options: o, header: header, encode: encode}}, nil
}

func newParquetTarget(o *destination.Options, t *destination.Table) (*destination.Target, error) {
	columns := t.Schema(t.Fields())
	for i := range columns {
		columns[i].Type = parquet.SelectType(columns[i].Type, &t.Columns[i].Stats)
	}
	if o.Audit {
		columns = append(columns, schema.AuditColumns()...)
	}
	output := parquet.New(o.To, o.Force, columns, nil, t.CellFormat)
	if o.Compression == "zstd" {
		output.UseZstd()
	}
	return &destination.Target{Sparse: true, ParsesCells: true, Output: output}, nil
}
