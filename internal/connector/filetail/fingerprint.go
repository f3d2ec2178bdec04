package filetail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"datastash/internal/storage"
)

// edgeSize is how many bytes at each end of some content have a checksum of their own.
const edgeSize = 1024

// fingerprint stands for the first Size bytes of a file, decompressed.
type fingerprint struct {
	Size int64  `json:"size"`
	Head uint32 `json:"head"`
	Tail uint32 `json:"tail"`
	All  uint32 `json:"all"`
}

// fingerprinter is a fingerprint that can be extended.
type fingerprinter struct {
	fingerprint
	prefix, suffix []byte
}

func computeChecksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }

// Write extends the content.
func (c *fingerprinter) Write(p []byte) (int, error) {
	if c.Size < edgeSize {
		c.prefix = append(c.prefix, p[:min(len(p), edgeSize-len(c.prefix))]...)
		c.Head = computeChecksum(c.prefix)
	}
	last := p[max(len(p)-edgeSize, 0):]
	c.suffix = append(c.suffix[:copy(c.suffix, c.suffix[max(len(c.suffix)+len(last)-edgeSize, 0):])], last...)
	c.Size, c.Tail, c.All = c.Size+int64(len(p)), computeChecksum(c.suffix), crc32.Update(c.All, crc32.IEEETable, p)
	return len(p), nil
}

// openDecompressed reads an open file from its start.
func (n *watchedFile) openDecompressed(progress io.Writer) (io.ReadCloser, error) {
	return storage.Decompress(cmp.Or(n.path, n.name), io.TeeReader(io.NewSectionReader(n.file, 0, n.version.Size), progress))
}

// progress counts the bytes that are written to it.
type progress func(bytes int64)

func (advance progress) Write(p []byte) (int, error) {
	advance(int64(len(p)))
	return len(p), nil
}

// fingerprintPrefix returns the content of an open file, up to size bytes.
func (n *watchedFile) fingerprintPrefix(size int64) (c fingerprinter, err error) {
	r, err := n.openDecompressed(io.Discard)
	if err != nil {
		return c, err
	}
	defer r.Close()
	if !n.isCompressed() {
		size = min(size, n.version.Size)
	}
	_, err = io.Copy(&c, io.LimitReader(r, size))
	return c, err
}

// startsWith reports whether an open file starts with c, whose prefix and suffix it
// then fills in. Unless checkAll is set, only those are compared in an uncompressed file.
func (n *watchedFile) startsWith(c *fingerprinter, checkAll bool) bool {
	if n.isCompressed() || checkAll {
		found, err := n.fingerprintPrefix(c.Size)
		if err == nil && found.fingerprint == c.fingerprint {
			c.prefix, c.suffix = found.prefix, found.suffix
			return true
		}
		return false
	}
	size := min(c.Size, edgeSize)
	prefix, suffix := make([]byte, size), make([]byte, size)
	_, headErr := n.file.ReadAt(prefix, 0)
	_, tailErr := n.file.ReadAt(suffix, c.Size-size)
	if headErr != nil || tailErr != nil || computeChecksum(prefix) != c.Head || computeChecksum(suffix) != c.Tail {
		return false
	}
	c.prefix, c.suffix = prefix, suffix
	return true
}

// errReplaced means that a file no longer holds what was read of it.
var errReplaced = errors.New("the file was rewritten while it was being read")

// reader gives tracked's bytes to its stream, up to limit, and extends its content.
type reader struct {
	ctx     context.Context
	tracked *trackedContent
	// A plain file is read at the content's offset; any other through decompressed.
	file         *os.File
	decompressed io.Reader
	limit        int64
	advance      progress
	// err is what Read failed with, as opposed to the stream.
	err error
}

func (r *reader) Read(p []byte) (n int, err error) {
	t := r.tracked
	if err := r.ctx.Err(); err != nil {
		return 0, err
	} else if t.offset >= r.limit {
		return 0, io.EOF
	}
	if p = p[:min(int64(len(p)), r.limit-t.offset)]; r.decompressed != nil {
		n, err = storage.Fill(r.decompressed, p)
	} else {
		n, err = r.readPlain(p)
		r.advance(int64(n))
	}
	if known := t.fingerprinter.Size - t.offset; known >= 0 && known < int64(n) {
		t.extend(p[known:n])
	}
	if t.offset += int64(n); err != io.EOF {
		r.err = err
	}
	return n, err
}

// readPlain looks back after reading, since the file may have been truncated
// and filled again at any moment.
func (r *reader) readPlain(p []byte) (int, error) {
	n, err := r.file.ReadAt(p, r.tracked.offset)
	if err != nil && err != io.EOF {
		return 0, err
	}
	c := &r.tracked.fingerprinter
	var suffix [edgeSize]byte
	if m, _ := r.file.ReadAt(suffix[:len(c.suffix)], c.Size-int64(len(c.suffix))); !bytes.Equal(suffix[:m], c.suffix) {
		return 0, errReplaced
	}
	return n, err
}

// seeker is the reader of a plain file, which a stream may move forward.
type seeker struct{ *reader }

func (s seeker) Seek(ahead int64, _ int) (int64, error) {
	s.tracked.offset += ahead
	s.advance(ahead)
	return s.tracked.offset, nil
}
