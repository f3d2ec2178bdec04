package filter

import (
	"datastash/event"
	"datastash/internal/format/csv/fieldmap"
	"datastash/plugin"
)

type csvOptions struct {
	Source *event.Path `opt:"source" default:"message" doc:"The field that holds the row."`
	fieldmap.Options
	SkipHeader    bool `opt:"skip_header" doc:"Drop each row that repeats the names of the columns."`
	SkipEmptyRows bool `opt:"skip_empty_rows" doc:"Pass an empty source on, tagged _csvskippedemptyfield. The blank lines of a file are always skipped."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "csv",
		Summary: "Splits a CSV row into fields.",
		Details: "An empty cell is null, and `\"\"` is empty text. A row that cannot be read is set aside, unless the config " +
			"tests for the tag `_csvparsefailure`. Rows from a file or stdin are read as a table: see [CSV files](../csv.md).",
		Example: `csv { autodetect_column_names => true convert => { "Price" => "float" } }`,
	}, newCSV)
}

func newCSV(env *plugin.Env, o csvOptions) (plugin.Filter, error) {
	spec, err := plugin.Shared(env, func() (*fieldmap.Spec, error) {
		spec, err := fieldmap.NewSpec(o.Options, o.Source)
		spec.SkipHeader, spec.SkipEmptyRows = o.SkipHeader, o.SkipEmptyRows
		return spec, err
	})
	if err != nil {
		return nil, err
	}
	return spec.NewFilter(), nil
}
