package format

import (
	"bufio"
	"errors"
	"io"

	"datastash/internal/base/diag"
	"datastash/internal/storage"
)

var errRangeEnd = errors.New("the end of the range is reached")

// GenerateContent implements ContentOpener with generate, which writes the content on a goroutine of
// its own. The result has that content from the offset from up to the offset to, or to its end if to is negative.
func GenerateContent(from, to int64, generate func(*bufio.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	content := &generatedContent{PipeReader: reader, done: make(chan struct{})}
	go func() {
		defer close(content.done)
		selected := &rangeWriter{out: writer, from: from, to: to}
		buffered := bufio.NewWriterSize(selected, 128<<10)
		err := diag.CatchPanic(func() error { return generate(buffered) })
		buffered.Flush() // the records before an error count too, and only a closed reader makes this fail
		switch {
		case to >= 0 && selected.offset >= to:
			err = nil
		case err == nil && selected.offset < max(from, to):
			err = storage.ErrChanged
		}
		writer.CloseWithError(err)
	}()
	return content
}

type generatedContent struct {
	*io.PipeReader
	done chan struct{}
}

func (c *generatedContent) Close() error {
	c.PipeReader.Close()
	<-c.done
	return nil
}

// rangeWriter passes on the bytes from the offset from up to the offset to.
type rangeWriter struct {
	out              io.Writer
	offset, from, to int64
}

func (w *rangeWriter) Write(p []byte) (int, error) {
	start, end := min(max(w.from-w.offset, 0), int64(len(p))), int64(len(p))
	if w.to >= 0 {
		end = min(max(w.to-w.offset, 0), end)
	}
	w.offset += int64(len(p))
	if start < end {
		if _, err := w.out.Write(p[start:end]); err != nil {
			return 0, err
		}
	}
	if w.to >= 0 && w.offset >= w.to {
		return 0, errRangeEnd
	}
	return len(p), nil
}
