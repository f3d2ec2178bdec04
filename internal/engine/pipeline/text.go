package pipeline

import (
	"errors"
	"io"
	"sync"

	"golang.org/x/text/transform"

	"datastash/internal/storage/charset"
)

// decoder converts a stream's bytes to UTF-8 incrementally. Unlike
// transform.Reader it can continue after io.EOF, as a growing file needs.
type decoder struct {
	*charset.Decoder
	raw []byte // read, but not yet a whole character
}

// read decodes text from r into buffer. If last is set, the end of r is the end of the source.
func (d *decoder) read(r io.Reader, buffer []byte, last bool) (int, error) {
	if d.IsPassThrough() {
		return r.Read(buffer)
	}
	pendingCount := len(d.raw)
	readSize := len(buffer)/3 - pendingCount // One byte decodes to at most three.
	if !d.HasEncoding() {
		readSize = min(readSize, 512) // This read is copied even if the rest passes through.
	}
	d.raw = append(d.raw, make([]byte, readSize)...)
	n, readErr := r.Read(d.raw[pendingCount:])
	d.raw = d.raw[:pendingCount+n]
	written, consumed, err := d.Transform(buffer, d.raw, last && readErr == io.EOF)
	if err != nil && !errors.Is(err, transform.ErrShortSrc) {
		return written, err
	}
	d.raw = d.raw[:copy(d.raw, d.raw[consumed:])]
	if len(d.raw) == 0 && (d.IsPassThrough() || readErr != nil) {
		d.raw = nil
	}
	return written, readErr
}

// buffers pools the streams' read buffers, so that idle ones hold none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}
