package format

import (
	"bufio"
	"io"
	"strings"

	"datastash/internal/base/mem"
	"datastash/plugin"
)

// Window is the part of a document that a streaming parser has in memory. The parser copies the
// rows to its content, where each starts on the same line as in the document.
type Window struct {
	// Text is unread, and is valid until Extend. Line is the number of lines before it.
	Text string
	Line int64
	// Err is io.EOF once Text reaches the document's end.
	Err error

	source io.Reader
	buffer []byte
	// copiedLine is the number of lines in the content.
	copiedLine int64
}

// NewWindow returns an empty window on source.
func NewWindow(source io.Reader) *Window { return &Window{source: source} }

// NewTextWindow returns a window on all of text.
func NewTextWindow(text string) *Window { return &Window{Text: text, Err: io.EOF} }

// Extend adds to Text. It reports false, and sets Err, if nothing can be added.
func (w *Window) Extend() bool {
	size := len(w.Text)
	if w.Err == nil && size > plugin.MaxRecord {
		w.Err = &TooLongError{w.Line + 1}
	}
	if w.Err != nil {
		return false
	}
	// Doubling keeps the time for a long row in step with its length.
	w.buffer, w.Err = fill(w.source, append(w.buffer[:0], w.Text...), max(size, 128<<10))
	w.Text = mem.String(w.buffer)
	return len(w.Text) > size
}

// Skip passes size bytes of Text.
func (w *Window) Skip(size int) {
	w.Line += int64(strings.Count(w.Text[:size], "\n"))
	w.Text = w.Text[size:]
}

// Copy passes size bytes of Text, and writes them to content after the line ends that were skipped.
func (w *Window) Copy(content *bufio.Writer, size int) error {
	for range w.Line - w.copiedLine {
		content.WriteByte('\n') // an error stays for WriteString
	}
	_, err := content.WriteString(w.Text[:size])
	w.Skip(size)
	w.copiedLine = w.Line
	return err
}

// FindStart returns the mark after the white space that content starts with.
func FindStart(content string) plugin.Mark {
	before := content[:len(content)-len(strings.TrimLeft(content, " \t\r\n"))]
	return plugin.Mark{Offset: int64(len(before)), Line: int64(strings.Count(before, "\n"))}
}
