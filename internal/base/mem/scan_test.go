package mem

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

// Both twins must agree with the obvious code, at every length and alignment.
func TestScansAgreeWithPlainCode(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	page := make([]byte, 3*4096)
	for round := range 30000 {
		at, n := rng.IntN(2*4096), rng.IntN(100)
		for i := range page[at : at+n+64] {
			page[at+i] = "aZ@[`{ ,~\x7f"[rng.IntN(10)]
			if rng.IntN(1+round%90) == 0 {
				page[at+i] = byte(rng.IntN(256))
			}
		}
		s, dst := String(page[at:at+n]), make([]byte, n+Slack)

		var mask uint64
		plain, ascii := n, true
		for i := n - 1; i >= 0; i-- {
			if s[i] == ',' || s[i] == 'Z' {
				mask |= 1 << i
			}
			if s[i] < ' ' || s[i] == '"' || s[i] == '\\' {
				plain = i
			}
			ascii = ascii && s[i] < utf8.RuneSelf
		}
		if Match(s, ',', 'Z') != mask || matchPortable(s, ',', 'Z') != mask {
			t.Fatalf("Match(%q)", s)
		}
		for _, copyPlain := range []func([]byte, string) int{CopyPlain, copyPlainPortable} {
			clear(dst)
			if got := copyPlain(dst, s); got != plain || string(dst[:got]) != s[:got] {
				t.Fatalf("CopyPlain(%q) = %d, want %d", s, got, plain)
			}
		}
		for _, flip := range []func([]byte, string, byte) bool{flipCase, flipCasePortable} {
			for first, want := range map[byte]string{'A': strings.ToLower(s), 'a': strings.ToUpper(s)} {
				if ok := flip(dst, s, first); ok != ascii || ok && string(dst[:n]) != want {
					t.Fatalf("flipCase(%q, %c) = %q, %v", s, first, dst[:n], ok)
				}
			}
		}
	}
}

func TestArenaKeepsStringsThatOutgrowTheirBuffer(t *testing.T) {
	var a Arena
	long := strings.Repeat("x", 10000)
	first := a.Copy("first")
	grown := a.Keep(append(a.Buffer(1), long...))
	last := a.Copy("last")
	if first != "first" || grown != long || last != "last" {
		t.Errorf("got %q, %d bytes, %q", first, len(grown), last)
	}
}
