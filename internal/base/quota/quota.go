// Package quota shares an amount, such as memory, among requests.
package quota

import (
	"errors"
	"io"
	"sync"
)

// ErrBusy means that other requests hold too much.
var ErrBusy = errors.New("the server is busy; try again shortly")

// Quota is safe for concurrent use.
type Quota struct {
	Limit int64

	mu   sync.Mutex
	used int64
}

// Share is what one request holds of a quota.
type Share struct {
	quota *Quota
	held  int64
}

// Share returns an empty share.
func (q *Quota) Share() *Share { return &Share{quota: q} }

// Take adds to the share. If too little is left, the whole share goes back in
// the same step, so that of any requests which compete, one gets what it needs.
func (s *Share) Take(n int64) error {
	q := s.quota
	q.mu.Lock()
	defer q.mu.Unlock()
	if n > q.Limit-q.used {
		q.used, s.held = q.used-s.held, 0
		return ErrBusy
	}
	q.used, s.held = q.used+n, s.held+n
	return nil
}

// Release gives the share back. It may be called again.
func (s *Share) Release() { _ = s.Take(-s.held) } // less always fits

// Reader takes a unit for each byte that comes from r.
func (s *Share) Reader(r io.Reader) io.Reader { return reader{r, s} }

type reader struct {
	from  io.Reader
	share *Share
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if busy := r.share.Take(int64(n)); busy != nil {
		return 0, busy
	}
	return n, err
}
