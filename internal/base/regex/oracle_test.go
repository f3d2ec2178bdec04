package regex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const oracleLimit = 200 * time.Millisecond

// oracle compiles a pattern for regexp2 alone, with none of the fast paths.
func oracle(t *testing.T, pattern string, parsed *tree) *Regexp {
	general, err := compileGeneral(parsed, oracleLimit)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return &Regexp{source: pattern, names: parsed.names, limit: oracleLimit, general: general, matchers: new(sync.Pool)}
}

// outcome describes all that the methods of r say about s.
func outcome(r *Regexp, s string) (text string, finished bool) {
	found, err := r.Match(s)
	text = fmt.Sprint(found)
	for from := 0; from <= len(s) && err == nil; from = stepForward(s, from) {
		var groups []int
		groups, err = r.Find(nil, s, from)
		text += fmt.Sprint(groups)
	}
	for _, replacement := range []string{``, `--`, `<\0\1>`} {
		if err == nil {
			var out []byte
			out, found, err = r.Replacer(replacement).Append([]byte("kept"), s)
			text += fmt.Sprintf(" %q %v", out, found)
		}
	}
	return text, err == nil
}

// marksBehind reports whether a lookbehind records a position. As regexp2 reads
// those from right to left, it may record another than Ruby.
func marksBehind(n *node) bool {
	return n.kind == kindBehind && n.contains(kindCapture, kindKeep) || slices.ContainsFunc(n.sub, marksBehind)
}

func checkAgainstOracle(t *testing.T, pattern string, subjects ...string) {
	t.Helper()
	fast, err := CompileWith(pattern, Options{Timeout: oracleLimit})
	if err != nil {
		return
	}
	parsed, _ := parse(pattern, false)
	if marksBehind(parsed.root) {
		return
	}
	slow := oracle(t, pattern, parsed)
	for _, s := range subjects {
		got, gotAll := outcome(fast, s)
		want, wantAll := outcome(slow, s)
		if gotAll && wantAll && got != want {
			t.Errorf("%s on %q:\n got %s\nwant %s", pattern, s, got, want)
			return
		}
		checkWithDFA(t, fast, slow, s)
	}
}

// checkWithDFA enables the DFA after several step counts, and compares the matches with those of slow.
func checkWithDFA(t *testing.T, fast, slow *Regexp, s string) {
	t.Helper()
	want, err := slow.Find(nil, s, 0)
	if err != nil || fast.program == nil {
		return
	}
	f := fast.NewFinder()
	for _, steps := range []int{0, 3, 20, allowance(s)} {
		var got []int
		f.m.begin(s)
		if f.m.steps = steps; f.m.search(s, 0) {
			got = f.m.slots[:2*len(fast.names)]
		}
		if f.m.err == nil && !slices.Equal(got, want) {
			t.Errorf("%.200s on %q, DFA after %d steps:\n got %v\nwant %v", fast, s, steps, got, want)
		}
	}
	f.startsWithDFA = true
	if got, err := f.Find(s); err == nil && !slices.Equal(got, want) {
		t.Errorf("%.200s on %q, DFA from the start:\n got %v\nwant %v", fast, s, got, want)
	}
}

type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) pattern(depth int) string {
	var b strings.Builder
	for range 1 + g.IntN(3) {
		switch roll := g.IntN(10); {
		case roll < 3 && depth > 0:
			b.WriteString(g.pick("(", "(", "(?:", "(?:", "(?>", "(?=", "(?!", "(?i:", "(?m:") + g.pattern(depth-1) + ")")
		case roll == 3:
			b.WriteString(g.pick(`^`, `$`, `\A`, `\z`, `\Z`, `\b`, `\B`, `\G`, `\K`, `(?<=a)`, `(?<![bé])`, `(?<=a.|^)`, `(?<!éa|b)`, `()`))
			continue
		default:
			b.WriteString(g.pick("a", "a", "b", "ab", "c", "é", " ", `\n`, ".", "[ab]", "[^a]", "[aé]", "[^é]", `\w`, `\S`, `\uFFFD`))
		}
		if g.IntN(2) == 0 {
			b.WriteString(g.pick("*", "+", "?", "*", "+", "{2}", "{1,2}", "{,2}", "{2,}") + g.pick("", "", "", "?", "+"))
		}
	}
	if g.IntN(4) == 0 {
		b.WriteString("|" + g.pattern(depth-1))
	}
	return b.String()
}

func (g generator) subject() string {
	var b strings.Builder
	for range g.IntN(14) {
		b.WriteString(g.pick("a", "a", "a", "b", "b", "ab", "c", "A", "é", "€", " ", "\n", "\xc3", "\xa9"))
	}
	return b.String()
}

func TestMachineAgreesWithOracle(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range 3000 {
		checkAgainstOracle(t, g.pattern(g.IntN(3)), g.subject(), g.subject(), g.subject(), g.subject())
	}
}

func TestLiteralIndex(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 5000 {
		s := g.subject() + g.subject() + g.subject() + g.subject() + g.subject()
		l := newLiteral(g.pick("a", "ab", "bb", "aab", "abab", "é a", "cab", "aaaa"))
		from := g.IntN(len(s) + 1)
		want := strings.Index(s[from:], l.text)
		if want >= 0 {
			want += from
		}
		if got := l.index(s, from); got != want {
			t.Fatalf("%q in %q from %d: got %d, want %d", l.text, s, from, got, want)
		}
	}
}

func TestLogLinesAgreeWithOracle(t *testing.T) {
	checkAgainstOracle(t, accessLog, accessLine, accessLine[:150], "::1"+accessLine[13:], "a.example"+accessLine[13:], syslogLine)
}

func FuzzMachine(f *testing.F) {
	for _, c := range rubyCases {
		f.Add(c.pattern, c.marked)
	}
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		if len(pattern) <= 60 && len(subject) <= 60 {
			checkAgainstOracle(t, pattern, subject)
		}
	})
}
