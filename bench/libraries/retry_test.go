package libraries

import (
	"errors"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"datastash/internal/base/retry"
)

// An operation succeeds at its fourth try. The delays are 0, so only the loops are timed.
func BenchmarkRetry(b *testing.B) {
	errUnavailable := errors.New("unavailable")
	try := func(tryCount *int) error {
		if *tryCount++; *tryCount < 4 {
			return errUnavailable
		}
		return nil
	}
	retrier := retry.Retrier{Delay: func(int) time.Duration { return 0 }}
	compareResults(b, func() (tryCount int) {
		requireNoError(b, retrier.Do(b.Context(), func() error { return try(&tryCount) }))
		return tryCount
	}, func() (tryCount int) {
		_, err := backoff.Retry(b.Context(), func() (struct{}, error) { return struct{}{}, try(&tryCount) }, backoff.WithBackOff(new(backoff.ZeroBackOff)))
		requireNoError(b, err)
		return tryCount
	})
}
