package rubycompat

import (
	"testing"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func TestCaseFollowsUnicode(t *testing.T) {
	lower, upper, title := cases.Lower(language.Und), cases.Upper(language.Und), cases.Title(language.Und)
	for r := range rune(0x1F000) {
		if !unicode.IsLetter(r) {
			continue
		}
		s := string(r)
		got := [3]string{string(AppendLower(nil, s)), string(AppendUpper(nil, s)), string(AppendCapitalized(nil, s))}
		if want := [3]string{lower.String(s), upper.String(s), title.String(s)}; got != want {
			t.Errorf("%U: got %q, want %q", r, got, want)
		}
	}
}
