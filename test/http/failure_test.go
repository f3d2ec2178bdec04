package http_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestRetryKeepsTheKeyAndEqualRowsDiffer(t *testing.T) {
	t.Parallel()
	a := serve(t, func(w http.ResponseWriter, r request) {
		switch r.N {
		case 0:
			w.WriteHeader(503)
		case 1:
			hangUp()
		case 2:
			<-r.Context().Done()
		}
	})
	newJob(t, "a,b\n1,2\n1,2\n", `url => %q http_method => post pool_max => 1 socket_timeout => 1`, a.URL).Run(0)
	keys := a.each(request.key)
	same(t, keys[:4], keys[0], keys[0], keys[0], keys[0])
	if keys[len(keys)-1] == keys[0] {
		t.Errorf("two rows share a key: %q", keys)
	}
}

func TestRetryAfter(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	for _, value := range []func() string{
		func() string { return "1" },
		func() string { return time.Now().Add(2500 * time.Millisecond).UTC().Format(http.TimeFormat) },
	} {
		a := serve(t, func(w http.ResponseWriter, r request) {
			if r.N == 0 {
				w.Header().Set("Retry-After", value())
				w.WriteHeader(429)
			}
		})
		newJob(t, numbered(1), `url => %q http_method => post give_up_after => "1ms"`, a.URL).Run(0)
		if seen := a.requests(); seen[1].At.Sub(seen[0].At) < time.Second {
			t.Errorf("Retry-After: %s was not waited for", value())
		}
	}
}

func TestEndpointFaultEndsTheRunAndKeepsThePosition(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	for _, status := range []int{401, 403, 404, 405, 415, 501, 302, 303} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			var mended atomic.Bool
			var taken atomic.Int64
			a := serve(t, func(w http.ResponseWriter, r request) {
				if mended.Load() {
					taken.Add(1)
					return
				}
				w.Header().Set("Location", "/login")
				w.WriteHeader(status)
			})
			j := newJob(t, numbered(5), `url => %q http_method => post`, a.URL)
			holds(t, j.Run(1), strconv.Itoa(status))
			mended.Store(true)
			if j.Run(0); taken.Load() != 5 || j.Rejects() != "" {
				t.Errorf("%d: the second run sent %d rows; rejects: %s", status, taken.Load(), j.Rejects())
			}
		})
	}
}

func TestRowFaults(t *testing.T) {
	a := serve(t, func(w http.ResponseWriter, r request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		http.Error(w, "because", status)
	})
	j := newJob(t, "status,b\n201,ok\n404,gone\n409,known\n422,bad\n503,down\n",
		`url => "%s/%%{status}" http_method => post ignorable_codes => 409 retry_failed => false`, a.URL)
	j.Run(3)
	holds(t, j.Rejects(), "404 Not Found: because", "422,bad", "503,down")
	lacks(t, j.Rejects(), "201,ok", "409,known")
}

func TestOnlyAFiniteRunGivesUp(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	var up atomic.Bool
	var taken atomic.Int64
	a := serve(t, func(http.ResponseWriter, request) {
		if !up.Load() {
			hangUp()
		}
		taken.Add(1)
	})
	j := newJob(t, numbered(1), `url => "%s/in?token=hunter22" http_method => post give_up_after => "10ms"`, a.URL)
	stderr := j.Run(1)
	holds(t, stderr, "gave up", a.URL+"/in")
	lacks(t, stderr, "hunter22")

	before := len(a.requests())
	clitest.Start(t, j.Dir, "-e", j.Config)
	clitest.Await(t, "more tries", func() bool { return len(a.requests()) > before+6 })
	up.Store(true)
	clitest.Await(t, "the row", func() bool { return taken.Load() == 1 })
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	for _, c := range []struct{ status, exit int }{{400, 3}, {401, 1}} {
		a := serve(t, func(w http.ResponseWriter, r request) {
			_, password, _ := r.BasicAuth()
			http.Error(w, fmt.Sprint("no: ", r.URL.Query(), r.Header, password, r.URL.Path), c.status)
		})
		j := newJob(t, numbered(1), `url => "%s/hook/T0123456789abcdefghijkl?sign=query-word" http_method => post
			user => me password => "pass-word" headers => { "X-Api-Key" => "header-word" }`, a.URL)
		lacks(t, j.Run(c.exit, "--log.level", "debug")+j.Rejects(), "-word", "T0123", "bWU6cGFzcy13b3Jk")
	}
}

func TestRedirectKeepsTheBodyAndNotTheCredentials(t *testing.T) {
	for _, status := range []int{301, 307, 308} {
		other := serve(t, nil)
		a := serve(t, func(w http.ResponseWriter, r request) {
			to := other.URL
			if r.URL.Path == "/old" {
				to = "/new"
			}
			http.Redirect(w, r.Request, to, status)
		})
		newJob(t, numbered(1), `url => "%s/old?token=t" http_method => post user => "u" password => "p" headers => { "X-Key" => "k" }`, a.URL).Run(0)
		describe := func(r request) string {
			return r.Method + r.Text + r.Header.Get("Authorization") + r.Header.Get("X-Key") + r.Referer()
		}
		const post = `POST{"n":"0","note":"x"}`
		same(t, a.each(describe), post+"Basic dTpwk", post+"Basic dTpwk")
		same(t, other.each(describe), post)
		same(t, other.each(request.key), a.requests()[0].key())
	}
}

// An API may remember its refusal under the key, so a mended row needs another.
func TestRefusedRowIsReplayedUnderANewKey(t *testing.T) {
	a := serve(t, func(w http.ResponseWriter, r request) {
		if r.Text == `{"n":"1","note":"x"}` {
			w.WriteHeader(422)
		}
	})
	j := newJob(t, numbered(3), `url => %q http_method => post pool_max => 1`, a.URL)
	j.Run(3)
	_, rest, _ := strings.Cut(j.Config, "\n")
	r := clitest.Run(t, j.Dir, "", "--once", "-e", `input { dead_letter_queue { path => "rejects.jsonl" } }`+rest+
		`filter { mutate { uppercase => note } }`)
	seen := a.requests()
	if r.Status != 0 || len(seen) != 4 || seen[3].Text != `{"n":"1","note":"X"}` || seen[3].key() == seen[1].key() {
		t.Errorf("%q\n%s", a.each(body), r.Stderr)
	}
}
