package elasticsearch_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestItemErrorOfSomeRowsRejectsThem(t *testing.T) {
	t.Parallel()
	for _, status := range []int{403, 500} {
		for _, invalidRow := range []int{0, 55, 99} {
			t.Run(fmt.Sprint(status, "/", invalidRow), func(t *testing.T) {
				t.Parallel()
				f := newFake(t, "8.0.0")
				var acceptedCount atomic.Int64
				f.item = func(_ string, n int) int {
					if n == invalidRow {
						return status
					}
					acceptedCount.Add(1)
					return 201
				}
				j := f.job(t, numbered(100, 30), `index => "s" document_id => "%{id}" batch_size => 10 give_up_after => "100ms"`)
				j.Run(3)
				j.Run(0)
				if acceptedCount.Load() != 99 || strings.Count(j.Rejects(), "\n") != 1 {
					t.Errorf("%d rows accepted; rejects: %s", acceptedCount.Load(), j.Rejects())
				}
			})
		}
	}
}

func TestItemErrorDoesNotStallAFollowingRun(t *testing.T) {
	t.Parallel()
	f := newFake(t, "8.0.0")
	var acceptedCount atomic.Int64
	f.item = func(_ string, n int) int {
		if n == 5 {
			return 500
		}
		acceptedCount.Add(1)
		return 201
	}
	j := f.job(t, numbered(2000, 1), `index => "s" batch_size => 10 give_up_after => "100ms"`)
	clitest.Start(t, j.Dir, "--rejects", "rejects.jsonl", "-e", j.Config)
	clitest.Await(t, "the other rows", func() bool { return acceptedCount.Load() == 1999 })
	holds(t, j.Rejects(), `"0,5"`)
}

func TestErrorOfTheDestinationRejectsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status int
		// period is the distance between failing rows.
		period            int
		errorType, reason string
	}{
		"shard limit":       {400, 2, "validation_exception", "this action would add [2] total shards, but this cluster currently has [9]/[9] maximum shards open"},
		"unavailable shard": {503, 2, "unavailable_shards_exception", "primary shard is not active"},
		"unlisted reason":   {400, 1, "illegal_argument_exception", "only write ops with an op_type of create are allowed"},
		"server error":      {500, 1, "exception", "broken"},
		"overload":          {429, 1, "es_rejected_execution_exception", "queue is full"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t, "8.0.0")
			f.itemError = fmt.Sprintf(`{"type":%q,"reason":%q}`, c.errorType, c.reason)
			f.item = func(_ string, n int) int {
				if n%c.period == 0 {
					return c.status
				}
				return 201
			}
			j := f.job(t, numbered(20, 20), `index => "s" give_up_after => "100ms"`)
			holds(t, j.Run(1), c.reason)
			if j.Rejects() != "" {
				t.Errorf("rejects: %s", j.Rejects())
			}
		})
	}
}
