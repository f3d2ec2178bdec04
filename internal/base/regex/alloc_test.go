//go:build !race

// The race detector empties pools at random.

package regex

import "testing"

func TestNoAllocations(t *testing.T) {
	for _, pattern := range []string{accessLog, `[\\?#=]`, `\s+`, `GET`, `(\d)\1`} {
		r := mustCompile(t, pattern)
		p := r.Replacer(`-`)
		var groups []int
		var out []byte
		allocations := testing.AllocsPerRun(100, func() {
			r.Match(accessLine)
			groups, _ = r.Find(groups, accessLine, 0)
			out, _, _ = p.Append(out[:0], accessLine)
		})
		if allocations != 0 || len(groups) == 0 {
			t.Errorf("%.20s: %v allocations, groups %v", pattern, allocations, groups)
		}
	}
}
