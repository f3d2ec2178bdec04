package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"datastash/internal/base/diag"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
)

const (
	reportEvery = 500 * time.Millisecond
	// stallTimeout is how long a shard may stand still before its worker stops asking
	// to keep it. It doubles each time, since the destination may be what is slow.
	stallTimeout = 12 * time.Second
	// maxDeliveries ends a job with a shard that brings every worker down.
	maxDeliveries = 30
)

var (
	errNeedless   = errors.New("the shard is done, or its job has ended")
	errMoved      = errors.New("left to the worker that has taken it over")
	errHandedBack = errors.New("the shard is left to another attempt")
)

// attempt is one worker's turn at a shard.
type attempt struct {
	*Client
	task
	worker   *Worker
	name, id string
	message  jetstream.Msg
	delivery uint64
	// reporting outlasts the signal that stops the worker.
	reporting context.Context
	shards    int
	// earlier is how the attempt before this one was last seen.
	earlier    shardLease
	plan       *pipeline.Plan
	recounting atomic.Pointer[pipeline.Plan]
	finished   bool
	stop       context.CancelFunc

	mu sync.Mutex // guards the rest
	// confirmed is when the record last named this attempt, and moved when
	// the shard had last come to seen.
	confirmed, moved time.Time
	seen             int64
	stalls           int
	stalled          bool
}

func (a *attempt) String() string {
	if a.shards == 0 {
		return "job " + a.id
	}
	return fmt.Sprintf("job %s, shard %d of %d", a.id, a.Shard+1, a.shards)
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.take(); err != nil {
		return err
	}
	ctx, a.stop = context.WithCancel(ctx)
	defer a.stop()
	began := time.Now()
	progress := a.earlier.Progress
	failure := diag.CatchPanic(func() (err error) {
		progress, err = a.load(ctx)
		return err
	})
	if errors.Is(failure, errMoved) || errors.Is(failure, errUnavailable) {
		return failure
	}
	_, panicked := errors.AsType[*diag.PanicError](failure)
	handBack := failure != nil && !panicked && (ctx.Err() != nil || errors.Is(failure, sqldb.ErrSuperseded))
	r, err := a.change(func(r *record, h *shardLease) {
		if h.Active, h.Progress = false, progress; failure == nil {
			r.finish(a.Shard, progress)
			a.finished = true
		} else if !handBack {
			r.stop(Failed, a.attributeError(failure))
		}
	})
	switch {
	case err != nil:
		return err
	case failure == nil:
		infof("%s: %d written, %d set aside, in %v", a, progress.Written, progress.SetAside, time.Since(began).Round(time.Millisecond))
	case !handBack:
		warnf("%s failed: %v", a, failure)
	case r.Ending == "":
		infof("%s: handed back", a)
		return errHandedBack
	default:
		infof("%s: stopped, since the job is %s", a, r.Ending)
	}
	return nil
}

// attributeError names the worker, unless it is part of the hub.
func (a *attempt) attributeError(failure error) error {
	if a.worker.Database != "" {
		return failure
	}
	return fmt.Errorf("%w (worker %s)", failure, a.name)
}

// take enters the attempt in the job's record.
func (a *attempt) take() error {
	meta, err := a.message.Metadata()
	if err != nil {
		return err
	}
	var unfit error
	if a.task, unfit = decodeTask(a.message.Data()); unfit == nil && meta.NumDelivered > maxDeliveries {
		unfit = fmt.Errorf("shard %d was begun %d times and never finished; see the workers' logs", a.Shard+1, maxDeliveries)
	}
	a.delivery, a.confirmed = meta.NumDelivered, time.Now()
	r, err := a.update(a.reporting, a.id, func(r *record) error {
		h := r.Begun[a.Shard]
		switch {
		case r.State.Ended(), unfit == nil && (a.Shard >= r.Shards || r.isDone(a.Shard)):
			return errNeedless
		case h == nil:
			h = &shardLease{}
		case h.Active && h.Delivery > a.delivery:
			return errMoved // this worker froze as the message came
		}
		if unfit != nil {
			r.stop(Failed, a.attributeError(unfit))
		}
		if h.Worker != a.name || h.Delivery != a.delivery {
			a.earlier = *h
		}
		h.Worker, h.Delivery, h.Active = a.name, a.delivery, r.Ending == ""
		r.Begun[a.Shard] = h
		return nil
	})
	if err != nil {
		return err
	} else if r.Ending != "" {
		return errNeedless
	}
	a.shards, a.stalls, a.moved = r.Shards, a.earlier.Stalls, time.Now()
	if a.earlier.Active {
		infof("%s: taking over from %s", a, a.earlier.Worker)
	} else {
		infof("%s: begun", a)
	}
	return nil
}

// change updates the record, if the shard is still this attempt's.
func (a *attempt) change(change func(*record, *shardLease)) (*record, error) {
	return a.update(a.reporting, a.id, func(r *record) error {
		h := r.Begun[a.Shard]
		if h == nil && r.isDone(a.Shard) && a.finished {
			return errNeedless
		} else if h == nil || h.Worker != a.name || h.Delivery != a.delivery {
			return errMoved
		}
		change(r, h)
		return nil
	})
}

// keepReporting reports until stop is called. A panic in a report stops the
// attempt, and stop returns it.
func (a *attempt) keepReporting() (stop func() error) {
	quit := make(chan struct{})
	result := make(chan error, 1)
	go func() {
		err := diag.CatchPanic(func() error {
			for tick := time.Tick(reportEvery); ; {
				select {
				case <-quit:
					return nil
				case <-tick:
					_ = a.report() // fence meets the same error
				}
			}
		})
		if err != nil {
			a.stop()
		}
		result <- err
	}()
	return func() error {
		close(quit)
		return <-result
	}
}

// report stores the progress, and asks to keep the shard if it is moving.
func (a *attempt) report() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, progress := time.Now(), a.progress()
	seen := progress.Bytes + progress.Read
	if again := a.recounting.Load(); again != nil {
		seen += again.Progress().Bytes
	}
	if seen != a.seen {
		a.seen, a.moved, a.stalled = seen, now, false
	} else if !a.stalled && now.Sub(a.moved) > stallTimeout<<min(a.stalls, 8) {
		a.stalled = true
		a.stalls++
		warnf("%s: nothing has moved for %v, so another worker may take it over", a, now.Sub(a.moved).Round(time.Second))
	}
	r, err := a.change(func(_ *record, h *shardLease) { h.Progress, h.Stalls = progress, a.stalls })
	if err != nil || r.Ending != "" {
		a.stop()
	}
	if err != nil {
		return err
	}
	if a.confirmed = now; !a.stalled {
		_ = a.message.InProgress() // the next report asks again
	}
	return nil
}

// fence comes before each delivery. It keeps a worker that wakes from a freeze
// from writing for a shard that has moved, or for a job that has been replaced.
func (a *attempt) fence() error {
	a.mu.Lock()
	fresh := time.Since(a.confirmed) < 4*reportEvery && !a.stalled
	a.mu.Unlock()
	if fresh {
		return nil
	}
	return a.report()
}
