package checkpoint

import (
	"encoding/json"
	"math"
	"slices"
	"sync"

	"datastash/event"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
)

// tracker builds the manifest of one range from the outcomes of its records.
type tracker struct {
	pending Pending
	// inherited are the runs that earlier loads delivered.
	inherited runList
	// isOverBudget is Options.IsOverBudget.
	isOverBudget func(rejectedCount int64) bool

	mu sync.Mutex
	// blocks are being written. released were written, but perhaps not committed.
	blocks   []pipeline.TrackedBlock
	released []releasedBlock
	// describedEnd is the offset up to which describe has last covered the records.
	describedEnd int64
	// hasRejects is set once a record of the range has been rejected.
	hasRejects bool
}

// releasedBlock is the manifest of the block that starts at offset.
type releasedBlock struct {
	offset   int64
	manifest manifest
}

func (t *tracker) FindSkipped(offset int64) (from, to int64) {
	if r := t.inherited.findAfter(offset); r != nil {
		return r.from, r.to
	}
	return math.MaxInt64, math.MaxInt64
}

func (t *tracker) Fingerprint(e *event.Event) uint64 {
	return Fingerprint(e, t.pending.Source.Columns == nil)
}

func (t *tracker) IsRetry() bool { return t.pending.Claim.Inherited != nil }

func (t *tracker) Add(block pipeline.TrackedBlock) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// After a rollback, the blocks from this one on come again.
	from, _ := block.Range()
	for len(t.released) > 0 && t.released[len(t.released)-1].offset >= from {
		t.released = t.released[:len(t.released)-1]
	}
	t.describedEnd = min(t.describedEnd, from)
	t.blocks = append(t.blocks, block)
}

func (t *tracker) Release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, block := range t.blocks {
		if from, to := block.Range(); to > t.describedEnd {
			t.released = append(t.released, releasedBlock{from, t.summarize(block, from, to)})
		}
	}
	t.blocks = t.blocks[:0]
}

// summarize returns the manifest of the records of block that start from the offset from up to to.
func (t *tracker) summarize(block pipeline.TrackedBlock, from, to int64) (m manifest) {
	for record := range block.Records() {
		if record.From >= from && record.From < to {
			t.hasRejects = t.hasRejects || record.Outcome == pipeline.Rejected
			// A duplicate of a rejected row may be the first of its key once that row is corrected.
			m.addRecord(record, t.hasRejects && t.pending.Source.DropsDuplicates)
		}
	}
	return m
}

// describe is sqldb.Output.Describe: it adds the records between saved and next to the manifest of saved.
func (t *tracker) describe(saved, next sqldb.Progress) (json.RawMessage, sqldb.Pages) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.pending.Claim.getManifest(saved)
	from, to := saved.End.Offset, next.End.Offset
	if next.Done {
		to = math.MaxInt64
	}
	t.released = slices.DeleteFunc(t.released, func(b releasedBlock) bool { return b.offset < from })
	for _, block := range t.released {
		if block.offset < to {
			m.merge(block.manifest)
		}
	}
	for _, block := range t.blocks {
		m.merge(t.summarize(block, from, to))
	}
	t.describedEnd = to
	m.IsStopped = t.isOverBudget != nil && t.isOverBudget(m.RejectedCount)
	pages := m.moveRunsToPages(t.pending.ID)
	return m.marshal(), pages
}
