package libraries

import (
	"reflect"
	"syscall"
	"testing"
	"time"
)

func requireNoError(t testing.TB, err error) {
	if err != nil {
		t.Helper() // not before the check, since benchmarks call this in timed code
		t.Fatal(err)
	}
}

func requireEqual[T any](t testing.TB, ours, library T) {
	t.Helper()
	if !reflect.DeepEqual(ours, library) {
		t.Fatalf("the results differ:\ndatastash: %.600v\nlibrary:   %.600v", ours, library)
	}
}

// compareResults checks that ours and library return equal values, then times them.
func compareResults[T any](b *testing.B, ours, library func() T) {
	requireEqual(b, ours(), library())
	compareCPUTime(b, func() { ours() }, func() { library() })
}

// compareCPUTime runs ours and library as sub-benchmarks, and reports their ratio.
func compareCPUTime(b *testing.B, ours, library func()) {
	var ourNanoseconds float64
	b.Run("datastash", func(b *testing.B) { ourNanoseconds = measureCPUTime(b, ours) })
	b.Run("library", func(b *testing.B) {
		libraryNanoseconds := measureCPUTime(b, library)
		if ourNanoseconds > 0 {
			b.ReportMetric(libraryNanoseconds/ourNanoseconds, "cpu-ratio")
		}
	})
}

// measureCPUTime returns the nanoseconds of process CPU time per call of
// operation, which include garbage collection on other threads.
func measureCPUTime(b *testing.B, operation func()) float64 {
	b.ReportAllocs()
	start := getCPUTime(b)
	for b.Loop() {
		operation()
	}
	nanoseconds := float64(getCPUTime(b)-start) / float64(b.N)
	b.ReportMetric(nanoseconds, "cpu-ns/op")
	return nanoseconds
}

func getCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	requireNoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
