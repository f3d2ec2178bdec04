package libraries

import (
	"context"
	"io"
	"log"
	"net"
	"testing"

	lumberclient "github.com/elastic/go-lumber/client/v2"
	lumberlog "github.com/elastic/go-lumber/log"
	lumberserver "github.com/elastic/go-lumber/server/v2"

	"datastash/internal/base/quota"
	"datastash/internal/connector/lumberjack"
)

// Both servers receive one window over loopback and copy its events without
// parsing them. The time of the client is included on both sides.
func BenchmarkLumberjack(b *testing.B) {
	lumberlog.Logger = log.New(io.Discard, "", 0)
	var events []any
	for _, row := range generateRows(1000) {
		events = append(events, row[2]+accessLogLine)
	}
	compareResults(b, newWindowSender(b, events, serveLumberjack), newWindowSender(b, events, serveLumberjackWithLibrary))
}

// newWindowSender starts serve, and returns a function that sends events and returns what serve received.
func newWindowSender(b *testing.B, events []any, serve func(context.Context, net.Listener, chan<- []string) error) func() []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(b, err)
	windows := make(chan []string, 1)
	var serveErr error
	go func() {
		serveErr = serve(b.Context(), listener, windows)
		close(windows)
	}()
	client, err := lumberclient.SyncDial(listener.Addr().String(), lumberclient.CompressionLevel(0))
	requireNoError(b, err)
	b.Cleanup(func() {
		client.Close()
		listener.Close()
	})
	return func() []string {
		_, err := client.Send(events)
		requireNoError(b, err)
		window, ok := <-windows
		if !ok {
			b.Fatal(serveErr)
		}
		return window
	}
}

func serveLumberjack(ctx context.Context, listener net.Listener, windows chan<- []string) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	lease := quota.NewBudget(quota.DefaultListenerBytes).NewAccount().NewLease(conn, func() {})
	reader := lumberjack.NewReader(ctx, lease, 1<<20)
	for {
		if err := reader.Open(); err != nil {
			return err
		}
		var window []string
		ack, err := reader.Events(func(json []byte) error {
			window = append(window, string(json))
			return nil
		})
		if err != nil {
			return err
		}
		windows <- window
		if _, err := conn.Write(ack); err != nil {
			return err
		}
	}
}

func serveLumberjackWithLibrary(ctx context.Context, listener net.Listener, windows chan<- []string) error {
	server, err := lumberserver.NewWithListener(listener, lumberserver.JSONDecoder(func(json []byte, target any) error {
		*target.(*any) = string(json)
		return nil
	}))
	if err != nil {
		return err
	}
	defer server.Close()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case batch := <-server.ReceiveChan():
			if batch == nil {
				return net.ErrClosed
			}
			var window []string
			for _, json := range batch.Events {
				window = append(window, json.(string))
			}
			windows <- window
			batch.ACK()
		}
	}
}
