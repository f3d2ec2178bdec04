package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

const (
	maxRedirects = 10
	// maxStreamRefusals is how often a request that an HTTP/2 server has not processed is repeated at once.
	maxStreamRefusals = 20
	// statusOnlyBytes is how much of an unwanted body is read to keep its connection.
	statusOnlyBytes = 64 << 10
	keyHeader       = "Idempotency-Key"
)

// plainHeaders hold no secrets, so they may go to another host and into messages.
var plainHeaders = []string{"Accept", "Content-Type", "Content-Encoding", "User-Agent", keyHeader}

var userAgent = []string{"datastash"}

// NewTransport returns the base transport of all HTTP clients. It uses the proxy of
// the environment, and dialer.Timeout also limits the TLS handshake.
func NewTransport(dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext:         dialer.DialContext,
		Proxy:               http.ProxyFromEnvironment,
		TLSHandshakeTimeout: dialer.Timeout,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     90 * time.Second,
	}
}

// NewDownloadClient returns a client without a request timeout, for storage/httpfs.
func NewDownloadClient() *http.Client {
	return &http.Client{Transport: NewTransport(&net.Dialer{Timeout: 30 * time.Second}), CheckRedirect: checkDownloadRedirect}
}

// checkDownloadRedirect removes the Referer, since the first URL may hold a token.
func checkDownloadRedirect(r *http.Request, via []*http.Request) error {
	r.Header.Del("Referer")
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	return nil
}

// buildTransport applies a plugin's options to NewTransport.
func (o Options) buildTransport(pool *pool) (*http.Transport, error) {
	transport := NewTransport(&pool.dialer)
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := pool.dial(ctx, network, address)
		if err != nil || o.SocketTimeout == 0 {
			return conn, err
		}
		return &deadlineConn{conn, o.SocketTimeout}, nil
	}
	transport.DisableKeepAlives = !o.Keepalive
	transport.MaxConnsPerHost = o.PoolMaxPerRoute
	transport.MaxIdleConnsPerHost = o.PoolMaxPerRoute
	transport.MaxIdleConns = o.PoolMax
	var errTLS, errProxy error
	transport.TLSClientConfig, errTLS = o.ForURLs()
	transport.Proxy, errProxy = o.proxy()
	return transport, errors.Join(errTLS, errProxy)
}

// deadlineConn fails after a silence in both directions.
type deadlineConn struct {
	net.Conn
	timeout time.Duration
}

func (c *deadlineConn) Read(p []byte) (int, error) {
	c.SetReadDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c *deadlineConn) Write(p []byte) (int, error) {
	c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}

// followRedirects makes a request and those that it is redirected to.
func (c *Client) followRedirects(ctx context.Context, r *Request) (*Response, error) {
	first, err := ParseURL(r.URL)
	if err != nil {
		failure := &Error{Message: err.Error(), Permanent: true, AllRows: true}
		if r.template != nil {
			failure.Class = RowError
		}
		return nil, failure
	}
	u, trusted := first, !r.isUntrusted
	for range maxRedirects + 1 {
		reply, err := c.exchange(ctx, r, u, c.header(r, first, trusted), trusted)
		if err != nil {
			return nil, err
		}
		next := c.redirect(r, u, reply)
		if next == nil {
			reply.URL = u
			return reply, nil
		}
		u, trusted = next, trusted && strings.EqualFold(u.Host, next.Host)
	}
	return nil, &Error{Permanent: true, Message: fmt.Sprintf("%s: more than %d redirects", describe(r, first), maxRedirects)}
}

// redirect returns where to repeat the request, or nil.
func (c *Client) redirect(r *Request, from *url.URL, reply *Response) *url.URL {
	switch reply.Status {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusFound, http.StatusSeeOther:
		// These ask for a GET, whose 200 may be a login page: no proof of a write.
		if r.Body != nil || r.method() != http.MethodGet && r.method() != http.MethodHead {
			return nil
		}
	default:
		return nil
	}
	location := reply.Header.Get("Location")
	to, err := from.Parse(location)
	if err != nil || location == "" || !c.options.FollowRedirects || c.accepts(reply) || to.Scheme != "https" && to.Scheme != from.Scheme {
		return nil
	}
	return to
}

func (r *Request) method() string { return cmp.Or(r.Method, http.MethodGet) }

// header returns a request's headers; only the plain ones unless the host is trusted.
func (c *Client) header(r *Request, u *url.URL, trusted bool) http.Header {
	h := http.Header{"User-Agent": userAgent}
	if r.Key != "" {
		h[keyHeader] = []string{r.Key}
	}
	if !trusted {
		for _, name := range plainHeaders {
			if values := r.Header[name]; values != nil {
				h[name] = values
			}
		}
		return h
	}
	if u.User != nil {
		password, _ := u.User.Password()
		h.Set("Authorization", BasicAuth(u.User.Username(), password))
	} else if c.options.User != "" {
		h.Set("Authorization", BasicAuth(c.options.User, c.options.Password))
	}
	maps.Copy(h, r.Header)
	return h
}

// exchange requests one URL. It repeats the request at once if the connection broke, the
// server refused the HTTP/2 stream, or the OAuth2 token has expired.
func (c *Client) exchange(ctx context.Context, r *Request, u *url.URL, h http.Header, trusted bool) (*Response, error) {
	if c.hasCookies.Load() {
		for _, cookie := range c.jar.Cookies(u) {
			(&http.Request{Header: h}).AddCookie(cookie)
		}
	}
	safe := c.options.RetryAnyMethod || h[keyHeader] != nil || r.Method != http.MethodPost && r.Method != http.MethodPatch
	tokens := c.tokens
	if !trusted {
		tokens = nil
	}
	var retryCount, refusalCount, renewalCount int
	for {
		if err := c.waitForAdmission(ctx); err != nil {
			return nil, retry.Permanent(fmt.Errorf("%s: %w", describe(r, u), err))
		}
		token, err := tokens.authorize(ctx, &h)
		if err != nil {
			return nil, err
		}
		reply, err := c.roundTrip(ctx, r, u, h)
		if isStreamRefused(err) && refusalCount < maxStreamRefusals {
			refusalCount++
			continue
		}
		c.unanswered.record(r, reply, err)
		if err == nil {
			c.Retry.RecordResponse()
			if c.jar != nil && reply.Header["Set-Cookie"] != nil {
				c.jar.SetCookies(u, (&http.Response{Header: reply.Header}).Cookies())
				c.hasCookies.Store(true)
			}
			if !tokens.shouldRetry(token, reply.Status, renewalCount) {
				return reply, nil
			}
			renewalCount++
			continue
		}
		if !safe || !isConnectionLost(err) || retryCount >= c.options.AutomaticRetries {
			return nil, c.newTransportError(r, u, err)
		}
		retryCount++
	}
}

var errTooLarge = fmt.Errorf("the answer is larger than %d MB", plugin.MaxRecord>>20)

func (c *Client) roundTrip(ctx context.Context, r *Request, u *url.URL, h http.Header) (*Response, error) {
	if c.fasthttp.canSend(r, u) {
		return c.fasthttp.roundTrip(ctx, r, u, h, c.options.RequestTimeout)
	}
	if c.options.RequestTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.options.RequestTimeout)
		defer cancel()
	}
	// Without GetBody, net/http never repeats a body behind the rate limit's back.
	request := http.Request{Method: r.Method, URL: u, Header: h, Host: h.Get("Host"), ContentLength: int64(len(r.Body))}
	// A server may answer while the body is still being read. A small one is
	// copied, since only a plain reader shares a packet with the headers.
	if len(r.Body) > maxSmallBodySize {
		body := &borrowedBody{data: r.Body}
		request.Body = body
		defer body.Close()
	} else if len(r.Body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(bytes.Clone(r.Body)))
	}
	response, err := c.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := &Response{Status: response.StatusCode, Header: response.Header}
	switch {
	case response.ContentLength == 0:
	case r.StatusOnly:
		reply.Body, _ = io.ReadAll(io.LimitReader(response.Body, statusOnlyBytes)) // the status stands
	default:
		if reply.Body, err = io.ReadAll(io.LimitReader(response.Body, plugin.MaxRecord+1)); err != nil {
			return nil, err
		}
		if len(reply.Body) > plugin.MaxRecord {
			return nil, errTooLarge
		}
	}
	return reply, nil
}
