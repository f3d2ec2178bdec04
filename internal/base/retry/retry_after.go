package retry

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// ParseRetryAfter reads the Retry-After header: seconds or a date. A date is read
// by the server's clock where ours is far from it.
func ParseRetryAfter(h http.Header, now time.Time) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(h.Get("Date")); err == nil && now.Sub(theirs).Abs() > 2*time.Second {
		now = theirs
	}
	return max(0, until.Sub(now))
}
