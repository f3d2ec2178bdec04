package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/connector/sqldb"
	"datastash/internal/server/cluster"
	"datastash/internal/storage/httpfs"

	"github.com/spf13/cobra"

	"datastash/internal/base/logging"
	"datastash/internal/command/importer"
	"datastash/internal/engine/pipeline"
)

func init() { commands = append(commands, importCommand) }

// importFlags is the command line of one import.
type importFlags struct {
	options              importer.Options
	destination          destination.Options
	sheets               sheetList
	filterFile           string
	maxErrors            importer.RejectLimit
	settings             pipeline.Settings
	columns              columnFlags
	schema               schemaFlag
	fetch                fetchFlags
	nqm                  nqmFlags
	shards               shardFlags
	isDryRun, printsJSON bool
	summary              importSummary
}

func importCommand() *cobra.Command {
	f := &importFlags{summary: importSummary{Columns: []summaryColumn{}, Drift: []sqldb.Change{}}}
	cmd := &cobra.Command{
		Use:   "import SOURCE... --to DEST",
		Short: "Load table files into a database, a clean file or an API",
		Long: `Load table files into a database, a clean file or an API.

A SOURCE is a path, a glob, a directory, an archive, an http(s), s3 or sftp URL,
or - for standard input. It holds CSV in any dialect, JSON, XML, Parquet,
fixed-width text or an .xlsx workbook, and may be compressed. With --query it is
a database. Several sources are matched by column name.

DEST is a .csv, .tsv, .jsonl or .json file, also with .gz or .zst; an .xlsx,
.parquet or .db (SQLite) file; - for JSON Lines on standard output; or a
postgres://, mysql:// or http(s):// URL. Running an import into a database or an
API again loads only the rows that are not there yet.

A config of the nqm CSV importer names its own source and hub; with --to, its
rows go there instead.

The exit status is 3 if rows were set aside.`,
		Example: `  datastash import sales.csv --to warehouse.db
  datastash import 'exports/*.csv.gz' --to postgres://localhost/shop --table sales --key id
  datastash import report.csv --to clean.csv --repair
  datastash import people.csv --to warehouse.db --trim --mask email --where '[age] >= 18'
  datastash import /mnt/big.csv --to postgres://db/shop --nats nats://queue:4222
  datastash import truancy-config.js`,
		RunE: func(cmd *cobra.Command, sources []string) error {
			err := f.runCommand(cmd, sources)
			if !f.printsJSON {
				return err
			}
			file := os.Stdout
			if f.destination.To == "-" {
				file = os.Stderr
			}
			return cmp.Or(f.summary.print(file, err), err)
		},
	}
	flags, o, d := cmd.Flags(), &f.options, &f.destination
	flags.StringVar(&d.To, "to", "", "the `destination`")
	flags.StringVar(&d.Table, "table", "", "`name` of the database's table (default from the first source's name)")
	flags.StringArrayVar(&d.Key, "key", nil, "`COLUMNS` by which a row replaces an earlier one")
	flags.StringVar((*string)(&d.Mode), "mode", "", "`append`, upsert by --key, or replace all rows of the table (default upsert with --key, else append)")
	flags.StringVar((*string)(&f.maxErrors), "max-errors", "", "stop if more than `N` rows, or N% of them, are set aside")
	flags.BoolVar(&d.Again, "again", false, "load all rows of a source that was loaded before")
	flags.BoolVar(&d.Audit, "audit", false, "add the ob_ columns, which say where each row came from and when")
	flags.BoolVar(&d.Force, "force", false, "replace an existing file")
	flags.StringVar(&d.Compression, "compression", "", "compress a Parquet file with `snappy|zstd` (default snappy)")
	flags.BoolVar(&d.KeepFormulas, "keep-formulas", false, "write CSV cells such as =1+1 without the ' that keeps a spreadsheet from running them")
	flags.IntVar(&d.BatchSize, "batch-size", 0, "send an API arrays of `N` rows (default one object for each request)")
	flags.StringArrayVar(&d.Headers, "http-header", nil, "send an API this `header`, written as \"Name: value\"")
	flags.BoolVar(&o.Repair, "repair", false, "mend damaged rows where the other rows leave one plausible reading")
	flags.BoolVar(&f.isDryRun, "dry-run", false, "show the columns, the changes to the table, the first rows and the counts, and write nothing")
	flags.Int64Var(&o.Limit, "limit", 0, "read only the first `N` rows")
	flags.BoolVar(&f.printsJSON, "json", false, "print a summary as one JSON object")
	flags.StringVar(&o.Query.SQL, "query", "", "read the result of this `SQL` from a database")
	flags.StringVar(&o.Query.Table, "source-table", "", "read the table of this `NAME` from a database")
	flags.StringVar(&o.Incremental, "incremental", "", "read on from the highest loaded value of `COLUMN`, which fills :last_value in --query or {last_value:DEFAULT} in a URL")
	f.registerTransforms(cmd)
	f.registerAPIFlags(cmd)
	addDatabaseFlags(cmd, d)
	f.columns.register(cmd)
	f.schema.register(cmd)
	f.nqm.register(cmd)
	f.shards.register(cmd)
	addTableFlags(cmd, &o.Options)
	cmd.Flags().StringArrayVar(&o.Nulls, "null", nil, "`text` that is null in every column; may be repeated")
	planFlags(cmd, &f.settings)
	flags.Lookup("pipeline.workers").Usage = "load with `N` workers (default: about one for each core, up to 8)"
	flags.Lookup("on-error").Usage = "whether a bad row is set aside or stops the import: `reject|fail`"
	sheet := flags.Lookup("sheet")
	sheet.Value, sheet.Usage = &f.sheets, sheet.Usage+"; may be repeated, and '*' takes all"
	refuseSecondValues(cmd, "date-format", "sheet")
	groupFlags(cmd,
		flagGroup{"Write", "to table mode key on-drift again force compression audit keep-formulas progress-schema"},
		flagGroup{"Read", ""},
		flagGroup{"Transform, in this order (COLUMNS has commas between, and may be repeated)", "filter trim lowercase ascii where dedupe mask set select drop rename"},
		flagGroup{"Check", "schema type max-errors on-error rejects"},
		flagGroup{"Fetch from an API", fetchFlagNames},
		flagGroup{"Send to an API", sendFlagNames},
		flagGroup{"Try", "dry-run limit json"},
		flagGroup{"Run", "path.data pipeline.workers help"},
		flagGroup{"nqm", "config commandHost credentials sourceFile targetDataset datasetName primaryKey startLine endLine inferSchema"},
		flagGroup{"NATS", "nats shard-size nats-creds nats-nkey nats-ca nats-cert nats-key"},
	)
	return cmd
}

func (f *importFlags) runCommand(cmd *cobra.Command, sources []string) error {
	f.summary.DryRun, f.options.DataDir = f.isDryRun, f.settings.DataDir
	if err := f.prepareAPIFlags(sources); err != nil {
		return usageError{err}
	}
	if claimed, err := f.nqm.claim(sources, f.destination.To); err != nil {
		return err
	} else if claimed {
		return f.runConfig(cmd)
	}
	if err := cmp.Or(f.check(cmd, sources), f.checkShards(cmd, sources), f.prepareFetchFlags(cmd, sources)); err != nil {
		return usageError{err}
	}
	ctx := httpfs.WithClient(untilSignal(cmd.Context()), f.fetch.client)
	if err := cmp.Or(f.prepareTransforms(ctx), f.schema.read(ctx, cmd), f.checkNotExists()); err != nil {
		return err
	}
	load := f.load
	if f.shards.server.URL != "" && !f.isDryRun {
		client, err := cluster.Connect(ctx, f.shards.server)
		if err != nil {
			return err
		}
		defer client.Close()
		f.options.SplitEvery = max(int64(f.shards.size)/4, 1)
		load = func(ctx context.Context, job *importer.Job) error { return f.runShards(ctx, client, job) }
	}
	jobs, err := f.prepare(ctx, sources)
	for _, job := range jobs {
		defer job.Close()
	}
	for i := 0; i < len(jobs) && (err == nil || err == setAside); i++ {
		f.report(jobs[i])
		err = cmp.Or(load(ctx, jobs[i]), err)
	}
	return err
}

// sheetList is the value of --sheet.
type sheetList []string

func (l *sheetList) String() string { return strings.Join(*l, ",") }
func (l *sheetList) Type() string   { return "NAME" }

func (l *sheetList) Set(name string) error {
	*l = append(*l, name)
	return nil
}

// check refuses bad flags before any source is read.
func (f *importFlags) check(cmd *cobra.Command, sources []string) error {
	switch {
	case len(sources) == 0:
		return usagef("name a file to import, or - for standard input")
	case f.destination.To == "":
		return usagef("say where the rows go, for example --to warehouse.db")
	case cmd.Flags().Changed("limit") && f.options.Limit < 1:
		return usagef("--limit must be at least 1")
	case f.options.Limit > 0 && f.destination.Mode == destination.Replace && !f.isDryRun:
		return usagef("--mode replace with --limit would leave only those rows in the table; add --dry-run, or choose another --table")
	case f.settings.OnError == pipeline.Keep:
		return usagef("--on-error keep is for pipelines: a damaged row has no columns to go in; try --repair")
	}
	return cmp.Or(f.columns.check(), f.options.Check(), f.destination.Check(), f.maxErrors.Check(), f.options.CheckSources(sources, &f.destination))
}

// checkNotExists refuses an existing file before any time is spent on the sources.
func (f *importFlags) checkNotExists() error {
	d := &f.destination
	if _, err := os.Lstat(d.To); err == nil && d.Lookup().IsFile && !d.Force {
		return fmt.Errorf("%s exists; add --force to replace it", d.To)
	}
	return nil
}

// prepare reads the sources, and returns the jobs that the flags make of them: one for each table.
func (f *importFlags) prepare(ctx context.Context, sources []string) (jobs []*importer.Job, err error) {
	f.options.OnRepair = func(name string, line int64, description string) {
		slog.Info(fmt.Sprintf("%s:%d: repaired: %s", name, line, description))
	}
	if !f.isDryRun && f.schema.location == "" {
		f.options.Configure = f.configure
	}
	err = f.inspectWithProgress(ctx, func() (err error) {
		if len(f.sheets) > 1 || slices.Contains(f.sheets, importer.AllSheets) {
			jobs, err = importer.InspectSheets(ctx, sources, f.sheets, f.options)
			return err
		}
		f.options.Sheet = f.sheets.String()
		job, err := importer.Inspect(ctx, sources, f.options)
		if err == nil {
			jobs = append(jobs, job)
		}
		return err
	})
	if errors.As(err, new(transform.MissingColumnError)) {
		return nil, usageError{err}
	}
	for _, job := range jobs {
		if err := f.configure(job); err != nil && job.SheetTable != "" {
			return jobs, usagef("%s: %w", job.Parts[0].Name, err)
		} else if err != nil {
			return jobs, usageError{err}
		}
		if err := f.schema.apply(ctx, job); err != nil {
			return jobs, err
		}
	}
	return jobs, err
}

// configure applies the flags for the destination and the columns.
func (f *importFlags) configure(job *importer.Job) error {
	job.Destination, job.MaxErrors = f.destination, f.maxErrors
	return f.columns.apply(job)
}

// report says what the first pass has found.
func (f *importFlags) report(job *importer.Job) {
	for _, p := range job.Parts {
		for _, line := range append([]string{p.Describe()}, job.DescribeNotes(p)...) {
			slog.Info(p.Name + ": " + line)
		}
	}
	f.reportColumns(job)
}

// inspectWithProgress runs the first pass over the sources with a progress bar.
func (f *importFlags) inspectWithProgress(ctx context.Context, inspect func() error) error {
	var status atomic.Pointer[logging.Status]
	status.Store(&logging.Status{})
	f.options.ConfigureFor(&f.destination)
	f.options.Untyped = f.options.Untyped && len(f.columns.types) == 0 && !f.isDryRun
	f.schema.configure(&f.options)
	f.options.Progress = func(lineCount, byteCount, size int64) {
		status.Store(&logging.Status{Rows: lineCount, Done: byteCount, Total: size})
	}
	defer logging.ShowProgress(slog.Default(), func() logging.Status { return *status.Load() })()
	err := inspect()
	if err != nil && ctx.Err() != nil {
		err = importer.ErrInterrupted
	}
	return err
}

func (f *importFlags) reportColumns(job *importer.Job) {
	var dropped []string
	for _, column := range job.Columns {
		if column.Skip {
			dropped = append(dropped, column.Field)
		}
	}
	if len(dropped) > len(f.columns.drops) {
		slog.Info("dropping the columns " + strings.Join(dropped, ", "))
	}
	if (!f.options.Untyped || job.Schema != nil) && len(job.Columns) > 0 {
		for _, line := range job.DescribeColumns() {
			slog.Info(line)
		}
	}
	f.summary.setJob(job)
	if f.summary.Table != nil {
		slog.Info("table: " + job.TableName())
	}
}
