package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

// A commit for each delivery leaves Postgres idle between one COPY and the next.
// So with Output.StreamCopy, one COPY takes many deliveries, and Write returns before
// their rows are committed. If it fails for any reason, the output returns a
// plugin.RewindError, and the rows come again to be committed in the ordinary way.
// A row may refer to any later one if the table references itself, so that COPY has no limit.

const (
	// A COPY transaction commits after twice the bytes of the largest previous one,
	// from minCopyBytes to maxCopyBytes, so that the first rows are visible early.
	minCopyBytes, maxCopyBytes = 2 << 20, 32 << 20
	maxCopyDuration            = time.Second
)

// copyStream is a transaction whose COPY is under way.
type copyStream struct {
	commit *commit
	// sum stands for all its rows in the commit.
	sum   *Batch
	to    *target
	from  plugin.Mark
	size  int
	began time.Time
	pipe  *io.PipeWriter
	done  chan error
}

// findCopyTarget returns the target of batches that can be streamed, or nil. The table
// and the source's progress must be ready, as an ordinary commit leaves them.
func (o *Output) findCopyTarget(batches []*Batch) *target {
	k, to := batches[0].checkpoint, batches[0].streamTarget()
	if to == nil || k == nil || to.layout != o.table.layout.Load() || o.table.db.hasTemporaryProgress() ||
		!to.layout.referencesItself && (!k.isOwner || len(to.layout.key) > 0) {
		return nil
	}
	for _, b := range batches {
		if other := b.streamTarget(); other == nil || other.layout != to.layout || !other.equal(to) || b.checkpoint != k || len(b.requiredColumns) > 0 {
			return nil
		}
	}
	return to
}

// prepareFirstCopy does what an ordinary commit would, for a table that references itself.
func (o *Output) prepareFirstCopy(ctx context.Context, b *Batch) error {
	if b.layout == nil || !b.layout.referencesItself || b.checkpoint == nil || b.checkpoint.loaded {
		return nil
	}
	o.commitCopy(ctx)
	c := &commit{db: o.table.db, checkpoints: []*sourceCheckpoint{b.checkpoint}, usesCheckpointTable: true}
	return c.db.do(ctx, func() error { return c.prepare(ctx) })
}

// streamBatches reports whether it has taken the batches. If not, no COPY is open.
// last has it commit after them.
func (o *Output) streamBatches(ctx context.Context, batches []*Batch, last bool) (taken bool) {
	var to *target
	if o.StreamCopy && o.rewind == nil && o.prepareFirstCopy(ctx, batches[0]) == nil {
		to = o.findCopyTarget(batches)
	}
	if p := o.openCopy; p != nil && (to == nil || to.layout != p.to.layout || !to.equal(p.to) || batches[0].checkpoint != p.sum.checkpoint) {
		o.commitCopy(ctx)
	}
	if o.rewind != nil {
		for _, b := range batches {
			o.rewind.RowCount += int64(b.Len())
		}
		return true
	} else if to == nil {
		return false
	}
	if o.openCopy == nil {
		o.openCopy = o.table.beginCopy(ctx, to, batches[0].checkpoint)
	}
	p := o.openCopy
	var err error
	for _, b := range batches {
		_, err = p.pipe.Write(b.data)
		p.size, p.sum.written, p.sum.chunk.End = p.size+len(b.data), p.sum.written+b.Len(), b.chunk.End
	}
	isDue := p.size >= min(max(o.limit, minCopyBytes), maxCopyBytes) || time.Since(p.began) > maxCopyDuration
	if err != nil || last || isDue && !to.layout.referencesItself {
		o.commitCopy(ctx)
	}
	return true
}

func (t *Table) beginCopy(ctx context.Context, to *target, k *sourceCheckpoint) *copyStream {
	rows, pipe := io.Pipe()
	p := &copyStream{sum: &Batch{table: t, checkpoint: k, chunk: new(plugin.Chunk)}, to: to, from: k.saved.End, began: time.Now(), pipe: pipe, done: make(chan error, 1)}
	c := &commit{db: t.db, batches: []*Batch{p.sum}, tables: []*Table{t}, checkpoints: []*sourceCheckpoint{k}, usesCheckpointTable: true, last: func() error { return nil }}
	p.commit = c
	copyRows := func(ctx context.Context) (err error) {
		c.insertedCounts[t], err = t.db.conn.(*postgres).loadStream(ctx, to, rows)
		return err
	}
	go func() {
		t.db.mu.Lock()
		defer t.db.mu.Unlock()
		_, err := t.db.try(ctx, func() error { return c.transact(ctx, copyRows) })
		rows.Close()
		p.done <- err
	}()
	return p
}

// commitCopy commits, or notes the rollback.
func (o *Output) commitCopy(ctx context.Context) {
	p := o.openCopy
	if p == nil {
		return
	}
	o.openCopy, o.limit = nil, max(o.limit, 2*p.size)
	p.pipe.Close()
	err := <-p.done
	committed := err == nil
	if err == errNoResponse || errors.Is(err, retry.ErrStopped) {
		err = fmt.Errorf("%s: %w", o.table.db.address, err)
	} else if p.commit.inDoubt {
		err = o.table.db.do(ctx, func() (err error) {
			committed, err = p.commit.resolveInDoubtCommit(ctx)
			return err
		})
	} else if !errors.Is(err, ErrSuperseded) {
		err = nil // an ordinary commit will meet the cause again, and deal with it
	}
	if !committed {
		o.StreamCopy, o.rewind = false, &plugin.RewindError{From: p.from, RowCount: int64(p.sum.written), Err: err}
	}
}

// takeRewind returns the rolled-back rows that have not been reported yet, if there are any.
func (o *Output) takeRewind() error {
	if o.rewind == nil {
		return nil
	}
	unreported := *o.rewind
	o.rewind.RowCount = 0
	return &unreported
}

// Flush implements plugin.Flusher. Call it once all that was sent is delivered.
func (o *Output) Flush(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.commitCopy(ctx)
	err := o.takeRewind()
	o.rewind = nil
	return err
}
