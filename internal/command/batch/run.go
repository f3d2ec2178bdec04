package batch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/command/batch/mapping"
	"datastash/plugin"
	"datastash/plugin/role"
)

// Settings say how long a job runs.
type Settings struct {
	// Batches is how many to run. A negative number has no end; a job that reads
	// only files then runs a batch only when one has changed.
	Batches int
	// UntilDone ends the run, without writing, at a batch that finds nothing new.
	UntilDone bool
	// The wait between two batches is a random one within these.
	MinWait, MaxWait time.Duration
	Rejects          plugin.File
}

// Counts are what a run has done. Any goroutine may read them.
type Counts struct {
	Batches, Documents, Rows atomic.Int64
	// Written and Dropped count a selected row once for each output. SetAside
	// counts the lines added to the rejects file.
	Written, Dropped, SetAside atomic.Int64
	// EscapedFormulas counts the written CSV cells that got a leading apostrophe.
	EscapedFormulas atomic.Int64
}

type run struct {
	*Job
	counts  *Counts
	rejects rejectWriter
	history *history // nil unless the run is until done
	// versions is nil unless batches wait for a changed input.
	versions map[versionKey]string
}

// Run runs batches. When ctx ends, the batch that is under way is the last.
func (j *Job) Run(ctx context.Context, s Settings, counts *Counts) (err error) {
	r := &run{Job: j, counts: counts, rejects: rejectWriter{file: s.Rejects, count: &counts.SetAside}}
	defer func() { err = errors.Join(err, r.rejects.close()) }()
	if s.UntilDone {
		r.history = newHistory()
	} else if s.Batches < 0 && j.readsOnlyVersionedInputs() {
		r.versions = map[versionKey]string{}
	}
	for n := 0; n != s.Batches && ctx.Err() == nil; n++ {
		if n > 0 && retry.Sleep(ctx, s.MinWait+rand.N(max(s.MaxWait-s.MinWait, 0)+1)) != nil {
			break
		}
		rows, err := r.waitForChange(ctx, n == 0, max(s.MinWait, s.MaxWait/2, minPollInterval))
		if rows == nil {
			return err
		}
		if err := r.read(context.WithoutCancel(ctx), rows); err != nil {
			return err
		}
		done := s.UntilDone && !r.history.endBatch()
		if done && n > 0 {
			break
		}
		if err := r.write(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		counts.Batches.Add(1)
		slog.Debug(fmt.Sprintf("batch %d is done", n+1))
		if done {
			break
		}
	}
	return nil
}

// selected holds the rows of the selectors that have run on the current tables.
type selected map[*selector][][]event.Value

func (s selected) add(from *selector) (err error) {
	if _, done := s[from]; !done && from != nil {
		s[from], err = from.selectRows()
	}
	return err
}

// minPollInterval is the shortest time between two checks for a changed input.
const minPollInterval = 100 * time.Millisecond

// waitForChange returns the rows of the readers' selectors once a batch is due, or nil
// if ctx ends first. The selectors run at each poll, since a query may depend on the time.
func (r *run) waitForChange(ctx context.Context, isFirstBatch bool, pollInterval time.Duration) (selected, error) {
	logWaiting := sync.OnceFunc(func() { slog.Info("waiting for an input file to change (-n 1 ends here instead)") })
	for {
		rows := selected{}
		for _, reader := range r.readers {
			if err := rows.add(reader.selector); err != nil {
				return nil, err
			}
		}
		if r.versions == nil || r.updateVersions(rows) || isFirstBatch {
			return rows, nil
		}
		logWaiting()
		if retry.Sleep(ctx, pollInterval) != nil {
			return nil, nil
		}
	}
}

// read replaces the rows of all tables. rows are those of the readers' selectors.
func (r *run) read(ctx context.Context, rows selected) error {
	byMap := map[*mapping.Map]*input{}
	for _, in := range r.inputs {
		if byMap[in.mapping] = in; r.counts.Batches.Load() > 0 {
			if err := in.table.Truncate(); err != nil {
				return err
			}
		}
	}
	for _, reader := range r.readers {
		err := r.pool.run(ctx, reader.reads(rows), reader.Threads, func(b *payloadBlock) error { return r.store(byMap[b.Map], b) })
		if err != nil {
			return err
		}
	}
	return nil
}

// listParams returns the parameters in each row of the reader's selector, or without rows one empty set.
func (r *reader) listParams(rows selected) []role.Params {
	all := make([]role.Params, max(len(rows[r.selector]), 1))
	for i, row := range rows[r.selector] {
		all[i] = make(role.Params, len(row))
		for column, v := range row {
			all[i][r.selector.Columns[column]] = v
		}
	}
	return all
}

// reads returns a read for each set of parameters.
func (r *reader) reads(rows selected) (all []readFunc) {
	for _, params := range r.listParams(rows) {
		all = append(all, func(ctx context.Context, emit func(*mapping.Map, role.Payload) error) error {
			for _, in := range r.inputs {
				if err := in.Read(ctx, params, func(p role.Payload) error { return emit(in.mapping, p) }); err != nil {
					return fmt.Errorf("input %s: %w", in.name, err)
				}
			}
			return nil
		})
	}
	return all
}

func (r *run) store(in *input, b *payloadBlock) error {
	start := 0
	for i := range b.Documents {
		d := &b.Documents[i]
		if r.history == nil || r.history.add(in.name, d, b.Rows.Cells[start:d.End]) {
			r.rejects.addFaults(d)
		}
		start = d.End
	}
	rows, err := in.table.Append(b.Rows.Cells)
	if err != nil {
		return fmt.Errorf("cannot hold the rows of %s: %w", in.name, err)
	}
	r.counts.Documents.Add(int64(len(b.Documents)))
	r.counts.Rows.Add(int64(rows))
	return r.rejects.flush()
}

// write runs all the selectors first, so that a bad query leaves nothing half written.
func (r *run) write(ctx context.Context) error {
	rows := selected{}
	for _, w := range r.writers {
		if err := rows.add(w.selector); err != nil {
			return err
		}
	}
	for _, w := range r.writers {
		for _, out := range w.outputs {
			if err := r.deliver(ctx, w.selector, rows[w.selector], out); err != nil {
				return fmt.Errorf("output %s: %w", out.name, err)
			}
		}
	}
	return nil
}

func (r *run) deliver(ctx context.Context, from *selector, rows [][]event.Value, out *output) error {
	if len(rows) == 0 {
		return nil
	}
	refused := 0
	t := &role.Table{Columns: from.Columns, Rows: rows}
	t.Refuse = func(row int, reason string) {
		refused++
		r.rejects.addRow(from.Name, t, row, out.name, reason)
	}
	if err := out.Write(ctx, t); err != nil {
		return err
	}
	r.counts.Written.Add(int64(len(rows) - refused - t.Dropped))
	r.counts.Dropped.Add(int64(t.Dropped))
	r.counts.EscapedFormulas.Add(int64(t.EscapedFormulas))
	return r.rejects.flush()
}
