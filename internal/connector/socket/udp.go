package socket

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"
)

// UDPOptions is embedded by the options of plugins that take datagrams.
type UDPOptions struct {
	QueueSize     int `opt:"queue_size" default:"2000" min:"1" doc:"Most datagrams that wait in memory while the pipeline is busy."`
	ReceiveBuffer int `opt:"receive_buffer_bytes" min:"1" doc:"The size to ask for the system's own buffer, by default 8 MB. The system may grant less."`
}

// Datagram is one UDP message.
type Datagram struct {
	From netip.Addr
	Data []byte
}

// UDP is a bound UDP port.
type UDP struct {
	conn  *net.UDPConn
	queue int
}

// OpenUDP binds the port, and logs the address.
func OpenUDP(ctx context.Context, name, host string, port int, o UDPOptions, log *slog.Logger) (*UDP, error) {
	packets, err := new(net.ListenConfig).ListenPacket(ctx, "udp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, cannotListen(name, port, err)
	}
	conn := packets.(*net.UDPConn)
	if err := conn.SetReadBuffer(cmp.Or(o.ReceiveBuffer, 8<<20)); err != nil && o.ReceiveBuffer > 0 {
		log.Warn(fmt.Sprintf("%s: receive_buffer_bytes was not granted: %v", name, err))
	}
	log.Info(fmt.Sprintf("%s listens on udp %s", name, conn.LocalAddr()))
	return &UDP{conn, o.QueueSize}, nil
}

// Close frees the port. It may be called on a nil UDP.
func (u *UDP) Close() error {
	if u == nil {
		return nil
	}
	return u.conn.Close()
}

// Serve passes on each datagram in turn, until ctx ends and those that had
// arrived are done. more says that the next one is already waiting.
func (u *UDP) Serve(ctx context.Context, handle func(d Datagram, more bool) error) (err error) {
	arrived := make(chan Datagram, u.queue)
	var readErr error
	go func() {
		defer close(arrived)
		readErr = u.read(ctx, arrived)
	}()
	for d := range arrived {
		if err == nil {
			if err = handle(d, len(arrived) > 0); err != nil {
				_ = u.conn.SetReadDeadline(time.Now())
			}
		}
	}
	return cmp.Or(err, readErr)
}

func (u *UDP) read(ctx context.Context, arrived chan<- Datagram) error {
	defer context.AfterFunc(ctx, func() { _ = u.conn.SetReadDeadline(time.Now().Add(acceptGrace)) })()
	buffer := make([]byte, 64<<10)
	for extra, waited := 0, time.Duration(0); extra < graceBytes && waited < graceTime; {
		ending, began := ctx.Err() != nil, time.Now()
		if ending {
			_ = u.conn.SetReadDeadline(began.Add(acceptGrace))
		}
		n, from, err := u.conn.ReadFromUDPAddrPort(buffer)
		switch {
		case err != nil && ctx.Err() == nil:
			return err
		case err != nil && ending:
			return nil
		case err != nil:
			continue
		case ending:
			extra, waited = extra+n, waited+time.Since(began)
		}
		arrived <- Datagram{from.Addr().Unmap(), bytes.Clone(buffer[:n])}
	}
	return nil
}
