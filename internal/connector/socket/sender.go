package socket

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"datastash/internal/base/retry"
)

const (
	// maxRetainedBytes is more than the buffers at both ends of a connection can hold.
	maxRetainedBytes = 16 << 20
	// resetTimeout is how long a peer's reset may take to come back.
	resetTimeout = 200 * time.Millisecond
	// closeTimeout is how long a peer is given to close its end.
	closeTimeout = 2 * time.Second
)

// SenderOptions is embedded by the options of outputs that use a Sender.
type SenderOptions struct {
	Reconnect time.Duration `opt:"reconnect_interval" default:"10" doc:"The longest wait between tries to connect."`
	Resend    time.Duration `opt:"resend_window" default:"10" doc:"When a connection breaks, the rows written this long before are sent again, since the peer may not have read them. 0 sends again only those whose write failed."`
	retry.Options
}

// Sender writes to a peer that acknowledges nothing. A peer that closes with
// data unread resets the connection, and one that has read everything does not.
// So a Sender keeps its latest writes, and repeats them only after a reset.
type Sender struct {
	Address string
	TLS     *tls.Config
	Retry   *retry.Retrier
	Resend  time.Duration

	mu     sync.Mutex
	header string
	conn   *monitoredConn
	// disconnectCount counts the connections that broke since a write was last dropped.
	disconnectCount int
	// retained[:sent] were written to conn; the rest are still to be.
	retained   []write
	sent, size int
}

type write struct {
	data []byte
	at   time.Time
	// inFlightDuration is how long it was in flight on connections that have since broken.
	inFlightDuration time.Duration
}

// monitoredConn is a connection that is read only to learn of its end.
type monitoredConn struct {
	net.Conn
	ended   chan struct{}
	err     error // nil if the peer closed its end gracefully
	endedAt time.Time
}

// getLastAliveTime is the last time at which the connection was up.
func (w *monitoredConn) getLastAliveTime() time.Time {
	if w.endsWithin(0) {
		return w.endedAt
	}
	return time.Now()
}

func (w *monitoredConn) endsWithin(d time.Duration) bool {
	select {
	case <-w.ended:
		return true
	default:
	}
	if d > 0 {
		select {
		case <-w.ended:
			return true
		case <-time.After(d):
		}
	}
	return false
}

// Write returns once data is written to the socket, connecting as often as it
// takes. header goes first on each connection. Repeats go on until ctx ends.
func (s *Sender) Write(ctx context.Context, header string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.header = header
	s.dropExpiredWrites()
	var buffer []byte
	for s.sent > 0 && s.size > maxRetainedBytes {
		buffer = s.dropOldestWrite()
	}
	s.retained, s.size = append(s.retained, write{data: append(buffer[:0], data...)}), s.size+len(data)
	return s.Retry.Do(ctx, func() error { return s.flush(ctx) })
}

// dropExpiredWrites drops the writes that the connection outlived by the resend window.
func (s *Sender) dropExpiredWrites() {
	if s.conn == nil {
		return
	}
	for s.sent > 0 && (s.Resend == 0 || s.retained[0].inFlightDuration+s.conn.getLastAliveTime().Sub(s.retained[0].at) >= s.Resend) {
		s.dropOldestWrite()
	}
}

func (s *Sender) dropOldestWrite() []byte {
	data := s.retained[0].data
	s.retained[0], s.disconnectCount = write{}, 0
	s.retained, s.sent, s.size = s.retained[1:], s.sent-1, s.size-len(data)
	return data
}

func (s *Sender) flush(ctx context.Context) error {
	if s.conn != nil && s.conn.endsWithin(0) {
		if err := s.closeGracefully(); err != nil {
			return err
		}
	}
	if s.conn == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	conn := s.conn
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for ; s.sent < len(s.retained); s.sent++ {
		if _, err := conn.Write(s.retained[s.sent].data); err != nil {
			return s.handleDisconnect(err)
		}
		s.retained[s.sent].at = time.Now()
	}
	return nil
}

func (s *Sender) connect(ctx context.Context) error {
	conn, err := Dial(ctx, s.Address, s.TLS, DialTime)
	if err != nil {
		return err
	}
	w := &monitoredConn{Conn: conn, ended: make(chan struct{})}
	go func() {
		_, w.err = io.Copy(io.Discard, conn)
		w.endedAt = time.Now()
		close(w.ended)
		s.resendAfterDisconnect(ctx, w)
	}()
	s.conn = w
	if _, err := io.WriteString(conn, s.header); err != nil {
		return s.handleDisconnect(err)
	}
	return nil
}

// resendAfterDisconnect repeats what a connection that has ended may have lost, without waiting
// for the next Write. If it fails, that Write or Finish tries again.
func (s *Sender) resendAfterDisconnect(ctx context.Context, ended *monitoredConn) {
	s.mu.Lock()
	wait := s.Retry.Backoff(s.disconnectCount)
	s.mu.Unlock()
	if retry.Sleep(ctx, wait) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != ended {
		return
	}
	s.dropExpiredWrites()
	if err := s.closeGracefully(); err != nil && len(s.retained) > 0 {
		s.Retry.Log.Warn(err.Error())
		_ = s.Retry.Do(ctx, func() error { return s.flush(ctx) })
	}
}

// closeGracefully closes the connection gracefully. An error means that the peer may
// not have read everything.
func (s *Sender) closeGracefully() (err error) {
	conn := s.conn
	if conn.endsWithin(0) {
		time.Sleep(resetTimeout - time.Since(conn.endedAt)) // a write may have crossed the peer's close
	}
	_ = conn.SetWriteDeadline(time.Now().Add(closeTimeout))
	tcp := conn.Conn
	if secure, ok := tcp.(*tls.Conn); ok {
		err, tcp = secure.CloseWrite(), secure.NetConn()
	} else {
		err = tcp.(*net.TCPConn).CloseWrite()
	}
	if conn.endsWithin(closeTimeout) && conn.err != nil {
		err = conn.err
	}
	if err != nil {
		return s.handleDisconnect(err)
	}
	tcp.Close()
	for s.conn = nil; s.sent > 0; {
		s.dropOldestWrite()
	}
	return nil
}

// handleDisconnect drops the connection, so that all retained writes are sent again.
func (s *Sender) handleDisconnect(err error) error {
	for i, alive := 0, s.conn.getLastAliveTime(); i < s.sent; i++ {
		s.retained[i].inFlightDuration += max(alive.Sub(s.retained[i].at), 0)
	}
	s.conn.Close()
	for s.Resend == 0 && s.sent > 0 {
		s.dropOldestWrite()
	}
	s.conn, s.sent, s.disconnectCount = nil, 0, s.disconnectCount+1
	if !slices.ContainsFunc(s.retained, func(w write) bool { return !w.at.IsZero() }) {
		return err
	}
	return fmt.Errorf("the connection to %s broke, so the latest rows go again and may arrive twice: %w", s.Address, err)
}

// Finish closes the connection, and first repeats what the peer may have missed.
func (s *Sender) Finish(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropExpiredWrites()
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), time.Minute,
		fmt.Errorf("%s may not have read the last rows, and cannot be reached", s.Address))
	defer cancel()
	closes := 0
	return s.Retry.Do(ctx, func() error {
		if s.sent < len(s.retained) {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
		if s.conn == nil {
			return nil
		}
		held := closes > 0 && !s.conn.endsWithin(time.Second)
		closes++
		switch err := s.closeGracefully(); {
		case len(s.retained) == 0:
			return nil
		case held:
			return retry.Permanent(fmt.Errorf("%s resets the connection when it is closed, so it may have the last rows twice or not at all; if it always does so, set resend_window => 0", s.Address))
		default:
			return err
		}
	})
}

// Close drops the connection, if there is one.
func (s *Sender) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
	return nil
}
