package hub_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"datastash/internal/connector/sqldb"
	pages "datastash/internal/server/hub"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

const manyRows = 100_000

// heldImport is an import of manyRows and two damaged rows. It stands still early
// on, at an id that an open transaction has taken, until release is called.
type heldImport struct {
	*hub
	db      *servers.Server
	job     pages.Job
	upload  string
	release func()
}

func holdImport(t *testing.T) *heldImport {
	db := servers.Postgres(t)
	address, _ := sqldb.ParseAddress(db.URL)
	holder := sqldb.Open(address, nil)
	t.Cleanup(func() { holder.Close() })
	for _, sql := range []string{"CREATE TABLE t (id int UNIQUE, name text)", "BEGIN", fmt.Sprintf("INSERT INTO t VALUES (%d)", manyRows/5)} {
		if _, err := holder.Query(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	var text strings.Builder
	text.WriteString("id,name\n")
	for id := range manyRows {
		if fmt.Fprintf(&text, "%d,%s\n", id, strings.Repeat("oak ", 80)); id == 10 || id == manyRows-10 {
			text.WriteString("damaged\n")
		}
	}
	h := &heldImport{hub: serve(t, "--db", db.URL), db: db, release: func() { holder.Close() }}
	h.upload = h.hub.upload("t.csv", text.String())
	h.job = get[pages.Job](h.hub, "POST "+h.upload+"/import", "{}")
	clitest.Await(t, "the first rows", func() bool { return get[pages.Job](h.hub, "GET /api/jobs/"+h.job.ID, "").Written > 0 })
	return h
}

func (h *heldImport) rows() string {
	return strings.TrimSpace(h.db.Query(h.t, "SELECT count(*) FROM t"))
}

func TestWatchAndCancel(t *testing.T) {
	t.Parallel()
	h, b := holdImport(t), openBrowser(t)
	b.do(chromedp.Navigate(h.url + "/#/jobs/" + h.job.ID))
	b.see(".badge", "Running")
	b.see("#latest", "oak oak")
	b.inspect("running")
	b.press("#cancel", kb.Enter)
	b.see("main header", "Cancell") // "Cancelling" or "Cancelled"
	// Nothing shows when a worker that is held up has learnt of it.
	time.Sleep(3 * time.Second)
	h.release()
	b.see(".badge", "Cancelled")
	if h.rows() == fmt.Sprint(manyRows) {
		t.Error("the import went on")
	}
	// The same file adds the rest. A row that came twice would be set aside.
	if rest := h.load(h.upload, "{}"); rest.State != "done" || rest.SetAside != 1 {
		t.Error(outcome(rest))
	}
	equal(t, h.rows(), fmt.Sprint(manyRows))
}

func TestJobsSurviveARestart(t *testing.T) {
	for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			h := holdImport(t)
			h.Signal(signal)
			h.release()
			h.Wait()
			h.hub = serveIn(t, h.dir, "--db", h.db.URL)
			equal(t, outcome(h.finish(h.job)), fmt.Sprintf("done: %d written, 2 set aside", manyRows))
			equal(t, h.rows(), fmt.Sprint(manyRows))
			equal(t, strings.Count(h.do("GET /api/jobs/"+h.job.ID+"/rejects", "").body, `"raw":"damaged"`), 2)
			equal(t, len(get[[]pages.Job](h.hub, "GET /api/jobs", "")), 1)
		})
	}
}

func TestImportsRunOnWorkers(t *testing.T) {
	t.Parallel()
	nats, db, shared := servers.NATS(t), servers.Postgres(t), t.TempDir()
	h := serve(t, "--db", db.URL, "--nats", nats.URL, "--uploads", shared)
	job := get[pages.Job](h, "POST "+h.upload("t.csv", "id,name\n1,Oak\n2\n3,Ash\n")+"/import", "{}")
	equal(t, job.State, "queued")
	clitest.Start(t, t.TempDir(), "worker", "--nats", nats.URL, "--root", shared)
	equal(t, outcome(h.finish(job)), "done: 2 written, 1 set aside")
	equal(t, strings.TrimSpace(db.Query(t, "SELECT name FROM t ORDER BY id")), "Oak\nAsh")
	h.want(200, `"raw":"2"`, "GET /api/jobs/"+job.ID+"/rejects", "")
}
