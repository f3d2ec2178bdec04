package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"datastash/internal/config/fieldusage"
	"datastash/plugin"
)

// BlockReader calls emit, in order, with whole records of a source: those from the
// mark from up to the offset to, or to the source's end if to is negative. Each of
// ends is the offset in data after a record, and start is the mark before data.
type BlockReader func(ctx context.Context, from plugin.Mark, to int64, emit func(start plugin.Mark, data []byte, ends []int32) error) error

// Loader is the Sink of an input whose source can be read again.
type Loader interface {
	// Load sends the records of read from config.From on. If an output rolls rows
	// back, it reads them again and corrects the counts. It returns the mark after the last record sent.
	Load(ctx context.Context, config plugin.StreamConfig, read BlockReader) (plugin.Mark, error)
	// CountDropped counts records that the input leaves out of Load, such as titles, as read and dropped.
	CountDropped(recordCount int)
	// LoadTracked is Load with a tracker. Its config.Position is called after each delivery,
	// and the input must Drain before it loads another source.
	LoadTracked(ctx context.Context, config plugin.StreamConfig, read BlockReader, tracker Tracker) (plugin.Mark, error)
	// FieldUsage returns what the filters do to fields.
	FieldUsage() *fieldusage.Usage
}

var errRewinding = errors.New("an output has rolled rows back")

func (s *sink) Load(ctx context.Context, config plugin.StreamConfig, read BlockReader) (plugin.Mark, error) {
	for {
		reached, errRead := s.sendBlocks(ctx, config, -1, read)
		// Whatever has been read is delivered, even if the run is being stopped.
		err := s.commitOrResend(context.WithoutCancel(ctx), config, reached, read)
		if err != nil || !errors.Is(errRead, errRewinding) {
			return reached, cmp.Or(err, errRead)
		}
		config.From = reached
	}
}

func (s *sink) CountDropped(recordCount int) {
	s.progress.update(func(p *Progress) { p.Add(Counts{Read: int64(recordCount), Dropped: int64(recordCount)}) })
}

// commitOrResend commits the rows up to reached. Those that an output rolls back are sent once more.
func (s *sink) commitOrResend(ctx context.Context, config plugin.StreamConfig, reached plugin.Mark, read BlockReader) error {
	rewind, err := s.flushOutputs(ctx, reached)
	if rewind == nil || err != nil {
		return err
	}
	config.From = rewind.From
	reached, errRead := s.sendBlocks(ctx, config, reached.Offset, read)
	rewind, err = s.flushOutputs(ctx, reached)
	if rewind != nil && err == nil {
		return fmt.Errorf("%s:%d: the destination rolled back the rows from this line on twice", config.Source.Name, rewind.From.Line+1)
	}
	return cmp.Or(err, errRead)
}

// sendBlocks sends the records up to the offset to, and returns the mark after the last.
func (s *sink) sendBlocks(ctx context.Context, config plugin.StreamConfig, to int64, read BlockReader) (plugin.Mark, error) {
	st, err := s.newStream(config)
	if err != nil {
		return config.From, err
	}
	cutter := &precutRecords{mark: &st.mark}
	st.cutter, st.mark, st.isResent = cutter, config.From, to >= 0
	st.tracker = s.tracker
	err = read(ctx, config.From, to, func(start plugin.Mark, data []byte, ends []int32) error {
		if s.rewind.Load() != nil {
			return errRewinding
		}
		s.Advance(int64(len(data)))
		st.mu.Lock()
		defer st.mu.Unlock()
		if st.bufferedText() == "" {
			st.mark = start
		}
		st.compactBuffer()
		st.buffer = append(st.buffer, data...)
		for _, end := range ends {
			cutter.ends = append(cutter.ends, start.Offset+int64(end))
		}
		return st.flush(flushFullBlocks)
	})
	if err != nil {
		st.Abandon()
	} else {
		err = st.Close(nil)
	}
	return st.Mark(), err
}

// precutRecords is the Cutter of a stream whose records are already known.
type precutRecords struct {
	// ends are offsets in the source, and mark is where the stream's text starts.
	ends []int64
	mark *plugin.Mark
}

func (c *precutRecords) Cut(ends []int32, _ string, _ bool) []int32 {
	pending := c.ends[:0]
	for _, end := range c.ends {
		if end > c.mark.Offset {
			pending, ends = append(pending, end), append(ends, int32(end-c.mark.Offset))
		}
	}
	c.ends = pending
	return ends
}

// flushOutputs has each Flusher commit the rows up to reached. It returns those
// that one has rolled back, and subtracts them from the progress.
func (s *sink) flushOutputs(ctx context.Context, reached plugin.Mark) (rewind *plugin.RewindError, err error) {
	for _, flusher := range s.selectOutputs[plugin.Flusher]() {
		errDrain := s.Drain()
		err = cmp.Or(err, errDrain, s.recordRewind(flusher.Flush(ctx)))
	}
	if rewind = s.rewind.Swap(nil); rewind == nil {
		return nil, err
	}
	s.progress.retractRows(rewind.RowCount)
	s.Advance(rewind.From.Offset - reached.Offset)
	return rewind, cmp.Or(err, rewind.Err)
}

// recordRewind adds a RewindError to the pending one. It returns any other error.
func (r *runner) recordRewind(err error) error {
	rewind, isRewind := errors.AsType[*plugin.RewindError](err)
	if !isRewind {
		return err
	}
	if pending := r.rewind.Load(); pending != nil {
		rewind = &plugin.RewindError{From: pending.From, RowCount: pending.RowCount + rewind.RowCount, Err: pending.Err}
	}
	r.rewind.Store(rewind)
	return nil
}
