package output

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/format/parquet"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

type parquetOptions struct {
	Path          string                      `opt:"path,required" doc:"The local file. Missing directories are created."`
	Fields        []*event.Path               `opt:"fields" doc:"The fields to write, in order. By default all are. [geo][lat] fills the column geo_lat."`
	Types         plugin.Hash[string, string] `opt:"types" doc:"Types by column name: text, integer, double, decimal(10,2), boolean, date, timestamp (without an offset) or timestamptz (with one). Text is parsed as the type, and a row whose value does not fit is rejected."`
	WriteBehavior string                      `opt:"write_behavior" enum:"append,overwrite" doc:"Whether a run adds a file or replaces the one at path. By default it adds one, but stops if the input saves no position and so may repeat an earlier run's rows."`
}

const parquetDetails = "The file appears whole when the run ends, so every input must end by itself, or the run needs `--once`. " +
	"A run without rows writes no file. A Parquet file cannot grow: later runs write their new rows to " +
	"`sales-2.parquet`, `sales-3.parquet` and so on.\n\n" +
	"A column that is not in `types` gets the type that holds all of its values in that file. Text stays text unless it is an " +
	"ISO 8601 date or timestamp, so convert numbers first or declare them. Arrays and hashes are JSON text. " +
	"Declare `fields` and `types` to give every file the same schema.\n\n" +
	"Until the run ends, its rows are in the JSON Lines file `.sales.parquet.journal` in the same directory, where they are saved " +
	"together with the input's position. After a crash or a failure the next run publishes them, each exactly once, so do not delete it. " +
	"The empty file `.sales.parquet.lock` keeps two runs from writing at once.\n\n" +
	"`overwrite` needs an input that reads everything each time, such as a file with `sincedb_path => \"/dev/null\"`. " +
	"A run that fails or is stopped then leaves the old file unchanged."

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "parquet",
		Summary: "Writes the events of a run as a Parquet file.",
		Details: parquetDetails,
		Example: `parquet { path => "sales.parquet" fields => ["id", "price", "day"] types => { "price" => "decimal(10,2)" } }`,
	}, newParquetOutput)
}

type parquetOutput struct {
	parquetOptions
	absolutePath string
	// columns are those of Fields and Types. One that is not in Types has the kind schema.Null.
	columns []schema.Column
	journal *parquet.Journal
	// earlierRowsPath is a file with rows of an earlier run, if there is one.
	earlierRowsPath string
}

func newParquetOutput(env *plugin.Env, options parquetOptions) (plugin.Output, error) {
	if template, err := event.ParseTemplate(options.Path); err != nil || !template.Static() {
		return nil, plugin.BadOption("path", "path cannot depend on the event").WithHint("use a condition and an output for each file")
	}
	if info, err := os.Stat(options.Path); options.Path == "" || !storage.IsLocal(options.Path) || err == nil && !info.Mode().IsRegular() {
		return nil, plugin.BadOption("path", "path must name a regular local file")
	}
	if !env.Finite() {
		return nil, plugin.BadOption("path", "a Parquet file is written when the run ends, and an input of this pipeline never ends").
			WithHint("run with --once, or write JSON Lines with the file output and convert them with datastash import")
	}
	o := &parquetOutput{parquetOptions: options}
	err := o.declareColumns()
	if err == nil {
		o.absolutePath, err = filepath.Abs(o.Path)
	}
	return o, err
}

func nameParquetColumn(path *event.Path) string {
	return strings.ReplaceAll(strings.Trim(path.String(), "[]"), "][", "_")
}

func (o *parquetOutput) declareColumns() error {
	if o.Fields != nil && len(o.Fields) == 0 {
		return plugin.BadOption("fields", "fields is empty").WithHint("remove it to write all fields")
	}
	var names []string
	for _, key := range newFieldSelector(o.Fields, nameParquetColumn).keys {
		if slices.Contains(names, key.String()) {
			return plugin.BadOption("fields", "two fields fill the column %q", key)
		}
		names = append(names, key.String())
		o.columns = append(o.columns, schema.Column{Name: key.String()})
	}
	for _, declared := range o.Types {
		t, err := schema.ParseType(declared.Value)
		if err != nil {
			return plugin.BadOption("types", "%v", err)
		}
		switch index := slices.Index(names, declared.Key); {
		case index >= 0:
			o.columns[index].Type = t
		case o.Fields == nil:
			o.columns = append(o.columns, schema.Column{Name: declared.Key, Type: t})
		default:
			return plugin.BadOption("types", "there is no column %q", declared.Key).WithHint("the columns are %s", strings.Join(names, ", "))
		}
	}
	return nil
}

func (o *parquetOutput) overwrites() bool { return o.WriteBehavior == "overwrite" }

func (o *parquetOutput) Traits() plugin.OutputTraits {
	return plugin.OutputTraits{Fields: o.Fields, Path: o.absolutePath}
}

func (o *parquetOutput) Open(context.Context) (err error) {
	o.journal, err = parquet.OpenJournal(o.absolutePath, o.overwrites())
	if err != nil {
		return err
	}
	if o.journal.HasRows() {
		o.earlierRowsPath = o.journal.Path
	} else if _, err := os.Lstat(o.Path); err == nil {
		o.earlierRowsPath = o.Path
	}
	return nil
}

func (o *parquetOutput) Encoder() plugin.Encoder {
	selector := newFieldSelector(o.Fields, nameParquetColumn)
	validateRow := parquet.NewValidator(o.columns)
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		fields := selector.selectFields(e).Fields
		if len(fields) == 0 && len(o.columns) == 0 {
			return errors.New("the event has no fields")
		}
		if err := validateRow(fields); err != nil {
			return err
		}
		c.Data = parquet.AppendJournalRow(c.Data, e.Batch(), fields)
		return nil
	})
}

func (o *parquetOutput) Write(_ context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		if err := o.checkRerun(c); err != nil {
			return err
		}
		d.Append(plugin.File{Path: o.journal.Path}, c.Data)
	}
	return nil
}

// checkRerun returns an error if writing c could double or lose the rows of another run.
func (o *parquetOutput) checkRerun(c *plugin.Chunk) error {
	switch savesPosition := c.Position.Store != nil && c.Position.Store.Durable(); {
	case savesPosition && o.overwrites():
		return &diag.Problem{
			Message: fmt.Sprintf("%s is read from a saved position, so overwriting %s would lose the rows of earlier runs", c.Source.Name, o.Path),
			Hint:    `remove write_behavior to add a file for each run, or give a file input sincedb_path => "/dev/null"`,
		}
	case !savesPosition && o.WriteBehavior == "" && o.earlierRowsPath != "":
		return &diag.Problem{
			Message: fmt.Sprintf("%s has rows of an earlier run, which %s may repeat since it has no saved position", o.earlierRowsPath, c.Source.Name),
			Hint:    `delete that file, or set write_behavior to "append" to add a file or to "overwrite" to replace it`,
		}
	}
	return nil
}

// HasStagedRows is true only for overwrite, whose journal a failed run discards.
func (o *parquetOutput) HasStagedRows() bool { return o.overwrites() }

func (o *parquetOutput) Finish(ctx context.Context) error {
	if !o.journal.HasRows() {
		return nil
	}
	if o.overwrites() && ctx.Err() != nil {
		return fmt.Errorf("the run was stopped before its end, so %s is unchanged", o.Path)
	}
	return o.journal.Publish(context.WithoutCancel(ctx), o.columns)
}

func (o *parquetOutput) Close() error {
	if o.journal == nil {
		return nil
	}
	return o.journal.Close()
}
