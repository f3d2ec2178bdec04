package api

import (
	"io"
	"net"
	"net/http"
	"time"

	"datastash/internal/connector/socket"
)

const (
	maxConnections = 1024
	maxHeaderBytes = 32 << 10
	// minBytesPerSecond is the slowest that a request's body may arrive, on
	// average. It keeps a trickle from holding a connection for ever.
	minBytesPerSecond = 1024
)

// deadlineListener gives up on a client that does not take what is written to it.
type deadlineListener struct {
	*socket.Bounded
	timeout time.Duration
}

func (l deadlineListener) Accept() (net.Conn, error) {
	conn, err := l.Bounded.Accept()
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn.(halfCloser), l.timeout}, nil
}

// halfCloser lets net/http get an error response through to a client that is still sending.
// It has no ReadFrom, which would write without a deadline.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

type deadlineConn struct {
	halfCloser
	timeout time.Duration
}

func (c deadlineConn) Write(p []byte) (int, error) {
	c.SetWriteDeadline(time.Now().Add(c.timeout))
	return c.halfCloser.Write(p)
}

// enforceMinBodyRate cuts off request bodies that stall or trickle.
func enforceMinBodyRate(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body != http.NoBody {
			body := &minRateBody{ReadCloser: r.Body, control: http.NewResponseController(w), timeout: timeout, credit: timeout}
			// This deadline covers a body that the handler leaves to net/http.
			body.control.SetReadDeadline(time.Now().Add(timeout))
			r = r.WithContext(r.Context()) // net/http wants to find its own Body afterwards
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// minRateBody spends credit while it waits for the client, and earns some for
// each byte, up to timeout.
type minRateBody struct {
	io.ReadCloser
	control         *http.ResponseController
	timeout, credit time.Duration
}

func (b *minRateBody) Read(p []byte) (int, error) {
	began := time.Now()
	b.control.SetReadDeadline(began.Add(b.credit))
	n, err := b.ReadCloser.Read(p)
	b.credit = min(b.timeout, b.credit-time.Since(began)+time.Duration(n)*time.Second/minBytesPerSecond)
	if err == io.EOF {
		b.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// drain reads on for a moment, because many clients look at an error response only
// once they have sent everything.
func drain(body io.Reader) {
	for until := time.Now().Add(2 * time.Second); time.Now().Before(until); {
		if _, err := io.CopyN(io.Discard, body, 4<<10); err != nil {
			return
		}
	}
}

// limitedReader fails with err if r holds more than remaining bytes.
type limitedReader struct {
	r         io.Reader
	remaining int64
	err       error
}

func (c *limitedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.remaining -= int64(n); c.remaining < 0 {
		return 0, c.err
	}
	return n, err
}
