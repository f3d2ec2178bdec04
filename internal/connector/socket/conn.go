package socket

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"
)

const (
	acceptGrace = 50 * time.Millisecond
	// An ending connection is read until it is silent for quiet, or has used up
	// either grace. graceBytes is more than the buffers at both ends can hold.
	quiet      = 250 * time.Millisecond
	graceTime  = 2 * time.Second
	graceBytes = 16 << 20
	// graceLine is how much more is read to finish a line.
	graceLine = 64 << 10
)

// errLeft is a peer that hung up before its handshake, as a port check does.
var errLeft = errors.New("the peer left")

// Conn is a connection whose Read gives io.EOF once the run stops or the peer
// has been idle too long, after all that was under way. Set its fields before
// the first Read.
type Conn struct {
	net.Conn
	// Peer is the sender, as a proxy names it if there is one.
	Peer netip.AddrPort
	// Proxy is the proxy's own address, if there is one.
	Proxy netip.AddrPort
	// Acknowledged says that the sender repeats whatever gets no answer, so Read
	// ends at once and writing stays possible.
	Acknowledged bool
	// LineEnd is the byte after which a sender that will not stop is cut off.
	LineEnd byte

	ctx         context.Context
	listener    *Listener // nil if the connection was dialled
	raw         net.Conn
	unwatch     func() bool
	deadline    sync.Mutex
	interrupted atomic.Bool

	ending    bool
	waited    time.Duration
	extra     int
	atLineEnd bool
}

// Adopt gives a connection that was dialled the same careful end.
func Adopt(ctx context.Context, conn net.Conn) *Conn { return newConn(ctx, conn, nil) }

func newConn(ctx context.Context, raw net.Conn, l *Listener) *Conn {
	c := &Conn{Conn: raw, Peer: addrPort(raw.RemoteAddr()), LineEnd: '\n', ctx: ctx, listener: l, raw: raw}
	c.unwatch = context.AfterFunc(ctx, func() {
		c.deadline.Lock()
		defer c.deadline.Unlock()
		if !c.ending {
			_ = raw.SetReadDeadline(time.Now().Add(quiet)) // wakes Read
		}
	})
	return c
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return unmap(tcp.AddrPort())
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

// greet reads the PROXY header and shakes hands, as far as they are configured.
func (c *Conn) greet() (err error) {
	_ = c.raw.SetDeadline(time.Now().Add(HandshakeTime)) // on a broken connection, the next read fails
	defer c.raw.SetDeadline(time.Time{})
	if c.listener.Proxy {
		reader := bufio.NewReader(c.raw)
		if _, err := reader.Peek(1); err == io.EOF {
			return errLeft
		}
		header, err := proxyproto.Read(reader)
		if err != nil {
			return fmt.Errorf("proxy_protocol is set, but no valid PROXY header came: %w", err)
		}
		if peer := addrPort(header.SourceAddr); peer.IsValid() {
			c.Proxy, c.Peer = c.Peer, peer
		}
		c.Conn = buffered{c.raw.(slotConn), reader}
	}
	if c.listener.TLS != nil {
		secure := tls.Server(c.Conn, c.listener.TLS)
		if err := secure.Handshake(); err == io.EOF {
			return errLeft
		} else if err != nil {
			return fmt.Errorf("the TLS handshake failed: %w", err)
		}
		c.Conn = secure
	}
	return nil
}

// buffered is a connection whose first bytes were read ahead.
type buffered struct {
	slotConn
	reader *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

func (c *Conn) Read(p []byte) (int, error) {
	for silent := time.Duration(0); !c.ending; {
		var limit time.Duration
		if c.listener != nil {
			limit = c.listener.Idle
		}
		step := cmp.Or(limit, DefaultIdle/12)
		idle := silent >= cmp.Or(limit, DefaultIdle) && c.listener != nil && (limit > 0 || c.listener.isFull())
		if !c.arm(step, idle) {
			break
		}
		if c.interrupted.Swap(false) {
			return 0, nil
		}
		n, err := c.read(p)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if c.interrupted.Swap(false) {
			return 0, nil
		}
		silent += step
	}
	return c.readLast(p)
}

// arm sets the deadline of the next read, or else begins the connection's end.
func (c *Conn) arm(wait time.Duration, idle bool) bool {
	c.deadline.Lock()
	defer c.deadline.Unlock()
	if c.ending = idle || c.ctx.Err() != nil; !c.ending {
		_ = c.raw.SetReadDeadline(time.Now().Add(wait))
	} else if !c.Acknowledged {
		_ = c.Conn.(interface{ CloseWrite() error }).CloseWrite() // a careful sender stops writing
	}
	return !c.ending
}

func (c *Conn) read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.atLineEnd = p[n-1] == c.LineEnd
		return n, nil // the error comes again
	}
	return 0, err
}

// readLast reads what was under way when the connection began to end.
func (c *Conn) readLast(p []byte) (int, error) {
	if c.Acknowledged {
		return 0, io.EOF
	}
	if c.waited > graceTime || c.extra > graceBytes {
		if c.atLineEnd || c.waited > 2*graceTime || c.extra > graceBytes+len(p)+graceLine {
			return 0, errors.New("the sender went on writing after it was told of the end; what it writes from here on is not read")
		}
		p = p[:1]
	}
	began := time.Now()
	_ = c.raw.SetReadDeadline(began.Add(quiet))
	n, err := c.read(p)
	c.waited, c.extra = c.waited+time.Since(began), c.extra+n
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// Interrupt makes the current or the next Read return 0 and no error. Any goroutine may call it.
func (c *Conn) Interrupt() {
	c.deadline.Lock()
	defer c.deadline.Unlock()
	if !c.ending {
		c.interrupted.Store(true)
		_ = c.raw.SetReadDeadline(time.Now()) // on a broken connection, Read returns anyway
	}
}

// Close closes the connection and releases its slot.
func (c *Conn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}
