package http_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// picky is an API that answers 500 to some requests, and notes the rows of the others.
type picky struct {
	*api
	mu    sync.Mutex
	taken []int
}

var rowNumber = regexp.MustCompile(`"n":"(\d+)"`)

func servePicky(t *testing.T, crashes func(n, taken int) bool) *picky {
	p := new(picky)
	p.api = serve(t, func(w http.ResponseWriter, r request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		var rows []int
		for _, match := range rowNumber.FindAllStringSubmatch(r.Text, -1) {
			n, _ := strconv.Atoi(match[1])
			if rows = append(rows, n); crashes(n, len(p.taken)) {
				w.WriteHeader(500)
				return
			}
		}
		p.taken = append(p.taken, rows...)
	})
	return p
}

func (p *picky) rows() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.taken)
}

// took checks that each of the rows but the poisoned arrived once.
func (p *picky) took(t *testing.T, rows int, poisoned ...int) {
	t.Helper()
	var want []int
	for n := range rows {
		if !slices.Contains(poisoned, n) {
			want = append(want, n)
		}
	}
	if got := slices.Sorted(slices.Values(p.rows())); !slices.Equal(got, want) {
		t.Errorf("the API took %v, want all of %d but %v", got, rows, poisoned)
	}
}

var shapes = map[string]string{
	"posts":   `url => "%s" http_method => post`,
	"serial":  `url => "%s" http_method => post pool_max => 1`,
	"puts":    `url => "%s/%%{n}" http_method => put`,
	"batches": `url => "%s" http_method => post format => ndjson batch_size => 20`,
}

func TestRowsThatCrashTheAPIAreSetAside(t *testing.T) {
	t.Parallel()
	for name, options := range shapes {
		for rows, poisoned := range map[int][]int{3: {1}, 5: {0, 1, 3}, 90: {7, 19, 20, 88}} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := servePicky(t, func(n, _ int) bool { return slices.Contains(poisoned, n) })
				j := newJob(t, numbered(rows), options+` give_up_after => "100ms"`, p.URL)
				j.Run(3)
				if p.took(t, rows, poisoned...); strings.Count(j.Rejects(), "500 Internal") != len(poisoned) {
					t.Errorf("rejects:\n%s", j.Rejects())
				}
			})
		}
	}
}

func TestOutageSetsNothingAside(t *testing.T) {
	t.Parallel()
	for name, options := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var mended atomic.Bool
			p := servePicky(t, func(_, taken int) bool { return taken >= 30 && !mended.Load() })
			j := newJob(t, numbered(200), options+` give_up_after => "100ms"`, p.URL)
			holds(t, j.Run(1), "gave up", "500")

			before := p.count()
			clitest.Start(t, j.Dir, "--rejects", "rejects.jsonl", "-e", j.Config)
			clitest.Await(t, "more tries", func() bool { return p.count() > before })
			time.Sleep(600 * time.Millisecond) // several trials
			mended.Store(true)
			clitest.Await(t, "all rows", func() bool { return len(slices.Compact(slices.Sorted(slices.Values(p.rows())))) == 200 })
			same(t, []string{j.Rejects()}, "")
		})
	}
}

func TestRowThatCrashesTheAPIDoesNotStallAFollowingRun(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	for name, options := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := servePicky(t, func(n, _ int) bool { return n == 1 })
			j := newJob(t, numbered(2), options+` give_up_after => "100ms"`, p.URL)
			clitest.Start(t, j.Dir, "--rejects", "rejects.jsonl", "-e", j.Config)
			clitest.Await(t, "some tries", func() bool { return p.count() > 5 })
			file, _ := os.OpenFile(filepath.Join(j.Dir, "rows.csv"), os.O_APPEND|os.O_WRONLY, 0)
			file.WriteString("2,x\n3,x\n")
			file.Close()
			clitest.Await(t, "the later rows", func() bool { return len(p.rows()) == 3 && j.Rejects() != "" })
			p.took(t, 4, 1)
			holds(t, j.Rejects(), `"1,x"`)
		})
	}
}

func TestTrialKeepsTheOrderOfOneResource(t *testing.T) {
	t.Parallel()
	p := servePicky(t, func(n, _ int) bool { return n == 0 })
	j := newJob(t, "n,id\n0,a\n1,a\n2,a\n3,b\n", `url => "%s/%%{id}" http_method => put give_up_after => "100ms"`, p.URL)
	j.Run(3)
	bodies := strings.Join(p.each(body), "")
	if p.took(t, 4, 0); strings.LastIndex(bodies, `"0"`) > strings.Index(bodies, `"1"`) {
		t.Errorf("row 0 was tried after row 1: %s", bodies)
	}
}

func TestAHostThatWorksSaysNothingOfAnother(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	down, up := servePicky(t, func(int, int) bool { return true }), serve(t, nil)
	j := newJob(t, "n,link\n0,"+down.URL+"\n1,"+up.URL+"\n", `url => "%%{link}" http_method => post give_up_after => "100ms"`)
	j.Run(1)
	same(t, []string{j.Rejects()}, "")
}
