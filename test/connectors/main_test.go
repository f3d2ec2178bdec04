// Package connectors_test runs the network plugins against real peers on loopback.
package connectors_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "connectors.md") }

const (
	local   = `host => "127.0.0.1" `
	toJSON  = ` output { file { path => "out" } }`
	toLines = ` output { file { path => "out" codec => line { format => "%{message}" } } }`
)

// run is a pipeline in the background.
type run struct {
	*clitest.Process
	t   *testing.T
	dir string
	// addr and port are where it listens, if it does.
	addr, port string
}

var listening = regexp.MustCompile(`listens on (?:tcp|udp) (127\.0\.0\.1:(\d+))`)

func start(t *testing.T, dir, config string, flags ...string) *run {
	return &run{Process: clitest.Start(t, dir, append(flags, "-e", config)...), t: t, dir: dir}
}

// serve starts a pipeline and waits until it listens.
func serve(t *testing.T, dir, config string, flags ...string) *run {
	t.Helper()
	r := start(t, dir, config, flags...)
	r.await("the listener", func() bool { return listening.MatchString(r.Stderr.String()) })
	match := listening.FindStringSubmatch(r.Stderr.String())
	r.addr, r.port = match[1], match[2]
	return r
}

func (r *run) await(what string, done func() bool) {
	r.t.Helper()
	clitest.Await(r.t, what, func() bool {
		select {
		case <-r.Done:
			if !done() {
				r.t.Fatalf("the run ended before %s:\n%s", what, r.Stderr.String())
			}
		default:
		}
		return done()
	})
}

func (r *run) awaitLog(text string) {
	r.t.Helper()
	r.await(text, func() bool { return strings.Contains(r.Stderr.String(), text) })
}

func (r *run) lines() []string { return split(clitest.Read(r.t, r.dir, "out")) }

func (r *run) awaitLines(n int) []string {
	r.t.Helper()
	r.await(fmt.Sprint(n, " rows"), func() bool { return len(r.lines()) >= n })
	return r.lines()
}

func (r *run) stop() {
	r.t.Helper()
	if result := r.Stop(syscall.SIGTERM); result.Status != 0 {
		r.t.Fatalf("status %d:\n%s", result.Status, result.Stderr)
	}
}

func (r *run) crash() { r.Stop(syscall.SIGKILL) }

// split returns the whole lines of text.
func split(text string) []string {
	lines := strings.Split(text, "\n")
	return lines[:len(lines)-1]
}

func numbered(from, to int) (rows []string) {
	for i := from; i < to; i++ {
		rows = append(rows, fmt.Sprint("row-", i))
	}
	return rows
}

func joined(rows []string) string { return strings.Join(rows, "\n") + "\n" }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func dial(t *testing.T, network, addr string) net.Conn {
	conn := must(net.Dial(network, addr))
	conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// send writes text on a connection of its own, and waits until it has been read.
func send(t *testing.T, addr, text string) {
	conn := dial(t, "tcp", addr)
	must(io.WriteString(conn, text))
	conn.(*net.TCPConn).CloseWrite()
	io.Copy(io.Discard, conn)
}

// exactly wants the same rows in the same order.
func exactly(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d is %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

// distinct returns rows without their repeats.
func distinct(rows []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
		defer func() { seen[row] = true }()
		return seen[row]
	})
}

// has checks an event for pairs of a dotted field name and its JSON, which is empty for a missing field.
func has(t *testing.T, line string, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		value := json.RawMessage(line)
		for name := range strings.SplitSeq(pair[0], ".") {
			var fields map[string]json.RawMessage
			json.Unmarshal(value, &fields)
			value = fields[name]
		}
		if string(value) != pair[1] {
			t.Errorf("%s is %s, want %s, in %s", pair[0], value, pair[1], line)
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
