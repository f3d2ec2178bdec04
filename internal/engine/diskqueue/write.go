package diskqueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"datastash/plugin"
)

const (
	// maxGroup is about the most bytes that wait in memory for one flush.
	maxGroup = 4 << 20
	// On a full disk, a group is retried every retryInterval, retryBytes at a time.
	retryInterval = 100 * time.Millisecond
	retryBytes    = 128 << 10
)

// intake is the queue as the wrapped input sees it.
type intake struct {
	plugin.Sink
	*Input
}

// Send queues a block. Its Done is called once it is on the disk.
func (in intake) Send(b plugin.Block) (err error) {
	if isOversized(b) {
		return in.Sink.Send(b) // refused now, rather than by every later run
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.waitForCapacity(len(b.Data)); err != nil {
		return err
	}
	if before := len(in.group); len(b.Data)+len(b.Ends) > 0 {
		if in.group, err = in.encoder.append(in.group, b); err != nil {
			return err
		}
		in.used += int64(len(in.group) - before)
	}
	if b.Done != nil || b.Position.Store != nil {
		in.waiting = append(in.waiting, waiter{b.Done, b.Position})
	}
	in.changed.Broadcast()
	return nil
}

func isOversized(b plugin.Block) bool {
	return len(b.Data) > plugin.MaxRecord && b.Ends == nil && !b.Codec.Lines
}

// waitForCapacity waits until the queue can take size bytes. The caller holds q.mu.
func (q *Input) waitForCapacity(size int) error {
	// Less than a segment may be all that is held, and is not freed until it is full.
	for q.err == nil && (len(q.group)+q.requestBytes > maxGroup || q.used+int64(size) > q.MaxBytes && q.used >= q.segmentBytes()) {
		q.changed.Wait()
	}
	return q.err
}

func (in intake) Stream(config plugin.StreamConfig) (plugin.Stream, error) {
	return in.Sink.(Cutter).Cut(config, in.Send)
}

// Drain waits until all that was sent is on the disk.
func (in intake) Drain() error {
	outcome := make(chan plugin.Outcome, 1)
	if err := in.Send(plugin.Block{Done: func(o plugin.Outcome) { outcome <- o }}); err != nil {
		return err
	}
	return (<-outcome).Err
}

// waiter is what is to happen once a block is on the disk.
type waiter struct {
	done     func(plugin.Outcome)
	position plugin.Position
}

func (q *Input) segmentBytes() int64 { return min(q.MaxBytes/8+1, 64<<20) }

// write flushes blocks until the input has ended. All that arrive during one
// flush share the next.
func (q *Input) write(ctx context.Context) {
	w := &segmentWriter{queue: q, space: diskSpace{dir: q.Dir}}
	defer w.space.releaseReserve()
	var group []byte
	var err error
	for ended := false; !ended; {
		q.mu.Lock()
		for len(q.group)+len(q.waiting)+len(q.requests) == 0 && !q.inputEnded {
			q.changed.Wait()
		}
		waiting, requests := q.waiting, q.requests
		group, q.group = q.group, group[:0]
		q.waiting, q.requests, q.requestBytes = nil, nil, 0
		ended = q.inputEnded
		q.changed.Broadcast()
		q.mu.Unlock()

		err = q.flushRequests(w, requests, err)
		if err == nil && len(group) > 0 {
			err = q.flushGroup(ctx, w, group)
		}
		for _, next := range waiting {
			if p := next.position; p.Store != nil && err == nil {
				err = p.Store.Put(p.Key, p.Value)
			}
			if next.done != nil {
				next.done(plugin.Outcome{Err: err})
			}
		}
		if err != nil {
			q.fail(fmt.Errorf("cannot write to the queue: %w", err))
		}
		if cap(group) > 2*maxGroup {
			group = nil
		}
	}
	q.fail(w.closeSegment())
	q.update(func() { q.written = true })
}

// flushGroup writes the frames of group. On a full disk it retries, which blocks
// the senders, until ctx has ended and nothing was written for stopGrace.
func (q *Input) flushGroup(ctx context.Context, w *segmentWriter, group []byte) error {
	err := w.appendFrames(group)
	if !errors.Is(err, ErrDiskFull) {
		return err
	}
	// The whole group may never fit, so it is written in parts.
	for stopTime := time.Duration(0); len(group) > 0; {
		prefix := getFramePrefix(group, retryBytes)
		err := w.appendFrames(prefix)
		if err == nil {
			group = group[len(prefix):]
			stopTime = 0
			continue
		}
		if !errors.Is(err, ErrDiskFull) {
			return err
		}
		if stopTime >= stopGrace {
			return fmt.Errorf("%w; %d bytes that were received but not acknowledged are not queued", err, len(group))
		}
		time.Sleep(retryInterval)
		if ctx.Err() != nil && !q.isDraining() {
			stopTime += retryInterval
		}
	}
	return nil
}

// isDraining reports whether delivery will still free segments after a stop.
func (q *Input) isDraining() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.Drain && q.err == nil && len(q.segments) > 0
}
