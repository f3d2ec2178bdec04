package importer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/plugin"
)

// ErrInterrupted ends a load that was stopped before its last row.
var ErrInterrupted = errors.New("the import was interrupted")

// workList is what is left to load of a job's sources.
type workList struct {
	job *Job
	// store is nil unless the destination is resumable.
	store   *checkpoint.Store
	sources []*checkpoint.Source
	parts   map[*checkpoint.Source]*SourceRange
	pending []checkpoint.Pending
	// settings are those of the job's plan.
	settings pipeline.Settings
}

// newWorkList returns the list of all of parts.
func (j *Job) newWorkList(parts []*SourceRange, settings pipeline.Settings) *workList {
	w := &workList{job: j, parts: map[*checkpoint.Source]*SourceRange{}, settings: settings}
	for _, p := range parts {
		source := j.describeSource(p)
		w.sources, w.parts[source] = append(w.sources, source), p
		w.pending = append(w.pending, checkpoint.Pending{Range: p.Range, Source: source})
	}
	return w
}

// setHistory makes resume go by history.
func (w *workList) setHistory(history checkpoint.History) {
	d := &w.job.Destination
	w.store = checkpoint.NewStore(history, checkpoint.Options{
		LoadsAgain: d.Again, HasKey: len(d.Key) > 0, Replaces: d.Mode == destination.Replace, Log: cmp.Or(w.settings.Log, slog.Default()),
		IsOverBudget: func(count int64) bool {
			return w.checkRejectCount(count) != nil || count > 0 && w.settings.OnError == pipeline.Fail
		},
	})
}

// resume removes what the destination has already. It writes nothing.
func (w *workList) resume(ctx context.Context) (err error) {
	if w.store == nil {
		return nil
	}
	if w.pending, err = w.store.Resume(ctx, w.sources); err != nil {
		return err
	}
	if err := w.preferDeliveredRows(ctx); err != nil {
		return err
	}
	return w.preferDeliveredKeys(ctx)
}

// input feeds the ranges of a workList to the runner, one after another.
type input struct {
	*workList
	contract         *contract
	transformSources transformSources
	// prepare, if set, is the input's Open.
	prepare func(context.Context) error
	// isReadOnly stores no progress.
	isReadOnly bool
}

func (in *input) Traits() plugin.InputTraits {
	traits := plugin.InputTraits{Finite: true}
	if in.store != nil && in.store.IsShared() && !in.isReadOnly {
		names := []string{in.job.Destination.To, in.job.TableName()}
		for _, source := range in.sources {
			names = append(names, source.Location)
		}
		traits.ResumeKey = strings.Join(names, "\n")
	}
	return traits
}

func (in *input) Open(ctx context.Context) error {
	if in.prepare == nil {
		return nil
	}
	return in.prepare(ctx)
}

func (in *input) Run(ctx context.Context, sink plugin.Sink) (err error) {
	if in.store != nil && !in.isReadOnly {
		err = in.store.Begin(ctx, in.pending)
	}
	for _, pending := range in.pending {
		sink.Expect(max(pending.To-pending.From.Offset, 0))
	}
	for _, pending := range in.pending {
		if err == nil {
			err = in.load(ctx, sink, pending)
		}
		if ctx.Err() != nil {
			return ErrInterrupted
		}
	}
	return err
}

func (in *input) load(ctx context.Context, sink plugin.Sink, pending checkpoint.Pending) (err error) {
	p := in.parts[pending.Source]
	description := p.Reader.Describe()
	source := &plugin.Source{Name: p.Name, ID: cmp.Or(pending.ID, plugin.NewID()), Table: true, Columns: description.Keys()}
	if description.IsHeaderless && p.Keys == nil {
		source.Columns = p.Fields
	}
	config := plugin.StreamConfig{Source: source, Codec: format.NewCodec(p.newDecoder, RejectTag), Delimiter: description.LineEnd, From: pending.From}
	if description.TextCells || !in.contract.Sparse {
		config.RowBytes = len(in.contract.fields) // each column has a cell, though the source may lack it
	}
	if err := in.contract.bind(p, source.ID); err != nil {
		return err
	}
	if !in.job.Transforms.IsEmpty() {
		transformed, _ := in.job.newTransformSource(p) // bind has made the same cell format
		in.transformSources.Store(source.ID, transformed)
	}
	var tracker pipeline.Tracker
	if in.store != nil && in.isReadOnly {
		tracker, err = in.store.NewTracker(ctx, pending, nil)
	} else if in.store != nil {
		tracker, err = in.store.NewTracker(ctx, pending, &config)
	}
	if pending.From.Offset == description.Start.Offset && (pending.Claim == nil || pending.Claim.Inherited == nil) {
		sink.(pipeline.Loader).CountDropped(description.SkippedCount)
	}
	if err == nil && !description.IsEmpty {
		_, err = sink.(pipeline.Loader).LoadTracked(ctx, config, format.NewBlockReader(p.Reader, &p.Object, pending.To), tracker)
	}
	if annotator, ok := p.Reader.(format.Annotator); ok && err == nil && p.To < 0 { // it had no first pass
		for _, note := range annotator.ListNotes() {
			cmp.Or(in.settings.Log, slog.Default()).Info(note, "file", p.Name)
		}
	}
	if err != nil || tracker == nil {
		return err
	}
	if err := sink.Drain(); err != nil || in.isReadOnly {
		return err
	}
	return in.store.Complete(ctx, source)
}
