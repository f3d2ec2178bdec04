package nqm

import (
	"sort"
	"sync"
)

// settlement follows how far a hub has answered, in the records that startLine
// counts. The runner knows records only by their offsets.
type settlement struct {
	mu      sync.Mutex
	pending []numbered
	// last is the number of the last record that need not be sent again.
	last int64
}

type numbered struct{ offset, number int64 }

func (s *settlement) expect(offset, number int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, numbered{offset, number})
}

// settle takes the record at an offset, and all before it, for done.
func (s *settlement) settle(offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := sort.Search(len(s.pending), func(i int) bool { return s.pending[i].offset > offset }); n > 0 {
		s.last, s.pending = s.pending[n-1].number, s.pending[n:]
	}
}
