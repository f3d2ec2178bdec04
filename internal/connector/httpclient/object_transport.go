package httpclient

import (
	"context"
	"net"
	"net/http"
	"time"
)

// NewObjectTransport returns a transport for object storage. It never decompresses a
// response, so that offsets count the object's own bytes, and it fails a stalled connection.
func NewObjectTransport() *http.Transport {
	const stallTimeout = time.Minute
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	transport := NewTransport(dialer)
	transport.DisableCompression, transport.MaxIdleConnsPerHost = true, 8
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &deadlineConn{conn, stallTimeout}, nil
	}
	return transport
}
