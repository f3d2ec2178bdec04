package httpclient

import (
	"bytes"
	"io"
	"mime"
	"net/url"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"datastash/event"
)

// Buffer is recycled space in which to put a body together.
type Buffer struct{ Data []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty Buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Free recycles b.
func (b *Buffer) Free() {
	b.Data = b.Data[:0]
	buffers.Put(b)
}

// borrowedBody reads data that is not touched after Close.
type borrowedBody struct {
	mu   sync.Mutex
	data []byte
}

func (b *borrowedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data == nil {
		return 0, io.ErrClosedPipe
	} else if len(b.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.data)
	b.data = b.data[n:]
	return n, nil
}

func (b *borrowedBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = nil
	return nil
}

var gzipWriters [gzip.BestCompression + 1]sync.Pool

// Gzip compresses a body at a level from 1 to 9.
func Gzip(body []byte, level int) []byte {
	w, ok := gzipWriters[level].Get().(*gzip.Writer)
	if !ok {
		w, _ = gzip.NewWriterLevel(nil, level)
	}
	defer gzipWriters[level].Put(w)
	compressed := bytes.NewBuffer(make([]byte, 0, len(body)/4+64))
	w.Reset(compressed)
	w.Write(body) // a Buffer takes all
	w.Close()
	return compressed.Bytes()
}

// IsJSON reports whether a Content-Type names JSON.
func IsJSON(contentType string) bool {
	name, _, _ := mime.ParseMediaType(contentType)
	return name == "application/json" || strings.HasSuffix(name, "+json")
}

// AppendForm writes fields as application/x-www-form-urlencoded, in their order.
func AppendForm(dst []byte, fields []event.Field) []byte {
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, '&')
		}
		dst = append(append(dst, url.QueryEscape(f.Key.String())...), '=')
		dst = append(dst, url.QueryEscape(f.Value.String())...)
	}
	return dst
}
