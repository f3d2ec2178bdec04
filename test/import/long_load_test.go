package import_test

import (
	"fmt"
	"strings"

	"datastash/internal/testutil/clitest"
)

// These files are long enough for Postgres to take several deliveries in one COPY.
const longLoad = 120_000

// writeLong writes numbered rows, with a blank and a damaged one after each 10,000.
func (d database) writeLong() {
	var b strings.Builder
	b.WriteString("id,note\n")
	for i := range longLoad {
		if i%10_000 == 5000 {
			b.WriteString("\n1,2,damaged\n")
		}
		fmt.Fprintf(&b, "%d,%s\n", i+1, strings.Repeat("word ", 20))
	}
	d.write("t.csv", b.String())
}

func (d database) expectRejects(n int) {
	d.Helper()
	if got := strings.Count(clitest.Read(d, d.dir, "left.jsonl"), "\n"); got != n {
		d.Errorf("%d rows are in the rejects, want %d", got, n)
	}
}

func refusedMidway(d database) {
	d.writeLong()
	// We refuse the row that is no number, and the server the other two.
	d.write("t.csv", strings.Replace(clitest.Read(d, d.dir, "t.csv"), "\n60000,", "\nnone,a\n60000,", 1))
	d.query("CREATE TABLE t (id BIGINT CHECK (id NOT IN (90000, 119999)), note TEXT)")
	d.load(3, "120025 read, 119998 written, 12 dropped, 15 set aside", "t.csv", "--rejects", "left.jsonl")
	d.expect("SELECT concat_ws('|', count(*), count(DISTINCT id)) FROM t", "119998|119998")
	d.expectRejects(15)
	d.load(3, "skipping the 119,998 rows loaded before, and retrying the 15 set aside", "t.csv")
}

func lostCommit(d database) {
	if d.server == nil {
		d.Skip("there is no connection to lose")
	}
	for _, arrives := range []bool{true, false} {
		d.dir = d.TempDir()
		d.writeLong()
		d.query("DROP TABLE IF EXISTS t")
		relayed := d
		relayed.url = d.server.LoseCommit(d, d.url, 4, arrives)
		relayed.load(3, "120024 read, 120000 written, 12 dropped, 12 set aside", "t.csv", "--rejects", "left.jsonl")
		d.expectNumbered("t", longLoad)
		d.expectRejects(12)
	}
}

func restarted(d database) {
	if d.server == nil {
		d.Skip("there is no server")
	}
	const n = 600_000
	d.write("t.csv", numbered(n))
	d.query("CREATE TABLE t (id BIGINT, note TEXT)")
	p := clitest.Start(d, d.dir, "import", "t.csv", "--to", d.url)
	clitest.Await(d, "rows", func() bool { return d.query("SELECT count(*) FROM t") != "0" })
	d.server.Restart()
	if r := p.Wait(); r.Status != 0 || !strings.Contains(r.Stderr, "600000 read, 600000 written") {
		d.Errorf("status %d:\n%s", r.Status, r.Stderr)
	}
	d.expectNumbered("t", n)
}

func takenOver(d database) {
	if !strings.HasPrefix(d.url, "postgres") {
		d.Skip("only Postgres takes rows before it commits")
	}
	d.writeLong()
	// Near the end, the progress changes as if another import had moved it on.
	d.query(`CREATE TABLE t (id BIGINT, note TEXT);
		CREATE FUNCTION take() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN UPDATE _datastash_progress SET serial = serial + 1; RETURN NEW; END';
		CREATE TRIGGER take BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 119999) EXECUTE FUNCTION take()`)
	r := clitest.Run(d, d.dir, "", "import", "t.csv", "--to", d.url)
	written := " read, " + d.query("SELECT count(*) FROM t") + " written"
	if r.Status != 1 || !strings.Contains(r.Stderr, "has taken over") || !strings.Contains(r.Stderr, written) {
		d.Errorf("want status 1 and %q, got %d:\n%s", written, r.Status, r.Stderr)
	}
}
