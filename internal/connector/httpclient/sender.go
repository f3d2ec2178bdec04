package httpclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

// confirmedTimeoutDivisor shortens the retry timeout for a status that has been
// traced to a row, so that each further such row costs seconds, not a minute.
const confirmedTimeoutDivisor = 20

// Sender delivers the rows of an output. It retries transient errors, bisects a batch
// that has a RowError, and rejects a row for any other error only if other rows do
// not get it. Set its fields before use; calls of Write must not overlap.
type Sender struct {
	Retry *retry.Retrier
	// Parallel is how many requests may be in flight.
	Parallel int
	// Partition groups rows into requests, and requests into stages. A stage starts
	// when the previous one is complete.
	Partition func(chunks []*plugin.Chunk) (stages [][][]Row)
	// Send makes one request. It returns ItemErrors, or an error that is marked as
	// that of Client.SendOnce is.
	Send func(ctx context.Context, rows []Row) error
	// OrderKey, if set, names the resource that a row replaces, or is empty. Rows
	// with one key keep their order. If Parallel is above 1, the requests of a stage
	// are ordered by the keys of their first rows.
	OrderKey func(Row) string
	// Host, if set, returns a row's server. A success on one says nothing of another.
	Host func(Row) string
	// ReservedRequests is how many of the last requests wait for the others while no
	// further row is ready, so that isolation has rows with which to probe.
	ReservedRequests int
	// Status500Timeout, if set, replaces the retry timeout for the status 500.
	Status500Timeout time.Duration
	// InitialRejectLimit, if set, fails Write once that many rows have got the status
	// 400 or 422 before any row is accepted.
	InitialRejectLimit int
	// OnReject, if set, is called for each row that is rejected for the failure of its request.
	OnReject func(Row, *Error)

	// resolved holds the rows that isolation has delivered or rejected, until the
	// Write of their chunk ends.
	resolved map[Row]bool
	// confirmedStatuses are those that isolation has traced to a row.
	confirmedStatuses []int
	// intermittentStatuses is the set of statuses that a retry has overcome since
	// isolation last looked.
	intermittentStatuses sync.Map
	// confirmedCount and acceptedCount count the rows that isolation has confirmed to
	// fail and those accepted, since trailing rows were last rejected.
	confirmedCount   int
	acceptedCount    atomic.Int64
	lastAcceptedHost atomic.Value
	// hasAccepted, initialRejectCount and firstRejection enforce InitialRejectLimit.
	hasAccepted        atomic.Bool
	initialRejectCount atomic.Int64
	firstRejection     atomic.Pointer[Error]
	// rejectCountAtInputTimeout is initialRejectCount when the inputs last supplied no
	// row, so that the Writes of rows that are already resolved do not wait again.
	rejectCountAtInputTimeout int64
}

// Write returns once each row of d is delivered or rejected.
func (s *Sender) Write(ctx context.Context, d *plugin.Delivery) error {
	defer func() {
		maps.DeleteFunc(s.resolved, func(row Row, _ bool) bool { return slices.Contains(d.Chunks, row.Chunk) })
	}()
	stages := s.Partition(d.Chunks)
	for i, stage := range stages {
		for batches := s.removeResolved(newBatches(stage)); len(batches) > 0; batches = s.removeResolved(batches) {
			hasFailure, err := s.sendConcurrently(ctx, batches[:s.countUnreserved(batches, d)])
			if err == nil {
				err = s.checkRejectLimit()
			}
			if hasFailure && err == nil {
				err = s.isolateFailingRows(ctx, d, batches, stages[i+1:])
			}
			if err != nil {
				return err
			}
		}
	}
	return s.confirmInitialRejects(ctx, d)
}

// removeResolved drops the rows and batches that need no further request.
func (s *Sender) removeResolved(batches []batch) []batch {
	for i := range batches {
		b := &batches[i]
		b.failure = nil
		if len(s.resolved) > 0 {
			rowCount := len(b.rows)
			b.rows = slices.DeleteFunc(b.rows, func(row Row) bool { return s.resolved[row] })
			if len(b.rows) < rowCount {
				b.overtakenCount = 0
			}
		}
	}
	return slices.DeleteFunc(batches, func(b batch) bool { return len(b.rows) == 0 })
}

// countUnreserved returns how many batches to send now. A finite run sends the reserved
// ones in sequence; any other sends them together, to keep its latency low.
func (s *Sender) countUnreserved(batches []batch, d *plugin.Delivery) int {
	switch count := len(batches); {
	case s.ReservedRequests == 0 || count == 1 || len(d.Later()) > 0:
		return count
	case count > s.ReservedRequests:
		return count - s.ReservedRequests
	case s.Retry.IsFinite():
		return 1
	default:
		return count
	}
}

// sendConcurrently starts no further request once a batch needs isolation or
// InitialRejectLimit is reached.
func (s *Sender) sendConcurrently(ctx context.Context, batches []batch) (bool, error) {
	var hasFailure atomic.Bool
	getOrderKey := func(i int) string { return s.getOrderKey(batches[i].rows[0]) }
	err := Each(ctx, len(batches), s.Parallel, getOrderKey, func(ctx context.Context, i int) error {
		if hasFailure.Load() || s.isRejectLimitReached() {
			return nil
		}
		err := s.sendBatch(ctx, &batches[i], s.limitRetries)
		if batches[i].failure != nil {
			hasFailure.Store(true)
		}
		return err
	})
	return hasFailure.Load(), err
}

func (s *Sender) getOrderKey(row Row) string {
	if s.OrderKey == nil {
		return ""
	}
	return s.OrderKey(row)
}

func (s *Sender) getHost(row Row) string {
	if s.Host == nil {
		return ""
	}
	return s.Host(row)
}

// limitRetries marks an error that needs isolation with the time until it gets it.
func (s *Sender) limitRetries(err error) error {
	status := findError(err).Status
	timeout := s.getRetryTimeout(status)
	if slices.Contains(s.confirmedStatuses, status) {
		timeout = timeout/confirmedTimeoutDivisor + 1
	}
	return retry.WithTimeout(err, timeout)
}

func (s *Sender) getRetryTimeout(status int) time.Duration {
	if status == http.StatusInternalServerError && s.Status500Timeout > 0 {
		return s.Status500Timeout
	}
	return s.Retry.RetryTimeout()
}

// sendBatch sends b until it has no rows left, or b.failure is set. markError tells
// the retry loop how to treat an error that needs isolation.
func (s *Sender) sendBatch(ctx context.Context, b *batch, markError func(error) error) error {
	failure := b.failure
	b.failure = nil
	err := s.Retry.Do(ctx, func() error {
		ctx, rowCount := ctx, len(b.rows)
		if failure != nil {
			retryContext, cancel := retry.WithStopTimeout(ctx)
			defer cancel()
			ctx = retryContext
		}
		err := s.tryBatch(ctx, b)
		if err != nil && ctx.Err() != nil {
			return retry.Permanent(context.Cause(ctx))
		}
		if failure.needsIsolation() && len(b.rows) < rowCount {
			s.intermittentStatuses.Store(failure.Status, true)
		}
		failure = findError(err)
		if failure.needsIsolation() && s.Retry.Tries == 0 {
			return markError(err)
		}
		return err
	})
	if err == nil {
		return nil
	}
	failure = findError(err)
	switch {
	case failure == nil || ctx.Err() != nil:
		return err
	case s.hasExhaustedTries(err) && !(failure.unreachable && s.Retry.IsFinite()):
		s.countInitialRejects(b, failure)
		s.rejectBatch(b, failure, "")
	case failure.needsIsolation():
		b.failure = failure
	case failure.Class != RowError:
		return err
	case failure.AllRows || len(b.rows) == 1:
		s.countInitialRejects(b, failure)
		s.rejectBatch(b, failure, "")
	default:
		left, right := b.bisect()
		err = s.sendBatch(ctx, left, markError)
		b.failure = left.failure
		if err == nil && left.failure == nil {
			err = s.sendBatch(ctx, right, markError)
			b.failure = right.failure
		}
		b.rows, b.overtakenCount = append(left.rows, right.rows...), 0
		return err
	}
	return nil
}

// hasExhaustedTries reports whether err ends the number of tries that the user has set.
func (s *Sender) hasExhaustedTries(err error) bool {
	gaveUp, ok := errors.AsType[*retry.ExhaustedError](err)
	return ok && gaveUp.Tries == s.Retry.Tries
}

// rejectBatch rejects each row with its own error if it has one, or else with failure.
func (s *Sender) rejectBatch(b *batch, failure *Error, suffix string) {
	for i, row := range b.rows {
		if b.itemErrors != nil {
			failure = b.itemErrors[i]
		}
		row.Chunk.Refuse(row.Index, failure.Message+suffix)
		if s.OnReject != nil {
			s.OnReject(row, failure)
		}
	}
	b.rows, b.failure = nil, nil
}

// tryBatch makes one request, and removes the rows that it resolves from b.
func (s *Sender) tryBatch(ctx context.Context, b *batch) error {
	b.itemErrors = nil
	err := s.Send(ctx, b.rows)
	if itemErrors, ok := err.(ItemErrors); ok {
		return s.applyItemErrors(b, itemErrors)
	}
	if err == nil {
		s.recordAccepted(b.rows[0], len(b.rows))
		b.rows = nil
	}
	return err
}

func (s *Sender) recordAccepted(first Row, count int) {
	s.acceptedCount.Add(int64(count))
	s.hasAccepted.Store(true)
	if s.Host != nil {
		s.lastAcceptedHost.Store(s.Host(first))
	}
}

// applyItemErrors leaves the unresolved rows in b, and returns the error that decides
// how they are retried.
func (s *Sender) applyItemErrors(b *batch, itemErrors ItemErrors) error {
	acceptedCount, overtakenEnd := 0, b.overtakenCount
	for i, failure := range itemErrors {
		if failure == nil {
			acceptedCount, overtakenEnd = acceptedCount+1, max(overtakenEnd, i)
		} else if failure.Class == DestinationError && failure.Permanent {
			return retry.Permanent(failure)
		}
	}
	if acceptedCount > 0 {
		s.recordAccepted(b.rows[0], acceptedCount)
		s.Retry.RecordProgress()
	}
	rows := b.rows
	b.rows, b.overtakenCount = nil, 0
	var decisive *Error
	for i, failure := range itemErrors {
		switch {
		case failure == nil:
		case failure.Class == RowError, failure.Permanent && acceptedCount > 0:
			rows[i].Chunk.Refuse(rows[i].Index, failure.Message)
		default:
			b.rows, b.itemErrors = append(b.rows, rows[i]), append(b.itemErrors, failure)
			if i < overtakenEnd {
				b.overtakenCount++
			}
			if decisive == nil || decisive.Permanent || !failure.Permanent && failure.Class < decisive.Class {
				decisive = failure
			}
		}
	}
	if decisive == nil {
		return nil
	}
	err := fmt.Errorf("%d of %d rows were not accepted: %w", len(b.rows), len(rows), decisive)
	switch {
	case decisive.Permanent:
		return retry.Permanent(err)
	case decisive.Status == http.StatusTooManyRequests, decisive.Class == DestinationError && acceptedCount > 0:
		return retry.Busy(err, 0)
	}
	return err
}
