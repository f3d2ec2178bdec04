package import_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"datastash/internal/testutil/clitest"
)

func fixAndRerun(d database) {
	d.query("CREATE TABLE t (id INTEGER, n INTEGER CHECK (n < 100), note TEXT)")
	d.write("t.csv", "id,n,note\n1,1,a\n2,2,b,,4,x\n3,3,c\n4,400,d\n5,,5,e\n6,6,f\n7,700,g\n8,8,h\n")
	d.load(3, "4 written, 0 dropped, 4 set aside", "t.csv", "--rejects", "left.jsonl")
	d.load(3, "4 read, 0 written, 0 dropped, 4 set aside", "t.csv", "--rejects", "left.jsonl")
	if left := clitest.Read(d, d.dir, "left.jsonl"); strings.Count(left, "\n") != 4 {
		d.Errorf("the rejects are:\n%s", left)
	}
	d.load(3, "4 read, 1 written", "t.csv", "--repair")
	// An editor saves it with other line ends, delimiters and quotes. Row 7 is deleted, and row 9 is new.
	d.write("t.csv", "id;n;note\r\n1;1;\"a\"\r\n2;2;b\r\n3;3;c\r\n4;400;d\r\n5;5;e\r\n\r\n6;6;f\r\n8;8;h\r\n9;9;i\r\n")
	d.load(3, "2 written", "t.csv")
	d.write("fixed.csv", "id,n,note\n1,1,a\n2,2,b\n3,3,c\n4,4,d\n5,5,e\n6,6,f\n8,8,h\n9,9,i\n")
	d.load(0, "1 read, 1 written", "fixed.csv", "--table", "t")
	d.load(0, "already in the table (8 rows", "fixed.csv", "--table", "t")
	d.expect("SELECT id FROM t ORDER BY id", "1 2 3 4 5 6 8 9")

	d.write("fixed.csv", "id,n,note\n0,0,new\n1,1,a\n2,2,b\n")
	d.load(1, "such as line 3\n   hint: add --key COLUMNS to update rows by key, --mode replace to replace the table's rows, or --again", "fixed.csv", "--table", "t")
	d.write("fixed.csv", "Note,added,id,n\nnew,x,0,0\nb,y,2,2\n")
	d.load(1, "such as line 3", "fixed.csv", "--table", "t")
	d.expect("SELECT count(*) FROM t", "8")

	d.write("j.jsonl", "{\"id\":1}\n{\"id\":2\n{\"id\":3}\n")
	d.load(3, "2 written", "j.jsonl")
	d.write("j.jsonl", "{\"id\": 1}\n{\"id\": 2}\n{\"id\": 3}\n")
	d.load(0, "1 read, 1 written", "j.jsonl")
	d.expectNumbered("j", 3)
}

// retryManyRejects has more runs of rows than a manifest holds without pages.
func retryManyRejects(d database) {
	const n = 60_000
	format := func(isBad func(id int) bool) string {
		var b strings.Builder
		b.WriteString("id,n\n")
		for id := 1; id <= n; id++ {
			fmt.Fprintf(&b, "%d,%d%s\n", id, id, map[bool]string{true: "x"}[isBad(id)])
		}
		return b.String()
	}
	d.write("t.csv", format(func(id int) bool { return id%3 == 0 }))
	d.load(3, "40000 written", "t.csv", "--type", "n=integer")
	d.write("t.csv", format(func(id int) bool { return id%9 == 0 }))
	d.load(3, "20000 read, 13334 written", "t.csv", "--type", "n=integer")
	d.write("t.csv", format(func(int) bool { return false }))
	d.load(0, "6666 read, 6666 written", "t.csv", "--type", "n=integer")
	d.expectNumbered("t", n)
	d.write("t.csv", strings.ReplaceAll(format(func(int) bool { return false }), "\n", "\r\n"))
	d.load(0, "0 read", "t.csv")
	d.expect("SELECT count(*) FROM _datastash_progress WHERE kind = 'page'", "0")
}

func rerunUpsert(d database) {
	for _, status := range []string{"open", "closed", "open"} {
		d.write("t.csv", "id,status\n1,"+status+"\n")
		d.load(0, "1 written", "t.csv", "--key", "id")
		d.expect("SELECT status FROM t", status)
	}
	d.load(0, "already in the table", "t.csv", "--key", "id")

	// The corrected row alone is loaded, so a later source's update of row 2 stays.
	d.write("t.csv", "id,status\n1,a\n3,b,c\n2,d\n4,e\n")
	d.load(3, "3 written", "t.csv", "--key", "id")
	d.write("later.csv", "id,status\n2,later\n")
	d.load(0, "1 written", "later.csv", "--key", "id", "--table", "t")
	d.write("t.csv", "id,status\n1,a\n3,b\n2,d\n4,e\n")
	d.load(0, "1 read", "t.csv", "--key", "id")
	d.expect("SELECT status FROM t ORDER BY id", "a later b e")

	// It must not overwrite a later row with its key.
	d.write("t.csv", "id,status\n1,x\n3,first,try\n3,last\n4,y\n")
	d.load(3, "3 written", "t.csv", "--key", "id")
	d.write("t.csv", "id,status\n1,x\n3,first\n3,last\n4,y\n")
	d.load(0, "0 set aside", "t.csv", "--key", "id")
	d.expect("SELECT status FROM t WHERE id = 3", "last")

	d.write("a.csv", "id,name\n1,Ann\n")
	d.write("b.csv", "id,status\n4,z\n")
	d.load(0, "2 written", "a.csv", "b.csv", "--key", "id", "--table", "t")
	d.expect("SELECT concat_ws('|', name, status) FROM t WHERE id IN (1, 4) ORDER BY id", "Ann|x z")

	d.write("codes.csv", "code,n\n1.1,1\n1.10,2\n")
	d.load(0, "code (text)", "codes.csv", "--key", "code")
	d.expect("SELECT code FROM codes ORDER BY n", "1.1 1.10")
	d.write("whole.csv", "code,n\n1,1\n")
	d.load(0, "code (integer)", "whole.csv", "--key", "code")
	d.write("whole.csv", "code,n\n1.1,1\n1.10,2\n2,3\n3,4\n4,5\n")
	d.load(3, "3 written, 0 dropped, 2 set aside", "whole.csv", "--key", "code")
}

func forgetEmptiedTable(d database) {
	d.write("t.csv", numbered(6))
	d.write("other.csv", "id,note\n7,x\n")
	for _, statements := range [][]string{nil, {"DELETE FROM t"}, {"DROP TABLE t", "CREATE TABLE t (id INTEGER, note TEXT)"}, {"DROP TABLE t"}} {
		for _, statement := range statements {
			d.query(statement)
		}
		d.load(0, "1 written", "other.csv", "--table", "t")
		d.load(0, "6 written", "t.csv")
		d.expectNumbered("t", 7)
	}
	d.query("DELETE FROM t WHERE id = 1")
	d.load(0, "already in the table", "t.csv")
	d.query("DELETE FROM t WHERE id < 7")
	d.load(1, "the table now has only 1 row", "t.csv")
}

func replaceRows(d database) {
	d.query("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER CHECK (n < 100))")
	d.query("CREATE VIEW v AS SELECT id FROM t")
	d.write("old.csv", "id,n\n1,1\n2,2\n")
	d.load(0, "2 written", "old.csv", "--table", "t")
	d.write("t.csv", "id,n\n2,20\n3,300\n4,40\n")
	d.load(1, "0 written", "t.csv", "--mode", "replace", "--max-errors", "0")
	d.write("bad.csv", "id,n\n3,300\n")
	d.load(1, "keeps its old rows", "bad.csv", "--table", "t", "--mode", "replace")
	d.expect("SELECT id FROM v ORDER BY id", "1 2")
	for range 2 {
		d.load(3, "2 written", "t.csv", "--mode", "replace")
		d.expect("SELECT id FROM v ORDER BY id", "2 4")
	}
	d.write("t.csv", "id,n\n2,20\n3,30\n4,40\n")
	d.load(0, "1 read, 1 written", "t.csv")
	d.load(3, "1 written", "old.csv", "--table", "t") // its history went with its rows
	d.load(2, "--mode upsert needs --key", "t.csv", "--mode", "upsert")
	d.load(2, "takes no --key", "t.csv", "--mode", "append", "--key", "id")
	if d.server != nil {
		d.query("CREATE TABLE child (id INTEGER, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)")
		d.load(1, "rows of the table child", "t.csv", "--mode", "replace")
	}
}

func killReplace(d database) {
	const n = 100_000
	d.write("t.csv", numbered(5))
	d.load(0, "5 written", "t.csv")
	// The first row is rejected, which shows on standard error that the load is under way.
	d.write("t.csv", strings.Replace(numbered(n), "\n1,", "\ndamaged\n1,", 1))
	for _, isKilled := range []bool{true, false} {
		p := clitest.Start(d, d.dir, "import", "t.csv", "--to", d.url, "--mode", "replace")
		clitest.Await(d, "the first delivery", func() bool { return strings.Contains(p.Stderr.String(), "set aside:") })
		if isKilled {
			p.Stop(os.Kill)
		}
		clitest.Await(d, "the old or the new rows", func() bool {
			count := d.query("SELECT count(*) FROM t")
			if count != "5" && count != fmt.Sprint(n) {
				d.Fatalf("a reader sees %s rows", count)
			}
			return isKilled || count != "5"
		})
		if !isKilled {
			p.Wait()
		}
	}
	d.expectNumbered("t", n)
}

func limitRejects(d database) {
	d.query("CREATE TABLE t (id INTEGER, n INTEGER CHECK (n < 100))")
	d.write("t.csv", "id,n\n1,1\n2,2,2\n3,x\n4,4\n5,5\n6,6\n7,7\n8,8\n9,9\n10,10\n")
	d.load(1, "t.csv:3: ", "t.csv", "--max-errors", "0")
	d.load(1, "2 rows would be set aside, which exceeds --max-errors 10%; nothing was written", "t.csv", "--max-errors", "10%", "--type", "n=integer")
	d.expect("SELECT count(*) FROM t", "0")
	d.load(3, "8 written", "t.csv", "--max-errors", "20%", "--type", "n=integer")
	d.write("u.csv", "id,n\n11,100\n12,200\n13,13\n")
	d.load(1, "2 rows set aside, which exceeds --max-errors 1", "u.csv", "--table", "t", "--max-errors", "1")
	d.load(3, "2 read, 0 written", "u.csv", "--table", "t", "--max-errors", "2")
	d.load(2, "such as 10 or 0.5%", "u.csv", "--max-errors", "some")
}

func TestFixAndRerunToAPI(t *testing.T) {
	var mu sync.Mutex
	var bodies []string
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(string(body), "invalid") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		} else {
			bodies = append(bodies, string(body[6:7]))
		}
	}))
	defer api.Close()
	d := database{T: t, dir: t.TempDir(), url: api.URL}
	for _, step := range []struct {
		text, flag, expectedIDs string
		expectedStatus          int
	}{
		{"1,a\n2,b,c\n3,invalid\n4,d\n", "", "14", 3},
		{"1,a\n2,b\n3,invalid\n4,d\n", "", "2", 3},
		{"1,a\n2,b\n3,c\n4,d\n5,e\n", "", "35", 0},
		{"1,a\n2,b\n3,c\n4,d\n5,e\n", "", "", 0},
		{"1,a\n2,b\n3,c\n4,d\n5,e\n6,f\n", "", "6", 0},
		{"1,a\n2,changed\n", "", "", 1},
		{"1,a\n2,changed\n", "--again", "12", 0},
		{"7,g\n8,h\n", "", "78", 0},
	} {
		d.write("t.csv", "id,v\n"+step.text)
		d.load(step.expectedStatus, "", strings.Fields("t.csv "+step.flag)...)
		mu.Lock()
		if ids := strings.Join(slices.Sorted(slices.Values(bodies)), ""); ids != step.expectedIDs {
			t.Errorf("%q: the API got the rows %q, expected %q", step.text, ids, step.expectedIDs)
		}
		bodies = nil
		mu.Unlock()
	}
}

func TestDefaultTableOfDatedFiles(t *testing.T) {
	d := database{T: t, dir: t.TempDir()}
	d.url = d.dir + "/test.db"
	for i, name := range []string{"Sales_2027-01-07.csv", "Sales_2027-01-08.csv", "orders20270108T0230_eu.csv", "part-1.csv", "part-2.csv", "stock/2027-01-08.csv"} {
		os.MkdirAll(d.dir+"/stock", 0o777)
		d.write(name, fmt.Sprintf("id\n%d\n", i))
	}
	for arguments, expected := range map[string]string{
		"Sales_*.csv": "sales", "Sales_2027-01-07.csv Sales_2027-01-08.csv": "sales", "Sales_2027-01-07.csv": "sales_2027_01_07",
		"orders*_eu.csv": "orders_eu", "o*.csv": "orders_eu", "part-1.csv part-2.csv": "part_1", "part-[12].csv": "part", "stock/*.csv": "stock",
	} {
		d.load(0, "table: "+expected+"\n", strings.Fields(arguments)...)
	}
}
