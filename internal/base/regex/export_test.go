package regex

import (
	"math/rand/v2"
	"testing"
)

// CheckOnSamples compares the machine with regexp2 on texts made to fit a
// pattern, and on damaged copies. It returns how many of them matched.
func CheckOnSamples(t *testing.T, pattern string, random *rand.Rand, count int) (matched int) {
	t.Helper()
	parsed, err := parse(pattern, true)
	if err != nil {
		t.Fatal(err)
	}
	fast, _ := CompileWith(pattern, Options{DotAll: true})
	slow, g := oracle(t, pattern, parsed), generator{random}
	for range count {
		s := string(g.sample(nil, parsed.root))
		cut := g.IntN(len(s) + 1)
		noise := g.pick("", " ", "7", "x", ":", `"`, "é", "\n")
		for _, subject := range []string{s, noise + s + noise, s[:cut], s[:cut] + noise + s[min(cut+1, len(s)):], s[:cut] + " " + s} {
			checkWithDFA(t, fast, slow, subject)
			if found, _ := fast.Match(subject); found {
				matched++
			}
		}
	}
	return matched
}

// sample appends a text that n matches, if its anchors and lookaround allow.
func (g generator) sample(dst []byte, n *node) []byte {
	switch n.kind {
	case kindSequence, kindCapture, kindAtomic:
		for _, sub := range n.sub {
			dst = g.sample(dst, sub)
		}
	case kindChoice:
		return g.sample(dst, n.sub[g.IntN(len(n.sub))])
	case kindRepeat:
		for range min(n.min+g.IntN(4), n.max) {
			dst = g.sample(dst, n.sub[0])
		}
	case kindChar:
		set := n.set.intersect(charSet{{' ', '~'}})
		if len(set) == 0 {
			set = n.set
		}
		x := set[g.IntN(len(set))]
		return append(dst, string(x.lo+g.Int32N(x.hi-x.lo+1))...)
	}
	return dst
}
