package quota

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mebibyte = 1 << 20

func newPipeLease(a *Account) (*Lease, *io.PipeWriter) {
	reader, writer := io.Pipe()
	return a.NewLease(reader, func() { reader.Close() }), writer
}

// startGrow calls Grow in the background, and returns once it has finished or is blocked.
func startGrow(ctx context.Context, l *Lease, size int64) <-chan error {
	result := make(chan error, 1)
	go func() { result <- l.Grow(ctx, size, size) }()
	synctest.Wait()
	return result
}

func TestPartialRecordsNeitherDeadlockNorExceedTheLimit(t *testing.T) {
	const limit, maxSize, accountCount = 16 * mebibyte, 12 * mebibyte, 2
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(limit)
		var senders sync.WaitGroup
		for range accountCount {
			account := b.NewAccount()
			for range 50 {
				senders.Go(func() {
					lease, _ := newPipeLease(account)
					for range 5 {
						for size := int64(1 + rand.IntN(mebibyte)); size <= maxSize; size *= 2 {
							if err := lease.Grow(t.Context(), size, maxSize); err != nil {
								t.Error(err)
							}
							b.mu.Lock()
							if b.incrementalBytes+b.reservedBytes > limit+accountCount*maxSize || lease.IsCharged() && lease.chargedBytes < size {
								t.Errorf("%d incremental and %d reserved bytes", b.incrementalBytes, b.reservedBytes)
							}
							b.mu.Unlock()
							time.Sleep(rand.N(time.Second))
						}
						lease.Release()
					}
				})
			}
		}
		senders.Wait()
		if b.incrementalBytes != 0 || b.reservedBytes != 0 || b.hasWaiters() {
			t.Errorf("%d incremental and %d reserved bytes were not released", b.incrementalBytes, b.reservedBytes)
		}
	})
}

func TestExhaustedBudgetBlocksOnlyLargeRecordsOfTheSameAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(0)
		account := b.NewAccount()
		holder, _ := newPipeLease(account)
		blocked, _ := newPipeLease(account)
		small, _ := newPipeLease(account)
		other, _ := newPipeLease(b.NewAccount())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		<-startGrow(ctx, holder, mebibyte)
		result := startGrow(ctx, blocked, mebibyte)
		<-startGrow(ctx, small, UnchargedBytes)
		<-startGrow(ctx, other, mebibyte)
		if len(result) > 0 {
			t.Fatal("a second reservation was granted")
		}
		cancel()
		if !errors.Is(<-result, context.Canceled) || b.hasWaiters() {
			t.Error("a cancelled lease still waits")
		}
	})
}

func TestGrantsAlternateBetweenNewestAndOldestWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := NewBudget(0).NewAccount()
		var leases []*Lease
		var results []<-chan error
		for i := range 5 {
			lease, _ := newPipeLease(account)
			leases = append(leases, lease)
			results = append(results, startGrow(t.Context(), leases[i], mebibyte))
		}
		for _, index := range []int{0, 4, 1, 3, 2} {
			if err := <-results[index]; err != nil {
				t.Fatal(err)
			}
			leases[index].Release()
		}
	})
}

func TestOnlyStalledSendersAreEvictedAndOnlyForWaiters(t *testing.T) {
	for _, c := range []struct {
		name           string
		bytesPerTick   int
		hasWaiter      bool
		expectedResult error
	}{
		{"idle without waiters", 0, false, nil},
		{"idle", 0, true, ErrStalled},
		{"slow", 1, true, ErrStalled},
		{"fast", 32 << 10, true, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				account := NewBudget(0).NewAccount()
				holder, writer := newPipeLease(account)
				<-startGrow(t.Context(), holder, mebibyte)
				if c.hasWaiter {
					waiting, _ := newPipeLease(account)
					result := startGrow(t.Context(), waiting, mebibyte)
					defer func() { <-result }()
				}
				defer holder.Release()
				var sender sync.WaitGroup
				defer sender.Wait()
				sender.Go(func() {
					defer writer.Close()
					for range 300 {
						time.Sleep(100 * time.Millisecond)
						if c.bytesPerTick > 0 {
							writer.Write(make([]byte, c.bytesPerTick))
						}
					}
				})
				_, err := io.Copy(io.Discard, holder)
				holder.interrupt()
				if err != c.expectedResult {
					t.Errorf("got %v, expected %v", err, c.expectedResult)
				}
			})
		})
	}
}
