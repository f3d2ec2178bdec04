package httpclient

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"datastash/plugin"
)

// maxSmallBodySize is the largest body that fits a socket's buffer. fasthttp only
// reads after it has written, so it could miss an early answer to a larger one.
const maxSmallBodySize = 32 << 10

// fasthttpClient sends small requests to one origin, over HTTP/1.1 with or without TLS.
// With one request per row the sender's CPU is the limit, and fasthttp needs
// about half as much as net/http (BenchmarkSmallPost).
type fasthttpClient struct {
	scheme, host string
	client       *fasthttp.HostClient
}

// ExpectSmall prepares for many small StatusOnly requests to a target. Call it
// before use.
func (c *Client) ExpectSmall(t *Target) {
	u, err := ParseURL(t.url.Prefix())
	if err == nil && !t.HostVaries() && c.options.Keepalive && c.options.SocketTimeout != 0 {
		c.enableFasthttp(u)
	}
}

// enableFasthttp selects fasthttp for the origin of u, unless that is behind a proxy.
func (c *Client) enableFasthttp(u *url.URL) {
	if c.transport.Proxy != nil {
		if proxy, err := c.transport.Proxy(&http.Request{URL: u}); proxy != nil || err != nil {
			return
		}
	}
	c.fasthttp = fasthttpClient{u.Scheme, u.Host, &fasthttp.HostClient{
		Addr: fasthttp.AddMissingPort(u.Host, u.Scheme == "https"),
		Dial: func(address string) (net.Conn, error) {
			return c.pool.dial(context.Background(), "tcp", address)
		},
		IsTLS:                     u.Scheme == "https",
		TLSConfig:                 c.transport.TLSClientConfig.Clone(), // net/http adds h2 to the original.
		MaxConns:                  c.options.PoolMax,
		MaxIdleConnDuration:       2 * time.Second, // less than servers allow
		MaxIdemponentCallAttempts: 1,
		ReadTimeout:               c.options.SocketTimeout,
		WriteTimeout:              c.options.SocketTimeout,
		ReadBufferSize:            64 << 10, // bounds the answer's headers
		MaxResponseBodySize:       plugin.MaxRecord,
		DisablePathNormalizing:    true,
		SecureErrorLogMessage:     true,
	}}
}

func (l fasthttpClient) canSend(r *Request, u *url.URL) bool {
	return u.Host == l.host && u.Scheme == l.scheme && r.StatusOnly && len(r.Body) <= maxSmallBodySize
}

// roundTrip abandons the request to its timeouts when ctx ends, since fasthttp cannot cancel it.
func (l fasthttpClient) roundTrip(ctx context.Context, r *Request, u *url.URL, h http.Header, timeout time.Duration) (*Response, error) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	request.Header.SetMethod(r.method())
	request.Header.SetRequestURI(u.RequestURI())
	request.Header.SetHost(u.Host)
	request.UseHostHeader = true
	request.URI().SetScheme(u.Scheme)
	for name, values := range h {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	request.SetBody(r.Body)
	request.SetTimeout(timeout)
	done := make(chan error, 1)
	go func() { done <- l.client.Do(request, response) }()
	var err error
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err = <-done:
	}
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	if err != nil {
		if isConnectionLost(err) {
			l.client.CloseIdleConnections() // nothing watches them, and they may be stale too
		}
		return nil, err
	}
	reply := &Response{Status: response.StatusCode()}
	if reply.OK() && len(response.Header.Peek("Set-Cookie")) == 0 {
		return reply, nil
	}
	reply.Header, reply.Body = http.Header{}, append(reply.Body, response.Body()...)
	for name, value := range response.Header.All() {
		reply.Header.Add(string(name), string(value))
	}
	return reply, nil
}
