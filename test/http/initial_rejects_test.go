package http_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestOnlyInvalidRowsFailTheRunAndKeepThePosition(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"", "pool_max => 1", "rate_limit => 90", "format => ndjson batch_size => 30", "retry_failed => false"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			var isRepaired atomic.Bool
			var acceptedCount atomic.Int64
			a := serve(t, func(w http.ResponseWriter, r request) {
				if isRepaired.Load() {
					acceptedCount.Add(int64(strings.Count(r.Text, "note")))
				} else {
					w.WriteHeader(422)
				}
			})
			j := newJob(t, numbered(150), `url => %q http_method => post %s`, a.URL, options)
			holds(t, j.Run(1, "-b", "7"), "the first 100 rows", "422", "initial_reject_limit => 0")
			same(t, strings.Fields(j.Rejects()))
			isRepaired.Store(true)
			j.Run(0)
			if count := acceptedCount.Load(); count != 150 {
				t.Errorf("the second run delivered %d rows, expected 150", count)
			}
		})
	}
}

func TestInvalidRowsWithinTheLimitAreRejected(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rowCount         int
		options, summary string
	}{{99, "", " 99 set aside"}, {300, "", " 299 set aside"}, {300, "initial_reject_limit => 0", " 300 set aside"}} {
		a := serve(t, func(w http.ResponseWriter, r request) {
			if c.summary != " 299 set aside" || r.N != 50 {
				w.WriteHeader(400)
			}
		})
		j := newJob(t, numbered(c.rowCount), `url => %q http_method => post pool_max => 1 %s`, a.URL, c.options)
		holds(t, j.Run(3, "-b", "7"), c.summary)
		if a.count() != c.rowCount {
			t.Errorf("%d requests, expected %d", a.count(), c.rowCount)
		}
	}
}

func TestReplayIsExemptFromTheRejectLimit(t *testing.T) {
	t.Parallel()
	a := serve(t, func(w http.ResponseWriter, r request) { w.WriteHeader(422) })
	j := newJob(t, numbered(150), `url => %q http_method => post initial_reject_limit => 0`, a.URL)
	j.Run(3)
	clitest.Write(t, j.Dir, "replay.jsonl", j.Rejects())
	j.Config = strings.NewReplacer(
		`file { path => "rows.csv" start_position => "beginning" }`, `dead_letter_queue { path => "replay.jsonl" }`,
		"initial_reject_limit => 0", "",
	).Replace(j.Config)
	holds(t, j.Run(3), " 150 set aside")
}
