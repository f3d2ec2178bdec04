//go:build unix

package cluster_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"datastash/internal/connector/sqldb"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// gate makes Postgres hold the rows of the table t that meet a condition, until open is called.
func gate(t *testing.T, db *servers.Server, condition string) (open func()) {
	db.Query(t, `CREATE FUNCTION held() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
CREATE TRIGGER gate BEFORE INSERT ON t FOR EACH ROW WHEN (`+condition+`) EXECUTE FUNCTION held()`)
	address, _ := sqldb.ParseAddress(db.URL)
	keeper := sqldb.Open(address, nil)
	t.Cleanup(func() { keeper.Close() })
	if _, err := keeper.Query(t.Context(), "SELECT pg_advisory_lock(1)"); err != nil {
		t.Fatal(err)
	}
	return func() { keeper.Close() }
}

func awaitHeld(t *testing.T, db *servers.Server, sessions int) {
	t.Helper()
	clitest.Await(t, "workers at the gate", func() bool {
		time.Sleep(100 * time.Millisecond)
		return db.Query(t, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted") == fmt.Sprint(sessions)
	})
}

func TestKillOneWorkerAndFreezeAnother(t *testing.T) {
	s, db, data := newSite(t), servers.Postgres(t), newSample(60_000, 500, 1000)
	s.write("t.csv", data.text)
	// The table refuses two rows, and has no index that would hide a double.
	db.Query(t, "CREATE TABLE t (id int CHECK (id NOT IN (7, 20007)), note text, amount numeric)")
	// Each of three shards stands still well after its first commit.
	open := gate(t, db, "NEW.id IN (12000, 32000, 52000)")
	killed, frozen, last := s.worker(), s.worker(), s.worker()
	command := s.start("t.csv", "--to", db.URL, "--shard-size", "9MB")
	awaitHeld(t, db, 3)
	if db.Query(t, "SELECT count(*) > 10000 FROM t") != "t" {
		t.Fatal("the shards have not begun")
	}
	killed.Stop(os.Kill)
	frozen.Signal(syscall.SIGSTOP)
	open()

	r := wait(t, command)
	expect(t, r, 3, "60120 read, 59998 written, 60 dropped, 62 set aside")
	equal(t, strings.Count(last.Stderr.String(), "taking over"), 2)
	frozen.Signal(syscall.SIGCONT)
	awaitLog(t, frozen, "left to")
	equal(t, db.Query(t, "SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t"), "59998|59998|0|59999")
	rejects := s.rejects()
	equal(t, len(rejects), 62)
	equal(t, slices.DeleteFunc(rejects, func(r string) bool { return !strings.HasSuffix(r, "damaged,row") }), data.rejects)
	for _, log := range []string{r.Stderr, killed.Stderr.String(), frozen.Stderr.String(), last.Stderr.String()} {
		if strings.Contains(log, servers.Password) {
			t.Error(log)
		}
	}
}

// A client that froze in a COPY keeps its rows' places in a unique index.
func TestFrozenWorkerHoldsNoLock(t *testing.T) {
	s, db, data := newSite(t), servers.Postgres(t), newSample(3000, 10, 0)
	s.write("t.csv", data.text)
	db.Query(t, "CREATE TABLE t (id int PRIMARY KEY, note text, amount numeric); CREATE SEQUENCE visits")
	gate(t, db, "CASE WHEN NEW.id = 2500 THEN nextval('visits') = 1 END")
	frozen := s.worker()
	command := s.start("t.csv", "--to", db.URL)
	awaitHeld(t, db, 1)
	frozen.Signal(syscall.SIGSTOP)
	s.worker()
	expect(t, wait(t, command), 0, "3000 read, 3000 written")
	data.check(t, db.URL)
}

func TestUpsertEndsWithTheLastRow(t *testing.T) {
	s, db := newSite(t), servers.Postgres(t)
	for file, name := range []string{"a.csv", "b.csv"} {
		var text strings.Builder
		text.WriteString("id,turn,note\n")
		for turn := file * 20_000; turn < (file+1)*20_000; turn++ {
			fmt.Fprintf(&text, "%d,%d,%s\n", turn%1000, turn, strings.Repeat("x", 300))
		}
		s.write(name, text.String())
	}
	db.Query(t, "CREATE TABLE t (id int PRIMARY KEY, turn int, note text)")
	open := gate(t, db, "NEW.turn BETWEEN 30000 AND 35000")
	frozen := s.worker()
	command := s.start("a.csv", "b.csv", "--to", db.URL, "--table", "t", "--key", "id", "--shard-size", "1MB")
	awaitHeld(t, db, 1)
	frozen.Signal(syscall.SIGSTOP)
	open()
	s.worker()
	s.worker()
	expect(t, wait(t, command), 0, "40000 read, 40000 written")
	frozen.Signal(syscall.SIGCONT)
	awaitLog(t, frozen, "left to")
	equal(t, db.Query(t, "SELECT count(*), min(turn), max(turn) FROM t"), "1000|39000|39999")
}

func TestStalledWorker(t *testing.T) {
	s, data := newSite(t), newSample(10_000, 100, 0)
	var hung atomic.Bool
	release := make(chan struct{})
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("Range"), "bytes=15-") && !hung.Swap(true) {
			<-release
		}
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(data.text))
	}))
	defer files.Close()
	defer close(release)
	first, second := s.worker(), s.worker()
	expect(t, s.run(files.URL+"/t.csv", "--to", "out.db", "--shard-size", "256KB"), 0, "10000 read, 10000 written")
	if log := first.Stderr.String() + second.Stderr.String(); !strings.Contains(log, "nothing has moved") || !strings.Contains(log, "taking over") {
		t.Error(log)
	}
	data.check(t, s.path("out.db"))
}

func TestKeysSurviveARedo(t *testing.T) {
	for name, c := range map[string]struct {
		rows, batch int
		signal      os.Signal
	}{"rows": {1500, 0, syscall.SIGTERM}, "batches": {30_000, 7, os.Kill}, "batches handed back": {30_000, 50, syscall.SIGTERM}} {
		t.Run(name, func(t *testing.T) {
			s, data := newSite(t), newSample(c.rows, 20, 100)
			s.write("t.csv", data.text)
			first := s.worker()
			var mu sync.Mutex
			keys, repeats, stopped := map[int]string{}, 0, false
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, err := io.ReadAll(r.Body)
				if c.batch == 0 {
					body = fmt.Appendf(nil, "[%s]", body)
				}
				var rows []struct{ ID int }
				if err != nil || json.Unmarshal(body, &rows) != nil {
					return
				}
				mu.Lock()
				defer mu.Unlock()
				for _, row := range rows {
					if key, seen := keys[row.ID]; seen && key != r.Header.Get("Idempotency-Key") {
						t.Errorf("row %d came with two keys", row.ID)
					} else if seen {
						repeats++
					}
					keys[row.ID] = r.Header.Get("Idempotency-Key")
				}
				if !stopped && len(keys) > c.rows/10 {
					stopped = true
					first.Signal(c.signal)
				}
				if !stopped || repeats == 0 {
					time.Sleep(time.Millisecond) // the two attempts differ in pace
				}
			}))
			defer api.Close()
			command := s.start("t.csv", "--to", api.URL, "--batch-size", fmt.Sprint(c.batch))
			wait(t, first)
			s.worker()
			expect(t, wait(t, command), 3, s.summary("t.csv"))
			equal(t, s.rejects(), data.rejects)
			mu.Lock()
			defer mu.Unlock()
			if len(keys) != c.rows || repeats == 0 {
				t.Errorf("%d rows came, with %d repeats", len(keys), repeats)
			}
		})
	}
}

func TestInterruptAndContinue(t *testing.T) {
	s, db, data := newSite(t), servers.Postgres(t), newSample(40_000, 300, 0)
	s.write("t.csv", data.text)
	s.write("other.csv", "id\n1\n")
	db.Query(t, "CREATE TABLE t (id int, note text, amount numeric)")
	open := gate(t, db, "NEW.id = 9000")
	s.worker()
	command := s.start("t.csv", "--to", db.URL, "--shard-size", "1MB")
	awaitHeld(t, db, 1)
	other := s.start("other.csv", "--to", db.URL)
	awaitLog(t, other, "has 1 shard")
	command.Signal(os.Interrupt)
	awaitLog(t, command, "waiting for the workers to stop")
	open()
	r := wait(t, command)
	expect(t, r, 1, "interrupted", db.Query(t, "SELECT count(*) FROM t")+" written")
	expect(t, wait(t, other), 0, "1 written")
	expect(t, s.run("t.csv", "--to", db.URL, "--shard-size", "3MB"), 0, "continuing after line")
	data.check(t, db.URL)
}

func TestServerRestart(t *testing.T) {
	s, db, data := newSite(t), servers.Postgres(t), newSample(20_000, 100, 1500)
	s.write("t.csv", data.text)
	db.Query(t, "CREATE TABLE t (id int, note text, amount numeric)")
	open := gate(t, db, "NEW.id = 9000")
	s.worker()
	command := s.start("t.csv", "--to", db.URL, "--shard-size", "256KB")
	awaitHeld(t, db, 1)
	awaitLog(t, command, "shards")
	s.nats.Stop()
	open()
	s.nats.Start()
	expect(t, wait(t, command), 3, s.summary("t.csv"))
	data.check(t, db.URL)
	equal(t, s.rejects(), data.rejects)
}
