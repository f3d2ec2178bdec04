// Package httpclient is datastash's one HTTP sender.
//
// Client.Try makes one request within the pool, rate and time limits.
// Client.Send repeats it until it is delivered. Each runs many at once, in order
// where they share a key. Sender delivers the rows of an output, and determines
// whether a row or the destination causes a failure. No error of this package
// holds a token or password.
//
//	client, err := httpclient.New(env, httpclient.Defaults())
//	reply, err := client.Send(ctx, &httpclient.Request{Method: "POST", URL: url, Body: body})
package httpclient

import (
	"context"
	"math"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

// maxRowRetryAfter is the longest Retry-After of an error that a row may have caused.
// With a longer one, the server announces an outage.
const maxRowRetryAfter = 2 * time.Second

// Request is what to send. It is not changed, and can be sent again.
type Request struct {
	Method string // in upper case; empty means GET
	URL    string
	Header http.Header
	// Body is not read once Try or Send has returned.
	Body []byte
	// Key, if set, names the rows in Body. It is sent as Idempotency-Key, unless
	// Header has one.
	Key string
	// StatusOnly says that the answer's body and headers matter only for error messages.
	StatusOnly bool

	// template is set if the URL comes from a row, so 404 and 405 are that row's error.
	template *urlTemplate
	// isUntrusted is set if URL has another origin than the one that the credentials are for.
	isUntrusted bool
}

// WithLink returns r for a URL that a response to it has supplied. Another origin gets no credentials.
func (r *Request) WithLink(link *url.URL) *Request {
	first, err := ParseURL(r.URL)
	next := *r
	next.URL, next.isUntrusted = link.String(), err != nil || FormatOrigin(first) != FormatOrigin(link)
	return &next
}

// Client sends requests. Set its fields before use; it is then safe for
// concurrent use.
type Client struct {
	// Retry is how Send waits and when it gives up.
	Retry *retry.Retrier
	// Retryable are the statuses that Send tries again.
	Retryable []int
	// Ignorable are the statuses that count as delivered, besides 2xx.
	Ignorable []int

	options    Options
	transport  *http.Transport
	fasthttp   fasthttpClient
	hasCookies atomic.Bool
	jar        http.CookieJar
	pool       *pool
	limiter    *rate.Limiter
	unanswered unansweredKeys
	// tokens is nil without OAuth2.
	tokens *tokenSource
	// isThrottled is set from when a request has used all its tries on 429 until one succeeds.
	limitsTries bool
	isThrottled atomic.Bool
	// resume is when the latest Retry-After ends, in Unix nanoseconds.
	resume atomic.Int64
}

// New makes a client, without connecting. Of env it uses Log and Finite; nil
// means a finite run that logs nothing.
func New(env *plugin.Env, o Options) (*Client, error) {
	if env == nil {
		env = &plugin.Env{Finite: func() bool { return true }}
	}
	if o.User != "" && o.Password == "" {
		return nil, plugin.BadOption("user", "user needs a password").
			WithHint(`set password; for an empty one, write the user in the URL, as in "https://user@host"`)
	}
	if o.User != "" && o.TokenURL != "" {
		return nil, plugin.BadOption("user", "user and oauth2_token_url both set the Authorization header").WithHint("remove one of them")
	}
	if err := o.OAuth2.check(); err != nil {
		return nil, err
	}
	pool := newPool(o.Connection)
	transport, err := o.buildTransport(pool)
	if err != nil {
		return nil, err
	}
	c := &Client{
		Retry:     retry.New(o.Options, env.Log, env.Finite),
		Retryable: transientStatuses,
		options:   o, transport: transport, pool: pool,
		tokens: newTokenSource(o.OAuth2, transport, env.Log),
	}
	if o.Cookies {
		c.jar, _ = cookiejar.New(nil) // it cannot fail
	}
	if o.RateLimit > 0 {
		// Evenly spaced and a little slow, so that jitter on the way does not
		// put one request too many into the server's second.
		c.limiter = rate.NewLimiter(rate.Limit(o.RateLimit*0.98), 1)
	}
	return c, nil
}

// Parallel is how many requests may be under way to the given number of hosts.
func (c *Client) Parallel(hosts int) int {
	return min(c.options.PoolMax, c.options.PoolMaxPerRoute*min(hosts, c.options.PoolMax))
}

// ParallelTo is how many requests may be under way to a target.
func (c *Client) ParallelTo(t *Target) int {
	if t.HostVaries() {
		return c.options.PoolMax
	}
	return c.Parallel(1)
}

// Busy is how many of parallel requests the rate limit starts in a second. A
// run that read further ahead would be slow to stop.
func (c *Client) Busy(parallel int) int {
	if c.limiter == nil {
		return parallel
	}
	return int(min(float64(parallel), math.Ceil(c.options.RateLimit)))
}

// Close closes the idle connections.
func (c *Client) Close() error {
	c.closeIdleConnections()
	return nil
}

func (c *Client) closeIdleConnections() {
	c.transport.CloseIdleConnections()
	if c.fasthttp.client != nil {
		c.fasthttp.client.CloseIdleConnections()
	}
}

// Send repeats a request until it is delivered or given up. The last response, if
// there was one, is returned even with an error.
func (c *Client) Send(ctx context.Context, r *Request) (reply *Response, err error) {
	tryCount := 0
	err = c.Retry.Do(ctx, func() (err error) {
		reply, err = c.SendOnce(ctx, r)
		if tryCount++; c.limitsTries {
			return c.applyTryLimit(r, err, tryCount)
		}
		return err
	})
	return reply, err
}

// SendOnce is one try of Send. Its error is marked for retry.Retrier.Do.
func (c *Client) SendOnce(ctx context.Context, r *Request) (*Response, error) {
	reply, err := c.Try(ctx, r)
	if err == nil && (c.accepts(reply) || arrivedBefore(r, reply)) {
		return reply, nil
	}
	return reply, c.ClassifyResponse(r, reply, err)
}

func (c *Client) accepts(reply *Response) bool {
	return reply.OK() || slices.Contains(c.Ignorable, reply.Status)
}

// ClassifyResponse turns the result of a Try that failed into an *Error, marked for
// retry.Retrier.Do.
func (c *Client) ClassifyResponse(r *Request, reply *Response, err error) error {
	if err != nil {
		if failure := findError(err); failure != nil && failure.Permanent {
			return retry.Permanent(err)
		}
		return err
	}
	failure := c.NewStatusError(r, reply)
	failure.inDoubt = c.unanswered.contains(r)
	isInProgress := failure.inDoubt && reply.Status == http.StatusConflict
	if !isInProgress && !slices.Contains(c.Retryable, reply.Status) {
		return retry.Permanent(failure)
	}
	failure.Permanent = false
	failure.Class = min(failure.Class, AmbiguousError)
	if reply.Status == http.StatusMisdirectedRequest {
		c.closeIdleConnections() // the retry must use another connection
	}
	wait := retry.ParseRetryAfter(reply.Header, time.Now())
	if wait > 0 && c.Retry.Tries != 1 {
		c.pause(wait)
	}
	if wait > maxRowRetryAfter {
		failure.Class = DestinationError
	}
	if reply.Status == http.StatusTooManyRequests {
		return retry.Busy(failure, wait)
	}
	return retry.After(failure, wait)
}

// Try makes a request once, and returns the answer whatever its status.
func (c *Client) Try(ctx context.Context, r *Request) (*Response, error) {
	if err := c.pool.acquire(ctx); err != nil {
		return nil, err
	}
	defer c.pool.release()
	return c.followRedirects(ctx, r)
}

// pause holds back all requests, since Retry-After speaks for the server.
func (c *Client) pause(d time.Duration) {
	until := time.Now().Add(d).UnixNano()
	for old := c.resume.Load(); old < until && !c.resume.CompareAndSwap(old, until); {
		old = c.resume.Load()
	}
}

// waitForAdmission waits for the rate limit and for the end of a pause.
func (c *Client) waitForAdmission(ctx context.Context) error {
	for {
		if c.limiter != nil {
			if err := c.limiter.Wait(ctx); err != nil {
				return err
			}
		}
		wait := time.Until(time.Unix(0, c.resume.Load()))
		if wait <= 0 {
			return ctx.Err()
		}
		if err := c.Retry.WaitForDelay(ctx, wait); err != nil {
			return err
		}
	}
}
