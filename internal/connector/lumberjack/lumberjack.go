// Package lumberjack reads the protocol of Beats, versions 1 and 2.
//
// A frame is a version, a type and big-endian numbers. W opens a window of so
// many events; J is an event in JSON; D is one as pairs of text; C holds more
// frames, compressed. The server answers a window with its last sequence number.
//
// The server of elastic/go-lumber holds a whole window in memory; this reader holds
// one event, within a quota. BenchmarkLumberjack in bench/libraries compares the two.
package lumberjack

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/base/quota"
)

// Reader reads windows. It holds one event at a time, whatever sizes a sender claims.
type Reader struct {
	ctx    context.Context
	lease  *quota.Lease
	stream *bufio.Reader
	limit  int
	// left counts the events that the window still lacks.
	left, sequence uint32
	version        byte
	json           []byte
	inflated       *bufio.Reader
}

// NewReader reads events of at most limit bytes from lease, to which it charges
// the large ones. ctx cancels a wait for memory.
func NewReader(ctx context.Context, lease *quota.Lease, limit int) *Reader {
	return &Reader{ctx: ctx, lease: lease, stream: bufio.NewReaderSize(lease, 32<<10), limit: limit}
}

// Open waits for the next window that has events. It returns io.EOF at a clean end.
func (r *Reader) Open() error {
	for r.left = 0; r.left == 0; {
		kind, err := r.head(r.stream)
		if err != nil {
			return err
		}
		if kind != 'W' {
			return fmt.Errorf("a frame of type %q came where a window must start", kind)
		}
		if r.left, err = number(r.stream); err != nil {
			return err
		}
	}
	return nil
}

// KeepAlive is the frame that asks the sender to wait on.
func (r *Reader) KeepAlive() []byte { return []byte{r.version, 'A', 0, 0, 0, 0} }

// Events passes each event of the open window to take, as JSON that is good
// until it returns. It returns the frame that acknowledges them all.
func (r *Reader) Events(take func(json []byte) error) (ack []byte, err error) {
	for r.left > 0 && err == nil {
		err = unexpected(r.frame(r.stream, take))
	}
	return binary.BigEndian.AppendUint32([]byte{r.version, 'A'}, r.sequence), err
}

func (r *Reader) head(from *bufio.Reader) (kind byte, err error) {
	version, err := from.ReadByte()
	if err != nil {
		return 0, err
	}
	switch version {
	case '1', '2':
		r.version = version
		kind, err = from.ReadByte()
		return kind, unexpected(err)
	case 0x16:
		return 0, errors.New("the sender speaks TLS, and this input does not; set ssl_enabled")
	}
	return 0, fmt.Errorf("it does not speak the Beats protocol: a frame starts with the byte 0x%02X", version)
}

func (r *Reader) frame(from *bufio.Reader, take func([]byte) error) error {
	kind, err := r.head(from)
	if err != nil {
		return err
	}
	n, err := number(from)
	switch {
	case err != nil:
		return err
	case kind == 'C' && from == r.stream:
		return r.compressed(n, take)
	case kind != 'J' && kind != 'D':
		return fmt.Errorf("a frame of type %q came where an event must be", kind)
	case r.left == 0:
		return errors.New("a window holds more events than it announced")
	}
	r.left, r.sequence = r.left-1, n
	var json []byte
	if kind == 'J' {
		json, err = r.readJSON(from)
	} else {
		json, err = r.readPairs(from)
	}
	if err == nil {
		err = take(json)
	}
	if cap(r.json) > quota.UnchargedBytes/4 {
		r.json = nil
	}
	r.lease.Release()
	return err
}

func (r *Reader) compressed(size uint32, take func([]byte) error) error {
	packed := io.LimitReader(r.stream, int64(size))
	inflater, err := zlib.NewReader(packed)
	if err != nil {
		return unexpected(err)
	}
	if r.inflated == nil {
		r.inflated = bufio.NewReaderSize(nil, 32<<10)
	}
	for r.inflated.Reset(inflater); err == nil; {
		err = r.frame(r.inflated, take)
	}
	if err == io.EOF {
		_, err = io.Copy(io.Discard, packed)
	}
	return err
}

// readSize reads the length of a text that follows usedBytes of the same event.
func (r *Reader) readSize(from *bufio.Reader, usedBytes int) (int, error) {
	size, err := number(from)
	if err == nil && int64(size) > int64(r.limit-usedBytes) {
		err = fmt.Errorf("an event is longer than %d bytes, which is the limit", r.limit)
	}
	return int(size), err
}

func (r *Reader) readJSON(from *bufio.Reader) ([]byte, error) {
	size, err := r.readSize(from, 0)
	if err != nil {
		return nil, err
	}
	return r.lease.ReadRecord(r.ctx, from, size)
}

func (r *Reader) readPairs(from *bufio.Reader) ([]byte, error) {
	count, err := number(from)
	if err != nil {
		return nil, err
	}
	r.json = append(r.json[:0], '{')
	for i := range 2 * int64(count) {
		size, err := r.readSize(from, len(r.json))
		if err != nil {
			return nil, err
		}
		// The text is held twice: as it was read, and as JSON.
		if err := r.lease.Grow(r.ctx, int64(len(r.json)+2*size), 2*int64(r.limit)); err != nil {
			return nil, err
		}
		text, err := r.lease.ReadRecord(r.ctx, from, size)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			r.json = append(r.json, ",:"[i%2])
		}
		r.json = event.AppendJSONString(r.json, mem.String(text))
	}
	r.json = append(r.json, '}')
	return r.json, nil
}

func number(from *bufio.Reader) (uint32, error) {
	data, err := from.Peek(4)
	if err != nil {
		return 0, unexpected(err)
	}
	_, err = from.Discard(4)
	return binary.BigEndian.Uint32(data), err
}

func unexpected(err error) error {
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}
