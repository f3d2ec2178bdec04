package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"datastash/internal/base/retry"
	"datastash/internal/command/importer"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format/schema"
)

// buildPlan is a variable so that tests can inject a panic.
var buildPlan = (*importer.Job).Plan

// load runs the shard. If it succeeds, the counts are those of the whole shard,
// whichever attempts loaded it.
func (a *attempt) load(ctx context.Context) (_ pipeline.Progress, err error) {
	if err := cmp.Or(a.worker.checkAllowedRoots(a.Job), a.worker.checkFilters(&a.Job.Transforms)); err != nil {
		return a.earlier.Progress, err
	}
	a.evict(ctx)
	rejects := &rejectWriter{Client: a.Client, subject: fmt.Sprint(shardRejects(a.id, a.Shard), a.delivery)}
	settings := pipeline.Settings{Workers: a.worker.Threads, DataDir: a.worker.DataDir, OnError: a.OnError, Repeatable: true}
	settings.RejectHandler = func(rejectedRows []pipeline.RejectedRow) error {
		if err := a.fence(); err != nil {
			return err
		}
		return rejects.write(a.reporting, rejectedRows)
	}
	if a.plan, err = buildPlan(a.Job, settings); err != nil {
		return a.earlier.Progress, err
	}
	stopReporting := a.keepReporting()
	defer func() { err = cmp.Or(stopReporting(), err) }()
	// A plan that is stopped as it opens reports no error.
	if err := a.plan.Run(ctx); err != nil || ctx.Err() != nil {
		return a.progress(), cmp.Or(err, importer.ErrInterrupted)
	}
	own := a.plan.Progress()
	whole := pipeline.Progress{Counts: own.Counts, Bytes: size(a.Job)}
	if skipped := whole.Bytes - own.Expected; skipped > 0 {
		before, err := a.recount(ctx, skipped)
		if err != nil {
			return a.progress(), err
		}
		whole.Add(before)
	}
	if a.earlier.Worker != "" {
		whole.SetAside, err = a.copyRejects(a.reporting, a.id, a.Shard, io.Discard)
		whole.Written = whole.Read - whole.Dropped - whole.SetAside
	}
	return whole, err
}

// progress adds what the last attempt had reported, if this one goes on from there.
func (a *attempt) progress() pipeline.Progress {
	p := a.plan.Progress()
	if skipped := size(a.Job) - p.Expected; skipped > 0 {
		p.Add(a.earlier.Counts)
		if p.Bytes += skipped; p.Expected == 0 {
			p.Bytes = a.earlier.Bytes
		}
	}
	return p
}

// recount reads the shard's first bytes, which are in the database already, for
// their counts: a worker that dies has not reported its last rows.
func (a *attempt) recount(ctx context.Context, bytes int64) (pipeline.Counts, error) {
	job := *a.Job
	job.Parts = nil
	for _, part := range a.Job.Parts {
		if p := *part; bytes > 0 {
			p.To = min(p.To, p.From.Offset+bytes)
			job.Parts, bytes = append(job.Parts, &p), bytes-(p.To-p.From.Offset)
		}
	}
	plan := job.PlanInto(pipeline.Settings{
		Workers: a.worker.Threads, DataDir: a.worker.DataDir, Log: slog.New(slog.DiscardHandler), RejectHandler: func([]pipeline.RejectedRow) error { return nil },
	}, importer.DiscardOutput{})
	a.recounting.Store(plan)
	err := plan.Run(ctx)
	return plan.Progress().Counts, cmp.Or(err, ctx.Err())
}

// evict names the shard's Postgres session, and ends those of earlier attempts.
// Postgres never times out a client that froze in a COPY, and its rows would
// block the same rows in a unique index.
func (a *attempt) evict(ctx context.Context) {
	d := &a.Job.Destination
	address, err := sqldb.ParseAddress(d.To)
	if err != nil || address.Dialect != schema.Postgres {
		return
	}
	u, _ := url.Parse(d.To) // as ParseAddress has
	options, tag := u.Query(), fmt.Sprintf("datastash-%s-%d:", a.id, a.Shard+1)
	options.Set("application_name", tag+options.Get("application_name"))
	u.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")
	if d.To = u.String(); a.earlier.Active {
		ctx, cancel := context.WithTimeout(ctx, ackWait/2)
		defer cancel()
		db := sqldb.Open(address, &retry.Retrier{Tries: 1})
		defer db.Close()
		if _, err := db.Query(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE strpos(application_name, $1) = 1", tag); err != nil {
			warnf("%s: cannot end the session of %s: %v", a, a.earlier.Worker, err)
		}
	}
}
