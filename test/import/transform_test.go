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

	"datastash/internal/testutil/clitest"
)

func rerunTransforms(d database) {
	// Selections that share no row add up. One that does would double rows.
	d.write("t.csv", "id,region\n1,eu\n2,us\n3,eu\n")
	d.load(0, "2 written", "t.csv", "--where", `[region] == "eu"`)
	d.load(0, "1 written", "t.csv", "--where", `[region] == "us"`)
	d.load(0, "already in the table", "t.csv", "--where", `[region] == "eu"`)
	d.load(1, "through other transforms", "t.csv", "--where", "[id] > 2")
	d.write("t.csv", "id,region\n1,eu\n2,us\n3,eu\n4,us\n5,eu\n")
	d.load(0, "1 written", "t.csv", "--where", `[region] == "eu"`)
	d.load(0, "1 written", "t.csv", "--where", `[region] == "us"`)
	d.expectNumbered("t", 5)

	// A row that is loaded stays the first of its key. The duplicate of a deleted row takes its position.
	flags := []string{"u.csv", "--dedupe", "code", "--type", "n=integer"}
	d.write("u.csv", "code,n\nbroken\na,1\nb,x\nb,2\na,3\n")
	d.load(3, "1 written, 2 dropped, 2 set aside", flags...)
	d.write("u.csv", "code,n\na,0\na,1\nb,2\na,3\nc,4\nb,5\n")
	d.load(0, "2 written", flags...)
	d.expect("SELECT n FROM u ORDER BY code", "1 2 4")
}

func tryImport(d database) {
	type summary struct {
		Read, Written, Inserted, Replaced, Status int
		SetAside                                  int `json:"set_aside"`
		Table, Rejects, Error                     string
		Drift                                     []struct{ Kind, SQL string }
		Rows                                      []map[string]int
	}
	run := func(flags ...string) (s summary) {
		d.Helper()
		r := clitest.Run(d, d.dir, "", append([]string{"import", "t.csv", "--to", d.url, "--json"}, flags...)...)
		if err := json.Unmarshal([]byte(r.Stdout), &s); err != nil || s.Status != r.Status {
			d.Fatalf("status %d, error %v:\n%s%s", r.Status, err, r.Stdout, r.Stderr)
		}
		return s
	}
	d.write("t.csv", "id,n\n1,1\n2,2\n3,3,3\n4,4\n")
	s := run("--dry-run", "--rename", "n=m")
	if s.Written != 3 || s.SetAside != 1 || s.Rejects != "" || s.Rows[2]["m"] != 4 || !strings.HasPrefix(s.Drift[0].SQL, "CREATE TABLE") {
		d.Errorf("the dry run gives %+v", s)
	}
	if entries, _ := os.ReadDir(d.dir); len(entries) != 1 {
		d.Errorf("the dry run has written to %v", entries)
	}
	if s := run("--limit", "2"); s.Read != 2 || s.Status != 0 || s.Table != "t" {
		d.Errorf("--limit gives %+v", s)
	}
	if s := run("--dry-run", "--set", "extra=1"); s.Status != 1 || !strings.Contains(s.Error, "other transforms") || s.Drift[0].Kind != "add_column" {
		d.Errorf("the dry run with another column gives %+v", s)
	}
	if s := run("--dry-run"); s.Written != 1 {
		d.Errorf("the dry run after --limit gives %+v", s)
	}
	if s := run(); s.Written != 1 || s.Inserted != 1 || strings.Count(clitest.Read(d, "", s.Rejects), "\n") != 1 {
		d.Errorf("the full import gives %+v", s)
	}
	if s := run("--limit", "2"); s.Written != 0 || s.Status != 0 {
		d.Errorf("--limit after the full import gives %+v", s)
	}
	d.write("t.csv", "id,n\n2,7\n,5\n6,8\n6,9\n")
	if s := run("--dry-run", "--key", "id"); s.Inserted != 1 || s.Replaced != 2 || s.SetAside != 1 {
		d.Errorf("the dry run of an upsert gives %+v", s)
	}
	d.expect("SELECT id FROM t ORDER BY id", "1 2 4")
}

func TestFilterWithSideEffectsRunsOncePerRow(t *testing.T) {
	var requestCount atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"score":%s0}`, r.URL.Query().Get("id"))
	}))
	defer api.Close()
	d := database{T: t, dir: t.TempDir()}
	d.url = filepath.Join(d.dir, "test.db")
	d.write("f.conf", `filter {
		if [id] == "2" { drop {} }
		http { url => "`+api.URL+`?id=%{id}" target_body => "[@metadata][body]" target_headers => "[@metadata][headers]" }
		mutate { copy => { "[@metadata][body][score]" => "score" } split => { "note" => "," } }
		split { field => "note" }
	}`)
	for _, rowCount := range []int{300, 300, 310} {
		d.write("t.csv", numbered(rowCount))
		d.load(0, "0 set aside", "t.csv", "--filter", "f.conf", "--trim", "--max-errors", "0", "--type", "id=integer")
		if requestCount.Load() != int64(rowCount-1) {
			t.Errorf("%d requests for %d rows, of which one is dropped", requestCount.Load(), rowCount)
		}
		d.expect("SELECT count(*) FROM t WHERE score = id * 10 AND typeof(score) = 'integer'", fmt.Sprint(2*(rowCount-1)))
	}
}
