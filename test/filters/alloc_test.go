//go:build !race

package filters_test

import "testing"

// The race detector makes pools forget, so this does not run under it.
func TestNothingIsAllocatedPerEvent(t *testing.T) {
	for _, w := range workloads {
		if n := testing.AllocsPerRun(20, prepare(t, w.filter, w.event)); n >= batchSize && !w.allocates {
			t.Errorf("%s: %v allocations for %d events", w.name, n, batchSize)
		}
	}
}
