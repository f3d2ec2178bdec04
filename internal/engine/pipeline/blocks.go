package pipeline

import (
	"cmp"
	"slices"

	"datastash/plugin"
)

// send makes blocks of the records that were cut.
func (s *stream) send(mode flushMode) error {
	var base int32
	for ends := s.ends; len(ends) > 0; {
		n := s.blockLength(ends, base, mode)
		if n == 0 {
			break
		}
		size, before := int(ends[n-1]-base), s.mark
		if size > s.config.MaxRecord {
			n = 1
			size = int(ends[0] - base)
			if size > s.config.MaxRecord+len(s.delimiter) {
				return newTooLongError(s.source, s.mark.Line, s.config.MaxRecord)
			}
		}
		data := s.buffer[s.start:][:size]
		s.advance(size)
		if s.enqueueToDisk != nil {
			if err := s.enqueueRecords(data, ends[:n], base, before); err != nil {
				return err
			}
		} else if !s.skipping && s.mark.Offset > s.config.From.Offset {
			task, err := s.newTask(data, ends[:n], base, mode)
			if err != nil {
				return err
			}
			task.offset, task.line, task.blockBoundaries = before.Offset, before.Line, s.remainingBoundaries()
			if err := s.submit(task, nil); err != nil {
				return err
			}
		}
		base, ends = ends[n-1], ends[n:]
	}
	return nil
}

// newTask returns a task with the records that the stream has just passed. If they
// are most of its buffer and no read is in progress, it swaps that for the task's.
func (s *stream) newTask(data []byte, ends []int32, base int32, mode flushMode) (*blockTask, error) {
	if mode != flushFullBlocks || s.start != len(data) || len(data) < blockSize*3/4 || len(s.bufferedText()) > blockSize/8 {
		return s.newFilledTask(s.sourceContext, data, ends, base)
	}
	task, err := s.acquireTask(s.sourceContext, len(data), ends, base)
	if err == nil {
		task.data, s.buffer, s.start = data, append(slices.Grow(task.data, blockSize), s.bufferedText()...), 0
	}
	return task, err
}

func (s *stream) remainingBoundaries() []int64 {
	for len(s.blockBoundaries) > 0 && s.blockBoundaries[0] <= s.mark.Offset {
		s.blockBoundaries = s.blockBoundaries[1:]
	}
	return s.blockBoundaries
}

// blockLength returns how many records the next block has, or 0 if it should
// wait for more.
func (s *stream) blockLength(ends []int32, base int32, mode flushMode) int {
	within := func(size int64) int {
		n, _ := slices.BinarySearch(ends, int32(min(int64(base)+size+1, 1<<31-1)))
		return n
	}
	if boundaries := s.remainingBoundaries(); len(boundaries) > 0 && s.mark.Offset >= s.config.From.Offset {
		size := boundaries[0] - s.mark.Offset
		if mode == flushFullBlocks && int64(ends[len(ends)-1]-base) < size {
			return 0
		}
		return max(within(size), 1)
	}
	rows, _, _ := s.limiter.getLimits()
	if s.rowBytes > 0 {
		rows = min(rows, max(blockSize/s.rowBytes, 1))
	}
	if s.enqueueToDisk != nil {
		rows = max(rows, queuedRows)
	} else if s.Repeatable && s.batchRows > 1 {
		rows = s.batchRows
	}
	n := min(rows, max(within(2*blockSize), 1))
	if s.batchRows > 1 {
		if n = min(max(n/s.batchRows, 1)*s.batchRows, max(within(32*blockSize), 1)); n == len(ends) && n < s.batchRows && mode == flushFullBlocks {
			return 0
		}
	}
	return n
}

// submit queues a task that ends at the stream's mark.
func (s *stream) submit(task *blockTask, done func(plugin.Outcome)) error {
	if task.end = s.mark; s.config.Store != nil {
		task.positionAt = s.config.Position
		task.position = plugin.Position{Store: s.config.Store, Key: s.config.Key}
		if s.tracker == nil {
			task.position.Value = s.config.Position(s.mark)
		}
	}
	streamOutcome := s.outcome
	task.done = func(o plugin.Outcome) {
		streamOutcome.Err = cmp.Or(streamOutcome.Err, o.Err)
		streamOutcome.SetAside = append(streamOutcome.SetAside, o.SetAside[:min(len(o.SetAside), max(1000-len(streamOutcome.SetAside), 0))]...)
		if done != nil {
			done(*streamOutcome)
		}
	}
	return s.limiter.submit(task)
}
