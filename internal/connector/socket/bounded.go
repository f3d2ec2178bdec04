package socket

import (
	"net"
	"sync"
)

// Bounded is a net.Listener with a bounded number of open connections. Further
// clients wait in the system's queue.
type Bounded struct {
	tcp       *net.TCPListener
	slots     chan struct{}
	closed    chan struct{}
	closeOnce func() error
}

// Bound takes over a listener.
func Bound(tcp *net.TCPListener, connections int) *Bounded {
	b := &Bounded{tcp: tcp, slots: make(chan struct{}, connections), closed: make(chan struct{})}
	b.closeOnce = sync.OnceValue(func() error {
		close(b.closed)
		return tcp.Close()
	})
	return b
}

// Addr returns the bound address.
func (b *Bounded) Addr() net.Addr { return b.tcp.Addr() }

// Close frees the port. It may be called again.
func (b *Bounded) Close() error { return b.closeOnce() }

// Accept waits for a free slot, and then for a connection.
func (b *Bounded) Accept() (net.Conn, error) {
	select {
	case b.slots <- struct{}{}:
	case <-b.closed:
		return nil, net.ErrClosed
	}
	conn, err := b.tcp.AcceptTCP()
	if err != nil {
		<-b.slots
		return nil, err
	}
	return slotConn{conn, sync.OnceFunc(func() { <-b.slots })}, nil
}

// isFull counts the slot that Accept holds while it waits, so it is true one early.
func (b *Bounded) isFull() bool { return len(b.slots) == cap(b.slots) }

// slotConn is a connection that releases its slot when it is closed.
type slotConn struct {
	*net.TCPConn
	releaseSlot func()
}

func (p slotConn) Close() error {
	p.releaseSlot()
	return p.TCPConn.Close()
}
