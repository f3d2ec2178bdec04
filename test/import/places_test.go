package import_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"

	"datastash/internal/testutil/clitest"
)

func TestAPI(t *testing.T) {
	var mu sync.Mutex
	var bodies []string
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if r.Method != http.MethodPost || r.Header.Get("X-Key") != "a: b" || bytes.Contains(body, []byte("bad")) {
			w.WriteHeader(http.StatusUnprocessableEntity)
		} else {
			bodies = append(bodies, string(body))
		}
	}))
	defer api.Close()
	for _, c := range []struct {
		text   string
		flags  []string
		status int
		want   string
	}{
		{"n,s\n1,a\n2,bad\n3,c\n", nil, 3, `{"n":1,"s":"a"} {"n":3,"s":"c"}`},
		{"n\n1\n2\n3\n", []string{"--batch-size", "2"}, 0, `[{"n":1},{"n":2}] [{"n":3}]`},
	} {
		r := clitest.Run(t, t.TempDir(), c.text, append(c.flags, "import", "-", "--to", api.URL+"?token=hush", "--http-header", "X-Key: a: b")...)
		mu.Lock()
		slices.Sort(bodies)
		if got := strings.Join(bodies, " "); got != c.want || r.Status != c.status || strings.Contains(r.Stderr, "hush") {
			t.Errorf("got %s, status %d:\n%s", got, r.Status, r.Stderr)
		}
		bodies = nil
		mu.Unlock()
	}
}

func TestKilledImportToAPIGoesOnWithTheSameKeys(t *testing.T) {
	for _, flags := range [][]string{nil, {"--batch-size", "7"}} {
		var mu sync.Mutex
		bodies, requests, stalling := map[string]string{}, 0, true
		api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			mu.Lock()
			bodies[r.Header.Get("Idempotency-Key")], requests = string(body), requests+1
			stall := stalling && requests > 200
			mu.Unlock()
			if stall {
				<-r.Context().Done()
			}
		}))
		defer api.Close()
		rows := func() (n int) {
			mu.Lock()
			defer mu.Unlock()
			for _, body := range bodies {
				n += strings.Count(body, "{")
			}
			return n
		}
		dir, args := t.TempDir(), append(flags, "import", "in.csv", "--to", api.URL)
		clitest.Write(t, dir, "in.csv", numbered(3000))
		first := clitest.Start(t, dir, args...)
		clitest.Await(t, "a stalled request", func() bool {
			mu.Lock()
			defer mu.Unlock()
			stalling = requests <= 200
			return !stalling
		})
		first.Stop(os.Kill)
		clitest.Write(t, dir, "in.csv", numbered(3001))
		if r := clitest.Run(t, dir, "", args...); r.Status != 1 || !strings.Contains(r.Stderr, "has changed") {
			t.Errorf("%v: a changed file gives %+v", flags, r)
		}
		clitest.Write(t, dir, "in.csv", numbered(3000))
		for _, want := range []int{3000, 3000} { // a finished import sends nothing
			if r := clitest.Run(t, dir, "", args...); r.Status != 0 || rows() != want {
				t.Errorf("%v: %d rows have keys of their own, want %d:\n%s", flags, rows(), want, r.Stderr)
			}
		}
	}
}

func TestPackedAndRemoteSources(t *testing.T) {
	dir := t.TempDir()
	for name, pack := range map[string]func(io.Writer) io.WriteCloser{
		"a.csv.gz":  func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"b.csv.zst": func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		var packed strings.Builder
		w := pack(&packed)
		io.WriteString(w, numbered(20_000))
		w.Close()
		clitest.Write(t, dir, name, packed.String())
		clitest.Write(t, dir, "cut-"+name, packed.String()[:packed.Len()/2])
	}
	clitest.Write(t, dir, "c.csv", numbered(20_000))
	clitest.Write(t, dir, "login.csv", "<!DOCTYPE html>\n<p>Please log in</p>\n")
	site := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer site.Close()
	want := clitest.Run(t, dir, "", "import", "c.csv", "--to", "-").Stdout
	if n := strings.Count(want, "\n"); n != 20_000 {
		t.Fatalf("got %d rows", n)
	}
	for _, base := range []string{"", site.URL + "/"} {
		for _, name := range []string{"a.csv.gz", "b.csv.zst", "c.csv"} {
			if r := clitest.Run(t, dir, "", "import", base+name, "--to", "-"); r.Stdout != want || r.Status != 0 {
				t.Errorf("%s: status %d:\n%s", base+name, r.Status, r.Stderr)
			}
		}
		for _, name := range []string{"cut-a.csv.gz", "cut-b.csv.zst", "login.csv", "missing.csv"} {
			if r := clitest.Run(t, dir, "", "import", base+name, "--to", "-"); r.Stdout != "" || r.Status != 1 || !strings.Contains(r.Stderr, name) {
				t.Errorf("%s: status %d:\n%s", base+name, r.Status, r.Stderr)
			}
		}
	}
}

func TestStoppedImportLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	clitest.Write(t, dir, "in.csv", numbered(20_000)+"damaged\n")
	for _, name := range []string{"out.csv", "out.jsonl", "out.parquet"} {
		r := clitest.Run(t, dir, "", "import", "in.csv", "--to", name, "--on-error", "fail")
		if left, _ := filepath.Glob(filepath.Join(dir, "*out*")); r.Status != 1 || left != nil {
			t.Errorf("%s: status %d left %v", name, r.Status, left)
		}
		r = clitest.Run(t, dir, "", "import", "in.csv", "--to", name)
		if err := os.Remove(filepath.Join(dir, name)); r.Status != 3 || err != nil {
			t.Errorf("%s: status %d, %v", name, r.Status, err)
		}
	}
}

func TestParquet(t *testing.T) {
	type row struct {
		ID   *int64  `parquet:"id"`
		Zip  *string `parquet:"ZIP code"`
		Paid *bool   `parquet:"paid"`
	}
	dir := t.TempDir()
	clitest.Run(t, dir, "id,ZIP code,paid\n1,01234,true\n,,\n2,,false\n", "import", "-", "--to", "out.parquet")
	got, err := parquet.ReadFile[row](filepath.Join(dir, "out.parquet"))
	if want := []row{{new(int64(1)), new("01234"), new(true)}, {new(int64(2)), nil, new(false)}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParquetGetsConvertedCells(t *testing.T) {
	type row struct {
		Count  *int64 `parquet:"count"`
		Amount *int64 `parquet:"amount"` // in hundredths
	}
	dir := t.TempDir()
	clitest.Run(t, dir, "count;amount\n1.200;45,25-\nNA;0,5\n3;-\n", "import", "-", "--to", "out.parquet")
	actual, err := parquet.ReadFile[row](filepath.Join(dir, "out.parquet"))
	expected := []row{{new(int64(1200)), new(int64(-4525))}, {nil, new(int64(50))}, {new(int64(3)), nil}}
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %v, %v", actual, err)
	}
}

// The host that a download is sent on to learns nothing of the first URL.
func TestRedirectGetsNoToken(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Errorf("the mirror got the Referer %s", r.Referer())
		}
		io.WriteString(w, "id,name\n1,Ann\n")
	}))
	defer mirror.Close()
	portal := httptest.NewServer(http.RedirectHandler(mirror.URL+"/a.csv", http.StatusFound))
	defer portal.Close()
	dir := t.TempDir()
	run := clitest.Run(t, dir, "", "import", portal.URL+"/a.csv?token=hunter2", "--to", "out.csv")
	if got := clitest.Read(t, dir, "out.csv"); got != "id,name\r\n1,Ann\r\n" {
		t.Errorf("%q, %+v", got, run)
	}
}
