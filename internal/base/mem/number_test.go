package mem

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var shortNumber = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

func checkShortNumber(t interface{ Fatalf(string, ...any) }, s string) {
	n, scale, ok := ShortNumber(s, '.')
	whole, fraction, _ := strings.Cut(s, ".")
	want, _ := strconv.ParseInt(whole+fraction, 10, 64)
	if ok != (len(s) <= 8 && shortNumber.MatchString(s)) || ok && (n != want || scale != len(fraction)) {
		t.Fatalf("%q: got %d, %d, %v", s, n, scale, ok)
	}
}

func TestShortNumber(t *testing.T) {
	for range 20 {
		rapid.Check(t, func(t *rapid.T) {
			checkShortNumber(t, rapid.StringMatching(`[0-9]{0,9}[.,/:é]?[0-9.]{0,4}`).Draw(t, "text"))
		})
	}
}

func FuzzShortNumber(f *testing.F) {
	f.Add("383.58")
	f.Fuzz(func(t *testing.T, s string) { checkShortNumber(t, s) })
}
