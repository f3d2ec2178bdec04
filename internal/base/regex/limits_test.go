package regex

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestEndlessSearchesTimeOut(t *testing.T) {
	subject := strings.Repeat("a", 200) + "!"
	for _, pattern := range []string{`^(a|aa)+(?<!a)!`, `^(?=(?:a+)+$)a`, `^(a|aa)+\1$`, `(?:(?:(?:\b|a){9999}){9999}){9999}!`} {
		r, err := CompileWith(pattern, Options{Timeout: 5 * time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		if found, err := r.Match(subject); found || !errors.Is(err, ErrTimeout) {
			t.Errorf("%s: Match gave %v, %v", pattern, found, err)
		}
		if out, changed, err := r.Replacer("-").Append([]byte("kept"), subject); string(out) != "kept" || changed || !errors.Is(err, ErrTimeout) {
			t.Errorf("%s: Append gave %q, %v, %v", pattern, out, changed, err)
		}
	}
}

// With no time limit, plain backtracking would never end on these.
func TestDFAPreventsExponentialBacktracking(t *testing.T) {
	subject := strings.Repeat("a", 20_000) + "! a"
	for pattern, want := range map[string]bool{
		`^(a|aa)+$`:         false,
		`^(?:a*?)*$`:        false,
		`(a+)+$`:            true,
		`^(?:(a+)+b|a+!)`:   true,
		`^(\w+\s?)*$`:       false,
		`(.*a){12}[xy]`:     false,
		`.*?a.*?a.*?a.*?\d`: false,
	} {
		r, _ := CompileWith(pattern, Options{Timeout: NoTimeout})
		if found, err := r.Match(subject); found != want || err != nil {
			t.Errorf("%s: got %v, %v", pattern, found, err)
		}
	}
}

func TestSearchContinuesWhenDFATableIsFull(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(5, 6))}
	var b strings.Builder
	for range 200_000 {
		b.WriteString(g.pick("a", "b"))
	}
	tail := "c" + strings.Repeat("b", 24) + "a"
	f := mustCompile(t, `[bc]`+strings.Repeat(`[ab]`, 24)+`a(?<=c.{25})`).NewFinder()
	if got, err := f.Find(b.String() + tail); err != nil || len(got) == 0 || got[0] != b.Len() || f.m.dfaMode != dfaUnavailable {
		t.Errorf("got %v, %v with dfaMode %d", got, err, f.m.dfaMode)
	}
}

func TestMatchesOfOneSubjectShareTheLimit(t *testing.T) {
	r, _ := CompileWith(`(?=a*b)a|a`, Options{Timeout: 5 * time.Millisecond})
	if _, _, err := r.Replacer("").Append(nil, strings.Repeat("a", 1<<20)); !errors.Is(err, ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

// With no time limit, a search that is not linear would not end here.
func TestLargeSubjects(t *testing.T) {
	subject := `"` + strings.Repeat("abé ", 1<<18) + `"`
	for pattern, want := range map[string]bool{
		`"(?:\\.|[^"\\])*"`: true,
		`\A(.)*\z`:          true,
		`".*?"\z`:           true,
		`.*\d`:              false,
		`.*?[xy]`:           false,
		`[^"]+\z`:           false,
		`a.*b.*missing`:     false,
	} {
		r, _ := CompileWith(pattern, Options{Timeout: NoTimeout})
		if found, err := r.Match(subject); found != want || err != nil {
			t.Errorf("%s: got %v, %v", pattern, found, err)
		}
	}
}

func TestBacktrackingMemoryIsBounded(t *testing.T) {
	r, _ := CompileWith(`\A(?:a|ab)*.`, Options{Timeout: NoTimeout})
	if _, err := r.Match(strings.Repeat("a", 2*maxFrames)); !errors.Is(err, ErrTimeout) {
		t.Errorf("got %v", err)
	}
	if found, err := r.Match("ab"); !found || err != nil {
		t.Errorf("after giving up: got %v, %v", found, err)
	}
}

func TestConcurrentUse(t *testing.T) {
	for _, pattern := range []string{`(a+)(b)`, `(a+)(b)(?!\2)`} {
		p := mustCompile(t, pattern).Replacer(`\2\1`)
		var wg sync.WaitGroup
		for n := range 8 {
			wg.Go(func() {
				run := strings.Repeat("a", n+1)
				for range 200 {
					if got, _, err := p.Append(nil, run+"b"); string(got) != "b"+run {
						t.Errorf("%s: got %q, %v", pattern, got, err)
						return
					}
				}
			})
		}
		wg.Wait()
	}
}
