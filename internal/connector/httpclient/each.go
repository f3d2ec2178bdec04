package httpclient

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"datastash/internal/base/diag"
)

// Each calls do for the jobs 0 to n-1, up to parallel at once, and returns the
// first error, which also ends the others' ctx. A job starts only after all
// earlier ones with the same key are done, so retries cannot reorder them.
// key may be nil, and an empty key orders nothing.
func Each(ctx context.Context, n, parallel int, key func(job int) string, do func(ctx context.Context, job int) error) error {
	if parallel == 1 {
		key = nil // one worker keeps the order of all jobs
	}
	heads, next := buildKeyChains(n, key)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(parallel, len(heads)) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(heads); i = int(taken.Add(1)) - 1 {
				for job := heads[i]; job >= 0; job = next[job] {
					if ctx.Err() != nil {
						return
					}
					if err := diag.CatchPanic(func() error { return do(ctx, job) }); err != nil {
						cancel(err)
					}
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// Replaces reports whether a method changes what its URL names, so that the
// order of requests to one URL matters.
func Replaces(method string) bool {
	return method == http.MethodPut || method == http.MethodPatch || method == http.MethodDelete
}

// buildKeyChains links each job to the next with its key, or to -1.
func buildKeyChains(n int, key func(int) string) (heads, next []int) {
	heads, next = make([]int, 0, n), make([]int, n)
	last := map[string]int{}
	for job := range n {
		next[job] = -1
		var k string
		if key != nil {
			k = key(job)
		}
		if before, ok := last[k]; ok {
			next[before] = job
		} else {
			heads = append(heads, job)
		}
		if k != "" {
			last[k] = job
		}
	}
	return heads, next
}
