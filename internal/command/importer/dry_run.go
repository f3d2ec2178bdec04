package importer

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"datastash/event"
	"datastash/internal/command/importer/destination"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// DryRun is a load that writes nothing, not even rejects.
type DryRun struct {
	*pipeline.Plan
	// Rows are the first rows that would be written, each as a JSON object.
	Rows [][]byte
	// Forecast is nil unless the destination is a table.
	Forecast *sqldb.Forecast

	conflictCount atomic.Int64
}

// dryRunRowCount is the number of DryRun.Rows.
const dryRunRowCount = 10

// NewDryRun returns the dry run of the job. It skips the rows that the destination has already.
// Only for a table does it know which of the others the destination would reject.
func (j *Job) NewDryRun(settings pipeline.Settings) (*DryRun, error) {
	parts, err := j.check()
	if err != nil {
		return nil, err
	}
	table, target, err := j.newTarget(false)
	if err != nil {
		return nil, err
	}
	if settings.RejectHandler == nil {
		settings.RejectHandler = func([]pipeline.RejectedRow) error { return nil }
	}
	run, work := new(DryRun), j.newWorkList(parts, settings)
	in := &input{workList: work, contract: &contract{job: j, Typed: true, Sparse: true, fields: table.Fields()}, isReadOnly: true, prepare: work.resume}
	output := &samplingOutput{run: run}
	output.closer, _ = target.Output.(io.Closer)
	if target.NewForecast != nil && len(table.Columns) > 0 {
		run.Forecast, output.table = target.NewForecast(), table
		in.contract.RowEncoding, in.contract.cellFormat = target.RowEncoding, table.CellFormat
		in.prepare = func(ctx context.Context) error {
			if err := run.Forecast.Plan(ctx); err != nil {
				return err
			}
			return work.resume(ctx)
		}
	}
	run.Plan = in.newPlan(settings, &destination.Target{Output: output, NewHistory: target.NewHistory})
	return run, run.Err()
}

// Progress returns the counts to expect. Rows that a unique index would reject are known only at the end.
func (r *DryRun) Progress() pipeline.Progress {
	p, conflictCount := r.Plan.Progress(), r.conflictCount.Load()
	p.Written -= conflictCount
	p.SetAside += conflictCount
	return p
}

// samplingOutput keeps the first rows. closer, if set, is the output that it stands in for.
type samplingOutput struct {
	run    *DryRun
	closer io.Closer
	// table is set if the run has a Forecast, whose rows have cells as text.
	table *destination.Table
}

type samplingEncoder struct {
	table *destination.Table
	// forecast is set if table is.
	forecast plugin.Encoder
}

func (o *samplingOutput) Encoder() plugin.Encoder {
	if o.table == nil {
		return samplingEncoder{}
	}
	return samplingEncoder{o.table, o.run.Forecast.Encoder()}
}

func (s samplingEncoder) Encode(c *plugin.Chunk, e *event.Event) (err error) {
	if s.forecast != nil {
		err = s.forecast.Encode(c, e)
	}
	// The forecast may reject some of the first rows.
	if len(c.Rows) < 10*dryRunRowCount {
		s.convertCells(e)
		c.Data = e.AppendJSON(c.Data)
	}
	return err
}

// convertCells gives the cells of e the types of their columns.
func (s samplingEncoder) convertCells(e *event.Event) {
	if s.table == nil || s.table.CellFormat == nil {
		return
	}
	for _, column := range s.table.Columns {
		if value := e.Lookup(event.KeyOf(column.Field)); value != nil && value.Kind() == event.KindString && column.Type.Kind != schema.Text {
			if converted, err := s.table.CellFormat.Coerce(e.Batch(), value.String(), column.Type); err == nil {
				*value = converted
			}
		}
	}
}

func (s samplingEncoder) Seal(c *plugin.Chunk) {
	if sealer, isSealer := s.forecast.(plugin.Sealer); isSealer {
		sealer.Seal(c)
	}
}

func (o *samplingOutput) Write(ctx context.Context, d *plugin.Delivery) error {
	if o.table != nil {
		if err := o.run.Forecast.Write(ctx, d); err != nil {
			return err
		}
	}
	for _, c := range d.Chunks {
		for i := 0; i < len(c.Rows) && len(o.run.Rows) < dryRunRowCount; i++ {
			if row := c.Bytes(i, i+1); len(row) > 0 && c.Rows[i].Refusal == "" {
				o.run.Rows = append(o.run.Rows, slices.Clone(row))
			}
		}
	}
	return nil
}

func (o *samplingOutput) Finish(ctx context.Context) error {
	if o.table == nil {
		return nil
	}
	err := o.run.Forecast.Finish(ctx)
	o.run.conflictCount.Store(o.run.Forecast.GetResult().Conflicts)
	return err
}

func (o *samplingOutput) Close() (err error) {
	if o.table != nil {
		err = o.run.Forecast.Close()
	}
	if o.closer != nil {
		err = errors.Join(err, o.closer.Close())
	}
	return err
}
