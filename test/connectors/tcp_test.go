package connectors_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func tcpInput(options string) string {
	if !strings.Contains(options, "port =>") {
		options += " port => 0"
	}
	return `input { tcp { ` + local + `dns_reverse_lookup_enabled => false ` + options + ` } }`
}

func tcpOutput(port, options string) string {
	return ` output { tcp { ` + local + `port => ` + port + ` codec => line { format => "%{message}" } reconnect_interval => 0.1 ` + options + ` } }`
}

// pipe is a run that reads standard input, which the test feeds bit by bit.
type pipe struct {
	io.WriteCloser
	stderr clitest.Output
	finish func()
}

func startPipe(t *testing.T, dir, output string) *pipe {
	cmd, p := clitest.Command(dir, "-e", "input { stdin {} }"+output), new(pipe)
	p.WriteCloser, cmd.Stderr = must(cmd.StdinPipe()), &p.stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cmd.Process.Kill() })
	p.finish = func() {
		t.Helper()
		if p.Close(); cmd.Wait() != nil {
			t.Fatal(p.stderr.String())
		}
	}
	return p
}

func (p *pipe) feed(rows []string) { must(io.WriteString(p, joined(rows))) }

func TestTCPKeepsConnectionsApart(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), tcpInput(`codec => csv { autodetect_column_names => true }`)+toJSON)
	slow := dial(t, "tcp", r.addr)
	io.WriteString(slow, "a,b\n1,\"two")
	send(t, r.addr, "x,y\n3,4")
	io.WriteString(slow, "\nlines\"\n")
	rows := r.awaitLines(2)
	has(t, rows[0], "x", `"3"`, "y", `"4"`, "host", `"127.0.0.1"`)
	has(t, rows[1], "a", `"1"`, "b", `"two\nlines"`, "port", strings.TrimPrefix(slow.LocalAddr().String(), "127.0.0.1:"))
	r.stop()
}

func TestTCPReadsWhatWasWrittenBeforeAStop(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), tcpInput("")+toLines)
	rows := numbered(0, 200_000)
	io.WriteString(dial(t, "tcp", r.addr), joined(rows))
	r.stop()
	exactly(t, r.lines(), rows)
}

func TestTCPBounds(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), tcpInput(`max_connections => 1 idle_timeout => 1 max_line_bytes => 100`)+toLines)
	idle := dial(t, "tcp", r.addr)
	io.WriteString(idle, "first\nunended")
	send(t, r.addr, "waited\n"+strings.Repeat("x", 200)+"\n")
	if _, err := idle.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the idle connection gave %v", err)
	}
	r.awaitLog(":2: the record is longer than 100 bytes")
	send(t, r.addr, "after\n")
	r.stop()
	exactly(t, r.lines(), []string{"first", "unended", "waited", "after"})
}

func TestTCPBehindAProxyWithClientCertificates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config := certify(t, dir)
	config.ServerName = "127.0.0.1"
	r := serve(t, dir, tcpInput(`proxy_protocol => true ssl_certificate_authorities => "cert.pem"`+withTLS)+toJSON)
	say := func(config *tls.Config, text string) {
		conn := dial(t, "tcp", r.addr)
		io.WriteString(conn, "PROXY TCP4 192.0.2.7 192.0.2.1 4711 5000\r\n")
		io.WriteString(tls.Client(conn, config), text)
	}
	say(&tls.Config{RootCAs: config.RootCAs, ServerName: "127.0.0.1"}, "stranger\n")
	r.awaitLog("the TLS handshake failed")
	send(t, r.addr, "no header\n")
	r.awaitLog("no valid PROXY header")
	say(config, "friend\n")
	r.stop()
	has(t, strings.Join(r.lines(), ""), "message", `"friend"`, "host", `"192.0.2.7"`, "port", "4711", "proxy_host", `"127.0.0.1"`)
}

func TestPortInUse(t *testing.T) {
	t.Parallel()
	_, port := listen(t, "127.0.0.1:0")
	result := clitest.Run(t, t.TempDir(), "", "-e", tcpInput("port => "+port)+toLines)
	if contains(t, result.Stderr, "tcp-1 cannot listen", "no other program may be using the port"); result.Status != 1 {
		t.Errorf("status %d", result.Status)
	}
}

func TestTCPOutputAcrossAnOrderlyRestart(t *testing.T) {
	for name, secure := range map[string]bool{"plain": false, "tls": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, server, client := t.TempDir(), "", ""
			if certify(t, dir); secure {
				server, client = withTLS, `ssl_enabled => true ssl_certificate_authorities => "cert.pem"`
			}
			r := serve(t, dir, tcpInput(server)+toLines)
			sender, rows := startPipe(t, dir, tcpOutput(r.port, client+" give_up_after => 60")), numbered(0, 30_000)
			fed := make(chan struct{})
			go func() {
				defer close(fed)
				for some := range slices.Chunk(rows[:20_000], 100) {
					sender.feed(some)
					time.Sleep(2 * time.Millisecond)
				}
			}()
			r.awaitLines(1000)
			r.stop()
			r = serve(t, dir, tcpInput(server+" port => "+r.port)+toLines)
			<-fed
			sender.feed(rows[20_000:])
			sender.finish()
			r.stop()
			exactly(t, r.lines(), rows)
		})
	}
}

func TestTCPOutputRepeatsWhatACrashedPeerHadNotRead(t *testing.T) {
	for name, later := range map[string]int{"in mid-stream": 500, "at the end": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, port := listen(t, "127.0.0.1:0")
			sender, rows := startPipe(t, t.TempDir(), tcpOutput(port, "resend_window => 600")), numbered(0, 500+later)
			sender.feed(rows[:500])
			first := must(l.Accept())
			must(first.Read(make([]byte, 1)))
			first.Close()
			if later > 0 {
				sender.feed(rows[500:])
			}
			sender.Close()
			second := must(l.Accept())
			text := must(io.ReadAll(second))
			second.Close()
			sender.finish()
			exactly(t, split(string(text)), rows)
			contains(t, sender.stderr.String(), "may arrive twice")
		})
	}
}

func TestTCPOutputRepeatsWithoutWaitingForMoreRows(t *testing.T) {
	t.Parallel()
	l, port := listen(t, "127.0.0.1:0")
	sender := startPipe(t, t.TempDir(), tcpOutput(port, "resend_window => 600"))
	sender.feed([]string{"only"})
	first := must(l.Accept())
	must(first.Read(make([]byte, 1)))
	first.Close()
	second := must(l.Accept())
	exactly(t, split(must(bufio.NewReader(second).ReadString('\n'))), []string{"only"})
	second.Close()
	sender.finish()
}

func TestTCPServerOutputToClientInput(t *testing.T) {
	t.Parallel()
	dir, rows := t.TempDir(), numbered(0, 2000)
	feed := func(port string, rows []string) *run {
		clitest.Write(t, dir, rows[0], joined(rows))
		return serve(t, dir, `input { file { path => "`+rows[0]+`" start_position => beginning } }`+tcpOutput(port, "mode => server"))
	}
	server := feed("0", rows[:1000])
	client := start(t, dir, tcpInput("mode => client port => "+server.port)+toLines)
	client.awaitLines(1000)
	server.stop()
	server = feed(server.port, rows[1000:])
	exactly(t, client.awaitLines(2000), rows)
	client.stop()
	server.stop()
}

func TestTCPOutputRefusesAnUnknownCertificate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certify(t, dir)
	r := serve(t, dir, tcpInput(withTLS)+toLines)
	result := clitest.Run(t, dir, "row\n", "-e", "input { stdin {} }"+tcpOutput(r.port, "ssl_enabled => true"))
	if contains(t, result.Stderr, "ssl_certificate_authorities"); result.Status != 1 {
		t.Errorf("status %d", result.Status)
	}
}

func TestGraphite(t *testing.T) {
	const at = `{"@timestamp":"2020-01-01T00:00:10Z",`
	for _, c := range []struct{ name, options, in, out, stderr string }{
		{"metrics", `metrics => { "sales.%{shop}" => "%{total}" "items" => "%{n}" } metrics_format => "%{env}.*"`,
			at + `"env":"prod","shop":"a b\nforged 1","total":"2.5","n":"many"}` + "\n" + at + `"env":"prod","n":""}` + "\n",
			"prod.sales.a_b_forged_1 2.5 1577836810\n", `the value of "items" is not a number`},
		{"fields", `fields_are_metrics => true exclude_metrics => ["^host$", "secret"] timestamp_field => "t"`,
			`{"t":1600000000,"load":{"one":1,"five":0.25},"secret":7}` + "\n" + `{"up":1}` + "\n",
			"load.one 1.0 1600000000\nload.five 0.25 1600000000\n", "t holds no time"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l, port := listen(t, "127.0.0.1:0")
			got := make(chan string, 1)
			go func() {
				conn := must(l.Accept())
				defer conn.Close()
				got <- string(must(io.ReadAll(conn)))
			}()
			result := clitest.Run(t, t.TempDir(), c.in, "-e", `input { stdin { codec => json_lines } } output { graphite { `+local+`port => `+port+` `+c.options+` } }`)
			if contains(t, result.Stderr, c.stderr, "1 written, 0 dropped, 1 set aside"); result.Status != 3 {
				t.Fatalf("status %d", result.Status)
			}
			exactly(t, split(<-got), split(c.out))
		})
	}
}

func TestGraphiteAcrossARestart(t *testing.T) {
	t.Parallel()
	l, port := listen(t, "127.0.0.1:0")
	sender := startPipe(t, t.TempDir(), ` output { graphite { `+local+`port => `+port+` metrics => { "%{message}" => "1" } reconnect_interval => 0.1 } }`)
	for _, name := range []string{"before", "after"} {
		sender.feed([]string{name})
		conn := must(l.Accept())
		conn.SetDeadline(time.Now().Add(time.Minute))
		// A row that crosses the peer's close brings the one before it again.
		for lines := bufio.NewReader(conn); !strings.HasPrefix(must(lines.ReadString('\n')), name+" 1.0 "); {
		}
		conn.Close()
		l.Close()
		l, _ = listen(t, "127.0.0.1:"+port)
	}
	sender.finish()
}

func TestUDP(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), `input { udp { `+local+`port => 0 codec => json ecs_compatibility => v8 buffer_size => 10 } }`+toJSON)
	conn, long := dial(t, "udp", r.addr), strings.Repeat("x", 8000)
	io.WriteString(conn, `[{"n":1},{"n":2}]`)
	io.WriteString(conn, `{"long":"`+long+`"}`)
	r.stop()
	rows := r.lines()
	if len(rows) != 3 {
		t.Fatalf("got %q", rows)
	}
	has(t, rows[1], "n", "2", "host.ip", `"127.0.0.1"`)
	has(t, rows[2], "long", `"`+long+`"`)
}

func TestUDPDecodesEachDatagram(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), `input { udp { `+local+`port => 0 codec => line { charset => "ISO-8859-1" } } }`+toLines)
	conn := dial(t, "udp", r.addr)
	io.WriteString(conn, "caf\xe9\nth\xe9")
	io.WriteString(conn, "eau\n")
	r.stop()
	exactly(t, r.lines(), []string{"café", "thé", "eau"})
}

func TestUDPOutputAcrossARestart(t *testing.T) {
	t.Parallel()
	peer := must(net.ListenPacket("udp", "127.0.0.1:0"))
	addr := peer.LocalAddr().String()
	_, port, _ := net.SplitHostPort(addr)
	sender := startPipe(t, t.TempDir(), ` output { udp { `+local+`port => `+port+` codec => plain { format => "%{message}" } } }`)
	receive := func(want []string) {
		defer peer.Close()
		peer.SetDeadline(time.Now().Add(time.Minute))
		for _, row := range want {
			buffer := make([]byte, 100)
			if n, _, err := peer.ReadFrom(buffer); err != nil || string(buffer[:n]) != row {
				t.Fatalf("got %q, %v; want %q", buffer[:n], err, row)
			}
		}
	}
	sender.feed(numbered(0, 50))
	receive(numbered(0, 50))
	sender.feed(numbered(50, 100))
	clitest.Await(t, "the refusal", func() bool { return strings.Contains(sender.stderr.String(), "refused") })
	peer = must(net.ListenPacket("udp", addr))
	receive(numbered(50, 100))
	sender.finish()
}
