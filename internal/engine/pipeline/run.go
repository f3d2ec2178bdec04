package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"datastash/internal/base/diag"
	"datastash/internal/base/retry"
	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// runner is the state of one Run.
type runner struct {
	*Plan
	limiter *inFlightLimiter
	files   state.Files
	prober  prober
	// batchRows is the maximum rows that an output puts in one request.
	batchRows int
	// cancelInputs ends the inputs; cancelWrites also cancels writes.
	cancelInputs, cancelWrites context.CancelFunc
	warned                     sync.Map
	// rewind is set while an output discards rows, until Load has flushed it.
	rewind atomic.Pointer[plugin.RewindError]
	// resumeStore holds the pending rejects of an input with a ResumeKey.
	resumeStore *state.Store
	// stagedRows counts the written rows that a plugin.Stager has not published.
	stagedRows int64
}

// Run runs the plan until its inputs end, or until ctx ends and what was read
// by then is delivered. Progress then has the counts.
func (p *Plan) Run(ctx context.Context) (err error) {
	if err := p.Err(); err != nil {
		return err
	}
	if len(p.inputs) == 0 {
		return &diag.Problem{Message: "the config has no input", Hint: `add one, such as input { file { path => "data.csv" } }`}
	}
	if paths := p.paths(); paths != nil {
		lock, err := state.Lock(filepath.Join(p.DataDir, "locks", state.Name(p.ID, slices.Concat(paths, p.text)...)))
		if errors.Is(err, state.ErrLocked) {
			return &diag.Problem{Message: fmt.Sprintf("the pipeline %s is already running: %v", p.ID, err), Hint: "stop that run first"}
		} else if err != nil {
			return &diag.Problem{Message: fmt.Sprintf("cannot use the state folder: %v", err), Hint: `name another with --path.data; in a container, add --user "$(id -u)" to docker run`}
		}
		defer lock.Close()
	}
	p.addQueues()
	r := &runner{Plan: p}
	defer func() { err = cmp.Or(err, r.close(), r.closeResumeStore(err == nil)) }()
	ctx = retry.WithStopSignal(ctx)
	reading, stop := context.WithCancel(ctx)
	writing, cancelWrites := context.WithCancel(context.WithoutCancel(ctx))
	r.cancelInputs, r.cancelWrites = stop, cancelWrites
	p.runContext, p.failRun = writing, r.fail
	defer r.fail(context.Canceled)
	defer context.AfterFunc(ctx, func() { p.stopping.Store(true) })()

	err = r.callRecovering("the pipeline", func() error { return r.runStages(ctx, reading, writing) })
	if err != nil {
		p.progress.retractRows(r.stagedRows)
	}
	return err
}

// runStages opens the plugins, delivers all rows, and finishes the outputs.
func (r *runner) runStages(ctx, reading, writing context.Context) error {
	workers, err := r.prepare()
	if err == nil {
		err = r.prepareFiles()
	}
	if err == nil {
		err = r.open(reading)
	}
	if err == nil {
		err = r.runWorkers(reading, writing, workers)
	} else if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	for _, finisher := range r.selectOutputs[plugin.Finisher]() {
		if err == nil {
			err = finisher.Finish(ctx)
		}
	}
	return err
}

// selectInputs returns the inputs that implement T.
func (p *Plan) selectInputs[T any]() (selected []T) {
	for _, in := range p.inputs {
		if implementation, ok := in.Input.(T); ok {
			selected = append(selected, implementation)
		}
	}
	return selected
}

// selectOutputs returns the outputs that implement T.
func (p *Plan) selectOutputs[T any]() (selected []T) {
	for _, o := range p.outputs {
		if implementation, ok := o.Output.(T); ok {
			selected = append(selected, implementation)
		}
	}
	return selected
}

func (p *Plan) paths() (all []string) {
	for _, in := range p.inputs {
		all = append(all, in.traits.Paths...)
	}
	return all
}

// rejectsFile is the file for rejected rows. A pipeline that resumes continues
// its file; any other run has its own.
func (p *Plan) rejectsFile(resumes bool) plugin.File {
	if resumes {
		return rejects.SelectFile(p.Rejects, p.DataDir, state.Name(p.ID, p.paths()...))
	}
	return rejects.SelectFile(p.Rejects, p.DataDir, state.RunName(p.ID))
}

// prepare makes the workers and a limiter sized for the plugins.
func (r *runner) prepare() (workers []*worker, err error) {
	count, unit := r.Workers, 0
	for _, instance := range r.filters {
		if instance.traits.Ordered {
			count = 1
		}
		if instance.traits.Effects {
			unit = max(unit, instance.traits.Parallel, 1)
		}
	}
	for _, o := range r.outputs {
		r.batchRows = max(r.batchRows, o.traits.BatchRows)
		unit = max(unit, o.traits.BatchRows*max(o.traits.Parallel, 1))
	}
	busy := unit
	if r.batchRows > 1 {
		unit = r.batchRows
	}
	r.limiter = newInFlightLimiter(count, unit, busy)
	for _, o := range r.outputs {
		r.limiter.blocks = max(r.limiter.blocks, o.traits.Blocks)
	}
	for range count {
		w, err := r.newWorker(false)
		if err != nil {
			return nil, err
		}
		workers = append(workers, w)
	}
	return workers, nil
}

// open opens the inputs first, so that a crash is recovered and a missing file
// is noticed before any output is touched.
func (r *runner) open(ctx context.Context) error {
	for _, opener := range slices.Concat(r.selectInputs[plugin.Opener](), r.selectOutputs[plugin.Opener]()) {
		if err := opener.Open(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) runWorkers(reading, writing context.Context, workers []*worker) error {
	var inputs, rest sync.WaitGroup
	for _, w := range workers {
		rest.Go(w.serve)
	}
	rest.Go(func() { (&writer{runner: r, seenRejections: map[outputRejection]bool{}}).serve(writing) })
	go r.syncEverySecond(writing)

	errs := make([]error, len(r.inputs))
	for i, in := range r.inputs {
		inputs.Go(func() {
			err := r.callRecovering("the input "+in.env.ID, func() error { return in.Run(reading, &sink{runner: r, input: in}) })
			if err != nil && (reading.Err() == nil || !errors.Is(err, context.Canceled)) {
				errs[i] = err
				r.cancelInputs()
			}
		})
	}
	stopFlushing := r.startFlushingFilters()
	inputs.Wait()
	stopFlushing()
	_ = r.limiter.drain() // the failure is returned below
	failure := r.limiter.getError()
	r.limiter.close()
	rest.Wait()
	return cmp.Or(failure, cmp.Or(errs...))
}

// fail aborts the run: nothing more is delivered.
func (r *runner) fail(err error) {
	if r.limiter != nil {
		r.limiter.fail(err)
	}
	r.cancelInputs()
	r.cancelWrites()
}

func (r *runner) close() (err error) {
	if r.prober.worker != nil {
		r.prober.worker.closeFilters()
	}
	for _, closer := range slices.Concat(r.selectOutputs[io.Closer](), r.selectInputs[io.Closer]()) {
		err = cmp.Or(err, r.callRecovering("a plugin's Close", closer.Close))
	}
	err = cmp.Or(err, r.syncUnlessDisposable(), r.files.Close())
	for _, store := range r.durableStores() {
		err = cmp.Or(err, store.Close())
	}
	return err
}

// warnOnce logs a warning, unless the same was already said of another file.
func (r *runner) warnOnce(file, warning string) {
	if _, isLogged := r.warned.LoadOrStore(warning, true); !isLogged {
		r.Log.Warn(warning, "file", file)
	}
}

// openPositions is Env.Positions.
func (p *Plan) openPositions(path, key string) (plugin.Positions, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if path == "" {
		// Two inputs may read the same files, each at its own position.
		p.storeKeys[key]++
		path = filepath.Join(p.DataDir, "positions", state.Name(p.ID, key, strconv.Itoa(p.storeKeys[key]))+".jsonl")
	}
	store, err := state.Open(path)
	if errors.Is(err, state.ErrLocked) {
		return nil, &diag.Problem{Message: fmt.Sprintf("a pipeline on these files is already running: %v", err),
			Hint: "stop that run, or give this one a --pipeline.id or sincedb_path of its own"}
	} else if err != nil {
		return nil, err
	}
	if store.Durable() {
		p.stores = append(p.stores, store)
	}
	return store, nil
}

func (p *Plan) durableStores() []*state.Store {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stores
}
