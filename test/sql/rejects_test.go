package sql

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"datastash/internal/testutil/clitest"
)

const (
	rejectTestRows     = 150_000
	rejectInterval     = 500
	createCheckedTable = "CREATE TABLE t (id BIGINT, amount BIGINT CHECK (amount > 0), note TEXT)"
)

// writeFaultyRows writes in.csv. In each rejectInterval rows, one is too wide
// and one violates the table's constraint.
func (d database) writeFaultyRows(directory string) {
	var text strings.Builder
	text.WriteString("id,amount,note\n")
	for id := range rejectTestRows {
		switch id % rejectInterval {
		case 200:
			fmt.Fprintf(&text, "%d,1,too,wide\n", id)
		case 400:
			fmt.Fprintf(&text, "%d,-1,refused\n", id)
		default:
			fmt.Fprintf(&text, "%d,1,n%060d\n", id, id)
		}
	}
	clitest.Write(d, directory, "in.csv", text.String())
	d.query(createCheckedTable)
}

// readDefaultRejects returns the text of the largest rejects file in the state directory. A run
// that retries the rejected rows has a file of its own.
func (d database) readDefaultRejects(directory string) (text string) {
	paths, err := filepath.Glob(filepath.Join(directory, ".state", "datastash", "rejects", "*"))
	d.must(err)
	for _, path := range paths {
		if other := clitest.Read(d, "", path); len(other) > len(text) {
			text = other
		}
	}
	return text
}

// expectRejectsOnce kills the command each time that it has saved rejects, which
// precedes the commit of their rows.
func (d database) expectRejectsOnce(args ...string) {
	directory := d.TempDir()
	d.writeFaultyRows(directory)
	for range 4 {
		size := len(d.readDefaultRejects(directory))
		process := clitest.Start(d, directory, args...)
		clitest.Await(d, "more rejects, or the exit", func() bool {
			select {
			case <-process.Done:
				return true
			default:
				return len(d.readDefaultRejects(directory)) > size
			}
		})
		process.Stop(os.Kill)
	}
	var rejects string
	for range 2 {
		if result := clitest.Run(d, directory, "", args...); result.Status != 0 && result.Status != 3 {
			d.Fatal(result.Stderr)
		}
		if rejects == "" || args[0] != "import" {
			rejects = d.readDefaultRejects(directory)
		}
	}
	const rejectCount = 2 * rejectTestRows / rejectInterval
	d.expect("SELECT count(*), count(DISTINCT id) FROM t", fmt.Sprintf("%d|%[1]d", rejectTestRows-rejectCount))
	lines := regexp.MustCompile(`"line":\d+`).FindAllString(rejects, -1)
	distinct := map[string]bool{}
	for _, line := range lines {
		distinct[line] = true
	}
	if len(lines) != rejectCount || len(distinct) != rejectCount {
		d.Errorf("%d rejects, %d distinct, expected %d", len(lines), len(distinct), rejectCount)
	}
}

func init() {
	scenarios["rejects of the sql output appear once after kills"] = func(d database) {
		d.expectRejectsOnce("--once", "-e", fmt.Sprintf(`input { file { path => "in.csv" } } filter { csv { autodetect_column_names => true } }
			output { sql { url => %q table => "t" fields => ["id", "amount", "note"] } }`, d.url))
	}

	scenarios["rejects of an import appear once after kills"] = func(d database) {
		d.expectRejectsOnce("import", "in.csv", "--to", d.url, "--table", "t")
	}

	scenarios["a failed import counts only committed rows"] = func(d database) {
		directory := d.TempDir()
		clitest.Write(d, directory, "in.csv", "id,amount,note\n"+strings.Repeat("1,1,"+strings.Repeat("n", 60)+"\n", 100_000)+"2,-1,refused\n")
		for _, flags := range [][]string{{"--on-error", "fail"}, {"--rejects", "in.csv/rejects"}} {
			d.query(createCheckedTable)
			result := clitest.Run(d, directory, "", append([]string{"import", "in.csv", "--to", d.url, "--table", "t"}, flags...)...)
			written := 0
			if match := regexp.MustCompile(`(-?\d+) written`).FindStringSubmatch(result.Stderr); match != nil {
				written, _ = strconv.Atoi(match[1]) // the pattern admits only integers
			}
			if added := d.count(); result.Status != 1 || written != added {
				d.Errorf("%v: %d rows were added, status %d: %s", flags, added, result.Status, result.Stderr)
			}
			d.query("DROP TABLE t")
			d.query("DROP TABLE _datastash_progress")
		}
	}
}
