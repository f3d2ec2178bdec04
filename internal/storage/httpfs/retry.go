package httpfs

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

const (
	initialDelay = 100 * time.Millisecond
	// Consecutive requests that may yield no byte. The delays add up to 0.7 s
	// in Open, when the URL may be wrong, and to 13 s in Read.
	maxOpenTries, maxReadTries = 4, 8
	// maxTimeouts of them may be timeouts, so that a silent server fails in about a minute.
	maxTimeouts = 2
	// A server that asks for less work gets maxThrottledTries, and delays of maxThrottledTime in all.
	maxThrottledTries = 8
	maxThrottledTime  = 15 * time.Minute
)

// StatusError is a response whose status is not a success.
type StatusError struct {
	Code       int
	retryAfter time.Duration
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
}

func newStatusError(resp *http.Response) error {
	failure := &StatusError{Code: resp.StatusCode}
	if failure.Code < 500 && failure.Code != http.StatusTooManyRequests && failure.Code != http.StatusRequestTimeout {
		return retry.Permanent(failure)
	}
	failure.retryAfter = retry.ParseRetryAfter(resp.Header, time.Now())
	return failure
}

// stallError is a server's silence for a duration.
type stallError time.Duration

func (e stallError) Error() string {
	return fmt.Sprintf("the server sent nothing for %v", time.Duration(e))
}

func isTimeout(err error) bool {
	_, isStall := errors.AsType[stallError](err)
	netError, isNetError := errors.AsType[net.Error](err)
	return isStall || isNetError && netError.Timeout()
}

// retry calls try until maxTries calls have failed, not counting those that the server has
// throttled. It never returns io.EOF or io.ErrUnexpectedEOF.
func (r *reader) retry(maxTries int, try func() error) error {
	var (
		failureCount, timeoutCount, throttledCount int
		delay, throttledTime                       time.Duration
	)
	retrier := retry.Retrier{Delay: func(int) time.Duration { return delay }}
	err := retrier.Do(r.ctx, func() error {
		err := try()
		if err == nil || retry.IsPermanent(err) {
			return err
		}
		if status, ok := errors.AsType[*StatusError](err); ok && (status.Code == http.StatusTooManyRequests || status.retryAfter > 0) {
			delay = max(status.retryAfter, initialDelay<<throttledCount)
			throttledCount, throttledTime = throttledCount+1, throttledTime+delay
			if throttledTime > maxThrottledTime {
				return retry.Permanent(fmt.Errorf("%w, and its delays exceed %v; the last was %v", err, maxThrottledTime, delay))
			} else if throttledCount > maxThrottledTries {
				return retry.Permanent(err)
			}
		} else {
			delay = initialDelay << failureCount
			if failureCount++; isTimeout(err) {
				timeoutCount++
			}
			if failureCount == maxTries || timeoutCount == maxTimeouts {
				return retry.Permanent(err)
			}
		}
		if delay >= time.Second || isTimeout(err) {
			r.logWarning(fmt.Sprintf("%v; trying again in %v", err, delay))
		}
		return err
	})
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection")
	}
	return err
}

func (r *reader) logWarning(message string) { slog.Warn(storage.DisplayName(r.url) + ": " + message) }

// watchdog cancels a request after a silence, and reports it after each third of that.
type watchdog struct {
	cancelTimer  *time.Timer
	noticeTimers [2]*time.Timer
	timeout      time.Duration
}

// newWatchdog returns a watchdog that is running.
func (r *reader) newWatchdog(cancel func(error)) *watchdog {
	w := &watchdog{timeout: r.stallTimeout, cancelTimer: time.AfterFunc(r.stallTimeout, func() { cancel(stallError(r.stallTimeout)) })}
	for i := range w.noticeTimers {
		elapsed := w.getNoticeDelay(i)
		w.noticeTimers[i] = time.AfterFunc(elapsed, func() { r.logWarning(fmt.Sprintf("waiting for the server, which has sent nothing for %v", elapsed)) })
	}
	return w
}

func (w *watchdog) getNoticeDelay(index int) time.Duration {
	return w.timeout * time.Duration(index+1) / 3
}

func (w *watchdog) restart() {
	w.cancelTimer.Reset(w.timeout)
	for i, timer := range w.noticeTimers {
		timer.Reset(w.getNoticeDelay(i))
	}
}

func (w *watchdog) stop() {
	w.cancelTimer.Stop()
	for _, timer := range w.noticeTimers {
		timer.Stop()
	}
}
