// Package storage opens a location: a path, standard input, a URL whose scheme has
// a registered FS, or a member of an archive at one, as in feed.zip!/a.csv. It
// decompresses gzip, zstd and bzip2.
//
// A source ends in io.EOF only when all of it has been read. One that is
// truncated, corrupt or modified meanwhile ends in an error that says so.
package storage

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"sync/atomic"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
	"golang.org/x/time/rate"

	"datastash/internal/storage/charset"
)

// ErrChanged means that a source is no longer what it was when reading began.
var ErrChanged = errors.New("the source changed while it was being read")

// Options adjust how a source is read. The zero Options read all of it at
// full speed.
type Options struct {
	// Offset and Length select a range of the raw bytes, which is never
	// decompressed. A Length of 0 reads to the end.
	Offset, Length int64
	// Version, if set, is what Source.Version must be, or else ErrChanged.
	Version string
	// BytesPerSecond, if positive, throttles the raw bytes.
	BytesPerSecond int64
	// Client, if set, replaces the client of an HTTP file system. It must have no Timeout.
	Client *http.Client
	// IsContinuation says that the server has answered before, so that a failure is retried for longer.
	IsContinuation bool
	// Dial, if set, makes the connection of an SFTP file system.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Stdin replaces os.Stdin.
	Stdin io.Reader
}

// Source is an open source. Read gives its bytes, decompressed if they start as
// gzip, zstd or bzip2 data does, whatever the name.
type Source struct {
	// Name is how the user knows it, without secrets.
	Name string
	Metadata
	// Compressed is set if Read decompresses, so that Size is not the text's.
	Compressed bool

	raw          io.Closer
	meter        meter
	decompressed io.ReadCloser
}

// Open opens a path, Stdin or a URL. Reading stops when ctx ends. Errors from
// Open name the source; those from Read leave that to the caller.
func Open(ctx context.Context, name string, o Options) (*Source, error) {
	return openSource(ctx, name, o, func() (io.ReadCloser, Metadata, error) {
		if archive, member, isMember := SplitMember(name); isMember {
			return openMember(ctx, archive, member, o)
		}
		return selectFS(name).Open(ctx, name, o)
	})
}

func openSource(ctx context.Context, name string, o Options, openRaw func() (io.ReadCloser, Metadata, error)) (*Source, error) {
	raw, metadata, err := openRaw()
	if err != nil {
		return nil, wrapOpenError(name, err)
	}
	s := &Source{Name: DisplayName(name), Metadata: metadata}
	if err := s.start(ctx, raw, o); err != nil {
		raw.Close()
		return nil, wrapOpenError(name, err)
	}
	return s, nil
}

func wrapOpenError(location string, err error) error {
	return fmt.Errorf("cannot read %s: %w", DisplayName(location), unwrapPathError(err))
}

// unwrapPathError removes the path from err, for a message that has it already.
func unwrapPathError(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok {
		return pathErr.Err
	}
	return err
}

// FromReader makes a source of bytes that are already at hand, such as an
// upload or a Spooled copy. Close does not close r.
func FromReader(ctx context.Context, name string, r io.Reader) (*Source, error) {
	return fromReader(ctx, &Source{Name: name, Size: -1}, r, Options{})
}

func fromReader(ctx context.Context, s *Source, r io.Reader, o Options) (*Source, error) {
	if err := s.start(ctx, io.NopCloser(r), o); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s.Name, err)
	}
	return s, nil
}

// start stacks the range, the throttle and the decompression on raw.
func (s *Source) start(ctx context.Context, raw io.ReadCloser, o Options) (err error) {
	if o.Version != "" && o.Version != s.Version {
		return ErrChanged
	}
	s.raw, s.meter.ctx, s.meter.r = raw, ctx, raw
	if o.Length > 0 {
		s.meter.r = io.LimitReader(raw, o.Length)
	}
	if o.BytesPerSecond > 0 {
		const stepsPerSecond = 20
		s.meter.limiter = rate.NewLimiter(rate.Limit(o.BytesPerSecond), int(max(1, o.BytesPerSecond/stepsPerSecond)))
	}
	buffered := bufio.NewReaderSize(&s.meter, s.bufferSize())
	format := uncompressed
	if o.Offset == 0 && o.Length == 0 {
		prefix, err := buffered.Peek(magicLength)
		if string(prefix[:min(len(prefix), len(bzip2Signature))]) == bzip2Signature {
			prefix, err = buffered.Peek(bzip2MagicLength)
		}
		if err != nil && err != io.EOF {
			return err
		}
		format = detectCompression(string(prefix))
	}
	s.Compressed = format != uncompressed
	s.decompressed, err = format.NewReader(buffered)
	return err
}

// bufferSize spares the many small files of a batch a large buffer each.
func (s *Source) bufferSize() int {
	const maxSize = 64 << 10
	if s.Size < 0 {
		return maxSize
	}
	return int(min(s.Size+1, maxSize))
}

func (s *Source) Read(p []byte) (int, error) { return s.decompressed.Read(p) }

// Fill reads until p is full, or r fails or ends. Decompressors and decoders
// give little at a time, which would make small blocks. Unlike io.ReadFull, it
// keeps the end of r apart from an r that is truncated.
func Fill(r io.Reader, p []byte) (total int, err error) {
	for n := 0; total < len(p) && err == nil; total += n {
		n, err = r.Read(p[total:])
	}
	return total, err
}

// Text reads the rest of the source through charset.NewDecoder(enc).
func (s *Source) Text(enc encoding.Encoding) io.Reader {
	return transform.NewReader(s, charset.NewDecoder(enc))
}

// BytesRead counts the raw bytes read so far. Any goroutine may call it.
func (s *Source) BytesRead() int64 { return s.meter.count.Load() }

// Close releases the file or the connection.
func (s *Source) Close() error {
	s.decompressed.Close() // only repeats what Read has reported
	return s.raw.Close()
}

// meter counts and throttles raw bytes.
type meter struct {
	ctx     context.Context
	r       io.Reader
	limiter *rate.Limiter
	count   atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	if m.limiter != nil {
		p = p[:min(len(p), m.limiter.Burst())]
	}
	n, err := m.r.Read(p)
	m.count.Add(int64(n))
	if m.limiter != nil && err == nil {
		err = m.limiter.WaitN(m.ctx, n)
	}
	return n, err
}

// ErrTooLarge means that a text exceeds the maxBytes of ReadText.
var ErrTooLarge = errors.New("it is too large")

// ReadText returns the decompressed UTF-8 text at location, which may have up to maxBytes.
func ReadText(ctx context.Context, location string, maxBytes int64) (string, error) {
	s, err := Open(ctx, location, Options{})
	if err != nil {
		return "", err
	}
	defer s.Close()
	text, err := io.ReadAll(io.LimitReader(s.Text(nil), maxBytes+1))
	if int64(len(text)) > maxBytes {
		err = fmt.Errorf("%w (over %d MB)", ErrTooLarge, maxBytes>>20)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", s.Name, err)
	}
	return string(text), nil
}
