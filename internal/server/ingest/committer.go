package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/retry"
	"datastash/internal/connector/sqldb"
)

// committer commits groups of requests on one connection.
type committer struct {
	db    *sqldb.DB
	queue chan *request
	// stopped is closed once commitGroups has returned.
	stopped chan struct{}

	mu     sync.Mutex
	tables map[string]*target
}

func newCommitter(address sqldb.Address, lockTimeout time.Duration) *committer {
	address.LockTimeout = lockTimeout
	retrier := &retry.Retrier{Tries: tries, GiveUpAfter: giveUpAfter, Finite: func() bool { return true }}
	return &committer{db: sqldb.Open(address, retrier), queue: make(chan *request, maxGroup), stopped: make(chan struct{}), tables: map[string]*target{}}
}

func (c *committer) close() error {
	<-c.stopped
	return c.db.Close()
}

func (c *committer) getTarget(name string) *target {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tables[name]
	if t == nil {
		if len(c.tables) >= maxTables {
			clear(c.tables)
		}
		t = &target{Table: c.db.Table(sqldb.Spec{Name: name})}
		t.spare.New = func() any { return &request{t.NewBatch(), t, make(chan error, 1), map[event.Key]struct{}{}} }
		c.tables[name] = t
	}
	return t
}

var errClosed = errors.New("the server is stopping")

// await has r committed.
func (c *committer) await(r *request) error {
	if r.Len() == 0 {
		return nil
	}
	r.Encode()
	select {
	case c.queue <- r:
	case <-c.stopped:
		return errClosed
	}
	select {
	case err := <-r.done:
		return err
	case <-c.stopped:
		if len(r.done) > 0 {
			return <-r.done
		}
		return errClosed
	}
}

func (c *committer) commitGroups(ctx context.Context) {
	defer close(c.stopped)
	group := make([]*request, 0, maxGroup)
	for {
		select {
		case r := <-c.queue:
			group = append(group, r)
		case <-ctx.Done():
			return
		}
		for len(group) < maxGroup && len(c.queue) > 0 {
			group = append(group, <-c.queue)
		}
		c.commit(ctx, group)
		clear(group)
		group = group[:0]
	}
}

// commit halves a group that fails, so that one sender's fault, such as a table
// that may not be written, reaches no other.
func (c *committer) commit(ctx context.Context, group []*request) {
	batches := make([]*sqldb.Batch, len(group))
	for i, r := range group {
		batches[i] = r.Batch
	}
	err := diag.CatchPanic(func() error { return c.db.Commit(ctx, batches...) })
	isOtherTable := func(r *request) bool { return r.to != group[0].to }
	if errors.Is(err, sqldb.ErrLocked) && slices.ContainsFunc(group, isOtherTable) {
		byTable := map[*target][]*request{}
		for _, r := range group {
			byTable[r.to] = append(byTable[r.to], r)
		}
		for _, requests := range byTable {
			c.commit(ctx, requests)
		}
		return
	}
	if err != nil && len(group) > 1 && !Passing(err) {
		c.commit(ctx, group[:len(group)/2])
		c.commit(ctx, group[len(group)/2:])
		return
	}
	for _, r := range group {
		r.done <- err
	}
}
