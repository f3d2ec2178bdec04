package http_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// request is one that an api has received; N counts from 0.
type request struct {
	*http.Request
	Text string
	N    int
	At   time.Time
}

func (r request) key() string { return r.Header.Get("Idempotency-Key") }

// api is a server that remembers its requests.
type api struct {
	*httptest.Server
	mu   sync.Mutex
	seen []request
}

// newAPI makes an api that is not started. A nil answer gives 200.
func newAPI(t *testing.T, answer func(http.ResponseWriter, request)) *api {
	a := new(api)
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body)
		}
		text, err := io.ReadAll(body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		a.mu.Lock()
		received := request{r, string(text), len(a.seen), time.Now()}
		a.seen = append(a.seen, received)
		a.mu.Unlock()
		if answer != nil {
			answer(w, received)
		}
	}))
	t.Cleanup(a.Close)
	return a
}

func serve(t *testing.T, answer func(http.ResponseWriter, request)) *api {
	a := newAPI(t, answer)
	a.Start()
	return a
}

func (a *api) requests() []request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.seen)
}

func (a *api) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.seen)
}

// each describes the requests, in the order of their arrival.
func (a *api) each(describe func(request) string) (all []string) {
	for _, r := range a.requests() {
		all = append(all, describe(r))
	}
	return all
}

func body(r request) string { return r.Text }

func hangUp() { panic(http.ErrAbortHandler) }

// newJob takes the options of an http output.
func newJob(t *testing.T, csv, options string, args ...any) clitest.Job {
	return clitest.NewJob(t, csv, "http { "+fmt.Sprintf(options, args...)+" }", "@timestamp")
}

// numbered returns a table whose column n counts from 0.
func numbered(rows int) string {
	var csv strings.Builder
	csv.WriteString("n,note\n")
	for n := range rows {
		fmt.Fprintf(&csv, "%d,x\n", n)
	}
	return csv.String()
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}
