package connectors_test

import (
	"bytes"
	"datastash/internal/testutil/clitest"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var persisted = []string{"-S", "queue.type=persisted", "-S", "path.queue=queue"}

func segments(dir string) []string {
	return must(filepath.Glob(filepath.Join(dir, "queue/*/*/*.queue")))
}

func queued(dir string) (all []byte) {
	for _, path := range segments(dir) {
		data, _ := os.ReadFile(path)
		all = append(all, data...)
	}
	return all
}

// strand leaves rows in the queue of an http input, as a crash does while the output is down.
func strand(t *testing.T, rows []string) (dir string) {
	dir = t.TempDir()
	r := serve(t, dir, httpInput("")+newGate(t).output, persisted...)
	for _, row := range rows {
		if status := post(r.addr, row); status != 200 {
			t.Fatalf("answered %d", status)
		}
	}
	r.crash()
	return dir
}

var draining = slices.Concat(persisted, []string{"-S", "queue.drain=true"})

func TestQueueDeliversWhatWasAnswered(t *testing.T) {
	t.Parallel()
	rows := numbered(0, 50)
	dir := strand(t, rows)
	r := serve(t, dir, httpInput("")+toLines, "-S", "path.queue=queue")
	r.stop()
	contains(t, r.Stderr.String(), "which this run does not read")
	for range 2 {
		r = serve(t, dir, httpInput("")+toJSON, draining...)
		r.stop()
		if got := r.lines(); len(got) != len(rows) || len(segments(dir)) > 0 {
			t.Fatalf("%d rows, and the segments %v", len(got), segments(dir))
		}
	}
	for i, line := range r.lines() {
		has(t, line, "message", `"`+rows[i]+`"`, "host", `"127.0.0.1"`, "headers.request_method", `"POST"`)
	}
}

func TestQueueWritesEachRowOnceAcrossCrashes(t *testing.T) {
	clitest.SkipIfShort(t, "kills and restarts the process")
	t.Parallel()
	dir, rows := t.TempDir(), numbered(0, 120_000)
	flags := slices.Concat(draining, []string{"-S", "queue.max_bytes=8mb"})
	var r *run
	for some := range slices.Chunk(rows, 30_000) {
		r = serve(t, dir, beatsInput("")+` filter { sleep { time => 0.01 every => 5000 } }`+toLines, flags...)
		must(beat(dial(t, "tcp", r.addr)).Send(beatRows(some)))
		r.crash()
	}
	r = serve(t, dir, beatsInput("")+toLines, flags...)
	r.stop()
	exactly(t, r.lines(), rows)
}

func TestQueueKeepsStreamsAndTheirParsing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := serve(t, dir, syslogInput(`codec => plain { charset => "ISO-8859-1" }`)+newGate(t).output, persisted...)
	send(t, r.addr, "<11>Feb  3 10:00:00 db cron: caf\xe9\n")
	fmt.Fprint(dial(t, "udp", r.addr), "<12>Feb  3 10:00:00 db cron: th\xe9")
	r.await("the queue", func() bool { return bytes.Contains(queued(dir), []byte("th\xe9")) })
	r.crash()
	r = serve(t, dir, syslogInput(`codec => plain { charset => "ISO-8859-1" }`)+toJSON, persisted...)
	rows := r.awaitLines(2)
	has(t, rows[0], "message", `"café"`, "priority", "11")
	has(t, rows[1], "message", `"thé"`, "priority", "12")
}

func TestQueueHoldsSendersBackWhenFull(t *testing.T) {
	t.Parallel()
	const limit = 64 << 10
	g, dir := newGate(t), t.TempDir()
	r := serve(t, dir, httpInput("")+g.output, slices.Concat(draining, []string{"-S", "queue.max_bytes=64kb"})...)
	rows, done := numbered(0, 100), make(chan struct{})
	var answered atomic.Int64
	go func() {
		defer close(done)
		for i := range rows {
			if rows[i] += strings.Repeat("x", 4000); post(r.addr, rows[i]) == 200 {
				answered.Add(1)
			}
		}
	}()
	r.await("a full queue", func() bool { return len(queued(dir)) > limit*7/8 })
	time.Sleep(300 * time.Millisecond)
	if size := len(queued(dir)); size > limit+1000 || answered.Load() > 16 {
		t.Errorf("the queue has %d bytes, and answered %d requests", size, answered.Load())
	}
	g.open()
	<-done
	r.stop()
	exactly(t, g.messages(), rows)
}

func TestQueueAfterHarmToItsFile(t *testing.T) {
	rows := numbered(0, 5)
	for _, c := range []struct {
		name    string
		harm    func([]byte) []byte
		want    []string
		damaged bool
	}{
		{"torn end", func(b []byte) []byte { return b[:len(b)-2] }, rows[:4], false},
		{"changed byte", func(b []byte) []byte { return bytes.Replace(b, []byte("row-2"), []byte("row-X"), 1) }, slices.Concat(rows[:2], rows[3:]), true},
		{"lost first line", func(b []byte) []byte { return b[5:] }, rows, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := strand(t, rows)
			os.WriteFile(segments(dir)[0], c.harm(queued(dir)), 0o600)
			r := serve(t, dir, httpInput("")+toLines, draining...)
			r.stop()
			exactly(t, r.lines(), c.want)
			kept := must(filepath.Glob(filepath.Join(dir, "queue/*/*/*.damaged")))
			if (len(kept) == 1) != c.damaged || strings.Contains(r.Stderr.String(), "damaged") != c.damaged {
				t.Errorf("kept %v:\n%s", kept, r.Stderr.String())
			}
		})
	}
}

func TestQueueRefusesANewerFormatAndASecondRun(t *testing.T) {
	t.Parallel()
	dir := strand(t, numbered(0, 1))
	first := serve(t, dir, httpInput("")+newGate(t).output, persisted...)
	contains(t, start(t, dir, httpInput("")+toLines, persisted...).Wait().Stderr, "cannot open the queue of http-1", "already running")
	first.crash()
	os.WriteFile(segments(dir)[0], bytes.Replace(queued(dir), []byte("queue 1"), []byte("queue 2"), 1), 0o600)
	contains(t, start(t, dir, httpInput("")+toLines, persisted...).Wait().Stderr, "has format 2")
}
