package kv

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"datastash/internal/base/regex"
)

func class(t testing.TB, contents string) Splitter {
	c, err := NewClass(contents)
	if err != nil {
		t.Fatal(err)
	}
	return Splitter{Class: c}
}

func pattern(t testing.TB, text string) Splitter {
	re, err := regex.Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	return Splitter{Pattern: re}
}

// grammar states the syntax, less backslashes, as one regular expression.
func grammar(t testing.TB, field, value string, lenient bool) func(string) []Pair {
	splitter := "[" + value + "]"
	if lenient {
		splitter = " *" + splitter + " *"
	}
	re := pattern(t, `([^`+field+value+`]++)`+splitter+
		`(?:"([^"]*)"|'([^']*)'|\(([^)]*)\)|\[([^\]]*)\]|<([^>]*)>|([^`+field+`]*))(?:[`+field+`]|$)`).Pattern
	return func(text string) (pairs []Pair) {
		for at := 0; ; {
			m, err := re.Find(nil, text, at)
			if err != nil || len(m) == 0 {
				return pairs
			}
			group := 4 + slices.IndexFunc(m[4:], func(offset int) bool { return offset >= 0 })
			pairs, at = append(pairs, Pair{text[m[2]:m[3]], text[m[group]:m[group+1]]}), m[1]
		}
	}
}

func TestScannerFollowsTheGrammar(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aab  ===,,:\"\"'()[]<>\né→")
	for _, splitters := range [][2]string{{" ", "="}, {",", "="}, {", ", ":="}, {",", " "}, {"→", "é"}} {
		for _, lenient := range []bool{false, true} {
			s := NewScanner(Syntax{Field: class(t, splitters[0]), Value: class(t, splitters[1]), Lenient: lenient, Brackets: true})
			oracle := grammar(t, splitters[0], splitters[1], lenient)
			for range 5000 {
				text := make([]rune, random.IntN(24))
				for i := range text {
					text[i] = alphabet[random.IntN(len(alphabet))]
				}
				got, err := s.Append(nil, string(text))
				if want := oracle(string(text)); err != nil || !slices.Equal(got, want) {
					t.Fatalf("%q with %q, lenient %v: got %q, %v; want %q", string(text), splitters, lenient, got, err, want)
				}
			}
		}
	}
}

// Quadratic work on any of these would outlast the test's timeout.
func TestLongTextsWithFewPairs(t *testing.T) {
	const n = 1 << 20
	for _, field := range []Splitter{class(t, " "), pattern(t, " ")} {
		s := NewScanner(Syntax{Field: field, Value: class(t, "="), Lenient: true, Brackets: true})
		for unit, want := range map[string]int{"a": 0, " ": 0, "=": 0, `\`: 0, "a=( ": n} {
			if got, err := s.Append(nil, strings.Repeat(unit, n)); err != nil || len(got) != want {
				t.Errorf("%q: %d pairs, %v; want %d", unit, len(got), err, want)
			}
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(`a=1 b="x \" y" c=(d=é) e = f\`)
	scanners := []*Scanner{
		NewScanner(Syntax{Field: class(f, " "), Value: class(f, "="), Lenient: true, Brackets: true}),
		NewScanner(Syntax{Field: pattern(f, `;+|(?=x)`), Value: pattern(f, `=>?|\b:?`), Lenient: true}),
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range scanners {
			pairs, _ := s.Append(nil, text)
			for _, pair := range pairs {
				for _, part := range []string{pair.Key, pair.Value} {
					if !strings.Contains(text, part) || utf8.ValidString(text) && !utf8.ValidString(part) {
						t.Errorf("%q is not some whole characters of %q", part, text)
					}
				}
			}
		}
	})
}
