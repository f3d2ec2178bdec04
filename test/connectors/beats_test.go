package connectors_test

import (
	"crypto/tls"
	"datastash/internal/testutil/clitest"
	"io"
	"net"
	"testing"
	"time"

	lumber "github.com/elastic/go-lumber/client/v2"
)

func beatsInput(options string) string {
	return `input { beats { ` + local + `port => 0 ` + options + ` } }`
}

func beat(conn net.Conn, options ...lumber.Option) *lumber.SyncClient {
	return must(lumber.NewSyncClientWithConn(conn, options...))
}

func beatRows(rows []string) (events []any) {
	for _, row := range rows {
		events = append(events, map[string]string{"message": row})
	}
	return events
}

func TestBeatsFields(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	dir := t.TempDir()
	config := certify(t, dir)
	r := serve(t, dir, beatsInput(`codec => json type => "ours"`+withTLS)+
		` filter { mutate { add_field => { via => "%{[@metadata][beat]} %{[@metadata][ip_address]}" } } }`+toJSON)
	must(beat(must(tls.Dial("tcp", r.addr, config))).Send([]any{
		object{"@timestamp": "2020-01-02T03:04:05.678Z", "@metadata": object{"beat": "filebeat"}, "type": "log", "beat": object{"hostname": "web1"}, "message": `[{"n":1},{"n":2}]`},
		object{"cpu": 0.5, "host": object{"name": "web2"}},
		object{"message": "not JSON", "tags": []string{"theirs"}},
	}))
	rows := r.lines()
	for i, n := range []string{"1", "2"} {
		has(t, rows[i], "n", n, "@timestamp", `"2020-01-02T03:04:05.678Z"`, "type", `"log"`, "host", `"web1"`, "via", `"filebeat 127.0.0.1"`,
			"tags", `["beats_input_codec_json_applied"]`, "message", "")
	}
	has(t, rows[2], "cpu", "0.5", "host.name", `"web2"`, "type", `"ours"`, "tags", `["beats_input_raw_event"]`)
	has(t, rows[3], "message", `"not JSON"`, "tags", `["theirs","_jsonparsefailure","beats_input_codec_json_applied"]`)
	r.stop()
}

func TestBeatsLosesNothingInACrash(t *testing.T) {
	clitest.SkipIfShort(t, "kills and restarts the process")
	t.Parallel()
	g, dir, rows := newGate(t), t.TempDir(), numbered(0, 5000)
	config := beatsInput("client_inactivity_timeout => 2") + g.output
	r, answer := serve(t, dir, config), make(chan error, 1)
	ship := func(client *lumber.SyncClient) {
		_, err := client.Send(beatRows(rows))
		answer <- err
	}
	go ship(beat(dial(t, "tcp", r.addr), lumber.CompressionLevel(3)))
	unanswered(r, g, answer)
	if r.crash(); <-answer == nil {
		t.Fatal("a batch that was not delivered was acknowledged")
	}

	// Keep-alives carry the wait past the timeouts of both ends.
	r = serve(t, dir, config)
	go ship(beat(dial(t, "tcp", r.addr), lumber.CompressionLevel(3), lumber.Timeout(3*time.Second)))
	time.Sleep(3500 * time.Millisecond)
	if g.open(); <-answer != nil {
		t.Fatal("the repeat was not acknowledged")
	}
	exactly(t, distinct(g.messages()), rows)
	r.stop()
}

func TestBeatsVersion1AndStrangers(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), beatsInput("")+toLines)
	send(t, r.addr, "GET / HTTP/1.1\r\n\r\n")
	r.awaitLog("does not speak the Beats protocol")
	conn, ack := dial(t, "tcp", r.addr), make([]byte, 6)
	io.WriteString(conn, "1W\x00\x00\x00\x011D\x00\x00\x00\x07\x00\x00\x00\x01\x00\x00\x00\x04line\x00\x00\x00\x03old")
	for ack[5] == 0 {
		must(io.ReadFull(conn, ack))
	}
	if string(ack) != "1A\x00\x00\x00\x07" {
		t.Errorf("the answer is %q", ack)
	}
	exactly(t, r.lines(), []string{"old"})
	r.stop()
}
