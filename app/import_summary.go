package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format/schema"
)

// importSummary is what --json prints.
type importSummary struct {
	Read     int64 `json:"read"`
	Added    int64 `json:"added"`
	Written  int64 `json:"written"`
	Dropped  int64 `json:"dropped"`
	SetAside int64 `json:"set_aside"`
	// RowCounts is nil unless this process has written to a table, or a dry run has read one.
	*sqldb.RowCounts
	Table *string `json:"table"`
	// Tables is set if there are several, of which Table and Columns are the last.
	Tables  []string          `json:"tables,omitempty"`
	Columns []summaryColumn   `json:"columns"`
	Drift   []sqldb.Change    `json:"drift"`
	Rejects *string           `json:"rejects"`
	DryRun  bool              `json:"dry_run"`
	Rows    []json.RawMessage `json:"rows,omitempty"`
	Status  status            `json:"status"`
	Error   string            `json:"error,omitempty"`
}

type summaryColumn struct {
	Name string      `json:"name"`
	Type schema.Kind `json:"type"`
}

func (s *importSummary) setJob(job *importer.Job) {
	if job.Destination.Lookup().HasTables {
		s.Table = new(job.TableName())
	}
	if job.SheetTable != "" {
		s.Tables = append(s.Tables, job.TableName())
	}
	s.Columns = s.Columns[:0]
	for _, column := range job.ListColumns() {
		s.Columns = append(s.Columns, summaryColumn{cmp.Or(column.Name, column.Field), cmp.Or(column.Type.Kind, schema.Text)})
	}
}

// runWithSummary is withSummary, and keeps the counts and the error.
func (s *importSummary) runWithSummary(progress func() pipeline.Progress, work func() error) error {
	return withSummary(progress, func() error {
		err := work()
		p := progress()
		s.Read += p.Read
		s.Added += p.Added
		s.Written += p.Written
		s.Dropped += p.Dropped
		s.SetAside += p.SetAside
		if p.SetAside > 0 && p.Rejects != "" {
			s.Rejects = &p.Rejects
		}
		if err != nil {
			s.Error = err.Error()
		}
		return err
	})
}

// print writes the summary of an import that has ended with result.
func (s *importSummary) print(file *os.File, result error) error {
	var isStatus bool
	switch s.Status, isStatus = errors.AsType[status](result); {
	case isStatus || result == nil:
	case errors.As(result, new(usageError)):
		s.Status, s.Error = misused, result.Error()
	default:
		s.Status, s.Error = failed, result.Error()
	}
	s.Error = diag.Redact(s.Error)
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(s)
}

// load runs a job in this process.
func (f *importFlags) load(ctx context.Context, job *importer.Job) error {
	if f.isDryRun {
		return f.runDry(ctx, job)
	}
	load, err := job.NewLoad(f.settings)
	if err != nil {
		return err
	}
	err = f.summary.runWithSummary(load.Progress, func() error {
		err := load.Run(ctx)
		if err == nil && ctx.Err() != nil && load.Progress().Read == 0 {
			return importer.ErrInterrupted // a plan that is stopped as it opens reports no error
		}
		return err
	})
	if report := load.GetReport(); f.summary.Table != nil {
		f.summary.Drift = append(f.summary.Drift, report.Changes...)
		if f.summary.Written > 0 || err == nil { // a failed replacement has none of its rows
			f.summary.addRowCounts(report.RowCounts)
		}
	}
	return err
}

// runDry shows what the job would do.
func (f *importFlags) runDry(ctx context.Context, job *importer.Job) error {
	run, err := job.NewDryRun(f.settings)
	if err != nil {
		return err
	}
	return f.summary.runWithSummary(run.Progress, func() error {
		err := run.Run(ctx)
		if run.Forecast != nil {
			f.summary.reportForecast(job, run.Forecast.GetResult(), err == nil)
		}
		for _, row := range run.Rows {
			if f.printsJSON {
				f.summary.Rows = append(f.summary.Rows, row)
			} else {
				fmt.Printf("%s\n", row)
			}
		}
		slog.Info("dry run: nothing was written, and these are the counts to expect")
		return cmp.Or(err, job.CheckRejectCount(run.Progress().SetAside))
	})
}

// reportForecast logs and keeps the changes that a load would make to its table, and with isComplete its counts.
func (s *importSummary) reportForecast(job *importer.Job, result sqldb.ForecastResult, isComplete bool) {
	logf := func(text string, args ...any) {
		slog.Info("table " + job.TableName() + ": " + fmt.Sprintf(text, args...))
	}
	for _, change := range result.Changes {
		s.Drift = append(s.Drift, change)
		logf("%s", change)
		if change.SQL != "" {
			slog.Info(change.SQL)
		}
	}
	if !isComplete {
		return
	}
	s.addRowCounts(result.RowCounts)
	if len(job.Destination.Key) > 0 {
		logf("%d would be inserted, %d replaced; %s with the key of an earlier row of the source", result.Inserted, result.Replaced, diag.Plural(result.RepeatedKeys, "row"))
	}
	if result.Conflicts > 0 {
		logf("a unique index would refuse %s", diag.Plural(result.Conflicts, "row"))
	}
	if result.Deleted > 0 {
		logf("%s would be deleted", diag.Plural(result.Deleted, "row"))
	}
}

func (s *importSummary) addRowCounts(added sqldb.RowCounts) {
	counts := cmp.Or(s.RowCounts, new(sqldb.RowCounts))
	s.RowCounts = &sqldb.RowCounts{Inserted: counts.Inserted + added.Inserted, Replaced: counts.Replaced + added.Replaced}
}
