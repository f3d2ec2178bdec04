package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"datastash/internal/base/retry"
)

// A statement may rightly take long, so it has no timeout. Instead, while it runs, new
// connections probe the server, and the statement is aborted if they time out.

const (
	connectTimeout = 10 * time.Second
	// maxFailedProbes is the number of consecutive probes that must time out.
	maxFailedProbes = 2
	// slowProbeCount is the number of probe intervals after which a writer logs a warning.
	slowProbeCount = 3
	// stopPollInterval is also how long a statement runs before it is watched.
	stopPollInterval   = 250 * time.Millisecond
	defaultStopTimeout = 5 * time.Second
)

var errNoResponse = errors.New("the server has stopped responding")

// runWatched runs work on the connection, and aborts that after a stop signal or failed probes.
func (db *DB) runWatched(ctx context.Context, work func() error) error {
	watchCtx, cancel := context.WithCancelCause(ctx)
	c, workDone := db.conn, errors.New("the work is done")
	var mu sync.Mutex // keeps abort from overlapping the close of c
	isDone := false
	timer := time.AfterFunc(stopPollInterval, func() {
		if db.address.url != nil {
			go db.probeServer(watchCtx, cancel)
		}
		db.waitForStop(watchCtx, cancel)
		mu.Lock()
		defer mu.Unlock()
		if !isDone {
			c.abort()
		}
	})
	err := work()
	timer.Stop()
	mu.Lock()
	isDone = true
	mu.Unlock()
	if cancel(workDone); err != nil && context.Cause(watchCtx) != workDone {
		return context.Cause(watchCtx)
	}
	return err
}

// waitForStop returns when ctx ends, which it causes StopTimeout after the stop signal.
func (db *DB) waitForStop(ctx context.Context, cancel context.CancelCauseFunc) {
	for retry.Sleep(ctx, stopPollInterval) == nil {
		if retry.IsStopping(ctx) && retry.Sleep(ctx, cmp.Or(db.StopTimeout, defaultStopTimeout)) == nil {
			cancel(&usageError{retry.ErrStopped})
		}
	}
}

func (db *DB) probeServer(ctx context.Context, cancel context.CancelCauseFunc) {
	address, interval := db.address, max(db.retrier.RetryTimeout()/6, time.Second)
	address.isProbe = true
	for probeCount, failureCount := 1, 0; retry.Sleep(ctx, interval) == nil; probeCount++ {
		if probeCount == slowProbeCount && !address.reading && db.retrier.Log != nil {
			db.retrier.Log.Warn(fmt.Sprintf("%s: a transaction has taken over %v; it may be waiting for another session's lock", address, slowProbeCount*interval))
		}
		c, err := connect(ctx, address)
		c.close()
		if failureCount++; !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
			failureCount = 0
		} else if failureCount == maxFailedProbes {
			cancel(errNoResponse)
		}
	}
}
