package httpclient

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

// requestShape is how a simulated output sends its rows.
type requestShape struct {
	batchSize, parallel int
	// keyCount, if set, is the number of order keys among the rows.
	keyCount int
}

var requestShapes = []requestShape{{1, 1, 0}, {1, 25, 0}, {8, 1, 0}, {8, 25, 0}, {1, 25, 4}}

// simulation runs a Sender against an API that is a function.
type simulation struct {
	requestShape
	isFollowing bool
	rowCount    int
	// getStatus answers for one row, after acceptedCount others; 0 is no response.
	getStatus func(row, acceptedCount int) int

	accepted, rejected []int
}

func (sim *simulation) run(t *testing.T) (err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		const chunkRows = 16
		var chunks []*plugin.Chunk
		for row := range sim.rowCount {
			if row%chunkRows == 0 {
				chunks = append(chunks, new(plugin.Chunk))
			}
			c := chunks[len(chunks)-1]
			c.Rows = append(c.Rows, plugin.Row{Offset: int64(row)})
		}
		sender := sim.newSender()
		laterThan := func(last *plugin.Chunk) []*plugin.Chunk { return chunks[slices.Index(chunks, last)+1:] }
		for i := 0; i < len(chunks) && err == nil; i++ {
			err = sender.Write(ctx, &plugin.Delivery{
				Chunks: chunks[i : i+1], LaterThan: laterThan, Later: func() []*plugin.Chunk { return chunks[i+1:] },
			})
		}
		for _, c := range chunks {
			for _, row := range c.Rows {
				if row.Refusal != "" {
					sim.rejected = append(sim.rejected, int(row.Offset))
				}
			}
		}
	})
	return err
}

func getRowNumber(row Row) int { return int(row.Chunk.Rows[row.Index].Offset) }

func (sim *simulation) newSender() *Sender {
	var mu sync.Mutex
	sender := &Sender{Retry: &retry.Retrier{Finite: func() bool { return !sim.isFollowing }}, Parallel: sim.parallel, ReservedRequests: 3}
	sender.Retry.RecordResponse()
	sender.Partition = func(chunks []*plugin.Chunk) [][][]Row {
		var requests [][]Row
		for _, c := range chunks {
			requests = slices.AppendSeq(requests, slices.Chunk(ListRows(c), sim.batchSize))
		}
		return [][][]Row{requests}
	}
	if sim.keyCount > 0 {
		sender.OrderKey = func(row Row) string { return fmt.Sprint(getRowNumber(row) % sim.keyCount) }
	}
	sender.Send = func(_ context.Context, rows []Row) error {
		time.Sleep(10 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		for _, row := range rows {
			switch status := sim.getStatus(getRowNumber(row), len(sim.accepted)); status {
			case 200:
			case 0:
				return &Error{Class: AvailabilityError, Message: "timeout", inDoubt: true}
			default:
				failure := &Error{Status: status, Message: fmt.Sprint(status), Permanent: !slices.Contains(transientStatuses, status)}
				failure.Class, _ = classifyStatus(status, false)
				if failure.Permanent {
					return retry.Permanent(failure)
				}
				return failure
			}
		}
		for _, row := range rows {
			sim.accepted = append(sim.accepted, getRowNumber(row))
		}
		return nil
	}
	return sender
}

// checkDelivery expects each row to be accepted once and in key order, or else rejected.
func (sim *simulation) checkDelivery(t *testing.T, err error, expectedRejects []int) {
	t.Helper()
	resolved := slices.Sorted(slices.Values(slices.Concat(sim.accepted, sim.rejected)))
	isOrdered := true
	for key := range sim.keyCount {
		hasOtherKey := func(row int) bool { return row%sim.keyCount != key }
		isOrdered = isOrdered && slices.IsSorted(slices.DeleteFunc(slices.Clone(sim.accepted), hasOtherKey))
	}
	if err != nil || !isOrdered || len(resolved) != sim.rowCount || len(slices.Compact(resolved)) != sim.rowCount || !slices.Equal(sim.rejected, expectedRejects) {
		t.Errorf("%+v: %v; rejected %v, expected %v; accepted %v", sim.requestShape, err, sim.rejected, expectedRejects, sim.accepted)
	}
}

func failRows(rows []int, status int) func(int, int) int {
	return func(row, _ int) int {
		if slices.Contains(rows, row) {
			return status
		}
		return 200
	}
}

func TestErrorOfSomeRowsRejectsThem(t *testing.T) {
	for _, shape := range append(requestShapes, requestShape{1, 25, 1}, requestShape{8, 1, 1}) {
		for _, status := range []int{400, 403, 500, 501} {
			for _, invalidRows := range [][]int{{0}, {39}, {0, 39}, {0, 1, 2}, {15, 16, 20, 37}, {38, 39}} {
				t.Run(fmt.Sprint(status), func(t *testing.T) {
					sim := &simulation{requestShape: shape, rowCount: 40, getStatus: failRows(invalidRows, status)}
					sim.checkDelivery(t, sim.run(t), invalidRows)
				})
			}
		}
	}
}

func TestNoRowStallsAFollowingRun(t *testing.T) {
	for _, shape := range requestShapes {
		for _, status := range []int{0, 403, 500, 502, 503} {
			t.Run(fmt.Sprint(status), func(t *testing.T) {
				invalidRows := []int{0, 7, 20}
				sim := &simulation{requestShape: shape, isFollowing: true, rowCount: 80, getStatus: failRows(invalidRows, status)}
				sim.checkDelivery(t, sim.run(t), invalidRows)
			})
		}
	}
}

func TestErrorOfAllRowsRejectsNothing(t *testing.T) {
	for _, shape := range append(requestShapes, requestShape{1, 25, 1}) {
		for _, status := range []int{0, 403, 404, 500, 501, 503} {
			for _, capacity := range []int{0, 1, 30, 192} {
				sim := &simulation{requestShape: shape, rowCount: 200, getStatus: func(_, acceptedCount int) int {
					if acceptedCount >= capacity {
						return status
					}
					return 200
				}}
				if err := sim.run(t); err == nil || sim.rejected != nil {
					t.Errorf("%+v, %d after %d rows: %v; rejected %v", shape, status, capacity, err, sim.rejected)
				}
			}
		}
	}
}

func TestFollowingRunOutlastsAnOutage(t *testing.T) {
	for _, shape := range requestShapes {
		for _, status := range []int{0, 500, 503} {
			for _, firstFailure := range []int{0, 30, 199} {
				var recovery time.Time
				sim := &simulation{requestShape: shape, isFollowing: true, rowCount: 200, getStatus: func(row, _ int) int {
					if row == firstFailure && recovery.IsZero() {
						recovery = time.Now().Add(10 * time.Minute)
					}
					if time.Now().Before(recovery) {
						return status
					}
					return 200
				}}
				sim.checkDelivery(t, sim.run(t), nil)
			}
		}
	}
}

func TestIntermittentErrorRejectsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sim := &simulation{batchSize: 1, parallel: 25, isFollowing: true, rowCount: 5000, getStatus: func(int, int) int {
		return []int{200, 500}[random.IntN(2)]
	}}
	sim.checkDelivery(t, sim.run(t), nil)
}

func TestStopSignalEndsAnUnansweredRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signal, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		tries := 0
		sender := (&simulation{batchSize: 1, parallel: 1}).newSender()
		sender.Send = func(ctx context.Context, _ []Row) error {
			tries++
			if tries > 1 {
				<-ctx.Done()
			}
			return &Error{Class: AvailabilityError, Message: "timeout"}
		}
		chunk := &plugin.Chunk{Rows: make([]plugin.Row, 1)}
		err := sender.Write(context.WithoutCancel(retry.WithStopSignal(signal)), &plugin.Delivery{Chunks: []*plugin.Chunk{chunk}})
		if !errors.Is(err, retry.ErrStopped) || chunk.Refused() {
			t.Errorf("%v; rows: %v", err, chunk.Rows)
		}
	})
}
