// Package retry repeats work that a remote endpoint failed to do.
//
// Waits double and are jittered. A run that follows its inputs keeps trying
// for ever. A finite run gives up on an unavailable endpoint, and does so sooner if the
// endpoint has never responded, since its address is then most often wrong.
// After a stop signal, any run gives up within stopTimeout.
//
// Most of the code is this policy, so cenkalti/backoff would replace only the delay formula.
// BenchmarkRetry in bench/libraries compares the two.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	defaultInitial = 100 * time.Millisecond
	defaultMax     = 30 * time.Second
	// Default retry timeouts of a finite run, before and after the first response.
	initialTimeout = 10 * time.Second
	defaultTimeout = time.Minute
	// minTries keeps one slow failure from exhausting the retry timeout.
	minTries = 2
	// shortDelay is the longest requested delay that may overrun give_up_after.
	shortDelay   = 3 * time.Second
	warnInterval = 5 * time.Second
)

// Options is embedded by the options of plugins that retry.
type Options struct {
	GiveUpAfter time.Duration `opt:"give_up_after" doc:"How long a run with finite inputs tries a failing peer before it ends with an error: by default 60 seconds, or 10 if the peer never answered. If set, it also limits the wait for a peer that is overloaded, as with HTTP 429. Other runs keep trying."`
}

// Retrier retries the work for one destination. The zero Retrier retries indefinitely,
// without logging. Set its fields before use; it is then safe for concurrent use.
type Retrier struct {
	Options
	// Initial and Max bound the waits; 0 means 100 ms and 30 s.
	Initial, Max time.Duration
	// Delay, if set, replaces the jittered backoff. It returns the wait after
	// failureCount consecutive failures.
	Delay func(failureCount int) time.Duration
	// Tries, if set, is the maximum number of attempts in Do.
	Tries int
	// Finite, if set, reports whether the run gives up on an unavailable endpoint.
	Finite func() bool
	// Log, if set, receives a warning about failures at most once per warnInterval.
	Log *slog.Logger

	hasResponded atomic.Bool
	lastWarning  atomic.Int64
	// lastProgress is the time of the latest RecordProgress, in Unix nanoseconds.
	lastProgress atomic.Int64
}

// New returns a Retrier that logs to log, and gives up if finite reports true.
func New(o Options, log *slog.Logger, finite func() bool) *Retrier {
	return &Retrier{Options: o, Log: log, Finite: finite}
}

// RecordResponse records that the endpoint is reachable, which extends RetryTimeout.
func (r *Retrier) RecordResponse() {
	if !r.hasResponded.Load() {
		r.hasResponded.Store(true)
	}
}

// RecordProgress notes that the endpoint has accepted some work, which restarts the
// timeout of all work that it answers with Busy. Do calls it after each success.
func (r *Retrier) RecordProgress() {
	r.RecordResponse()
	r.lastProgress.Store(time.Now().UnixNano())
}

// IsFinite reports whether the run gives up on a failing endpoint.
func (r *Retrier) IsFinite() bool { return r.Finite != nil && r.Finite() }

// Do calls try until it succeeds, returns a Permanent error, is given up, or
// ctx ends. Errors are logged, so they must hold no secrets.
func (r *Retrier) Do(ctx context.Context, try func() error) error {
	start := time.Now()
	var failingSince time.Time // of the consecutive failures that have a timeout
	for tries := 1; ; tries++ {
		err := try()
		if err == nil {
			r.RecordProgress()
			return nil
		}
		failure := classifyError(err)
		switch {
		case failure.permanent:
			return failure.error
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case tries == r.Tries:
			return &ExhaustedError{failure.error, tries}
		}
		wait := r.Backoff(tries)
		timeout := r.selectTimeout(failure)
		if timeout == 0 {
			failingSince = time.Time{}
		} else {
			lastProgress := time.Unix(0, r.lastProgress.Load())
			if failingSince.IsZero() {
				failingSince = time.Now()
			} else if failure.busy && lastProgress.After(failingSince) {
				failingSince = lastProgress
			}
			remaining := timeout - time.Since(failingSince)
			if remaining <= 0 && tries >= minTries || r.overrunsTimeout(failure.after, remaining) {
				return &ExhaustedError{failure.error, tries}
			}
			wait = min(wait, remaining)
		}
		wait = max(wait, failure.after)
		r.Warn(err, wait)
		if err := sleepUnlessStopped(ctx, wait, start, failure.error); err != nil {
			return err
		}
	}
}

// selectTimeout returns how long a failure is retried; 0 is no limit.
func (r *Retrier) selectTimeout(failure classifiedError) time.Duration {
	switch {
	case failure.timeout > 0:
		return failure.timeout
	case !r.IsFinite():
		return 0
	case failure.busy:
		return r.GiveUpAfter
	}
	return r.RetryTimeout()
}

// overrunsTimeout reports whether a delay that the endpoint requests ends after an
// explicit give_up_after, of which remaining is left.
func (r *Retrier) overrunsTimeout(delay, remaining time.Duration) bool {
	return r.GiveUpAfter > 0 && r.IsFinite() && delay > max(remaining, shortDelay)
}

// WaitForDelay waits for a delay that the endpoint requested in its response to other
// work. It fails where Do would give up on that delay.
func (r *Retrier) WaitForDelay(ctx context.Context, delay time.Duration) error {
	err := fmt.Errorf("the server requested a delay of %v", delay.Round(time.Second))
	if r.overrunsTimeout(delay, r.GiveUpAfter) {
		return fmt.Errorf("%w, which exceeds give_up_after", err)
	}
	return sleepUnlessStopped(ctx, delay, time.Now(), err)
}

// Backoff is the wait after failureCount consecutive failures: by default
// between half and all of a step that doubles.
func (r *Retrier) Backoff(failureCount int) time.Duration {
	if r.Delay != nil {
		return r.Delay(failureCount)
	}
	step, limit := cmp.Or(r.Initial, defaultInitial), cmp.Or(r.Max, defaultMax)
	for ; failureCount > 1 && step < limit; failureCount-- {
		step *= 2
	}
	step = min(step, limit)
	return step - rand.N(step/2+1)
}

// RetryTimeout is how long a finite run retries a failure.
func (r *Retrier) RetryTimeout() time.Duration {
	if r.hasResponded.Load() {
		return cmp.Or(r.GiveUpAfter, defaultTimeout)
	}
	return cmp.Or(r.GiveUpAfter, initialTimeout)
}

// Warn logs a failure that is retried after wait, at most once in warnInterval.
func (r *Retrier) Warn(err error, wait time.Duration) {
	last, now := r.lastWarning.Load(), time.Now().UnixNano()
	if r.Log != nil && now-last >= int64(warnInterval) && r.lastWarning.CompareAndSwap(last, now) {
		r.Log.Warn(fmt.Sprintf("%v; trying again in %v", err, wait.Round(time.Millisecond)))
	}
}

// Sleep waits for d, or returns why ctx ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// ExhaustedError wraps the last failure after the tries or the retry timeout ran out.
type ExhaustedError struct {
	Err   error
	Tries int
}

func (e *ExhaustedError) Error() string {
	if e.Tries == 1 {
		return e.Err.Error()
	}
	return fmt.Sprintf("gave up after %d tries: %v", e.Tries, e.Err)
}

func (e *ExhaustedError) Unwrap() error { return e.Err }

// classifiedError is a failure that tells Do whether and when to retry.
type classifiedError struct {
	error
	permanent, busy bool
	after, timeout  time.Duration
}

func classifyError(err error) classifiedError {
	if failure, ok := errors.AsType[*classifiedError](err); ok {
		return *failure
	}
	return classifiedError{error: err}
}

func (e *classifiedError) Unwrap() error { return e.error }

// Permanent marks a failure that a retry cannot fix. Do returns err itself.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &classifiedError{error: err, permanent: true}
}

// IsPermanent reports whether Permanent has marked err.
func IsPermanent(err error) bool { return classifyError(err).permanent }

// After marks a failure whose next try must wait at least d.
func After(err error, d time.Duration) error { return &classifiedError{error: err, after: d} }

// Busy is After for an endpoint that is alive and asks for less work. Only an
// explicit give_up_after without any progress limits its retries.
func Busy(err error, d time.Duration) error {
	return &classifiedError{error: err, after: d, busy: true}
}

// WithTimeout marks a failure that any run, finite or not, retries for timeout only.
func WithTimeout(err error, timeout time.Duration) error {
	failure := classifyError(err)
	failure.timeout = timeout
	return &failure
}
