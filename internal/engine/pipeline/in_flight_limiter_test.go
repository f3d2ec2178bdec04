package pipeline

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func submitTask(t *testing.T, limiter *inFlightLimiter, size, rowCount int) *blockTask {
	task, err := limiter.acquire(size, rowCount)
	if err == nil {
		err = limiter.submit(task)
	}
	if err != nil {
		t.Fatal(err)
	}
	return task
}

// startBlockedCall runs call in a goroutine, checks that it blocks, and returns the channel for its result.
func startBlockedCall(t *testing.T, call func() error) chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	assertBlocked(t, result)
	return result
}

func assertBlocked(t *testing.T, result chan error) {
	t.Helper()
	synctest.Wait()
	if len(result) > 0 {
		t.Fatalf("the call returned %v, expected it to block", <-result)
	}
}

func startBlockedAcquire(t *testing.T, limiter *inFlightLimiter) chan error {
	t.Helper()
	return startBlockedCall(t, func() error {
		_, err := limiter.acquire(1, 1)
		return err
	})
}

func TestLimiterBlocksUntilRelease(t *testing.T) {
	for name, block := range map[string]struct{ size, rowCount int }{
		"bytes":           {6 * blockSize, 1},
		"rows":            {1, 6 * maxBlockRows},
		"oversized block": {100 * blockSize, 100 * maxBlockRows},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limiter := newInFlightLimiter(1, 0, 0) // 6 blocks
				task := submitTask(t, limiter, block.size, block.rowCount)
				result := startBlockedAcquire(t, limiter)
				limiter.release([]*blockTask{task}, 0)
				if err := <-result; err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestLimiterFailureUnblocksAcquire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newInFlightLimiter(1, 0, 0)
		submitTask(t, limiter, 6*blockSize, 1)
		result := startBlockedAcquire(t, limiter)
		limiter.fail(context.Canceled)
		limiter.fail(errors.New("a later error"))
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("acquire returned %v, expected the first error", err)
		}
	})
}

func TestLimiterDrainWaitsForAllTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newInFlightLimiter(1, 0, 0)
		tasks := []*blockTask{submitTask(t, limiter, 1, 1), submitTask(t, limiter, 1, 1)}
		result := startBlockedCall(t, limiter.drain)
		limiter.release(tasks[:1], 0)
		assertBlocked(t, result)
		limiter.release(tasks[1:], 0)
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
}

func TestLimiterRejectsSubmitAfterClose(t *testing.T) {
	limiter := newInFlightLimiter(1, 0, 0)
	task, _ := limiter.acquire(1, 1)
	limiter.close()
	if err := limiter.submit(task); !errors.Is(err, errPipelineClosed) {
		t.Errorf("submit returned %v, expected %v", err, errPipelineClosed)
	}
}

func TestLimiterAdaptsBlockRowsToDeliveryTime(t *testing.T) {
	limiter := newInFlightLimiter(1, 10, 10)
	for _, step := range []struct {
		duration     time.Duration
		expectedRows int
	}{{time.Millisecond, 40}, {time.Millisecond, 160}, {3 * blockTime, 50}, {time.Minute, 10}} {
		rowCount, _, _ := limiter.getLimits()
		limiter.release([]*blockTask{submitTask(t, limiter, 1, rowCount)}, step.duration)
		if actual, _, _ := limiter.getLimits(); actual != step.expectedRows {
			t.Errorf("after %d rows in %v, blockRows = %d, expected %d", rowCount, step.duration, actual, step.expectedRows)
		}
	}
}

func TestLimiterReusesSmallTaskForLargerBlock(t *testing.T) {
	limiter := newInFlightLimiter(1, 0, 0)
	first := submitTask(t, limiter, smallTaskBytes/2, 1)
	limiter.release([]*blockTask{first}, 0)
	if second := submitTask(t, limiter, smallTaskBytes/2, 1); second != first {
		t.Error("a new task was allocated while one was pooled")
	}
}
