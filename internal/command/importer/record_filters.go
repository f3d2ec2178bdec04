package importer

import (
	"context"
	"io"
	"log/slog"

	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/storage"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// recordFilters runs the config's filters once on each row, in order, and records what comes out for the later passes.
func (in *inspection) recordFilters(ctx context.Context) (err error) {
	o := &in.Transforms
	if in.recordings, err = storage.NewSpool(); err != nil {
		return err
	}
	// State and --dedupe depend on the rows that are loaded already.
	if in.orderedFilter == "" && len(o.Dedupe) == 0 {
		if err := in.markDeliveredRows(ctx); err != nil {
			return err
		}
	}
	filterJob := *in.Job
	filterJob.recordings, filterJob.dropsColumns = nil, in.hidesColumns()
	if !in.recordsFlags() {
		filterJob.Transforms = o.WithoutFlags()
	}
	t, err := filterJob.newTransformer(slog.Default())
	if err != nil {
		return err
	}
	defer t.close()
	for _, p := range in.Parts {
		p.recording = transform.NewRecording(in.recordings)
		bound, err := t.bind(p)
		if err == nil {
			err = p.scanAgain(ctx, 1, func() format.Visitor {
				return bound.newVisitor(ctx, func(b *transformedBatch) error { return p.recording.Add(b.offsets, b.events, b.reasons) })
			})
		}
		if err == nil {
			err = in.matches.Add(o, bound.Source)
		}
		if err != nil {
			return p.WrapError(err)
		}
	}
	return nil
}

// recordsFlags reports whether a recording has the result of the flags too. Duplicates are only known after it.
func (j *Job) recordsFlags() bool { return len(j.Transforms.Dedupe) == 0 }

// markDeliveredRows sets the isDelivered of each part from the destination's history.
func (in *inspection) markDeliveredRows(ctx context.Context) error {
	return in.useHistory(func(work *workList) error {
		err := work.resume(ctx)
		for _, source := range work.sources {
			if err == nil {
				work.parts[source].isDelivered, err = work.newDeliveryTest(ctx, source)
			}
		}
		return err
	})
}

// useHistory calls use with the parts so far and the destination's history, if it has one, which stays unchanged.
func (in *inspection) useHistory(use func(*workList) error) error {
	in.Destination = in.options.destination
	keyless := in.Destination
	keyless.Key = nil
	kind := keyless.Lookup()
	if !kind.Resumable {
		return nil
	}
	target, err := kind.NewTarget(&keyless, &destination.Table{Name: in.TableName()})
	if err != nil {
		return err
	}
	if closer, ok := target.Output.(io.Closer); ok {
		defer closer.Close()
	}
	var stores []*state.Store
	defer func() {
		for _, store := range stores {
			store.Close()
		}
	}()
	env := &plugin.Env{Log: slog.New(slog.DiscardHandler), PipelineID: "import"}
	env.Positions = func(path, _ string) (plugin.Positions, error) {
		store, err := state.Open(path)
		if err == nil {
			stores = append(stores, store)
		}
		return store, err
	}
	if env.DataDir, err = state.Dir(in.options.DataDir); err != nil {
		return err
	}
	work := in.newWorkList(in.Parts, pipeline.Settings{Log: env.Log})
	work.setHistory(target.NewHistory(env, true))
	return use(work)
}
