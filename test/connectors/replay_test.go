package connectors_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// refusing is an output that sets each row aside, for lack of a field.
func refusing(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return ` output { http { id => "to" url => "` + server.URL + `/%{missing}" http_method => post } }`
}

func answering(t *testing.T, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, body) }))
	t.Cleanup(server.Close)
	return server.URL
}

// replayed stops a run once it has set a row aside, and returns that row's event in a replay.
func replayed(r *run) string {
	r.await("a reject", func() bool { return clitest.Read(r.t, r.dir, "rejects") != "" })
	r.crash()
	again := start(r.t, r.dir, `input { dead_letter_queue { path => "rejects" } } output { file { id => "to" path => "out" } }`, "--once")
	if result := again.Wait(); result.Status != 0 {
		r.t.Fatal(result.Stderr)
	}
	return strings.Join(again.lines(), "")
}

func TestReplayParsesAsTheInputDid(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), syslogInput(`timezone => "Asia/Tokyo" ecs_compatibility => v8`)+refusing(t), "--rejects", "rejects")
	send(t, r.addr, "<34>2020-03-01T09:00:00 db su[9]: failed\n")
	has(t, replayed(r), "message", `"failed"`, "@timestamp", `"2020-03-01T00:00:00.000Z"`, "process.pid", "9", "host.ip", `"127.0.0.1"`)

	r = serve(t, t.TempDir(), beatsInput(`codec => json`)+refusing(t), "--rejects", "rejects")
	must(beat(dial(t, "tcp", r.addr)).Send([]any{map[string]any{"message": `{"n":1}`, "beat": map[string]string{"hostname": "web1"}}}))
	has(t, replayed(r), "n", "1", "message", "", "host", `"web1"`, "tags", `["beats_input_codec_json_applied"]`)

	r = start(t, t.TempDir(), `input { http_poller { urls => { api => "`+answering(t, `{"n":1}`)+`" } target => "got" } }`+refusing(t), "--once", "--rejects", "rejects")
	has(t, replayed(r), "got.n", "1", "n", "")
}

func TestQueueHoldsATableForACSVFilter(t *testing.T) {
	t.Parallel()
	const filter = ` filter { if [message] =~ /^#/ { drop {} } csv { autodetect_column_names => true } }`
	g, dir := newGate(t), t.TempDir()
	poller := func(body string) string {
		return `input { http_poller { urls => { api => "` + answering(t, body) + `" } codec => line } }`
	}
	flags := append([]string{"--once"}, persisted...)
	r := start(t, dir, poller("id,note\n# remark\n1,\"two\nlines\"\n2,last\n")+filter+g.output, flags...)
	r.await("the queue", func() bool { return strings.Contains(string(queued(dir)), "2,last") })
	r.crash()

	r = start(t, dir, poller("note,id\nnew,3\n")+filter+toJSON, flags...)
	if result := r.Wait(); result.Status != 0 || len(r.lines()) != 3 {
		t.Fatal(r.lines(), result.Stderr)
	}
	for i, want := range [][2]string{{`"1"`, `"two\nlines"`}, {`"2"`, `"last"`}, {`"3"`, `"new"`}} {
		has(t, r.lines()[i], "id", want[0], "note", want[1])
	}
}
