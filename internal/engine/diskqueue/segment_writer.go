package diskqueue

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// ErrDiskFull means that nothing was written, and that a later write may succeed.
var ErrDiskFull = errors.New("the disk is full")

// segmentWriter appends frames to the newest segment.
type segmentWriter struct {
	queue *Input
	space diskSpace
	// segment and file are nil between segments.
	segment *segment
	file    *os.File
	// loggedFull is set from the log line about a full disk until the next successful write.
	loggedFull bool
	fullLog    rate.Sometimes
}

// appendFrames writes and flushes all of chunks, or none if the error is ErrDiskFull.
func (w *segmentWriter) appendFrames(chunks ...[]byte) error {
	q := w.queue
	var size int64
	for _, chunk := range chunks {
		size += int64(len(chunk))
	}
	err := w.space.checkFree(size)
	if err == nil {
		err = w.writeChunks(chunks)
	}
	if isDiskFull(err) {
		return w.handleDiskFull(err)
	} else if err != nil {
		return err
	}
	if w.loggedFull {
		w.loggedFull = false
		q.env.Log.Info(fmt.Sprintf("%s: the disk of the queue has free space again; intake resumes", q.env.ID))
	}
	q.update(func() {
		// The reader gets a segment with its first frames, so an empty one can be removed.
		if w.segment.end == w.segment.start {
			q.segments = append(q.segments, w.segment)
		}
		w.segment.end += size
	})
	if w.segment.end-w.segment.start >= q.segmentBytes() {
		return w.closeSegment()
	}
	return nil
}

func (w *segmentWriter) writeChunks(chunks [][]byte) (err error) {
	if w.file == nil {
		w.queue.number++
		w.segment, w.file, err = createSegment(w.queue.Dir, w.queue.number)
		if err != nil {
			return err
		}
	}
	for _, chunk := range chunks {
		if _, err := w.file.Write(chunk); err != nil {
			return err
		}
	}
	return w.file.Sync()
}

// handleDiskFull removes a partial write, and seals the segment so that its delivery frees space.
func (w *segmentWriter) handleDiskFull(cause error) error {
	w.space.releaseReserve()
	if !w.loggedFull {
		w.fullLog.Interval = time.Second
		w.fullLog.Do(func() {
			w.loggedFull = true
			q := w.queue
			q.env.Log.Error(fmt.Sprintf("%s: the disk of the queue %s is full (%v); senders wait or get 503 until there is free space", q.env.ID, q.Dir, cause))
		})
	}
	if w.file != nil {
		segment := w.segment
		err := cmp.Or(w.file.Truncate(segment.end), w.closeSegment())
		if segment.end == segment.start {
			err = os.Remove(segment.path)
		}
		if err != nil {
			return err
		}
	}
	return ErrDiskFull
}

func (w *segmentWriter) closeSegment() error {
	if w.file == nil {
		return nil
	}
	err := w.file.Close()
	w.queue.update(func() { w.segment.sealed = true })
	w.segment, w.file = nil, nil
	return err
}

func isDiskFull(err error) bool {
	const windowsDiskFull = syscall.Errno(112)
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || runtime.GOOS == "windows" && errors.Is(err, windowsDiskFull)
}
