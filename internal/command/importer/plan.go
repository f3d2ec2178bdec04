package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer/destination"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/storage"
	"datastash/plugin"
)

// Load is the plan that loads a job. Its Progress has the counts.
type Load struct {
	*pipeline.Plan
	// GetReport says what has happened to the destination.
	GetReport func() destination.Report

	// speculation replaces Plan if the first pass has written part. progress is stored when that is published.
	speculation *speculation
	part        *SourceRange
	progress    atomic.Pointer[pipeline.Progress]
}

// Run loads the job.
func (l *Load) Run(ctx context.Context) error {
	if l.speculation == nil {
		return l.Plan.Run(ctx)
	}
	progress, err := l.speculation.finish(ctx, l.part)
	l.progress.Store(&progress)
	return err
}

// Progress may be called at any time.
func (l *Load) Progress() pipeline.Progress {
	if l.speculation == nil {
		return l.Plan.Progress()
	}
	return *cmp.Or(l.progress.Load(), new(pipeline.Progress))
}

// Plan returns the plan of NewLoad.
func (j *Job) Plan(settings pipeline.Settings) (*pipeline.Plan, error) {
	load, err := j.NewLoad(settings)
	if load == nil {
		return nil, err
	}
	return load.Plan, err
}

// NewLoad returns the load of the job.
func (j *Job) NewLoad(settings pipeline.Settings) (*Load, error) {
	parts, err := j.check()
	if err != nil {
		return nil, err
	}
	if j.speculation != nil && j.speculation.isConfirmed(j) {
		return &Load{GetReport: func() (none destination.Report) { return none }, speculation: j.speculation, part: parts[0]}, nil
	}
	if err := j.speculation.close(); err != nil {
		return nil, err
	}
	// A rewind must not pass the row at which --on-error fail stops.
	table, target, err := j.newTarget(settings.OnError != pipeline.Fail)
	if err != nil {
		return nil, err
	}
	c := j.newContract(table, target)
	settings.Workers = cmp.Or(settings.Workers, max(format.DefaultWorkers()-target.SpareCores, 1))
	work := j.newWorkList(parts, settings)
	settings.CheckRejectCount = work.checkRejectCount
	in := &input{workList: work, contract: c}
	in.prepare = func(ctx context.Context) error {
		if err := work.resume(ctx); err != nil {
			return err
		}
		return work.checkRejects(ctx)
	}
	load := &Load{GetReport: target.GetReport}
	if load.GetReport == nil {
		load.GetReport = func() destination.Report { return destination.Report{} }
	}
	if len(table.Columns) == 0 { // no row comes out of the transforms, so they are only counted
		closer, _ := target.Output.(io.Closer)
		in.isReadOnly, target = true, &destination.Target{Output: &samplingOutput{run: new(DryRun), closer: closer}, NewHistory: target.NewHistory}
	}
	load.Plan = in.newPlan(settings, target)
	return load, load.Err()
}

func (j *Job) newContract(table *destination.Table, target *destination.Target) *contract {
	c := &contract{job: j, RowEncoding: target.RowEncoding, fields: table.Fields(), addsAudit: j.Destination.Audit && !target.FillsAudit}
	if target.IsCaseSensitive && table.CellFormat == nil {
		restoreKeyCase(c.fields, table.Names(), j.Destination.ReservedNames())
	}
	if target.ParsesCells {
		c.cellFormat = table.CellFormat
	}
	return c
}

// restoreKeyCase gives each of fields its name again, if that was changed only because another differs in letter case.
func restoreKeyCase(fields, names, reserved []string) {
	isTaken := map[string]bool{}
	for _, field := range slices.Concat(fields, reserved) {
		isTaken[field] = true
	}
	for i, name := range names {
		if !isTaken[name] && name != "" && name == strings.TrimSpace(name) {
			fields[i], isTaken[name] = name, true
		}
	}
}

// PlanInto returns a plan that sends the job's rows to output instead of its
// destination, with typed values under each column's Field.
func (j *Job) PlanInto(settings pipeline.Settings, output plugin.Output) *pipeline.Plan {
	return j.newWorkList(j.Parts, settings).planReadOnly(settings, output, nil)
}

// planReadOnly returns the plan that sends the pending rows to output, and stores no progress.
func (w *workList) planReadOnly(settings pipeline.Settings, output plugin.Output, prepare func(context.Context) error) *pipeline.Plan {
	c := &contract{job: w.job, Typed: true, Sparse: true}
	for _, column := range w.job.getLoadedColumns() {
		c.fields = append(c.fields, column.Field)
	}
	in := &input{workList: w, contract: c, prepare: prepare, isReadOnly: true}
	return in.newPlan(settings, &destination.Target{Output: output})
}

func (in *input) newPlan(settings pipeline.Settings, target *destination.Target) *pipeline.Plan {
	j := in.job
	settings.NewContract = in.contract.newFilter
	plan := j.newPlan(settings, &in.transformSources)
	plan.AddInput("import", func(env *plugin.Env) (plugin.Input, error) {
		// A worker keeps no history of its own: whoever cut the shard delivers it again.
		if target.NewHistory != nil && (!j.isShard() || j.Parts[0].Claim != nil) {
			in.setHistory(target.NewHistory(env, in.isReadOnly))
		}
		return in, nil
	})
	if target.Config != nil {
		plan.AddConfig(target.Config)
	} else {
		plan.AddOutput("import", func(*plugin.Env) (plugin.Output, error) { return target.Output, nil })
	}
	return plan
}

// newTarget describes the job's table to its destination.
func (j *Job) newTarget(mayRewind bool) (*destination.Table, *destination.Target, error) {
	table, d := &destination.Table{Name: j.TableName(), HasOnlyCells: true, MayDropRows: len(j.Transforms.Dedupe) > 0, CanRewind: mayRewind}, &j.Destination
	for _, p := range j.Parts {
		description := p.Reader.Describe()
		table.HasOnlyCells = table.HasOnlyCells && description.TextCells
		table.CanRewind = table.CanRewind && (p.IsSpooled() || storage.IsLocal(p.Location)) // a download may pause
		if description.TextCells && table.CellFormat == nil {
			cellFormat, err := description.NewCellFormat(j.DateFormat)
			if err != nil {
				return nil, nil, err
			}
			table.CellFormat = &cellFormat
		}
	}
	columns := j.getLoadedColumns()
	for _, c := range columns {
		table.Columns = append(table.Columns, destination.Column{Name: c.Name, Type: c.Type, Stats: c.Stats})
	}
	for i, field := range format.UniqueNames(table.Names(), d.ReservedNames()...) {
		table.Columns[i].Field = field
	}
	if len(columns) == 0 {
		keyless := *d
		keyless.Key, d = nil, &keyless
	}
	for rank, name := range d.Key {
		key, err := j.Column(name)
		if err != nil {
			return nil, nil, fmt.Errorf("--key: %w", err)
		}
		index := slices.IndexFunc(columns, func(c Column) bool { return c.Field == key.Field })
		if index < 0 {
			return nil, nil, fmt.Errorf("--key: the column %q is skipped", name)
		}
		table.Columns[index].KeyRank = rank + 1
	}
	target, err := d.Lookup().NewTarget(d, table)
	return table, target, err
}

// check refuses a job that cannot be loaded, and returns the ranges to load.
func (j *Job) check() ([]*SourceRange, error) {
	if j.Version != Version {
		return nil, fmt.Errorf("the job has version %d, and this program reads up to %d", j.Version, Version)
	}
	if err := cmp.Or(j.Destination.Check(), j.MaxErrors.Check(), j.checkColumns(), j.checkSuffixedColumns()); err != nil {
		return nil, err
	}
	return j.checkHeaders()
}

func (j *Job) checkColumns() error {
	switch {
	case len(j.getLoadedColumns()) > 0:
		return nil
	case len(j.Columns) > 0:
		return errors.New("every column is skipped")
	case j.Parts[0].FeedID != "" && j.Parts[0].Malformed == 0:
		return nil // there are no new rows
	case !j.Transforms.IsEmpty() && j.Destination.Mode != destination.Replace && !j.Destination.Lookup().IsFile && slices.ContainsFunc(j.Parts, (*SourceRange).hasRows):
		return nil
	case !j.Transforms.IsEmpty() && slices.ContainsFunc(j.Parts, (*SourceRange).hasRows):
		return errors.New("no row comes out of the filters, so the columns are not known")
	case len(j.Parts) != 1:
		return errors.New("none of the sources holds a table")
	case j.Parts[0].Malformed > 0:
		return fmt.Errorf("%s holds no table: none of its rows is a JSON object", j.Parts[0].Name)
	}
	return fmt.Errorf("%s holds no table", j.Parts[0].Name)
}

// checkHeaders returns the ranges to load. A malformed header would put values
// under wrong names, so it stops the import. Only a lone file on its way to an
// untyped one, whose rows all agree, loses nothing if the header is rejected and
// the columns are numbered.
func (j *Job) checkHeaders() ([]*SourceRange, error) {
	for _, p := range j.Parts {
		d := p.Reader.Describe()
		if d.HeaderError == "" {
			continue
		}
		if len(j.Parts) == 1 && j.Destination.Lookup().Untyped && p.Malformed == 0 && j.Transforms.IsEmpty() {
			withHeader := *p
			if p.From.Offset == d.Start.Offset {
				withHeader.From = d.Header
			}
			return []*SourceRange{&withHeader}, nil
		}
		hint := fmt.Sprintf("correct the header, or number the columns with --skip %d --no-header", d.Start.Line)
		if !d.Repairs {
			hint = "try --repair, " + hint
		}
		return nil, &diag.Problem{Message: fmt.Sprintf("%s:%d: %s", p.Name, d.Header.Line+1, d.HeaderError), Hint: hint}
	}
	return j.Parts, nil
}

func (p *SourceRange) hasRows() bool { return p.Rows > 0 }
