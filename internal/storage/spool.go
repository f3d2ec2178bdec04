package storage

import (
	"context"
	"fmt"
	"io"
	"os"
)

// Spooled is a copy of a stream in a temporary file that only its owner can
// read. Where the system allows it the file has no name, so that not even a
// crash leaves it behind.
type Spooled struct {
	// Size is the length of the copy.
	Size int64

	file     *os.File
	unlinked bool
}

// NewSpool starts an empty copy in the temporary directory, for Write to fill.
func NewSpool() (*Spooled, error) {
	file, err := os.CreateTemp("", "datastash-spool-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file (TMPDIR says where): %w", err)
	}
	return &Spooled{file: file, unlinked: os.Remove(file.Name()) == nil}, nil
}

// Spool copies all of r to the temporary directory, so that it can be read more
// than once.
func Spool(r io.Reader) (*Spooled, error) {
	s, err := NewSpool()
	if err != nil {
		return nil, err
	}
	// The wrapper hides any WriteTo of r, which may write in pieces of a few bytes.
	if _, err = io.CopyBuffer(s, struct{ io.Reader }{r}, make([]byte, 128<<10)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Write adds to the copy, without a buffer.
func (s *Spooled) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	s.Size += int64(n)
	return n, err
}

// Reader reads the copy from its start. Several readers may work at once.
func (s *Spooled) Reader() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.Size) }

// Open reads the copy as a source. Of o it applies only BytesPerSecond.
func (s *Spooled) Open(ctx context.Context, name string, o Options) (*Source, error) {
	return fromReader(ctx, &Source{Name: name, Size: s.Size}, s.Reader(), Options{BytesPerSecond: o.BytesPerSecond})
}

// Close deletes the copy.
func (s *Spooled) Close() error {
	err := s.file.Close()
	if !s.unlinked {
		return os.Remove(s.file.Name())
	}
	return err
}
