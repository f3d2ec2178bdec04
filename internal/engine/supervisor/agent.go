// Package supervisor runs the pipelines of one process: it starts them, stops them
// senders first, and reloads those whose config has changed.
package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"datastash/internal/base/diag"
	"datastash/internal/base/quota"
	"datastash/internal/engine/bus"
	"datastash/internal/engine/pipeline"
	"datastash/internal/engine/settings"
	"datastash/internal/storage/state"
)

// Agent is the pipelines of one process.
type Agent struct {
	source  settings.Source
	process settings.Process
	dataDir string
	log     *slog.Logger
	several bool

	ended   chan *run
	failure error
	// refused is the last set of definitions, or error, that could not be loaded.
	refused     []definition
	refusedText string

	mu    sync.Mutex // guards what Progress and Status read
	slots []*slot
	// past holds the counts of the runs that were replaced.
	past pipeline.Progress
}

// slot is one pipeline, over all its reloads.
type slot struct {
	definition
	run *run
	// next takes over once run has ended; previous comes back if run cannot start.
	next, previous *definition
	removed        bool
	reloads        Reloads
}

type run struct {
	slot    *slot
	plan    *pipeline.Plan
	stop    context.CancelFunc
	running bool
	err     error
}

// New checks the pipelines, and adds all that is wrong with them to problems.
func New(source settings.Source, process settings.Process, pipelines []settings.Pipeline, problems *diag.List) (*Agent, error) {
	a := &Agent{source: source, process: process, log: slog.Default(), several: len(pipelines) > 1, ended: make(chan *run)}
	definitions, err := define(pipelines)
	if err != nil {
		return nil, err
	}
	if a.dataDir, err = state.Dir(process.DataDir); err != nil {
		return nil, err
	}
	var plans []*pipeline.Plan
	for _, d := range definitions {
		s := &slot{definition: d}
		s.run = &run{slot: s, plan: a.build(d, problems)}
		a.slots, plans = append(a.slots, s), append(plans, s.run.plan)
	}
	// One pipeline may be checked without those that it sends to.
	if problems.Err() == nil && (a.several || !process.Test) {
		checkLinks(plans, problems)
	}
	return a, nil
}

// Run returns when all pipelines have ended; once ctx has, they drain and do so.
// One that fails ends only those that send to it.
func (a *Agent) Run(ctx context.Context) error {
	quota.ListenerBudget.SetLimit(int64(a.process.ListenerMemory))
	var ticks <-chan time.Time
	hangups := make(chan os.Signal, 1)
	watching := a.process.Reload && !a.process.Once
	if watching {
		ticks = time.Tick(max(a.process.Interval, 10*time.Millisecond))
	}
	if slices.ContainsFunc(a.slots, func(s *slot) bool { return !s.run.plan.Finite() }) && !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
	}
	for _, s := range a.slots {
		a.start(s.run)
	}
	for stopping := ctx.Done(); ; {
		a.windDown(ctx.Err() != nil, watching)
		busy := slices.ContainsFunc(a.slots, func(s *slot) bool { return s.run.running })
		if !busy && (!watching || ctx.Err() != nil || a.failure != nil) {
			return a.failure
		}
		select {
		case <-stopping:
			stopping, ticks, hangups = nil, nil, nil
		case r := <-a.ended:
			a.finish(r, ctx.Err() != nil)
		case <-ticks:
			a.reload()
		case <-hangups:
			a.reload()
		}
	}
}

func (a *Agent) start(r *run) {
	ctx, stop := context.WithCancel(context.Background())
	a.locked(func() {
		if old := r.slot.run; old != nil && old != r {
			a.past.Merge(old.plan.Progress())
		}
		r.slot.run, r.stop, r.running = r, stop, true
	})
	go func() {
		err := r.plan.Run(ctx)
		a.locked(func() { r.err = err })
		a.ended <- r
	}()
}

func (a *Agent) locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

// windDown ends each pipeline, or pipeline input, that no running one sends to.
func (a *Agent) windDown(stopping, watching bool) {
	fed := map[string]bool{}
	for _, s := range a.slots {
		for _, link := range s.run.plan.Links() {
			fed[link.Address] = fed[link.Address] || link.Sends && s.run.running
		}
	}
	for _, s := range a.slots {
		needed := false
		for _, link := range s.run.plan.Links() {
			if needed = needed || !link.Sends && fed[link.Address]; !link.Sends && !fed[link.Address] && !watching {
				bus.End(link.Address)
			}
		}
		if (stopping || s.removed) && !needed {
			s.run.stop()
		}
	}
}

func (a *Agent) finish(r *run, stopping bool) {
	s := r.slot
	a.locked(func() { r.running = false })
	r.stop()
	next := s.next
	if r.err != nil && next == nil && s.previous != nil && r.plan.Progress().Read == 0 {
		a.reloadFailed(r.err, s)
		a.refused, next = a.wanted(), s.previous
	} else if r.err != nil {
		a.fail(a.name(s.ID, r.err))
	}
	needed := slices.ContainsFunc(r.plan.Links(), func(link pipeline.Link) bool { return !link.Sends })
	if next != nil && (!stopping || needed) {
		if old := s.definition; next == s.previous {
			s.previous = nil
		} else {
			s.previous = &old
		}
		a.locked(func() { s.definition, s.next = *next, nil })
		a.start(&run{slot: s, plan: a.build(s.definition, new(diag.List))})
		return
	}
	for _, link := range r.plan.Links() {
		if !link.Sends && r.err != nil {
			bus.Fail(link.Address)
		}
	}
}

// ErrLogged is the failure of a run whose errors have been logged.
var ErrLogged = errors.New("a pipeline failed")

func (a *Agent) fail(err error) {
	if a.failure = err; a.several {
		a.log.Error(err.Error())
		a.failure = ErrLogged
	}
}
