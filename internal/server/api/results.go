package api

import (
	"crypto/rand"
	"encoding/hex"
	"sync"
	"time"
)

// Beyond these limits the oldest results expire early.
const (
	maxResults     = 10_000
	maxResultBytes = 32 << 20
)

// result is the outcome of one check. Status and body are set when done is closed.
type result struct {
	id      string
	done    chan struct{}
	status  int
	body    []byte
	expires time.Time
}

// results keeps outcomes by id until they expire. Reading does not use one up.
type results struct {
	ttl time.Duration

	mu       sync.Mutex
	byID     map[string]*result
	finished []*result // oldest first
	bytes    int
	sweeper  *time.Timer
}

func newResults(ttl time.Duration) *results {
	s := &results{ttl: ttl, byID: map[string]*result{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweeper = time.AfterFunc(ttl, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.evictResults()
	})
	return s
}

// begin adds a pending result, under an id that cannot be guessed.
func (s *results) begin() *result {
	var random [16]byte
	rand.Read(random[:])
	r := &result{id: hex.EncodeToString(random[:]), done: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[r.id] = r
	return r
}

func (s *results) finish(r *result, status int, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.status, r.body, r.expires = status, body, time.Now().Add(s.ttl)
	close(r.done)
	s.finished = append(s.finished, r)
	s.bytes += len(body)
	s.evictResults()
}

func (s *results) find(id string) (*result, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.byID[id]
	return r, ok
}

// evictResults drops what has expired or exceeds the capacity, and schedules the next eviction.
func (s *results) evictResults() {
	for len(s.finished) > 0 {
		oldest := s.finished[0]
		crowded := len(s.finished) > maxResults || s.bytes > maxResultBytes && len(s.finished) > 1
		if left := time.Until(oldest.expires); left > 0 && !crowded {
			s.sweeper.Reset(left)
			return
		}
		delete(s.byID, oldest.id)
		s.bytes -= len(oldest.body)
		s.finished[0] = nil
		s.finished = s.finished[1:]
	}
}
