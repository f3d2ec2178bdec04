// Package socket holds both ends of TCP connections. For plugins that listen, it bounds
// their number and idle time, and does TLS and the PROXY protocol.
//
// TCP cannot tell a sender what was read, so closing a connection can lose what
// is on its way. Here a connection is therefore never cut at once: the sender is
// told of the end, and what it had written by then is still read.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"datastash/internal/base/diag"
)

const (
	// DefaultIdle is how long a silent connection keeps its place when all are taken.
	DefaultIdle = time.Minute
	// HandshakeTime bounds what comes before a connection's data.
	HandshakeTime = 10 * time.Second
)

// Options is embedded by the options of plugins that listen.
type Options struct {
	Host           string `opt:"host" default:"0.0.0.0" doc:"The address to listen on. The default is all of this machine's."`
	MaxConnections int    `opt:"max_connections" default:"1024" min:"1" doc:"Most connections at once. Further ones wait their turn."`
}

// Config describes a listener.
type Config struct {
	Options
	// Name is the plugin's id, for messages.
	Name string
	Port int
	// Idle, if set, ends any connection that is silent so long. Otherwise one
	// ends after DefaultIdle, and only if every place is taken.
	Idle        time.Duration
	TLS         *tls.Config
	Proxy       bool
	NoKeepAlive bool
	Log         *slog.Logger
}

// Listener is a plugin's port. Connections from Accept are bare; those from Serve
// follow all of the Config.
type Listener struct {
	Config
	*Bounded
	warnings *rate.Limiter
	muted    atomic.Int64
}

// Open binds the port, and logs the address.
func Open(ctx context.Context, c Config) (*Listener, error) {
	var config net.ListenConfig
	if c.NoKeepAlive {
		config.KeepAlive = -1
	}
	tcp, err := config.Listen(ctx, "tcp", net.JoinHostPort(c.Host, strconv.Itoa(c.Port)))
	if err != nil {
		return nil, cannotListen(c.Name, c.Port, err)
	}
	l := &Listener{Config: c, Bounded: Bound(tcp.(*net.TCPListener), c.MaxConnections), warnings: rate.NewLimiter(1, 10)}
	l.Port = tcp.Addr().(*net.TCPAddr).Port
	c.Log.Info(fmt.Sprintf("%s listens on tcp %s", c.Name, tcp.Addr()))
	return l, nil
}

func cannotListen(name string, port int, err error) error {
	hint := "host must be an address of this machine, and no other program may be using the port"
	if errors.Is(err, os.ErrPermission) && port < 1024 {
		hint = "ports below 1024 need special rights; choose a higher one, such as 5514"
	}
	return &diag.Problem{Message: fmt.Sprintf("%s cannot %v", name, err), Hint: hint}
}

// Close frees the port. It may be called again, and on a nil Listener.
func (l *Listener) Close() error {
	if l == nil {
		return nil
	}
	return l.Bounded.Close()
}

// Warn logs a sender's error, but not so often that senders could flood the log.
func (l *Listener) Warn(message string) {
	if !l.warnings.Allow() {
		l.muted.Add(1)
		return
	}
	if n := l.muted.Swap(0); n > 0 {
		message += fmt.Sprintf(" (and %d earlier warnings, not shown)", n)
	}
	l.Log.Warn(l.Name + ": " + message)
}

// Serve calls handle for each connection, concurrently, until ctx ends and all
// calls have returned. An error ends only its connection, and is logged.
func (l *Listener) Serve(ctx context.Context, handle func(*Conn) error) {
	var open sync.WaitGroup
	defer open.Wait()
	defer l.Close()
	// Senders that wait to be accepted may have written already.
	defer context.AfterFunc(ctx, func() { _ = l.tcp.SetDeadline(time.Now().Add(acceptGrace)) })()
	for {
		raw, err := l.Accept()
		if errors.Is(err, net.ErrClosed) || err != nil && ctx.Err() != nil {
			return
		} else if err != nil {
			l.Warn(err.Error())
			time.Sleep(100 * time.Millisecond) // most likely there is no file descriptor to spare
			continue
		}
		open.Go(func() {
			conn := newConn(ctx, raw, l)
			defer conn.Close()
			err := conn.greet()
			if err == nil {
				err = handle(conn)
			}
			if err != nil && !errors.Is(err, errLeft) {
				l.Warn(fmt.Sprintf("the connection from %s ends: %v", conn.Peer, err))
			}
		})
	}
}
