package pipeline

import (
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	blockSize = 128 << 10
	// maxBlockRows bounds the output of a block of very short records.
	maxBlockRows = 4096
	maxTasks     = 1024
	// batchBlocks is the capacity for batches that are sent concurrently.
	batchBlocks = 64
	// A task whose buffers are within smallTaskBytes is always pooled;
	// one beyond maxPooledTaskBytes never is.
	smallTaskBytes, maxPooledTaskBytes = 16 << 10, 16 << 20
	// blockTime is how long a block should take when a plugin waits for the network.
	blockTime = 250 * time.Millisecond
)

var errPipelineClosed = errors.New("the pipeline has ended")

// inFlightLimiter applies back-pressure: it admits tasks while it has capacity,
// and hands them to the workers and the writer in one order.
type inFlightLimiter struct {
	work, order chan *blockTask

	mu      sync.Mutex
	changed sync.Cond
	// blocks is how many full blocks may be in flight, of blockRows each.
	blocks, blockRows int
	// busy, if set, is the number of rows that keeps all requests busy, and unit
	// is that or one batch. blockRows is then a multiple of unit that follows
	// the speed of delivery.
	unit, busy      int
	bytes, rows     int
	sent, delivered int64
	small, large    []*blockTask
	err             error
	closed          bool
	// pending holds the tasks that are sent and not released, in order.
	pending []*blockTask
	// admitsExtraTask admits the next task whatever its rows.
	admitsExtraTask bool
}

func newInFlightLimiter(workers, unit, busy int) *inFlightLimiter {
	l := &inFlightLimiter{
		work: make(chan *blockTask, maxTasks), order: make(chan *blockTask, maxTasks),
		blocks: 2*workers + 4, blockRows: maxBlockRows, unit: unit, busy: busy,
	}
	if busy > unit {
		l.blocks = max(l.blocks, batchBlocks)
	}
	if l.changed.L = &l.mu; unit > 0 {
		l.blockRows = unit
	}
	return l
}

// acquire waits for capacity for a block, and returns an empty task.
func (l *inFlightLimiter) acquire(size, rows int) (*blockTask, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Each task is charged a minimum size, which keeps the channels from filling.
	free, minSize := &l.large, l.blocks*blockSize/(maxTasks-1)+1
	if size < smallTaskBytes/4 {
		free = &l.small
	} else if l.unit == 0 {
		minSize = blockSize / 2 // since each may come to have a full block's buffers
	}
	size = max(size, minSize)
	for l.err == nil && l.bytes > 0 && (l.bytes+size > l.blocks*blockSize || l.rows+rows > l.rowLimit() && !l.admitsExtraTask) {
		l.changed.Wait()
	}
	if l.err != nil {
		return nil, l.err
	}
	l.bytes, l.rows, l.admitsExtraTask = l.bytes+size, l.rows+rows, false
	if len(l.small) == 0 {
		free = &l.large
	} else if len(l.large) == 0 {
		free = &l.small
	}
	var task *blockTask
	if n := len(*free); n > 0 {
		task, *free = (*free)[n-1], (*free)[:n-1]
	} else {
		task = &blockTask{ready: make(chan struct{}, 1)}
	}
	task.size, task.rows = size, rows
	return task, nil
}

func (l *inFlightLimiter) rowLimit() int {
	if l.unit > 0 {
		return 4 * max(l.blockRows, l.busy)
	}
	return l.blocks * l.blockRows
}

// getLimits returns the maximum rows in a block, and the bytes and rows after which
// the writer should close its group, so that the workers keep some capacity.
func (l *inFlightLimiter) getLimits() (blockRows, groupBytes, groupRows int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.blockRows, l.blocks * blockSize / 2, l.rowLimit() / 2
}

func (l *inFlightLimiter) submit(task *blockTask) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return l.err
	}
	l.sent++
	task.seq, l.pending = l.sent, append(l.pending, task)
	l.order <- task
	l.work <- task
	return nil
}

// release recycles tasks, which took duration to process and deliver.
func (l *inFlightLimiter) release(tasks []*blockTask, duration time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	rows := 0
	l.pending = slices.Delete(l.pending, 0, len(tasks))
	for _, task := range tasks {
		rows, l.bytes, l.delivered = rows+task.rows, l.bytes-task.size, task.seq
		if size := task.recycle(); size <= smallTaskBytes {
			l.small = append(l.small, task)
		} else if size <= maxPooledTaskBytes && len(l.large) < 4*l.blocks {
			l.large = append(l.large, task)
		}
	}
	if l.rows -= rows; l.unit > 0 && (rows >= l.unit || duration > blockTime) {
		fitting := int(min(float64(rows)*float64(blockTime)/float64(duration+1), float64(4*l.blockRows), maxBlockRows))
		l.blockRows = max(fitting/l.unit, 1) * l.unit
	}
	l.changed.Broadcast()
}

// waitForDelivery waits until the tasks up to seq are delivered or discarded.
func (l *inFlightLimiter) waitForDelivery(seq int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.delivered < seq {
		l.changed.Wait()
	}
	return l.err
}

func (l *inFlightLimiter) drain() error {
	l.mu.Lock()
	last := l.sent
	l.mu.Unlock()
	return l.waitForDelivery(last)
}

// fail keeps the first error, and admits no further tasks.
func (l *inFlightLimiter) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
	}
	l.changed.Broadcast()
}

func (l *inFlightLimiter) getError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// close lets the workers and the writer finish. A later submit fails.
func (l *inFlightLimiter) close() {
	l.fail(errPipelineClosed)
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.work)
	close(l.order)
	l.closed = true
}
