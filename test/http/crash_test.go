package http_test

import (
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// flaky is an API that fails, stalls and hangs up at random. A row counts under
// each key that it was ever sent with, since a server may have kept it even
// though the request failed.
type flaky struct {
	t *testing.T

	mu     sync.Mutex
	dice   *rand.Rand
	textOf map[string]string
	keyOf  []string
	taken  []bool
	count  int
}

func (f *flaky) answer(w http.ResponseWriter, r request) {
	switch f.note(r) {
	case 0:
		w.WriteHeader(500)
	case 1:
		w.WriteHeader(429)
	case 2:
		hangUp()
	case 3:
		time.Sleep(1100 * time.Millisecond)
		hangUp()
	}
}

// note records a request, and rolls for its fate: up to 3 is a fault.
func (f *flaky) note(r request) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	roll, key := f.dice.IntN(300), r.key()
	if text, ok := f.textOf[key]; ok && text != r.Text {
		f.t.Errorf("the key %s came with other rows", key)
	}
	f.textOf[key] = r.Text
	for _, row := range strings.Split(r.Text, `"n":"`)[1:] {
		n, _ := strconv.Atoi(row[:strings.IndexByte(row, '"')])
		if f.keyOf[n] != "" && f.keyOf[n] != key && !f.t.Failed() {
			f.t.Errorf("row %d came under two keys", n)
		}
		if f.keyOf[n] = key; roll > 3 && !f.taken[n] {
			f.taken[n] = true
			f.count++
		}
	}
	return roll
}

func (f *flaky) rowsTaken() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.count
}

func TestEveryRowUnderExactlyOneKey(t *testing.T) {
	clitest.SkipIfShort(t, "kills and restarts the process")
	t.Parallel()
	const kills = 50
	for name, c := range map[string]struct {
		options string
		rows    int
	}{
		"single":  {`format => json`, 3000},
		"batches": {`format => ndjson batch_size => 500`, 1_000_000},
		"routed":  {`format => json_batch batch_size => 40 batch_bytes => 400 headers => { "X-Note" => "%{note}" }`, 30_000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &flaky{t: t, dice: rand.New(rand.NewPCG(3, 1)), textOf: map[string]string{}, keyOf: make([]string, c.rows), taken: make([]bool, c.rows)}
			a := serve(t, f.answer)
			j := newJob(t, strings.ReplaceAll(numbered(c.rows), "7,x", "7,y"), `url => %q http_method => post request_timeout => 1 %s`, a.URL, c.options)
			dice, moments := rand.New(rand.NewPCG(3, 2)), make([]int, kills)
			for i := range moments {
				moments[i] = dice.IntN(c.rows)
			}
			slices.Sort(moments)
			killed := 0
			for _, moment := range moments {
				before := a.count()
				// The number of workers must not matter.
				p := clitest.Start(t, j.Dir, "--once", "-w", strconv.Itoa(1+dice.IntN(4)), "-e", j.Config)
				clitest.Await(t, "the moment to kill", func() bool {
					select {
					case <-p.Done:
						return true
					default:
						return a.count() > before && f.rowsTaken() >= moment
					}
				})
				if p.Stop(os.Kill).Status != 0 {
					killed++
				}
			}
			j.Run(0)
			if a.Close(); f.count != c.rows || killed < kills/2 {
				t.Errorf("%d of %d rows arrived, and %d runs were killed", f.count, c.rows, killed)
			}
		})
	}
}
