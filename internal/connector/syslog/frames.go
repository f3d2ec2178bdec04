package syslog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"datastash/internal/base/quota"
)

const maxDigits = 9

// Counted reports whether a stream starts as one whose messages each follow
// their length, as in RFC 6587: digits, a space and the priority's bracket.
func Counted(r *bufio.Reader) bool {
	for n := 1; n <= maxDigits+1; n++ {
		head, err := r.Peek(n)
		if err != nil {
			return false
		}
		if c := head[n-1]; c == ' ' && n > 1 {
			head, _ = r.Peek(n + 1)
			return head[len(head)-1] == '<'
		} else if c < '0' || c > '9' {
			return false
		}
	}
	return false
}

var (
	errMissingLength = errors.New("a message does not start with its length, as the first one did")
	errTruncated     = errors.New("it was closed in the middle of a message")
)

// FrameReader splits such a stream into messages.
type FrameReader struct {
	stream *bufio.Reader
	lease  *quota.Lease
	limit  int
}

// NewFrameReader reads messages of at most limit bytes, and charges large ones to lease.
func NewFrameReader(r io.Reader, lease *quota.Lease, limit int) *FrameReader {
	return &FrameReader{stream: bufio.NewReaderSize(r, 32<<10), lease: lease, limit: limit}
}

// ReadMessage returns the next message, which is valid until the next call, or io.EOF.
func (r *FrameReader) ReadMessage() ([]byte, error) {
	r.lease.Release()
	size, err := r.readLength()
	if err != nil {
		return nil, err
	}
	if size > r.limit {
		return nil, fmt.Errorf("a message has %d bytes, more than max_line_bytes (%d)", size, r.limit)
	}
	// The wait needs no cancellation: the leases that it waits for end when the run stops.
	message, err := r.lease.ReadRecord(context.Background(), r.stream, size)
	if err == io.ErrUnexpectedEOF {
		return nil, errTruncated
	}
	return message, err
}

func (r *FrameReader) readLength() (length int, err error) {
	for digitCount := 0; ; {
		c, err := r.stream.ReadByte()
		switch {
		case err == io.EOF && digitCount > 0:
			return 0, errTruncated
		case err != nil:
			return 0, err
		case digitCount == 0 && (c == '\r' || c == '\n'): // some senders add a line end
		case digitCount > 0 && c == ' ':
			return length, nil
		case c < '0' || c > '9' || digitCount == maxDigits:
			return 0, errMissingLength
		default:
			length = 10*length + int(c-'0')
			digitCount++
		}
	}
}
