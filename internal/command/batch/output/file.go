// Package output holds the built-in outputs: csv, jsonl, parquet, logger,
// postgres, mysql and sqlite.
package output

import (
	"context"
	"errors"
	"strings"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/format/csv"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/device"
	"datastash/internal/storage/state"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type fileOptions struct {
	Path string `opt:"path,required" doc:"The file. Missing folders are made."`
	Mode string `opt:"mode" default:"append" enum:"append,overwrite" doc:"Whether each write adds to the rows that are there, or replaces them."`
}

type csvOptions struct {
	fileOptions
	Delimiter options.Delimiter `opt:"delimiter" default:"," doc:"What goes between cells."`
	Guard     bool              `opt:"spreadsheet_safe" default:"true" doc:"Put ' before text that a spreadsheet would run as a formula."`
}

func init() {
	role.RegisterOutput(plugin.Doc{Name: "csv", Summary: "Writes a header and rows, with CRLF."}, newCSV)
	role.RegisterOutput(plugin.Doc{Name: "jsonl", Summary: "Writes a JSON object for each row."},
		func(_ *plugin.Env, o fileOptions) (role.Output, error) {
			return &textFile{fileOptions: o, device: device.Find(o.Path), encode: jsonLines}, nil
		})
}

func newCSV(_ *plugin.Env, o csvOptions) (role.Output, error) {
	if strings.ContainsAny(string(o.Delimiter), "\"\r\n") {
		return nil, plugin.BadOption("delimiter", "delimiter must not be a quote or a line break")
	}
	names := csv.Writer{Separator: string(o.Delimiter), LineEnd: "\r\n"}
	guarded := names
	guarded.Guard = o.Guard
	return &textFile{fileOptions: o.fileOptions, device: device.Find(o.Path), encode: func(t *role.Table) (header, data []byte) {
		var scratch event.Batch
		w := guarded.WithCounter(&t.EscapedFormulas)
		cells := make([]event.Value, len(t.Rows[0]))
		for _, row := range t.Rows {
			for i, v := range row {
				if cells[i] = v; v.Kind() == event.KindFloat {
					cells[i] = event.Number(pycompat.StrIn(&scratch, v))
				}
			}
			data = w.AppendRow(data, cells)
			scratch.Reset()
		}
		return names.AppendTexts(nil, t.Columns), data
	}}, nil
}

func jsonLines(t *role.Table) (header, data []byte) {
	var row event.Object
	for i := range t.Rows {
		row.Fields = t.Fields(row.Fields, i)
		data = append(row.AppendJSON(data), '\n')
	}
	return nil, data
}

type textFile struct {
	fileOptions
	encode func(*role.Table) (header, data []byte)
	files  state.Files
	device *device.Device // nil for a regular file
}

func (f *textFile) Write(_ context.Context, t *role.Table) error {
	header, data := f.encode(t)
	if f.device != nil {
		return f.device.Write(string(header), data)
	}
	if f.Mode == "overwrite" {
		return atomicfile.Replace(f.Path, header, data)
	}
	file := plugin.File{Path: f.Path, Header: string(header)}
	if err := state.CheckHeader(file); err != nil {
		return err
	}
	return f.files.Append(file, data)
}

func (f *textFile) Close() error {
	return errors.Join(f.files.Sync(), f.files.Close(), f.device.Close())
}
