package format

import "sync"

type entryState uint8

const (
	notEntered entryState = iota
	enteredShared
	enteredExclusive
)

// entryOrder lets the blocks of a pass enter in file order.
type entryOrder struct {
	mu      sync.Mutex
	changed sync.Cond
	// next is the index of the block whose turn it is, and sharedCount the number of earlier ones still being visited.
	next, sharedCount int
}

// Enter waits until all earlier blocks have entered, and calls isExclusive. If
// that reports true, Enter also waits until their visits have ended, and no later
// block enters before this one's has. Either all blocks of a pass enter, or none.
func (b *Block) Enter(isExclusive func() bool) {
	o := b.order
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.next < b.index {
		o.changed.Wait()
	}
	if isExclusive() {
		b.entry = enteredExclusive
		for o.sharedCount > 0 {
			o.changed.Wait()
		}
		return
	}
	b.entry, o.next, o.sharedCount = enteredShared, max(o.next, b.index+1), o.sharedCount+1
	o.changed.Broadcast()
}

// leave ends the block's visit. If it failed before entering, later blocks stop waiting.
func (b *Block) leave() {
	o := b.order
	o.mu.Lock()
	defer o.mu.Unlock()
	if b.entry == enteredShared {
		o.sharedCount--
	}
	b.entry, o.next = notEntered, max(o.next, b.index+1)
	o.changed.Broadcast()
}
