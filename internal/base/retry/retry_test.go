package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestHowLongAPeerIsTried(t *testing.T) {
	down, finite := errors.New("down"), func() bool { return true }
	for name, c := range map[string]struct {
		peer         *Retrier
		hasResponded bool
		err          error
		want         time.Duration
	}{
		"never responded":         {&Retrier{Finite: finite}, false, down, 10 * time.Second},
		"responded":               {&Retrier{Finite: finite}, true, down, time.Minute},
		"by option":               {&Retrier{Finite: finite, Options: Options{time.Second}}, true, down, time.Second},
		"told to wait":            {&Retrier{Finite: finite}, true, After(down, 5*time.Minute), 5 * time.Minute},
		"permanent":               {&Retrier{}, true, Permanent(down), 0},
		"one try":                 {&Retrier{Tries: 1}, true, down, 0},
		"busy":                    {&Retrier{Finite: finite}, true, Busy(down, 0), time.Hour},
		"busy, by option":         {&Retrier{Finite: finite, GiveUpAfter: time.Second}, true, Busy(down, 0), time.Second},
		"delay beyond the option": {&Retrier{Finite: finite, GiveUpAfter: time.Second}, true, Busy(down, time.Minute), 0},
		"busy in a following run": {&Retrier{GiveUpAfter: time.Second}, true, Busy(down, time.Minute), time.Hour},
		"timeout of the error":    {&Retrier{}, true, WithTimeout(down, time.Minute), time.Minute},
		"endless run":             {&Retrier{}, false, down, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Hour, down)
			defer cancel()
			if c.hasResponded {
				c.peer.RecordResponse()
			}
			start := time.Now()
			if err := c.peer.Do(ctx, func() error { return c.err }); !errors.Is(err, down) || time.Since(start) != c.want {
				t.Errorf("%s: %v after %v, want %v", name, err, time.Since(start), c.want)
			}
		})
	}
}

func TestBackoffDoublesUpToMax(t *testing.T) {
	r := Retrier{Initial: time.Second, Max: 5 * time.Second}
	for failures, limit := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 1000: 5 * time.Second} {
		if wait := r.Backoff(failures); wait < limit/2 || wait > limit {
			t.Errorf("after %d failures: %v", failures, wait)
		}
	}
}

func TestProgressOfOtherWorkRestartsTheBusyTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Retrier{Finite: func() bool { return true }, GiveUpAfter: 10 * time.Second}
		time.AfterFunc(8*time.Second, r.RecordProgress)
		start := time.Now()
		err := r.Do(t.Context(), func() error { return Busy(errors.New("busy"), 0) })
		if elapsed := time.Since(start); err == nil || elapsed != 18*time.Second {
			t.Errorf("%v after %v", err, elapsed)
		}
	})
}

func TestStopSignalEndsRetries(t *testing.T) {
	down := errors.New("down")
	for _, failure := range []error{down, Busy(down, 0), After(down, time.Hour)} {
		for _, signalDelay := range []time.Duration{0, time.Second, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				signal, cancel := context.WithTimeout(t.Context(), signalDelay)
				defer cancel()
				start := time.Now()
				err := new(Retrier).Do(context.WithoutCancel(WithStopSignal(signal)), func() error { return failure })
				if elapsed := time.Since(start); !errors.Is(err, ErrStopped) || elapsed < signalDelay || elapsed > signalDelay+stopTimeout {
					t.Errorf("signal after %v: %v after %v", signalDelay, err, elapsed)
				}
			})
		}
	}
}
