package connectors_test

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// resetting returns an output to a peer that resets each connection, at its end
// or after a while, and counts the rows that the peer reads.
func resetting(t *testing.T, after time.Duration, options string) (string, *atomic.Int64) {
	listener, rows := must(net.Listen("tcp", "127.0.0.1:0")), new(atomic.Int64)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.SetDeadline(time.Now().Add(after))
			text, _ := io.ReadAll(conn)
			rows.Add(int64(strings.Count(string(text), "\n")))
			conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return ` output { tcp { ` + local + `port => ` + port + ` codec => line ` + options + ` } }`, rows
}

func TestPeerThatResetsAtEachCloseGetsOneRepeat(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	t.Parallel()
	for options, want := range map[string]struct{ status, rows int }{"": {1, 2}, "resend_window => 0": {0, 1}} {
		output, rows := resetting(t, time.Minute, options)
		r := clitest.Run(t, t.TempDir(), "row\n", "-e", `input { stdin {} }`+output)
		if r.Status != want.status || rows.Load() != int64(want.rows) || r.Status == 1 && !strings.Contains(r.Stderr, "resend_window => 0") {
			t.Errorf("%q: status %d and %d rows:\n%s", options, r.Status, rows.Load(), r.Stderr)
		}
	}
}

func TestRepeatsEndThoughThePeerKeepsResetting(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	output, rows := resetting(t, 400*time.Millisecond, `resend_window => 1 reconnect_interval => "100ms"`)
	r := serve(t, t.TempDir(), `input { tcp { `+local+`port => 0 } }`+output)
	send(t, r.addr, "row\n")
	r.await("the row", func() bool { return rows.Load() > 0 })
	if time.Sleep(3 * time.Second); rows.Load() > 3 {
		t.Errorf("the row came %d times", rows.Load())
	}
}
