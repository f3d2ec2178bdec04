package httpclient

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

// countInitialRejects counts the rows of b towards InitialRejectLimit. Replayed rows are
// exempt, since each is already known to have failed.
func (s *Sender) countInitialRejects(b *batch, failure *Error) {
	isInvalidBody := failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity
	if s.InitialRejectLimit > 0 && isInvalidBody && b.rows[0].Chunk.Source.Replay == nil {
		s.firstRejection.CompareAndSwap(nil, failure)
		s.initialRejectCount.Add(int64(len(b.rows)))
	}
}

func (s *Sender) hasOnlyRejects() bool {
	return !s.hasAccepted.Load() && s.initialRejectCount.Load() > 0
}

func (s *Sender) isRejectLimitReached() bool {
	return s.hasOnlyRejects() && s.initialRejectCount.Load() >= int64(s.InitialRejectLimit)
}

// checkRejectLimit must be called with no request in flight, since that one may succeed.
func (s *Sender) checkRejectLimit() error {
	if !s.isRejectLimitReached() {
		return nil
	}
	return fmt.Errorf("the first %d rows all failed and none was accepted: %w (check format, mapping and headers "+
		"against the API; if these rows are invalid, set initial_reject_limit => 0 to reject them and continue)",
		s.InitialRejectLimit, s.firstRejection.Load())
}

// confirmInitialRejects delays the end of d, which would commit its rejects, while no row
// has been accepted. It sends later rows until one is accepted, InitialRejectLimit is
// reached or the inputs supply none within inputTimeout.
func (s *Sender) confirmInitialRejects(ctx context.Context, d *plugin.Delivery) error {
	if !s.hasOnlyRejects() || s.initialRejectCount.Load() == s.rejectCountAtInputTimeout {
		return nil
	}
	in := s.newIsolation(d)
	for s.hasOnlyRejects() && !s.isRejectLimitReached() && !retry.IsStopping(ctx) {
		if len(in.queue) == 0 {
			if !in.waitForInput(ctx, time.Now().Add(inputTimeout)) {
				s.rejectCountAtInputTimeout = s.initialRejectCount.Load()
				break
			}
			continue
		}
		b := in.queue[0]
		in.queue = slices.Delete(in.queue, 0, 1)
		// A batch with another error is left to the Write of its chunk.
		if _, err := in.sendAndResolve(ctx, b, s.limitRetries); err != nil || b.failure != nil {
			return err
		}
	}
	return s.checkRejectLimit()
}
