package filter

import (
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"datastash/event"
	"datastash/plugin"
)

// maxLoggedFailures is how many of a filter's failures are logged; the summary counts them all.
const maxLoggedFailures = 5

// failureLog fails the events of a filter that calls a server. It is safe for concurrent use.
type failureLog struct {
	env          *plugin.Env
	failureCount atomic.Int64
}

func (l *failureLog) failEvent(e *event.Event, tags []string, err error) {
	e.Fail(tags...)
	if l.failureCount.Add(1) <= maxLoggedFailures {
		l.env.Log.Warn(l.env.Redact(e, err.Error()))
	}
}

// failRun ends the run with err, and keeps the events of b from the outputs.
func (l *failureLog) failRun(b *event.Batch, err error) {
	l.env.FailRun(err)
	for _, e := range b.Events {
		e.Drop()
	}
}

// expiringCache is an LRU cache whose entries expire. It is safe for concurrent
// use, and nil stores nothing. The library's own starts a goroutine that never ends.
type expiringCache[V any] struct {
	entries    *lru.Cache[string, cacheEntry[V]]
	timeToLive time.Duration
}

type cacheEntry[V any] struct {
	value  V
	expiry time.Time
}

// newExpiringCache returns nil if size is 0.
func newExpiringCache[V any](size int, timeToLive time.Duration) *expiringCache[V] {
	entries, err := lru.New[string, cacheEntry[V]](size)
	if err != nil {
		return nil
	}
	return &expiringCache[V]{entries, timeToLive}
}

func (c *expiringCache[V]) get(key string) (value V, isCached bool) {
	if c == nil {
		return value, false
	}
	entry, isCached := c.entries.Get(key)
	return entry.value, isCached && time.Now().Before(entry.expiry)
}

func (c *expiringCache[V]) put(key string, value V) {
	if c != nil {
		c.entries.Add(strings.Clone(key), cacheEntry[V]{value, time.Now().Add(c.timeToLive)})
	}
}
