package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestTransientStatusesAreRetried(t *testing.T) {
	t.Parallel()
	statuses := []int{421, 425, 520, 522, 529}
	a := serve(t, func(w http.ResponseWriter, r request) {
		if r.N%2 == 0 {
			w.WriteHeader(statuses[r.N/2])
		}
	})
	newJob(t, numbered(len(statuses)), `url => %q http_method => post pool_max => 1`, a.URL).Run(0)
	keys := a.each(request.key)
	for i := range statuses {
		same(t, keys[2*i:2*i+2], keys[2*i], keys[2*i])
	}
}

func TestConflictIsRetriedOnlyAfterAnUnansweredTry(t *testing.T) {
	t.Parallel()
	a := serve(t, func(w http.ResponseWriter, r request) {
		switch r.N {
		case 0:
			hangUp()
		case 1, 2, 4:
			w.WriteHeader(409)
		}
	})
	j := newJob(t, numbered(2), `url => %q http_method => post pool_max => 1`, a.URL)
	j.Run(3)
	holds(t, j.Rejects(), `"1,x"`)
	lacks(t, j.Rejects(), `"0,x"`)
}

func TestGiveUpAfterLimits429(t *testing.T) {
	t.Parallel()
	for _, retryAfter := range []string{"", "3600"} {
		a := serve(t, func(w http.ResponseWriter, _ request) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(429)
		})
		j := newJob(t, numbered(10), `url => %q http_method => post give_up_after => "100ms"`, a.URL)
		j.Run(1)
		same(t, []string{j.Rejects()}, "")
	}
}

func TestSignalEndsALongRetryAfter(t *testing.T) {
	t.Parallel()
	for name, section := range map[string]string{
		"output": `output { http { url => %q http_method => post } }`,
		"filter": `filter { http { url => %q } } output { null {} }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := serve(t, func(w http.ResponseWriter, r request) {
				if r.N == 0 {
					w.Header().Set("Retry-After", "3600")
					w.WriteHeader(429)
				}
			})
			dir := t.TempDir()
			clitest.Write(t, dir, "in.log", "row\n")
			config := `input { file { path => "in.log" start_position => beginning } } ` + fmt.Sprintf(section, a.URL)
			p := clitest.Start(t, dir, "-e", config)
			clitest.Await(t, "the retry", func() bool { return strings.Contains(p.Stderr.String(), "trying again") })
			timer := time.AfterFunc(20*time.Second, func() { p.Kill() })
			defer timer.Stop()
			stopped := p.Stop(syscall.SIGTERM)
			resumed := clitest.Run(t, dir, "", "--once", "-e", config)
			if stopped.Status != 1 || resumed.Status != 0 || a.count() != 2 {
				t.Errorf("%d requests; %+v; %+v", a.count(), stopped, resumed)
			}
		})
	}
}

func TestForbiddenRowsAreRejected(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	for name, options := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := serve(t, func(w http.ResponseWriter, r request) {
				if strings.Contains(r.Text, "secret") {
					w.WriteHeader(403)
				}
			})
			// More consecutive rows than a serial run reads ahead by itself.
			csv := "n,note\n" + strings.Repeat("0,secret\n", 12) + "1,x\n2,x\n3,x\n4,secret\n"
			j := newJob(t, csv, options, a.URL)
			holds(t, j.Run(3), "16 read, 3 written, 0 dropped, 13 set aside")
			requestCount := a.count()
			j.Run(0)
			if a.count() != requestCount {
				t.Errorf("the second run made %d requests", a.count()-requestCount)
			}
		})
	}
}
