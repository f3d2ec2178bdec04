package pipeline

import (
	"context"
	"iter"

	"datastash/event"
	"datastash/plugin"
)

// Tracker learns the outcome of each record of one source, so that a later run can
// skip those that were delivered. It needs a plan with one output, and a codec with NewDecoder.
type Tracker interface {
	// FindSkipped returns the first range of offsets that ends after offset, and whose
	// records are to be skipped. Both are math.MaxInt64 if there is none. Workers call it.
	FindSkipped(offset int64) (from, to int64)
	// Fingerprint hashes the values of a decoded record, and is never 0. Workers call it.
	Fingerprint(e *event.Event) uint64
	// IsRetry reports whether an earlier run has rejected some of the records.
	IsRetry() bool
	// Add is called in input order before a block is written, and Release once its
	// group is. Until then an output may reject more of its records.
	Add(block TrackedBlock)
	Release()
}

// Outcome is what became of a record.
type Outcome uint8

// The outcomes. A record is Written if any of its events is.
const (
	Dropped Outcome = iota
	Skipped
	Rejected
	Written
)

// TrackedRecord is the record between the offsets From and To. Its Fingerprint is 0 if it is no row.
type TrackedRecord struct {
	From, To    int64
	Fingerprint uint64
	Outcome     Outcome
}

// TrackedBlock is a block that is being delivered.
type TrackedBlock struct{ task *blockTask }

// Range returns the offsets of the block's start and end.
func (b TrackedBlock) Range() (from, to int64) { return b.task.offset, b.task.end.Offset }

// Records yields the block's records in order.
func (b TrackedBlock) Records() iter.Seq[TrackedRecord] {
	return func(yield func(TrackedRecord) bool) {
		task := b.task
		var rows []plugin.Row
		if len(task.chunks) > 0 {
			rows = task.chunks[0].Rows
		}
		record := TrackedRecord{To: task.offset}
		for i := 0; i < len(task.outcomes) && record.To < task.end.Offset; i++ {
			record = TrackedRecord{record.To, task.offset + int64(task.ends[i]), task.fingerprints[i], task.outcomes[i]}
			for ; len(rows) > 0 && int(rows[0].Record) == i; rows = rows[1:] {
				if rows[0].Refusal == "" {
					record.Outcome = Written
				} else {
					record.Outcome = max(record.Outcome, Rejected)
				}
			}
			if !yield(record) {
				return
			}
		}
	}
}

func (s *sink) LoadTracked(ctx context.Context, config plugin.StreamConfig, read BlockReader, tracker Tracker) (plugin.Mark, error) {
	s.tracker = tracker
	defer func() { s.tracker = nil }()
	return s.Load(ctx, config, read)
}

// decodeTracked decodes the records from index first up to last, except those that the task's tracker skips.
func (w *worker) decodeTracked(first, last int, data string) {
	task, b := w.task, &w.batch
	decode := w.getDecoder(task.codec)
	var skipFrom, skipTo int64
	for i := first; i < last; i++ {
		offset := task.offsetOf(i)
		if offset >= skipTo {
			skipFrom, skipTo = task.tracker.FindSkipped(offset)
		}
		outcome, fingerprint := Skipped, uint64(0)
		if offset < skipFrom {
			b.Origin = event.Origin{Offset: offset, Record: i}
			e := b.NewEvent()
			decode(e, data[task.start(i):task.ends[i]])
			outcome = Dropped
			if !e.Dropped() {
				fingerprint = task.tracker.Fingerprint(e)
			}
		}
		task.outcomes = append(task.outcomes, outcome)
		task.fingerprints = append(task.fingerprints, fingerprint)
	}
}

// markRejectedRecords sets the outcome of the records that a worker has rejected.
func (task *blockTask) markRejectedRecords() {
	if task.tracker == nil {
		return
	}
	for _, row := range task.rejectedRows {
		task.outcomes[row.record] = Rejected
	}
}

// addTracked gives the group's blocks to their trackers.
func (w *writer) addTracked() {
	for _, task := range w.group {
		if task.tracker != nil {
			task.tracker.Add(TrackedBlock{task})
		}
	}
}

// releaseTracked ends the trackers' use of the group's blocks.
func (w *writer) releaseTracked() {
	for _, task := range w.group {
		if task.tracker != nil {
			task.tracker.Release()
		}
	}
}

// updateTrackedPosition computes the position of the group's last task, now that the outcomes are final.
func (w *writer) updateTrackedPosition() {
	if task := w.group[len(w.group)-1]; task.tracker != nil && task.position.Store != nil {
		task.position.Value = task.positionAt(task.end)
	}
}
