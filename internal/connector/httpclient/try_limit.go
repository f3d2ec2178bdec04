package httpclient

import (
	"net/http"

	"datastash/internal/base/retry"
)

const (
	limitedTries = 3
	// throttledTries is the limit for the status 429. Its backoff adds up to about 40 seconds.
	throttledTries = 10
)

// LimitTries makes Send give up soon, for a caller that handles failures itself. Only a GET, a
// HEAD and a request that the server has certainly not processed are repeated.
func (c *Client) LimitTries() { c.limitsTries = true }

// applyTryLimit makes err permanent if the try with the number tryCount is the last for r.
func (c *Client) applyTryLimit(r *Request, err error, tryCount int) error {
	failure := findError(err)
	if failure == nil {
		if err == nil {
			c.isThrottled.Store(false)
		}
		return err
	}
	isThrottled, limit := failure.Status == http.StatusTooManyRequests, 1
	switch {
	case failure.Permanent:
		return err
	case isThrottled && !c.isThrottled.Load():
		limit = throttledTries
	case isThrottled, failure.unreachable, r.method() == http.MethodGet, r.method() == http.MethodHead:
		limit = limitedTries
	}
	if tryCount < limit {
		return err
	}
	if isThrottled {
		c.isThrottled.Store(true)
	}
	return retry.Permanent(&retry.ExhaustedError{Err: failure, Tries: tryCount})
}
