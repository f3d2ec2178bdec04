package sql

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "databases.md") }

// writeRows makes a file of the ids from first up to end. Each 1,000th row has
// an amount that is no number.
func (d database) writeRows(dir, name string, first, end int) {
	var text strings.Builder
	text.WriteString("id,amount,note\n")
	for id := first; id < end; id++ {
		amount := strconv.Itoa(id % 7)
		if id%1000 == 999 {
			amount = "many"
		}
		fmt.Fprintf(&text, "%d,%s,\"two\nlines %60d\"\n", id, amount, id)
	}
	clitest.Write(d, dir, name, text.String())
}

func (d database) count() int {
	n, err := strconv.Atoi(d.query("SELECT count(*) FROM t"))
	d.must(err)
	return n
}

func init() {
	scenarios["the sql output is exactly once from files"] = func(d database) {
		dir := d.TempDir()
		d.writeRows(dir, "a.csv", 0, 20_000)
		d.writeRows(dir, "b.csv", 20_000, 40_000)
		d.query("CREATE TABLE t (id BIGINT, amount BIGINT, note TEXT)")
		config := fmt.Sprintf(`input { file { path => "%s" start_position => "beginning" sincedb_path => "positions" } }
			filter { csv { autodetect_column_names => true } }
			output { sql { url => %q table => "t" fields => ["id", "amount", "note"] } }`, filepath.ToSlash(filepath.Join(dir, "*.csv")), d.url)
		run := []string{"--once", "--rejects", "rejects", "-e"}
		const slow = `filter { sleep { time => 0.02 every => 300 } }`

		var stale string
		for round := range 5 {
			before, p := d.count(), clitest.Start(d, dir, append(run, config+slow)...)
			clitest.Await(d, "more rows", func() bool { return d.count() > before || before == 39_960 })
			if round == 3 && d.server != nil {
				d.server.Stop()
				p.Stop(os.Kill)
				d.server.Start()
				continue
			}
			time.Sleep(rand.N(30 * time.Millisecond))
			if p.Stop(os.Kill); round == 0 {
				stale = clitest.Read(d, dir, "positions")
			}
			if round == 0 && d.count() == 39_960 {
				d.Error("the run ended before it was killed")
			}
		}
		// A kill between a commit and the saving of its position is rare, so old positions stand in for it.
		clitest.Run(d, dir, "", append(run, config)...)
		d.expect("SELECT count(*), count(DISTINCT id) FROM t", "39960|39960")
		clitest.Write(d, dir, "positions", stale)
		clitest.Run(d, dir, "", append(run, config)...)
		d.expect("SELECT count(*), count(DISTINCT id) FROM t WHERE id < 20000", "19980|19980")
		rejects := clitest.Read(d, dir, "rejects")
		for id := 999; id < 40_000; id += 1000 {
			if !strings.Contains(rejects, fmt.Sprintf(`"raw":"%d,many`, id)) {
				d.Errorf("the row %d was not set aside", id)
			}
		}
	}
}
