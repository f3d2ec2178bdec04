package pipeline

import (
	"cmp"
	"fmt"
	"sync"

	"datastash/internal/base/mem"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// sink is the runner as one input sees it.
type sink struct {
	*runner
	input *input
	// tracker is set during LoadTracked.
	tracker Tracker

	mu       sync.Mutex
	replayed sourceContext // the last that was probed
	relayed  sync.Map      // *headers by *plugin.Source
}

func (s *sink) Send(block plugin.Block) error {
	f := sourceContext{input: s.input, source: block.Source, codec: block.Codec, delimiter: block.Delimiter, headers: s.headersOf(block)}
	if len(block.Data) > plugin.MaxRecord && block.Ends == nil && !block.Codec.Lines {
		return newTooLongError(block.Source, block.Line, plugin.MaxRecord)
	}
	if block.Ends == nil && len(block.Data) > 0 {
		var err error
		if block.Data, block.Ends, err = cutMessage(&f, block.Data); err != nil {
			return err
		}
	}
	if replay := f.source.Replay; replay != nil && replay.Table {
		if err := s.bindReplay(&f, mem.String(block.Data), block.Ends); err != nil {
			return err
		}
	}
	task, err := s.newFilledTask(f, block.Data, block.Ends, 0)
	if err != nil {
		return err
	}
	task.offset, task.line, task.position, task.done = block.Offset, block.Line, block.Position, block.Done
	task.numbered = block.Numbered
	task.end = plugin.Mark{Offset: task.offsetOf(len(task.ends)), Line: block.Line + f.countLines(mem.String(block.Data))}
	return s.limiter.submit(task)
}

// cutMessage decodes a whole message, and cuts it if its codec reads lines.
func cutMessage(f *sourceContext, data []byte) (text []byte, ends []int32, err error) {
	if f.codec.Charset != "" && f.source.Replay == nil {
		if data, err = charset.Decode(data, f.codec.Charset); err != nil {
			return nil, nil, err
		}
	}
	if !f.codec.Lines || f.source.Replay != nil {
		return data, []int32{int32(len(data))}, nil
	}
	f.delimiter = cmp.Or(f.delimiter, f.codec.Delimiter, "\n")
	return data, f.newCutter().Cut(nil, mem.String(data), true), nil
}

// acquireTask returns a task for size bytes of records. Each of ends is less base.
func (r *runner) acquireTask(f sourceContext, size int, ends []int32, base int32) (*blockTask, error) {
	task, err := r.limiter.acquire(max(size, len(ends)*f.rowBytes), len(ends))
	if err != nil {
		return nil, err
	}
	task.sourceContext, task.ends = f, append(task.ends, ends...)
	for i := 0; base != 0 && i < len(task.ends); i++ {
		task.ends[i] -= base
	}
	return task, nil
}

// newFilledTask acquires a task and copies records into it.
func (r *runner) newFilledTask(f sourceContext, data []byte, ends []int32, base int32) (*blockTask, error) {
	task, err := r.acquireTask(f, len(data), ends, base)
	if err == nil {
		task.data = append(task.data, data...)
	}
	return task, err
}

func (s *sink) Drain() error {
	if err := s.limiter.drain(); err != nil {
		return err
	}
	return s.sync()
}

func (s *sink) Expect(bytes int64) { s.progress.update(func(p *Progress) { p.Expected += bytes }) }

func (s *sink) Advance(bytes int64) { s.progress.update(func(p *Progress) { p.Bytes += bytes }) }

func newTooLongError(source *plugin.Source, linesBefore int64, limit int) error {
	size := fmt.Sprintf("%d bytes", limit)
	if limit%(1<<20) == 0 {
		size = fmt.Sprintf("%d MB", limit>>20)
	}
	return fmt.Errorf("%s:%d: the record is longer than %s, which is the limit; check the delimiter, or split the record", source.Name, linesBefore+1, size)
}

func (f *sourceContext) newCutter() plugin.Cutter {
	if f.codec.NewCutter != nil {
		return f.codec.NewCutter(f.delimiter)
	}
	return plugin.LineCutter(f.delimiter)
}
