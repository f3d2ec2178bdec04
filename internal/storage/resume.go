package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"datastash/internal/base/retry"
)

// maxResumeTries consecutive attempts may yield no byte. Their delays add up to at most 13 s.
const maxResumeTries = 8

// ResumingReader reads a remote object up to End, and opens it again at Offset after a failure.
type ResumingReader struct {
	Context context.Context
	// Body is open at Offset, or nil.
	Body        io.ReadCloser
	Offset, End int64
	// Reopen returns a retry.Permanent error, such as ErrChanged, to stop the attempts.
	Reopen func(offset int64) (io.ReadCloser, error)
}

func (r *ResumingReader) Read(p []byte) (count int, err error) {
	if r.Offset >= r.End {
		return 0, io.EOF
	}
	retrier := retry.Retrier{Tries: maxResumeTries, Max: 10 * time.Second}
	err = retrier.Do(r.Context, func() (err error) {
		if r.Body == nil {
			if r.Body, err = r.Reopen(r.Offset); err != nil {
				r.Body = nil
				return err
			}
		}
		if count, err = r.Body.Read(p[:min(int64(len(p)), r.End-r.Offset)]); err == nil {
			return nil
		}
		r.Close()
		if count > 0 {
			return nil
		} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("the server closed the connection")
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("the download failed after %d bytes: %w", r.Offset, err)
	}
	r.Offset += int64(count)
	return count, nil
}

// Close closes Body.
func (r *ResumingReader) Close() error {
	if r.Body != nil {
		r.Body.Close() // it was only read
		r.Body = nil
	}
	return nil
}

// GetEnd returns the offset after the range that o selects in an object of size bytes.
func (o Options) GetEnd(size int64) int64 {
	if o.Length > 0 {
		return min(o.Offset+o.Length, size)
	}
	return size
}
