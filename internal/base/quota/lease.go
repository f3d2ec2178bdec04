package quota

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"
)

const (
	// UnchargedBytes is the buffer size that each lease has outside the budget,
	// so ordinary records neither lock the budget nor wait for it.
	UnchargedBytes = 256 << 10
	// A charged lease is stalled once its reads have blocked for stallTimeout in
	// total without receiving progressBytes.
	stallTimeout  = 5 * time.Second
	progressBytes = 1 << 20
	// stallCheckInterval is how often a stalled lease checks for waiters.
	stallCheckInterval = 250 * time.Millisecond
	// collectBytes is the buffer size from which Release runs a garbage collection,
	// so that the next lease reuses the memory instead of growing the heap.
	collectBytes = 32 << 20
)

// ErrStalled is returned by a Lease's Read after its sender was evicted.
var ErrStalled = fmt.Errorf("an incomplete record is discarded: less than %d MiB of it arrived in %v while other senders waited for listener.max_memory",
	progressBytes>>20, stallTimeout)

// Lease reads from one sender, and charges that sender's buffer to a Budget.
// It is for one goroutine at a time.
type Lease struct {
	account   *Account
	source    io.Reader
	interrupt func()

	// The budget writes these two while the lease's goroutine is in Grow or Release.
	chargedBytes int64
	reserved     bool

	bufferBytes   int64
	blockedTime   time.Duration
	receivedBytes int
	evicted       bool
}

// NewLease returns an uncharged lease on source. interrupt must make a blocked
// Read of source return; another goroutine calls it to evict a stalled sender.
func (a *Account) NewLease(source io.Reader, interrupt func()) *Lease {
	return &Lease{account: a, source: source, interrupt: interrupt}
}

// IsCharged reports whether the lease holds part of the budget.
func (l *Lease) IsCharged() bool { return l.chargedBytes > 0 }

// TryGrow is Grow without waiting. It reports whether the buffer may have size bytes.
func (l *Lease) TryGrow(size int64) bool {
	l.bufferBytes = size
	return size <= max(UnchargedBytes, l.chargedBytes) || l.account.budget.tryCharge(l, size)
}

// Grow waits until the buffer may have size bytes. maxSize is the most that it
// can need before Release. If ctx ends first, the lease is released.
func (l *Lease) Grow(ctx context.Context, size, maxSize int64) error {
	if l.TryGrow(size) {
		return nil
	}
	l.resetProgress()
	select {
	case <-l.account.budget.reserve(l, max(size, maxSize)):
		return nil
	case <-ctx.Done():
		l.account.budget.release(l)
		return ctx.Err()
	}
}

// Release returns the lease's charge. The lease stays usable.
func (l *Lease) Release() {
	if l.IsCharged() {
		if l.bufferBytes >= collectBytes {
			runtime.GC()
		}
		l.account.budget.release(l)
		l.resetProgress()
		l.evicted = false
	}
}

func (l *Lease) resetProgress() {
	l.blockedTime = 0
	l.receivedBytes = 0
}

// Read reads from the source. It returns ErrStalled if the lease is charged and
// stalled while other leases wait, and from then on until Release.
func (l *Lease) Read(p []byte) (int, error) {
	if l.blockedTime >= stallTimeout && l.account.budget.hasWaiters() {
		l.evicted = true
	}
	if l.evicted {
		return 0, ErrStalled
	}
	if !l.IsCharged() {
		return l.source.Read(p)
	}
	start := time.Now()
	stopWatchdog := l.startWatchdog(stallTimeout - l.blockedTime)
	n, err := l.source.Read(p)
	stopWatchdog()
	l.blockedTime += time.Since(start)
	l.receivedBytes += n
	if l.receivedBytes >= progressBytes {
		l.resetProgress()
	}
	if l.evicted && n == 0 {
		return 0, ErrStalled
	}
	return n, err
}

// ReadRecord returns the next size bytes of from, which reads from the lease. The
// result is valid until the next read, and is charged until Release.
func (l *Lease) ReadRecord(ctx context.Context, from *bufio.Reader, size int) ([]byte, error) {
	record, err := from.Peek(min(size, from.Size()))
	if err == nil && len(record) == size {
		_, err = from.Discard(size)
		return record, err
	}
	if err == nil {
		err = l.Grow(ctx, int64(size), int64(size))
	}
	if err == nil {
		record = make([]byte, size)
		_, err = io.ReadFull(from, record)
	}
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return record, err
}

// startWatchdog evicts the sender once delay has passed and other leases wait.
func (l *Lease) startWatchdog(delay time.Duration) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(max(delay, stallCheckInterval), func() {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case timer == nil:
		case l.account.budget.hasWaiters():
			l.evicted = true
			l.interrupt()
		default:
			timer.Reset(stallCheckInterval)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
