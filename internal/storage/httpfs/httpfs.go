// Package httpfs is the storage.FS of http and https URLs. A download that
// fails or stalls resumes at its offset, unless the object has changed.
package httpfs

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

const defaultStallTimeout = 30 * time.Second

type clientKey struct{}

// WithClient returns a context under which client replaces FS.Client, also for archives and the
// files that formats open. It must have no Timeout.
func WithClient(ctx context.Context, client *http.Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

// FS reads URLs with GET requests.
type FS struct {
	// Client must have no Timeout.
	Client *http.Client
	// StallTimeout is how long a server may send nothing before the request is
	// repeated. The default is 30 s.
	StallTimeout time.Duration
}

// Glob returns pattern itself, since HTTP has no directory listings.
func (FS) Glob(_ context.Context, pattern string) ([]string, error) { return []string{pattern}, nil }

// Open implements storage.FS.
func (f FS) Open(ctx context.Context, location string, o storage.Options) (io.ReadCloser, storage.Metadata, error) {
	contextClient, _ := ctx.Value(clientKey{}).(*http.Client)
	r := &reader{
		ctx: ctx, url: location, client: cmp.Or(o.Client, contextClient, f.Client), stallTimeout: cmp.Or(f.StallTimeout, defaultStallTimeout),
		start: o.Offset, offset: o.Offset,
	}
	if o.Length > 0 {
		r.end = o.Offset + o.Length
	}
	maxTries := maxOpenTries
	if o.IsContinuation {
		maxTries = maxReadTries
	}
	err := r.retry(maxTries, r.connect)
	return r, storage.Metadata{Size: r.size, Version: r.getVersion(), IsRange: r.isRange, Response: r.response}, err
}

// reader reads one URL.
type reader struct {
	ctx          context.Context
	client       *http.Client
	url          string
	stallTimeout time.Duration

	// The next byte to deliver is at offset, in the range from start to end.
	// An end of 0 is the end of the file.
	start, offset, end int64
	// checksum covers what has been delivered, if there is no validator.
	checksum uint32

	opened, isRange bool
	size            int64
	etag, modified  string
	response        *storage.Response

	body *timeoutBody
}

func (r *reader) getVersion() string {
	if r.etag != "" || r.modified == "" {
		return r.etag
	}
	return fmt.Sprintf("%d %s", r.size, r.modified)
}

func (r *reader) Read(p []byte) (n int, err error) {
	isConnected := true
	failure := r.retry(maxReadTries, func() error {
		if !isConnected {
			if err := r.connect(); err != nil {
				return err
			}
		}
		n, err = r.body.Read(p)
		if n > 0 {
			err = nil // The next Read gets it again.
		}
		if err == nil || err == io.EOF && r.offset >= r.size {
			return nil
		}
		r.body.Close()
		isConnected = false
		return err
	})
	if failure != nil {
		return 0, fmt.Errorf("the download broke off after %d bytes: %w", r.offset, failure)
	}
	if r.getVersion() == "" {
		r.checksum = crc32.Update(r.checksum, crc32.IEEETable, p[:n])
	}
	r.offset += int64(n)
	return n, err
}

func (r *reader) Close() error { return r.body.Close() }

// connect leaves r.body at r.offset.
func (r *reader) connect() (err error) {
	// Without a validator, the only way to notice a change is to read again
	// what has been delivered, and compare.
	from := r.offset
	if r.getVersion() == "" {
		from = r.start
	}
	resp, err := r.get(from)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			r.body.Close()
		}
	}()
	first, size, err := parseExtent(resp)
	if err != nil {
		return err
	}
	if err := r.checkVersion(resp, size); err != nil {
		return err
	}
	if resp.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		if from < size {
			return retry.Permanent(errors.New("the server refused the range of bytes"))
		}
		r.body.Close()
		r.body.body = http.NoBody
		return nil
	}
	r.isRange = first > 0
	if first > from {
		return retry.Permanent(errors.New("the server sent another range of bytes than was asked for"))
	}
	if _, err := io.CopyN(io.Discard, r.body, from-first); err != nil && (err != io.EOF || r.offset > r.start) {
		return err
	}
	if from < r.offset {
		reread := crc32.NewIEEE()
		if _, err := io.CopyN(reread, r.body, r.offset-from); err != nil && err != io.EOF {
			return err
		}
		if reread.Sum32() != r.checksum {
			return retry.Permanent(storage.ErrChanged)
		}
	}
	return nil
}

// get sends one request, and makes the reply's body r.body.
func (r *reader) get(from int64) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		cancel(nil)
		return nil, retry.Permanent(errors.New("it is malformed")) // the cause would quote the password
	}
	// Offsets must count the file's own bytes.
	req.Header.Set("Accept-Encoding", "identity")
	if r.end > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, r.end-1))
	} else if from > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	if validator := cmp.Or(r.etag, r.modified); from > 0 && validator != "" && !strings.HasPrefix(validator, "W/") {
		req.Header.Set("If-Range", validator)
	}
	watchdog := r.newWatchdog(cancel)
	resp, err := r.client.Do(req)
	watchdog.stop()
	if err != nil {
		cancel(nil)
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // without the URL and its secrets
		}
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			err = retry.Permanent(err)
		}
		return nil, err
	}
	r.body = &timeoutBody{body: resp.Body, watchdog: watchdog, cancel: cancel}
	return resp, nil
}

// parseExtent returns the offset at which resp starts, and the file's size or -1.
func parseExtent(resp *http.Response) (first, size int64, err error) {
	switch code := resp.StatusCode; {
	case code == http.StatusOK, code == http.StatusNoContent:
		return 0, resp.ContentLength, nil
	case code == http.StatusPartialContent, code == http.StatusRequestedRangeNotSatisfiable:
		span, total, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
		if size, err = strconv.ParseInt(total, 10, 64); err != nil {
			size = -1
		}
		if _, err := fmt.Sscanf(span, "bytes %d-", &first); err != nil && (span != "bytes *" || size < 0) {
			return 0, 0, retry.Permanent(fmt.Errorf("the server answered %s without a usable Content-Range", resp.Status))
		}
		return first, size, nil
	}
	return 0, 0, newStatusError(resp)
}

// checkVersion records the size and validators of the first response, and
// compares those of later responses with them.
func (r *reader) checkVersion(resp *http.Response, size int64) error {
	etag, modified := resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")
	if !r.opened {
		r.opened, r.size, r.etag, r.modified = true, size, etag, modified
		r.response = &storage.Response{URL: resp.Request.URL, Header: resp.Header}
		return nil
	}
	expected, actual := r.etag, etag
	if expected == "" {
		expected, actual = r.modified, modified
	}
	// A partial reply to If-Range need not repeat the validator.
	implied := actual == "" && resp.StatusCode != http.StatusOK
	if expected != actual && !implied || size >= 0 && r.size >= 0 && size != r.size {
		return retry.Permanent(storage.ErrChanged)
	}
	return nil
}

// timeoutBody fails a read that waits too long. The time between reads does
// not count, so a slow consumer is not taken for a stalled server.
type timeoutBody struct {
	body     io.ReadCloser
	watchdog *watchdog
	cancel   context.CancelCauseFunc
}

func (b *timeoutBody) Read(p []byte) (int, error) {
	b.watchdog.restart()
	defer b.watchdog.stop()
	return b.body.Read(p)
}

func (b *timeoutBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
