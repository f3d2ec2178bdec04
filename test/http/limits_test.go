package http_test

import (
	"datastash/internal/testutil/clitest"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestPoolIsFilledAndNotExceeded(t *testing.T) {
	clitest.SkipIfShort(t, "processes a large input")
	t.Parallel()
	for options, want := range map[string]int64{
		`pool_max => 10 pool_max_per_route => 5`: 5, `pool_max => 3`: 3, ``: 25,
		`pool_max => 8 format => ndjson batch_size => 10`: 8,
	} {
		var busy atomic.Int64
		var filled atomic.Bool
		a := serve(t, func(http.ResponseWriter, request) {
			defer busy.Add(-1)
			if now := busy.Add(1); now > want {
				t.Errorf("%s: %d requests at once", options, now)
			} else if now == want {
				filled.Store(true)
			}
			if time.Sleep(time.Millisecond); !filled.Load() {
				time.Sleep(300 * time.Millisecond)
			}
		})
		if newJob(t, numbered(300), `url => %q http_method => post %s`, a.URL, options).Run(0); !filled.Load() {
			t.Errorf("%s: never %d requests at once", options, want)
		}
	}
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	a := serve(t, nil)
	start := time.Now()
	newJob(t, numbered(51), `url => %q http_method => post rate_limit => 50`, a.URL).Run(0)
	if took := time.Since(start); took < time.Second || len(a.requests()) != 51 {
		t.Errorf("%d requests in %v", len(a.requests()), took)
	}
}

func TestWritesToOneURLKeepTheirOrder(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	dice, written := rand.New(rand.NewPCG(1, 1)), map[string][]int{}
	a := serve(t, func(w http.ResponseWriter, r request) {
		mu.Lock()
		defer mu.Unlock()
		if dice.IntN(10) == 0 {
			w.WriteHeader(503)
			return
		}
		n, _ := strconv.Atoi(r.Text)
		written[r.URL.Path] = append(written[r.URL.Path], n)
	})
	csv := "id,n\n"
	for n := range 210 {
		csv += fmt.Sprintf("%d,%d\n", n%7, n)
	}
	newJob(t, csv, `url => "%s/%%{id}" http_method => put format => message message => "%%{n}"`, a.URL).Run(0)
	a.Close()
	for id := range 7 {
		if order := written["/"+strconv.Itoa(id)]; len(order) != 30 || !slices.IsSorted(order) {
			t.Errorf("id %d was written as %v", id, order)
		}
	}
}
