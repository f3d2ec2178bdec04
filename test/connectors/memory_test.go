package connectors_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	lumber "github.com/elastic/go-lumber/client/v2"

	"datastash/internal/testutil/clitest"
)

// smallBudget is less than one large row, so that senders of such rows take turns.
var smallBudget = []string{"--listener.max_memory", "1mb"}

func makeLargeRow(index int) string {
	return fmt.Sprintf("%03d", index) + strings.Repeat("x", 1<<20)
}

// protocol describes how one input receives a row.
type protocol struct {
	name, input string
	sendRow     func(t *testing.T, addr, row string)
	// formatPartial returns the start of a transmission of row.
	formatPartial func(row string) string
}

func postRow(t *testing.T, addr, body, contentEncoding string) {
	request := must(http.NewRequest("POST", "http://"+addr, strings.NewReader(body)))
	request.Header.Set("Content-Encoding", contentEncoding)
	response := must(http.DefaultClient.Do(request))
	response.Body.Close()
	if response.StatusCode != 200 {
		t.Errorf("got status %d", response.StatusCode)
	}
}

var protocols = []protocol{
	{
		"tcp", tcpInput(""),
		func(t *testing.T, addr, row string) { send(t, addr, row+"\n") },
		func(row string) string { return row },
	},
	{
		"syslog lines", syslogInput(""),
		func(t *testing.T, addr, row string) { send(t, addr, "<13>1 - - - - - - "+row+"\n") },
		func(row string) string { return row },
	},
	{
		"syslog counted", syslogInput(""),
		func(t *testing.T, addr, row string) {
			message := "<13>1 - - - - - - " + row
			send(t, addr, fmt.Sprint(len(message), " ", message))
		},
		func(row string) string { return fmt.Sprint(2*len(row), " <13>", row) },
	},
	{
		"beats", beatsInput(""),
		func(t *testing.T, addr, row string) {
			must(beat(dial(t, "tcp", addr), lumber.CompressionLevel(1)).Send(beatRows([]string{row})))
		},
		func(row string) string { return "2W\x00\x00\x00\x012J\x00\x00\x00\x01\x00\x20\x00\x00" + row },
	},
	{
		"http", httpInput(""),
		func(t *testing.T, addr, row string) { postRow(t, addr, row, "identity") },
		func(row string) string { return "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2000000\r\n\r\n" + row },
	},
	{
		"http gzip lines", httpInput("codec => line"),
		func(t *testing.T, addr, row string) { postRow(t, addr, clitest.Gzip(row), "gzip") },
		func(row string) string {
			return "POST / HTTP/1.1\r\nHost: x\r\nContent-Encoding: gzip\r\nContent-Length: 2000000\r\n\r\n" + clitest.Gzip(row)
		},
	},
}

func TestLargeRowsBeyondTheBudgetAllArrive(t *testing.T) {
	clitest.SkipIfShort(t, "processes a large input")
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			r := serve(t, t.TempDir(), p.input+toLines, smallBudget...)
			var expected []string
			var senders sync.WaitGroup
			for i := range 8 {
				row := makeLargeRow(i)
				expected = append(expected, row)
				senders.Go(func() { p.sendRow(t, r.addr, row) })
			}
			senders.Wait()
			r.stop()
			if !slices.Equal(slices.Sorted(slices.Values(r.lines())), expected) {
				t.Errorf("the %d rows differ from those that were sent", len(r.lines()))
			}
		})
	}
}

func TestStalledSenderIsEvictedForAWaitingOne(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			r := serve(t, t.TempDir(), p.input+toLines, smallBudget...)
			// Two senders stall, so one waits for the other in either order.
			closed := make(chan struct{}, 2)
			for range 2 {
				conn := dial(t, "tcp", r.addr)
				go func() {
					io.WriteString(conn, p.formatPartial(makeLargeRow(0)))
					io.Copy(io.Discard, conn)
					closed <- struct{}{}
				}()
			}
			p.sendRow(t, r.addr, "small")
			r.awaitLog("listener.max_memory")
			<-closed
			p.sendRow(t, r.addr, makeLargeRow(1))
			if !slices.Equal(r.awaitLines(2), []string{"small", makeLargeRow(1)}) {
				t.Errorf("got %d rows, expected the two complete ones", len(r.lines()))
			}
		})
	}
}

// An output with batches makes the stream hold complete rows until its flush timer fires.
func TestIdleConnectionReleasesItsBudgetAndStaysOpen(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	t.Parallel()
	g := newGate(t)
	g.open()
	r := serve(t, t.TempDir(), tcpInput("")+g.output, smallBudget...)
	conns := []net.Conn{dial(t, "tcp", r.addr), dial(t, "tcp", r.addr)}
	rows := []string{makeLargeRow(0), makeLargeRow(1), "small"}
	for i, row := range rows {
		must(io.WriteString(conns[i%2], row+"\n"))
		r.await("the row", func() bool { return len(g.messages()) > i })
	}
	if !slices.Equal(g.messages(), rows) || strings.Contains(r.Stderr.String(), "listener.max_memory") {
		t.Error("a connection without an incomplete record was evicted")
	}
}
