package import_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xuri/excelize/v2"

	"datastash/internal/testutil/clitest"
)

func runImport(t testing.TB, directory string, status int, args ...string) clitest.Result {
	t.Helper()
	r := clitest.Run(t, directory, "", append([]string{"import"}, args...)...)
	if r.Status != status {
		t.Fatalf("%v: got status %d, expected %d:\n%s", args, r.Status, status, r.Stderr)
	}
	return r
}

func exportQuery(d database) {
	d.query("CREATE TABLE s (id INTEGER, zip VARCHAR(9), iso VARCHAR(10), day DATE, amount DECIMAL(12,2), blank INTEGER)")
	d.query(`INSERT INTO s VALUES (1, '12345', '2024-03-01', '2024-03-01', 10.25, NULL), (2, '99999', NULL, NULL, 0.75, NULL)`)
	const expected = `{"id":1,"zip":"12345","iso":"2024-03-01","day":"2024-03-01","amount":10.25,"blank":null}` + "\n" +
		`{"id":2,"zip":"99999","iso":null,"day":null,"amount":0.75,"blank":null}` + "\n"
	r := runImport(d, d.dir, 0, d.url, "--query", "SELECT * FROM s ORDER BY id", "--to", "-")
	if r.Stdout != expected || !strings.Contains(r.Stderr, "id (integer), zip (text), iso (text), day (date), amount (decimal), blank (integer)") {
		d.Errorf("got\n%s%s", r.Stdout, r.Stderr)
	}
	copied := database{T: d.T, dir: d.dir, url: filepath.Join(d.dir, "copy.db")}
	copied.load(0, "2 written", d.url, "--source-table", "s")
	copied.load(0, "already in the table", d.url, "--source-table", "s")
	copied.load(0, "0 written", d.url, "--query", "SELECT * FROM s WHERE id > 9", "--table", "empty")
	copied.expect("SELECT type FROM pragma_table_info('empty') WHERE name IN ('zip', 'day')", "TEXT DATE")
	copied.load(1, "missing", d.url, "--query", "SELECT * FROM missing")
	copied.load(2, "needs --query SQL", d.url)
	for _, statement := range []string{"DELETE FROM s", "DROP TABLE s"} {
		runImport(d, d.dir, 1, d.url, "--query", statement, "--to", "-")
	}
	d.expect("SELECT count(*) FROM s", "2")
}

func loadIncrementally(d database) {
	d.query("CREATE TABLE s (id INTEGER, day DATE, n INTEGER)")
	copied := database{T: d.T, dir: d.dir, url: filepath.Join(d.dir, "copy.db")}
	copied.query("CREATE TABLE t (id INTEGER, day DATE, n INTEGER CHECK (n > 0))")
	flags := []string{d.url, "--query", "SELECT * FROM s WHERE day > :last_value ORDER BY day, id", "--incremental", "day", "--table", "t"}
	for _, step := range []struct {
		statement, expectedSummary string
		expectedStatus             int
	}{
		{"", "0 read", 0},
		{"INSERT INTO s VALUES (1, '2027-01-01', 1), (3, '2027-01-02', 1)", "2 read, 2 written", 0},
		{"", "1 read, 0 written, 1 dropped", 0},
		{"INSERT INTO s VALUES (2, '2027-01-02', 1)", "2 read, 1 written, 1 dropped", 0}, // late, with the last value
		{"INSERT INTO s VALUES (4, '2027-01-03', 0), (5, '2027-01-04', 1)", "1 written, 2 dropped, 1 set aside", 3},
		{"UPDATE s SET n = 1 WHERE id = 4", "1 written, 2 dropped, 0 set aside", 0},
		{"INSERT INTO s VALUES (6, '2027-01-05', 1)", "2 read, 1 written", 0},
	} {
		if step.statement != "" {
			d.query(step.statement)
		}
		copied.load(step.expectedStatus, step.expectedSummary, flags...)
	}
	copied.expectNumbered("t", 6)
	copied.query("DELETE FROM t")
	copied.load(0, "6 written", flags...)
	copied.load(0, "6 written", d.url, "--source-table", "s", "--incremental", "id")
	copied.load(0, "1 read, 0 written", d.url, "--source-table", "s", "--incremental", "id")
	d.query("CREATE TABLE events (id INTEGER, at TIMESTAMP)")
	for id := range 3 {
		d.query(fmt.Sprintf("INSERT INTO events VALUES (%d, '2027-01-08 1%[1]d:00:00')", id))
		copied.load(0, " 1 written", d.url, "--source-table", "events", "--incremental", "at")
	}
	copied.load(1, ":last_value", d.url, "--query", "SELECT * FROM s", "--incremental", "id")
}

func TestIncrementalURL(t *testing.T) {
	var rowCount, receivedCount atomic.Int64
	var lastQuery atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			receivedCount.Add(1)
			return
		}
		since := r.URL.Query().Get("since")
		lastQuery.Store(since)
		rows := []map[string]any{}
		for id := range rowCount.Load() {
			if at := fmt.Sprintf("2027-01-08T10:0%d:00+01:00", id/2); at >= since {
				rows = append(rows, map[string]any{"id": id, "at": at})
			}
		}
		json.NewEncoder(w).Encode(rows)
	}))
	defer api.Close()
	for _, to := range []string{"test.db", api.URL} {
		directory := t.TempDir()
		previous := int64(0)
		for _, count := range []int64{0, 3, 3, 4, 7} {
			rowCount.Store(count)
			r := runImport(t, directory, 0, api.URL+"/events?since={last_value:2000}", "--incremental", "at", "--to", to)
			if !strings.Contains(r.Stderr, fmt.Sprintf(" %d written", count-previous)) {
				t.Errorf("%d rows after %d:\n%s", count, previous, r.Stderr)
			}
			previous = count
		}
		if since := lastQuery.Load(); since != "2027-01-08T10:01:00+01:00" {
			t.Errorf("the last request has since=%s", since)
		}
	}
	if receivedCount.Load() != 7 {
		t.Errorf("the API got %d rows, expected 7", receivedCount.Load())
	}
}

func TestFileFormatsRoundTrip(t *testing.T) {
	directory := t.TempDir()
	clitest.Write(t, directory, "in.csv", "id,zip,day,at,amount,ok,note,long\n"+
		"1,01234,2024-03-01,2024-03-01T10:00:05,12.25,true,\"a\tb, \"\"c\"\"\n_x0041_ <&>\",1234567890123456789\n2,,,,,,Zoë,\n")
	expected := runImport(t, directory, 0, "in.csv", "--to", "-").Stdout
	for _, name := range []string{"out.xlsx", "out.tsv", "out.json", "out.ndjson", "out.TSV.gz", "out.json.zst", "out.csv.zst"} {
		runImport(t, directory, 0, "in.csv", "--to", name)
		runImport(t, directory, 1, "in.csv", "--to", name)
		if actual := runImport(t, directory, 0, name, "--to", "-").Stdout; actual != expected {
			t.Errorf("%s is read back as\n%s, expected\n%s", name, actual, expected)
		}
	}
	runImport(t, directory, 0, "in.csv", "--to", "out.parquet", "--compression", "zstd")
	actual := runImport(t, directory, 0, "out.parquet", "--to", "-").Stdout
	if actual != expected || !strings.Contains(clitest.Read(t, directory, "out.parquet"), "\x28\xB5\x2F\xFD") {
		t.Errorf("out.parquet has no zstd frame, or is read back as\n%s", actual)
	}
	runImport(t, directory, 0, "in.csv", "--to", "none.json", "--where", "[id] > 2")
	if text := clitest.Read(t, directory, "none.json"); !json.Valid([]byte(text)) {
		t.Errorf("a file without rows is %q", text)
	}
}

func TestWorkbookCells(t *testing.T) {
	directory := t.TempDir()
	clitest.Write(t, directory, "in.csv", "n,long,text,day,old\n1.5,1234567890123456,=1+1,2024-03-01,1850-01-01\n2,3,bell\a,2024-03-02,1850-01-02\n")
	if r := runImport(t, directory, 3, "in.csv", "--to", "out.xlsx"); !strings.Contains(r.Stderr, "in.csv:3: set aside: column text") {
		t.Error(r.Stderr)
	}
	book, err := excelize.OpenFile(filepath.Join(directory, "out.xlsx"))
	if err != nil {
		t.Fatal(err)
	}
	for cell, isText := range map[string]bool{"A2": false, "B2": true, "C2": true, "D2": false, "E2": true} {
		if cellType, _ := book.GetCellType("Sheet1", cell); (cellType == excelize.CellTypeInlineString) != isText {
			t.Errorf("%s has the type %d", cell, cellType)
		}
	}
	clitest.Write(t, directory, "long.csv", "id\n"+strings.Repeat("1\n", excelize.TotalRows))
	r := runImport(t, directory, 1, "long.csv", "--to", "long.xlsx")
	if _, err := os.Stat(filepath.Join(directory, "long.xlsx")); err == nil || !strings.Contains(r.Stderr, "at most 1048575 rows") {
		t.Error(r.Stderr)
	}
}

func TestSeveralSheets(t *testing.T) {
	d := database{T: t, dir: t.TempDir()}
	d.url = filepath.Join(d.dir, "test.db")
	book := excelize.NewFile() // whose first sheet stays empty
	for _, sheet := range []struct {
		name string
		rows [][]any
	}{
		{"Jan", [][]any{{"id", "amount"}, {1, 10}, {2, 20}}},
		{"Staff List", [][]any{{"name", "age", "city"}, {"Ann", 41, "Oslo"}}},
		{"Feb", [][]any{{"Amount", "ID"}, {30, 3}}},
		{"Secret", [][]any{{"id", "amount"}, {9, 90}}},
	} {
		book.NewSheet(sheet.name)
		for i, row := range sheet.rows {
			d.must(book.SetSheetRow(sheet.name, fmt.Sprint("A", i+1), &row))
		}
	}
	d.must(book.SetSheetVisible("Secret", false))
	d.must(book.SaveAs(filepath.Join(d.dir, "book.xlsx")))
	for range 2 {
		d.load(0, "skipping the hidden sheets Secret", "book.xlsx", "--sheet", "*")
		d.expectNumbered("jan", 3)
		d.expect("SELECT name FROM staff_list", "Ann")
	}
	d.load(0, "table: jan", "book.xlsx", "--sheet", "jan", "--sheet", "Feb")
	d.load(0, "3 written", "book.xlsx", "--sheet", "jan", "--sheet", "Feb", "--sheet", "2", "--table", "months")
	d.load(0, "table: months_staff_list", "book.xlsx", "--sheet", "*", "--table", "months")
	d.expectNumbered("months", 3)
	d.expect("SELECT count(*) FROM sqlite_schema WHERE name = 'months_jan'", "0")
	d.load(2, "book.xlsx[Staff List]: --key", "book.xlsx", "--sheet", "*", "--table", "x", "--key", "id")
	d.load(0, "table: x_staff_list", "book.xlsx", "--sheet", "*", "--table", "x")
	if r := runImport(t, d.dir, 1, "book.xlsx", "--sheet", "*", "--to", "out.csv"); !strings.Contains(r.Stderr, "different columns") {
		t.Error(r.Stderr)
	}
}
