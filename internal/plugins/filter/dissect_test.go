package filter

import (
	"strings"
	"testing"
)

// The keys and delimiters of a match without padding give its text back.
func FuzzDissect(f *testing.F) {
	f.Add("<%{a}> %{+a/2}%{?k}=%{&k} %{}", "<1> x=y z")
	f.Add("%{a->} %{+}%{", "1   2")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := parseDissect(pattern)
		if err != nil || !p.match(text) || strings.Contains(pattern, "->") {
			return
		}
		rebuilt := p.lead
		for _, key := range p.keys {
			rebuilt += key.text + key.after
		}
		if !strings.HasPrefix(text, rebuilt) {
			t.Errorf("%q cut %q into %q", pattern, text, rebuilt)
		}
	})
}
