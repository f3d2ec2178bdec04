package quota

import (
	"slices"
	"sync"
)

// DefaultListenerBytes is the default limit of ListenerBudget.
const DefaultListenerBytes = 128 << 20

// ListenerBudget is the memory that all network inputs of the process share.
var ListenerBudget = NewBudget(DefaultListenerBytes)

// Budget limits the memory of records that are being received. It is safe for
// concurrent use.
//
// Half of the limit is the incremental pool, in which leases grow without
// waiting. A lease that does not fit there waits for a reservation of its
// maximum size from the other half, and then never waits again, so partial
// records cannot deadlock. Each Account may hold one reservation regardless of
// the limit, so a record larger than the limit passes and no input blocks another.
type Budget struct {
	mu               sync.Mutex
	poolLimit        int64
	incrementalBytes int64
	reservedBytes    int64
	waitingAccounts  []*Account
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{poolLimit: limit / 2} }

// SetLimit changes the limit, in bytes.
func (b *Budget) SetLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.poolLimit = limit / 2
	b.grantReservations()
}

// Account groups the leases of one input. Its budget's mutex guards it.
type Account struct {
	budget           *Budget
	reservationCount int
	waiters          []*waiter
	// newestNext alternates grants between the oldest and the newest waiter, so that
	// a new sender does not wait for a backlog of stalled ones, and none starves.
	newestNext bool
}

// waiter is a lease that waits for a reservation of size bytes.
type waiter struct {
	lease   *Lease
	size    int64
	granted chan struct{}
}

// NewAccount returns the account for one input.
func (b *Budget) NewAccount() *Account { return &Account{budget: b} }

func (b *Budget) hasWaiters() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waitingAccounts) > 0
}

// tryCharge raises l's charge to size, unless that requires a wait.
func (b *Budget) tryCharge(l *Lease, size int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	increase := size - l.chargedBytes
	switch {
	case l.reserved:
		b.reservedBytes += increase
	case b.incrementalBytes+increase <= b.poolLimit:
		b.incrementalBytes += increase
	default:
		return false
	}
	l.chargedBytes = size
	return true
}

// reserve returns a channel that is closed once l has a reservation of size bytes.
func (b *Budget) reserve(l *Lease, size int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(l.account.waiters) == 0 {
		b.waitingAccounts = append(b.waitingAccounts, l.account)
	}
	w := &waiter{lease: l, size: size, granted: make(chan struct{})}
	l.account.waiters = append(l.account.waiters, w)
	b.grantReservations()
	return w.granted
}

// release returns l's charge, and removes l from its account's waiters.
func (b *Budget) release(l *Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.reserved {
		b.reservedBytes -= l.chargedBytes
		l.account.reservationCount--
	} else {
		b.incrementalBytes -= l.chargedBytes
	}
	l.chargedBytes = 0
	l.reserved = false
	l.account.waiters = slices.DeleteFunc(l.account.waiters, func(w *waiter) bool { return w.lease == l })
	b.grantReservations()
}

func (b *Budget) grantReservations() {
	for _, a := range b.waitingAccounts {
		for a.grantNext() {
		}
	}
	b.waitingAccounts = slices.DeleteFunc(b.waitingAccounts, func(a *Account) bool { return len(a.waiters) == 0 })
}

// grantNext reports whether it granted the reservation of the next waiter.
func (a *Account) grantNext() bool {
	if len(a.waiters) == 0 {
		return false
	}
	index := 0
	if a.newestNext {
		index = len(a.waiters) - 1
	}
	b, w := a.budget, a.waiters[index]
	if a.reservationCount > 0 && w.size > b.poolLimit-b.reservedBytes {
		return false
	}
	a.waiters = slices.Delete(a.waiters, index, index+1)
	a.newestNext = !a.newestNext
	a.reservationCount++
	b.incrementalBytes -= w.lease.chargedBytes
	b.reservedBytes += w.size
	w.lease.chargedBytes = w.size
	w.lease.reserved = true
	close(w.granted)
	return true
}
