package repair

import (
	"slices"
	"strings"
	"testing"
	"time"

	"datastash/internal/format/csv"
)

func TestWideRowsHaveBoundedWork(t *testing.T) {
	const width = 600
	repairer := New(csv.Standard, width, [][]string{slices.Repeat([]string{"a"}, width)})
	start := time.Now()
	for cellCount := width - 1; cellCount < width+40; cellCount++ {
		for _, cell := range []string{"ab", `"a"`} {
			repairer.Row(strings.Join(slices.Repeat([]string{cell}, cellCount), ",")) // only the duration matters
		}
	}
	if elapsed := time.Since(start); elapsed > 10*time.Second {
		t.Errorf("82 rows took %v, expected under 10s", elapsed)
	}
}
