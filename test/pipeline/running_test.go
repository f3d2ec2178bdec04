//go:build unix

package pipeline_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"datastash/internal/testutil/clitest"
)

func awaitSaid(t *testing.T, p *clitest.Process, text string) {
	t.Helper()
	clitest.Await(t, "the message "+text, func() bool { return strings.Contains(p.Stderr.String(), text) })
}

func TestReloadKeepsTheOldPipelineIfTheNewIsBad(t *testing.T) {
	t.Parallel()
	dir, rows, want := t.TempDir(), "", ""
	configure := func(label, more string) {
		clitest.Write(t, dir, "next", `input { file { path => "in.log" start_position => "beginning" } `+more+` }
			output { file { path => "out" codec => line { format => "`+label+` %{message}" } } }`)
		if err := os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "p.conf")); err != nil {
			t.Fatal(err)
		}
	}
	addRow := func(label string) {
		t.Helper()
		row := fmt.Sprintln(len(rows))
		rows, want = rows+row, want+label+" "+row
		clitest.Write(t, dir, "in.log", rows)
		clitest.Await(t, want, func() bool { return clitest.Read(t, dir, "out") == want })
	}
	configure("first", "")
	p := clitest.Start(t, dir, "-f", "p.conf", "-r", "--config.reload.interval", "20ms")
	addRow("first")
	configure("broken", "fiel {}")
	awaitSaid(t, p, "the old one goes on")
	addRow("first")
	clitest.Write(t, dir, "p.conf", `input { file { path => "in.log" } }`)
	awaitSaid(t, p, "may be half saved")
	addRow("first")
	configure("second", "")
	clitest.Await(t, "the new pipeline", func() bool { return strings.Count(p.Stderr.String(), "caught up") == 2 })
	addRow("second")
	// This one loads, but cannot start.
	configure("unstartable", `file { path => "other.log" sincedb_path => "in.log/x" }`)
	clitest.Await(t, "the old pipeline", func() bool { return strings.Count(p.Stderr.String(), "caught up") == 3 })
	addRow("second")
	if r := p.Stop(syscall.SIGTERM); r.Status != 0 || !strings.Contains(r.Stderr, "5 read, 5 written") {
		t.Errorf("%+v", r)
	}
}

func TestSignalDrainsEveryPipeline(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clitest.Write(t, dir, "pipelines.yml", `
- {pipeline.id: a, config.string: "input { generator {} } output { pipeline { send_to => 'b' } }"}
- {pipeline.id: b, config.string: "input { pipeline { address => 'b' } } output { file { path => out codec => line { format => '%{sequence}' } } }"}`)
	p := clitest.Start(t, dir, "--path.settings", ".")
	clitest.Await(t, "rows", func() bool { return clitest.Read(t, dir, "out") != "" })
	r := p.Stop(os.Interrupt)
	out := clitest.Read(t, dir, "out")
	n := strings.Count(out, "\n")
	if r.Status != 0 || !strings.HasSuffix(out, fmt.Sprintf("\n%d\n", n-1)) || !strings.Contains(r.Stderr, fmt.Sprintf("%d read, %[1]d written", 2*n)) {
		t.Errorf("%d rows, %+v", n, r)
	}
}

func TestSecondSignalStopsAtOnceAndLosesNothing(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if io.Copy(io.Discard, r.Body); requests.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	dir, config := t.TempDir(), `input { file { path => "in.log" } } output { http { url => "`+server.URL+`" http_method => post } }`
	clitest.Write(t, dir, "in.log", "row\n")
	p := clitest.Start(t, dir, "--once", "-e", config)
	clitest.Await(t, "the request", func() bool { return requests.Load() == 1 })
	p.Signal(os.Interrupt)
	awaitSaid(t, p, "a second signal")
	if r := p.Stop(os.Interrupt); r.Status != 1 {
		t.Errorf("%+v", r)
	}
	if r := clitest.Run(t, dir, "", "--once", "-e", config); r.Status != 0 || requests.Load() != 2 {
		t.Errorf("%d requests, %+v", requests.Load(), r)
	}
}

func TestRefusedRowIsReplayedToItsOutputAlone(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	var taken atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "bad") && !mended.Load() {
			w.WriteHeader(http.StatusUnprocessableEntity)
		} else if strings.Contains(string(body), `"type":"sale"`) {
			taken.Add(1)
		}
	}))
	defer server.Close()
	dir, outputs := t.TempDir(), ` output { file { path => "copy" } http { url => "`+server.URL+`" http_method => post } }`
	if r := clitest.Run(t, dir, "good\nbad\n", "--dead_letter_queue.enable", "-e", `input { stdin { type => sale } }`+outputs); r.Status != 3 {
		t.Fatalf("%+v", r)
	}
	mended.Store(true)
	r := clitest.Run(t, dir, "", "--once", "-e", `input { dead_letter_queue { path => ".state/datastash/dead_letter_queue" } }`+outputs)
	if copies := strings.Count(clitest.Read(t, dir, "copy"), "\n"); r.Status != 0 || copies != 2 || taken.Load() != 2 {
		t.Errorf("%d rows in the file, %d at the API, %+v", copies, taken.Load(), r)
	}
}

func TestFullDiskAndClosedPipe(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if _, err := os.Stat("/dev/full"); err == nil {
		r := clitest.Run(t, dir, "row\n", "-e", `output { file { path => "/dev/full" } }`)
		if r.Status != 1 || !strings.Contains(r.Stderr, "no space left") || strings.Contains(r.Stderr, "1 written") {
			t.Errorf("%+v", r)
		}
	}
	cmd, said := clitest.Command(dir, "-e", "input { generator {} }"), new(strings.Builder)
	out, _ := cmd.StdoutPipe()
	cmd.Stderr = said
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	out.Close()
	if cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(said.String(), "closed") {
		t.Errorf("%v: %s", cmd.ProcessState, said)
	}
}

func TestMonitoring(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clitest.Write(t, dir, "in.log", "keep\ndrop\nkeep\n")
	p := clitest.Start(t, dir, "--api.http.port", "0", "-e", `input { file { path => "in.log" start_position => "beginning" } }
		filter { if [message] == "drop" { drop { id => 'odd"id' } } } output { null {} }`)
	awaitSaid(t, p, "caught up")
	get := func(path string) []byte {
		reply, err := http.Get(regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(p.Stderr.String()) + path)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return body
	}
	type events struct{ In, Out int }
	var stats struct {
		Status    string
		Events    events
		Pipelines map[string]struct {
			Plugins map[string][]struct{ Events events }
		}
	}
	if err := json.Unmarshal(get("/"), &stats); err != nil || stats.Status != "green" || stats.Pipelines != nil {
		t.Errorf("%+v, %v", stats, err)
	}
	if err := json.Unmarshal(get("/_node/stats?pretty"), &stats); err != nil || stats.Events != (events{3, 2}) ||
		stats.Pipelines["main"].Plugins["filters"][0].Events != (events{1, 0}) {
		t.Errorf("%+v, %v", stats, err)
	}
	for _, want := range []string{`datastash_rows_dropped_total{pipeline="main"} 1`, `datastash_plugin_events_in_total{pipeline="main",kind="filter",name="drop",id="odd\"id"} 1`} {
		if metrics := string(get("/metrics")); !strings.Contains(metrics, want+"\n") {
			t.Errorf("no %s in\n%s", want, metrics)
		}
	}
}

func TestMonitoringWithAPassword(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clitest.Write(t, dir, "in.log", "a\n")
	args := []string{"--path.settings", dir, "-e", `input { file { path => "in.log" } } output { null {} }`}
	settings := "api.enabled: true\napi.http.port: 0\napi.auth.type: basic\napi.auth.basic.username: ops\n"
	clitest.Write(t, dir, "logstash.yml", settings)
	if r := clitest.Run(t, dir, "", args...); r.Status == 0 || !strings.Contains(r.Stderr, "api.auth.basic.password") {
		t.Errorf("without a password: status %d, %s", r.Status, r.Stderr)
	}

	clitest.Write(t, dir, "logstash.yml", settings+"api.auth.basic.password: s3cret\n")
	p := clitest.Start(t, dir, args...)
	awaitSaid(t, p, "caught up")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.Stderr.String())
	for user, want := range map[string]int{"": 401, "ops:@": 401, "ops:wrong@": 401, "other:s3cret@": 401, "ops:s3cret@": 200} {
		for _, path := range []string{"/", "/_node/stats", "/metrics"} {
			reply, err := http.Get("http://" + user + address + path)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(reply.Body)
			if reply.Body.Close(); reply.StatusCode != want || strings.Contains(string(body), "s3cret") {
				t.Errorf("%s as %q: %d, want %d: %s", path, user, reply.StatusCode, want, body)
			}
		}
	}
}
