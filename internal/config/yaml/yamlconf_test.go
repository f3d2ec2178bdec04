package yaml

import (
	"strings"
	"testing"

	"datastash/internal/base/diag"
)

func TestProblemsNameTheirCause(t *testing.T) {
	for _, c := range []struct{ text, place, cause string }{
		{"a: 1\nb: K\xf6ln\n", "x.yml:2:5: error", "save it as UTF-8"},
		{"a:\u00a01\nb:\n  c: 2\n", "x.yml:2:2: error", "line 1 has a no-break space"},
		{"- a\n---\n- b\n", "x.yml:2:1: warning", "a second YAML document"},
		{"- a\n---\n---\n- b\n", "x.yml:3:1: warning", "a second YAML document"},
	} {
		var problems diag.List
		Read(&diag.File{Name: "x.yml", Text: c.text}, &problems)
		if got := problems.Error(); len(problems) != 1 || !strings.HasPrefix(got, c.place) || !strings.Contains(got, c.cause) {
			t.Errorf("%q: %s", c.text, got)
		}
	}
}

func TestMarkersAloneAreNoProblem(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\na: 1\n...\n", "a: 1\n---\n# the end\n"} {
		var problems diag.List
		if _, ok := Read(&diag.File{Text: text}, &problems); !ok || len(problems) > 0 {
			t.Errorf("%q: %v", text, problems)
		}
	}
}
