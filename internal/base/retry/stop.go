package retry

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// stopTimeout limits the retries of one operation once the run is stopping. It is
// below the 10 seconds after which container runtimes send SIGKILL.
const stopTimeout = 5 * time.Second

// ErrStopped is wrapped by the error of work that was abandoned after a stop signal.
var ErrStopped = errors.New("gave up because the run is stopping")

type stopSignalKey struct{}

// WithStopSignal makes the end of ctx the stop signal of all contexts derived from
// the result, including those from context.WithoutCancel.
func WithStopSignal(ctx context.Context) context.Context {
	return context.WithValue(ctx, stopSignalKey{}, ctx.Done())
}

func getStopSignal(ctx context.Context) <-chan struct{} {
	signal, _ := ctx.Value(stopSignalKey{}).(<-chan struct{})
	return signal
}

// IsStopping reports whether the stop signal of ctx has been given.
func IsStopping(ctx context.Context) bool {
	select {
	case <-getStopSignal(ctx):
		return true
	default:
		return false
	}
}

// WithStopTimeout returns a context for one retry. It ends with ErrStopped stopTimeout
// after the stop signal, so that an unresponsive endpoint cannot delay the exit.
func WithStopTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-ctx.Done():
		case <-getStopSignal(ctx):
			if Sleep(ctx, stopTimeout) == nil {
				cancel(ErrStopped)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// sleepUnlessStopped is Sleep for work that began at start and failed with cause.
// After a stop signal, it fails at once if the wait ends beyond stopTimeout.
func sleepUnlessStopped(ctx context.Context, wait time.Duration, start time.Time, cause error) error {
	end := time.Now().Add(wait)
	if !IsStopping(ctx) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait):
			return nil
		case <-getStopSignal(ctx):
		}
	}
	if ctx.Err() == nil && end.Sub(start) > stopTimeout {
		return fmt.Errorf("%w: %v", ErrStopped, cause) // cause is not wrapped, since no row may be rejected for it
	}
	return Sleep(ctx, time.Until(end))
}
