package httpclient

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	// synRetransmitDelay is slightly below TCP's initial retransmission timeout.
	synRetransmitDelay = 900 * time.Millisecond
	// A halved pool keeps at least minReducedSize slots, and is restored after reductionDuration.
	reductionDuration = time.Minute
	minReducedSize    = 4
)

// pool bounds the requests under way, and makes their connections.
//
// A small server that closes each connection can have a listen queue shorter
// than the pool. It then ignores some attempts to connect, and each of those
// costs a second. The pool halves itself when it detects that. Against Python's
// http.server, 6,000 POSTs take 5 s with halving and 190 s without.
type pool struct {
	slots   chan struct{}
	perHost int
	dialer  net.Dialer

	mu            sync.Mutex
	fastDialCount int // connections that were made at the first attempt
	reservedCount int
	reducedAt     time.Time
}

func newPool(o Connection) *pool {
	return &pool{slots: make(chan struct{}, o.PoolMax), perHost: o.PoolMaxPerRoute, dialer: net.Dialer{Timeout: o.ConnectTimeout}}
}

func (p *pool) acquire(ctx context.Context) error {
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *pool) release() { <-p.slots }

func (p *pool) dial(ctx context.Context, network, address string) (net.Conn, error) {
	began := time.Now()
	conn, err := p.dialer.DialContext(ctx, network, address)
	if err == nil {
		p.recordConnection(began)
	}
	return conn, err
}

func (p *pool) recordConnection(began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(began) < synRetransmitDelay {
		p.fastDialCount++
		return
	}
	open := cap(p.slots) - p.reservedCount
	width := min(open, p.perHost)
	// With few connections so far, they are being kept, or the network is just slow.
	if p.fastDialCount <= width || width <= minReducedSize || began.Before(p.reducedAt) {
		return
	}
	n := open - max(width/2, minReducedSize)
	p.reservedCount, p.reducedAt = p.reservedCount+n, time.Now()
	for range n {
		go p.reserveSlot()
	}
}

func (p *pool) reserveSlot() {
	p.slots <- struct{}{}
	time.Sleep(reductionDuration)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reservedCount--
	p.release()
}
