package httpclient

import (
	"context"
	"fmt"
	"slices"
	"time"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

const (
	// An error is the destination's once this many consecutive probes get it.
	maxFailedProbes             = 100
	maxFailedAvailabilityProbes = 10
	// probeTimeout limits consecutive failed probes after a transient error, since
	// each may wait for a request timeout.
	probeTimeout = 10 * time.Second
	// maxUnconfirmedRows is how many rows may be rejected together although they
	// cannot be sent again after an accepted one.
	maxUnconfirmedRows = 3
	// confirmationTries is how often a transient error must recur after an accepted row.
	confirmationTries = 3
	// inputTimeout is how long the inputs may take to supply a further row.
	inputTimeout      = time.Second
	inputPollInterval = 2 * time.Millisecond
	rejectionSuffix   = " (other rows were accepted)"
)

// isolation determines whether rows or the destination cause an error. It bisects the
// failed batches, and probes with the rows after them, one request at a time. A row is
// rejected if it fails both before and after its host accepts another.
type isolation struct {
	*Sender
	delivery *plugin.Delivery
	// lastChunk is the latest chunk whose rows have been queued.
	lastChunk *plugin.Chunk
	// queue holds the batches to examine, and failed those that await a verdict.
	// Both are in input order.
	queue, failed []*batch
	// failedProbes counts the additions to failed since probeStart.
	failedProbes int
	probeStart   time.Time
	// confirmedKeys holds the order keys of the rows confirmed to fail, with the status.
	confirmedKeys map[string]int
	// hasProgress says that a row has been accepted or rejected.
	hasProgress bool
	// isInconclusive ends the isolation, so that the failed rows are retried as usual.
	isInconclusive bool
}

func (s *Sender) newIsolation(d *plugin.Delivery) *isolation {
	if s.resolved == nil {
		s.resolved = map[Row]bool{}
	}
	return &isolation{Sender: s, delivery: d, lastChunk: d.Chunks[len(d.Chunks)-1], probeStart: time.Now(), confirmedKeys: map[string]int{}}
}

// isolateFailingRows adds the rows that it delivers or rejects to s.resolved. If it
// returns nil, the caller sends the others again.
func (s *Sender) isolateFailingRows(ctx context.Context, d *plugin.Delivery, batches []batch, laterStages [][][]Row) error {
	in := s.newIsolation(d)
	for _, b := range batches {
		if len(b.rows) > 0 {
			b.rows, b.isSuspect = slices.Clone(b.rows), b.failure != nil
			in.queue = append(in.queue, &b)
		}
	}
	in.enqueueStages(laterStages)
	for !in.isInconclusive && in.hasSuspects() {
		if in.isProbeLimitReached(ctx) {
			return in.concludeOutage(ctx)
		}
		b := in.takeUnblockedBatch()
		for deadline := time.Now().Add(inputTimeout); b == nil && in.waitForInput(ctx, deadline); {
			b = in.takeUnblockedBatch()
		}
		var err error
		switch {
		case b != nil:
			err = in.examineBatch(ctx, b)
		case len(in.queue) == 0:
			return in.concludeAtEndOfInput(ctx)
		case in.countFailedRows() <= maxUnconfirmedRows && in.allowsUnconfirmedRejection():
			err = in.probeWithBlockedRow(ctx)
		default:
			return in.concludeOutage(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *isolation) enqueueStages(stages [][][]Row) {
	for _, stage := range stages {
		for _, rows := range stage {
			rows = slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return in.resolved[row] })
			if len(rows) > 0 {
				in.queue = append(in.queue, &batch{rows: rows})
			}
		}
	}
}

// waitForInput queues the rows of later deliveries, and reports whether any came before deadline.
func (in *isolation) waitForInput(ctx context.Context, deadline time.Time) bool {
	for interval := inputPollInterval; time.Now().Before(deadline); interval = min(2*interval, inputTimeout/10) {
		chunks := in.delivery.LaterThan(in.lastChunk)
		if len(chunks) > 0 {
			in.lastChunk = chunks[len(chunks)-1]
			in.enqueueStages(in.Partition(chunks))
			return true
		}
		if retry.IsStopping(ctx) || retry.Sleep(ctx, interval) != nil {
			break
		}
	}
	return false
}

func (in *isolation) hasSuspects() bool {
	return len(in.failed) > 0 || slices.ContainsFunc(in.queue, func(b *batch) bool { return b.isSuspect })
}

func (in *isolation) countFailedRows() (count int) {
	for _, b := range in.failed {
		count += len(b.rows)
	}
	return count
}

func (in *isolation) getLastFailure() *Error { return in.failed[len(in.failed)-1].failure }

func (in *isolation) isProbeLimitReached(ctx context.Context) bool {
	if in.failedProbes == 0 || len(in.failed) == 0 {
		return false
	}
	failure := in.getLastFailure()
	return in.failedProbes >= maxFailedProbes || retry.IsStopping(ctx) && in.failedProbes > maxUnconfirmedRows ||
		failure.Class == AvailabilityError && in.failedProbes >= maxFailedAvailabilityProbes ||
		!failure.Permanent && time.Since(in.probeStart) > probeTimeout
}

// takeUnblockedBatch dequeues the first rows whose order keys are not those of failed rows.
func (in *isolation) takeUnblockedBatch() *batch {
	blockedKeys := in.collectOrderKeys(in.failed...)
	isBlocked := func(row Row) bool { return len(blockedKeys) > 0 && blockedKeys[in.getOrderKey(row)] }
	for i, b := range in.queue {
		if b.failure != nil || !slices.ContainsFunc(b.rows, isBlocked) {
			in.queue = slices.Delete(in.queue, i, i+1)
			return b
		}
		unblocked := slices.DeleteFunc(slices.Clone(b.rows), isBlocked)
		if len(unblocked) > 0 {
			b.rows = slices.DeleteFunc(b.rows, func(row Row) bool { return !isBlocked(row) })
			return &batch{rows: unblocked}
		}
	}
	return nil
}

func (in *isolation) collectOrderKeys(batches ...*batch) map[string]bool {
	keys := map[string]bool{}
	for _, b := range batches {
		for _, row := range b.rows {
			keys[in.getOrderKey(row)] = true
		}
	}
	delete(keys, "")
	return keys
}

// probe sends b without retrying an error that needs isolation, and reports whether
// any of its rows was accepted.
func (in *isolation) probe(ctx context.Context, b *batch) (bool, error) {
	return in.sendAndResolve(ctx, b, retry.Permanent)
}

// sendAndResolve is sendBatch, but also adds the delivered and rejected rows to in.resolved.
func (in *isolation) sendAndResolve(ctx context.Context, b *batch, markError func(error) error) (isAccepted bool, err error) {
	rows, acceptedBefore := slices.Clone(b.rows), in.acceptedCount.Load()
	if err := in.sendBatch(ctx, b, markError); err != nil {
		return false, err
	}
	unresolved := b.rows // a subsequence of rows
	for _, row := range rows {
		if len(unresolved) > 0 && unresolved[0] == row {
			unresolved = unresolved[1:]
		} else {
			in.resolved[row], in.hasProgress = true, true
		}
	}
	return in.acceptedCount.Load() > acceptedBefore, nil
}

// examineBatch probes with b, unless it has just failed.
func (in *isolation) examineBatch(ctx context.Context, b *batch) error {
	if b.failure != nil {
		in.recordFailure(b)
		return nil
	}
	host := in.getHost(b.rows[0])
	isAccepted, err := in.probe(ctx, b)
	if err == nil && isAccepted {
		err = in.rejectConfirmedRows(ctx, host)
	}
	if b.failure != nil && in.recordFailure(b) {
		in.failedProbes++
	}
	return err
}

// recordFailure queues the halves of b, or adds it to in.failed and returns true. A batch
// that the server may have processed stays whole until it is confirmed to fail, since
// its halves have other idempotency keys. A row that repeats the confirmed error of its
// order key is rejected at once.
func (in *isolation) recordFailure(b *batch) bool {
	isUnconfirmed := func(row Row) bool {
		status, found := in.confirmedKeys[in.getOrderKey(row)]
		return !found || status != b.failure.Status
	}
	if !b.isBisectable() && !slices.ContainsFunc(b.rows, isUnconfirmed) {
		in.reject(b)
		return false
	}
	if b.isBisectable() && (b.isConfirmed || !b.failure.inDoubt) {
		left, right := b.bisect()
		in.queue = slices.Insert(in.queue, 0, left, right)
		return false
	}
	in.failed = append(in.failed, b)
	return true
}

// rejectConfirmedRows sends the failed rows of a host again, now that it has accepted
// a row, and rejects those that still fail.
func (in *isolation) rejectConfirmedRows(ctx context.Context, host string) error {
	var pending, otherHosts []*batch
	for _, b := range in.failed {
		if in.getHost(b.rows[0]) == host {
			pending = append(pending, b)
		} else {
			otherHosts = append(otherHosts, b)
		}
	}
	in.failed = otherHosts
	if len(otherHosts) == 0 {
		in.failedProbes, in.probeStart = 0, time.Now()
	}
	for i, b := range pending {
		for try := 1; b.failure != nil && (try == 1 || try <= confirmationTries && !b.failure.Permanent); try++ {
			// One backoff serves all rows.
			if i == 0 && try > 1 && retry.Sleep(ctx, in.Retry.Backoff(try-1)) != nil {
				return context.Cause(ctx)
			}
			if _, err := in.probe(ctx, b); err != nil {
				return err
			}
		}
		if b.failure != nil && in.isIntermittent(b.failure) {
			return nil
		}
	}
	pending = slices.DeleteFunc(pending, func(b *batch) bool { return b.failure == nil })
	for _, b := range slices.Backward(pending) {
		if b.isBisectable() {
			b.isConfirmed = true
			in.recordFailure(b)
		} else {
			in.recordConfirmation(b)
			in.reject(b)
		}
	}
	return nil
}

// recordConfirmation also makes suspects of the rows that b has blocked, so that they do
// not each need an accepted row after them.
func (in *isolation) recordConfirmation(b *batch) {
	in.confirmedCount += len(b.rows)
	keys := in.collectOrderKeys(b)
	for key := range keys {
		in.confirmedKeys[key] = b.failure.Status
	}
	for _, queued := range in.queue {
		if len(keys) > 0 && keys[in.getOrderKey(queued.rows[0])] {
			queued.isSuspect = true
		}
	}
}

// isIntermittent reports whether other rows have lately overcome the same transient error
// by a retry. The isolation is then inconclusive, and the row gets another retry timeout.
func (in *isolation) isIntermittent(failure *Error) bool {
	_, found := in.intermittentStatuses.LoadAndDelete(failure.Status)
	if found && !failure.Permanent {
		in.isInconclusive, in.confirmedStatuses = true, nil
	}
	return in.isInconclusive
}

func (in *isolation) reject(b *batch) {
	if !slices.Contains(in.confirmedStatuses, b.failure.Status) {
		in.confirmedStatuses = append(in.confirmedStatuses, b.failure.Status)
	}
	for _, row := range b.rows {
		in.resolved[row] = true
	}
	in.hasProgress = true
	in.rejectBatch(b, b.failure, rejectionSuffix)
}

// allowsUnconfirmedRejection reports whether the failed rows have errors for which they
// may be rejected without failing again after an accepted row.
func (in *isolation) allowsUnconfirmedRejection() bool {
	return !slices.ContainsFunc(in.failed, func(b *batch) bool {
		return b.isBisectable() || b.failure.Class != AmbiguousError && b.overtakenCount < len(b.rows)
	})
}

// probeWithBlockedRow is for a queue whose rows all have the order key of a failed row.
// It sends the failed rows a last time, directly before the next row. If that is
// accepted, it rejects them, since another try would reorder the writes.
func (in *isolation) probeWithBlockedRow(ctx context.Context) error {
	for _, b := range in.failed {
		if _, err := in.probe(ctx, b); err != nil || b.failure == nil {
			// The destination has recovered, so the remaining rows are examined anew, in order.
			recovered := slices.DeleteFunc(slices.Clone(in.failed), func(b *batch) bool { return len(b.rows) == 0 })
			for _, b := range recovered {
				b.failure = nil
			}
			in.queue, in.failed = append(recovered, in.queue...), in.failed[:0]
			return err
		}
	}
	next := in.queue[0]
	b := &batch{rows: []Row{next.rows[0]}}
	next.rows = next.rows[1:]
	if len(next.rows) == 0 {
		in.queue = in.queue[1:]
	}
	orderKey := in.getOrderKey(b.rows[0])
	isAccepted, err := in.probe(ctx, b)
	if b.failure != nil {
		in.failed = append(in.failed, b)
	}
	if !isAccepted {
		return err
	}
	in.failed = slices.DeleteFunc(in.failed, func(b *batch) bool {
		isOvertaken := in.collectOrderKeys(b)[orderKey]
		if isOvertaken {
			in.reject(b)
		}
		return isOvertaken
	})
	return nil
}

// concludeAtEndOfInput decides on failed rows that no further row follows. They are
// rejected if they are few compared with the rows accepted or confirmed before them.
func (in *isolation) concludeAtEndOfInput(ctx context.Context) error {
	failure, isFinite := in.getLastFailure(), in.Retry.IsFinite()
	if retry.IsStopping(ctx) {
		return in.concludeOutage(ctx)
	}
	if !failure.Permanent && in.hasProgress {
		return nil // the rows may have had only one try
	}
	trailingCount := in.countFailedRows()
	for _, b := range in.failed {
		trailingCount -= b.overtakenCount
	}
	acceptedCount := int(in.acceptedCount.Load())
	host, _ := in.lastAcceptedHost.Load().(string)
	isOnOtherHost := func(b *batch) bool { return in.getHost(b.rows[0]) != host }
	// A following run can wait for the next row to tell a transient error from an outage.
	isDecidable := isFinite || failure.Permanent || trailingCount == 0
	isFew := trailingCount <= maxUnconfirmedRows && trailingCount*trailingCount <= acceptedCount ||
		failure.Permanent && trailingCount <= in.confirmedCount
	if isDecidable && isFew && in.allowsUnconfirmedRejection() && !slices.ContainsFunc(in.failed, isOnOtherHost) {
		if in.isIntermittent(failure) {
			return nil
		}
		for _, b := range in.failed {
			in.reject(b)
		}
		in.confirmedCount = 0
		in.acceptedCount.Store(0)
		return nil
	}
	isTooFewForOutage := trailingCount == 1 || acceptedCount > 0 && trailingCount <= maxUnconfirmedRows
	if !isFinite && failure.Permanent && isTooFewForOutage {
		timeout := in.Retry.RetryTimeout()
		in.Retry.Warn(fmt.Errorf("%w; waiting for another row to show whether all rows get this error", failure), timeout)
		in.waitForInput(ctx, time.Now().Add(timeout))
		return ctx.Err()
	}
	return in.concludeOutage(ctx)
}

// needsFullRetry reports whether a transient error may have been retried for less than its timeout.
func (in *isolation) needsFullRetry(failure *Error) bool {
	return !failure.Permanent && (in.hasProgress || slices.Contains(in.confirmedStatuses, failure.Status))
}

// concludeOutage attributes the last failure to the destination. It returns nil if the
// rows are to be retried.
func (in *isolation) concludeOutage(ctx context.Context) error {
	failure := in.getLastFailure()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure.Permanent:
		return failure
	case retry.IsStopping(ctx):
		return fmt.Errorf("%w: %v", retry.ErrStopped, failure)
	case in.needsFullRetry(failure) || !in.Retry.IsFinite():
		in.confirmedStatuses = nil
		return nil
	}
	return fmt.Errorf("gave up after %v: %w", in.getRetryTimeout(failure.Status), failure)
}
