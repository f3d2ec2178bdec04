package rejects

import (
	"strings"
	"testing"
)

func FuzzRejectsKeepTheirRow(f *testing.F) {
	f.Add("1,\"a\nb\"")
	f.Add("Ren\xe9\x00")
	f.Fuzz(func(t *testing.T, raw string) {
		line := NewEncoder(Source{File: "a.csv"}).Append(nil, Row{Line: 3, Raw: raw})
		if got, err := Parse(line); err != nil || got.Raw != raw || got.Line != 3 || strings.Count(string(line), "\n") != 1 {
			t.Errorf("%s gives %+v, %v", line, got, err)
		}
	})
}
