package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer"
	"datastash/internal/command/validate"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/server/api"
	"datastash/internal/storage"
)

func init() { commands = append(commands, validateCommand) }

type validateJob struct {
	options                    validate.Options
	json, isStrict             bool
	ddl, table, schema, server string

	dialect schema.Dialect
	check   func(context.Context, string, io.Reader, validate.Options) (*validate.Report, error)
}

func validateCommand() *cobra.Command {
	job := &validateJob{check: validate.Check}
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check table files, explain their problems and infer their schema",
		Long: `Check table files, explain their problems and infer their schema.

A FILE is a path, a glob, a directory, a zip or tar archive, an http(s), s3 or
sftp URL, or - for standard input, and may be compressed with gzip, zstd or bzip2.
It holds CSV, unless its extension or --format names
another format that import reads. Several files are also compared with each other.
The exit status is 0 if every file is valid, and 1 if not.`,
		Example: `  datastash validate sales.csv
  datastash validate --ddl postgres 'exports/*.csv'
  datastash validate --emit-schema january.csv > schema.json
  datastash validate --schema schema.json --strict february.csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := job.prepare(cmd); err != nil {
				return err
			}
			if len(args) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
				return usagef("name a file to check, or - for standard input")
			} else if len(args) == 0 {
				args = []string{storage.Stdin}
			}
			return job.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&job.json, "json", false, "print one JSON object per file")
	flags.StringVar(&job.ddl, "ddl", "", "print CREATE TABLE for a `database`: postgres, redshift, mysql, sqlite, bigquery or snowflake")
	flags.StringVar(&job.table, "table", "", "table `name` for --ddl (default from the first file's name)")
	flags.StringVar(&job.schema, "schema", "", "check against the Table Schema (JSON or YAML), or the reply saved from --json, in this `file`")
	flags.BoolVar(&job.options.InfersNotations, "emit-schema", false, "print a Table Schema that describes the files")
	flags.BoolVar(&job.isStrict, "strict", false, "count a file with warnings as invalid")
	flags.StringVar(&job.server, "server", "", "have the server at this `URL` do the checking")
	flags.IntVar(&job.options.Repeats, "repeats", 0, fmt.Sprintf("list up to `N` problems of each kind; the rest are counted (default %d)", validate.DefaultRepeats))
	addTableFlags(cmd, &job.options.Options)
	cmd.MarkFlagsMutuallyExclusive("json", "ddl", "emit-schema")
	cmd.MarkFlagsMutuallyExclusive("emit-schema", "schema")
	cmd.MarkFlagsMutuallyExclusive("emit-schema", "server")
	return cmd
}

// prepare refuses bad flags before any file is read.
func (j *validateJob) prepare(cmd *cobra.Command) (err error) {
	if err := j.options.Check(); err != nil {
		return usageError{err}
	}
	switch flags := cmd.Flags(); {
	case flags.Changed("repeats") && j.options.Repeats == 0:
		return usagef("--repeats must be at least 1")
	case flags.Changed("ddl"):
		if j.dialect, err = schema.ParseDialect(j.ddl); err != nil {
			return usagef("--ddl: %w", err)
		}
	case j.table != "":
		return usagef("--table needs --ddl")
	}
	if cmd.Flags().Changed("server") {
		client, err := api.NewClient(j.server)
		if err != nil {
			return usageError{err}
		}
		j.check = client.Check
	}
	if cmd.Flags().Changed("schema") {
		j.options.Schema, err = readContract(cmd.Context(), j.schema)
	}
	return err
}

// readContract reads the file of --schema.
func readContract(ctx context.Context, location string) (validate.Contract, error) {
	const maxSize = 64 << 20
	source, err := storage.Open(ctx, location, storage.Options{})
	if err != nil {
		return validate.Contract{}, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(source.Text(nil), maxSize+1))
	if err == nil && len(text) > maxSize {
		err = fmt.Errorf("it is larger than %d MB, which is the limit", maxSize>>20)
	}
	if err != nil {
		return validate.Contract{}, fmt.Errorf("cannot use the schema %s: %w", source.Name, err)
	}
	return validate.ParseContract(&diag.File{Name: source.Name, Text: string(text)})
}

func (j *validateJob) run(ctx context.Context, args []string) error {
	sources, err := format.ExpandSources(ctx, args, "")
	if err != nil {
		return err
	}
	reports, err := j.checkFiles(ctx, sources.Locations)
	if err != nil {
		return err
	}
	common := validate.Compare(reports)
	var verdict error
	for _, report := range reports {
		report.Valid = report.Valid && !(j.isStrict && report.Warnings > 0)
		if err := j.print(report); err != nil {
			return err
		}
		if !report.Valid {
			verdict = failed
		}
	}
	if j.dialect != "" && len(common) > 0 {
		table := cmp.Or(j.table, importer.DefaultTableName(storage.DisplayName(sources.Origin), "data"))
		if _, err := fmt.Print(j.dialect.CreateTable(table, common)); err != nil {
			return err
		}
	}
	if j.options.InfersNotations && len(common) > 0 {
		if _, err := os.Stdout.Write(validate.DescribeTableSchema(reports, common).FormatJSON()); err != nil {
			return err
		}
	}
	return verdict
}

// checkFiles returns the reports in the order of names. Small files are checked
// side by side. The others take turns, since each can keep every core busy.
func (j *validateJob) checkFiles(ctx context.Context, names []string) ([]*validate.Report, error) {
	reports, errs := make([]*validate.Report, len(names)), make([]error, len(names))
	if j.server == "" && j.options.Sheet == "" {
		storage.EachSmall(names, func(i int) { reports[i], errs[i] = j.checkFile(ctx, names[i]) })
	}
	for i, name := range names {
		if reports[i] == nil && errs[i] == nil {
			reports[i], errs[i] = j.checkFile(ctx, name)
		}
		if errs[i] != nil {
			return nil, errs[i]
		}
	}
	return reports, nil
}

func (j *validateJob) checkFile(ctx context.Context, name string) (*validate.Report, error) {
	file, err := storage.Open(ctx, name, storage.Options{})
	if err != nil {
		return validate.Failed(storage.DisplayName(name), err), nil
	}
	defer file.Close()
	options := j.options
	if file.Regular && name != storage.Stdin {
		options.Reopen = func() (io.ReadCloser, error) { return storage.Open(ctx, name, storage.Options{Version: file.Version}) }
	}
	return j.check(ctx, file.Name, file, options)
}

// print writes a report where it belongs: stdout is for what was asked for.
func (j *validateJob) print(report *validate.Report) error {
	err := report.Err()
	if err != nil {
		printError(err)
	}
	switch {
	case j.json:
		_, err := os.Stdout.Write(report.JSON())
		return err
	case err != nil:
		return nil
	case j.dialect != "" || j.options.InfersNotations:
		return report.Print(os.Stderr, false)
	}
	return report.Print(os.Stdout, true)
}
