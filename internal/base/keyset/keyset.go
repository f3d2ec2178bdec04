// Package keyset finds the repeated keys among any number of rows, in bounded memory.
//
// Goroutines add keys in any order. A key is kept as its 128-bit hash, in one of 256
// partitions, which spill to a temporary file. Each partition is then searched alone.
package keyset

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"
)

const (
	partitionCount = 256
	// MemoryBudget is how many bytes of keys a Set keeps in memory. Each key takes 32.
	MemoryBudget = 64 << 20
	// segmentEntries is the number of keys that a Writer buffers for each partition.
	segmentEntries = 256
)

// Position orders the rows: of those with one key, the lowest is the first.
type Position struct {
	Source uint32
	// Index numbers the keys that have one Offset.
	Index  uint32
	Offset int64
}

func (p Position) compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Source, other.Source), cmp.Compare(p.Offset, other.Offset), cmp.Compare(p.Index, other.Index))
}

type entry struct {
	hash     xxh3.Uint128
	position Position
}

const entrySize = int(unsafe.Sizeof(entry{}))

// asBytes returns the memory of entries, which hold no pointers.
func asBytes(entries []entry) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*entrySize)
}

// partition has full segments in memory, and the offsets of those in the file.
type partition struct {
	segments [][]entry
	spilled  []int64
}

// Set holds keys. The zero Set is ready for use; close it afterwards.
type Set struct {
	// Budget replaces MemoryBudget.
	Budget int
	// MaxFileSize, if positive, limits the temporary file. VisitDuplicates fails if the keys need more.
	MaxFileSize int64

	mu         sync.Mutex
	writers    []*Writer
	partitions [partitionCount]partition
	memorySize int
	file       *os.File
	fileSize   int64
	err        error
}

// Writer adds keys to a Set. One goroutine at a time may use it.
type Writer struct {
	set     *Set
	buffers [partitionCount][]entry
	// staged entries are moved to the buffers together, so that the cache misses overlap.
	staged      [256]entry
	stagedCount int
}

// NewWriter returns a writer, which takes up to 2 MB. It is safe for concurrent use.
func (s *Set) NewWriter() *Writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers = append(s.writers, &Writer{set: s})
	return s.writers[len(s.writers)-1]
}

// Add records that the row at position has key.
func (w *Writer) Add(key []byte, position Position) {
	w.staged[w.stagedCount] = entry{xxh3.Hash128(key), position}
	if w.stagedCount++; w.stagedCount == len(w.staged) {
		w.flush()
	}
}

func (w *Writer) flush() {
	for i := range w.staged[:w.stagedCount] {
		index := w.staged[i].hash.Hi % partitionCount
		w.buffers[index] = append(w.buffers[index], w.staged[i])
		if len(w.buffers[index]) == segmentEntries {
			w.buffers[index] = w.set.storeSegment(&w.set.partitions[index], w.buffers[index])
		}
	}
	w.stagedCount = 0
}

// storeSegment takes a full segment, and returns an empty one.
func (s *Set) storeSegment(p *partition, segment []entry) []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	data := asBytes(segment)
	if s.memorySize+len(data) <= cmp.Or(s.Budget, MemoryBudget) {
		s.memorySize += len(data)
		p.segments = append(p.segments, segment)
		return make([]entry, 0, segmentEntries)
	}
	if s.MaxFileSize > 0 && s.fileSize+int64(len(data)) > s.MaxFileSize && s.err == nil {
		s.err = fmt.Errorf("they need more than the limit of %d bytes", s.MaxFileSize)
	}
	if s.file == nil && s.err == nil {
		s.file, s.err = os.CreateTemp("", "datastash-keys-")
		if s.err == nil {
			_ = os.Remove(s.file.Name()) // so that a kill leaves nothing; on Windows Close removes it
		}
	}
	if s.err == nil {
		_, s.err = s.file.Write(data)
		p.spilled = append(p.spilled, s.fileSize)
		s.fileSize += int64(len(data))
	}
	return segment[:0]
}

// VisitDuplicates calls visit with each position whose key a lower one has, and with the
// lowest. The calls come in no order, one at a time. No writer may be in use.
func (s *Set) VisitDuplicates(visit func(duplicate, first Position)) error {
	for _, w := range s.writers {
		w.flush()
	}
	var group sync.WaitGroup
	errs := make([]error, min(runtime.GOMAXPROCS(0), 4))
	for i := range errs {
		group.Go(func() {
			search := partitionSearch{set: s, visit: visit}
			for index := i; index < partitionCount && cmp.Or(s.err, errs[i]) == nil; index += len(errs) {
				errs[i] = search.run(index)
			}
		})
	}
	group.Wait()
	if err := errors.Join(s.err, cmp.Or(errs...)); err != nil {
		return fmt.Errorf("cannot keep the keys in a temporary file (TMPDIR says where): %w", err)
	}
	return nil
}

// partitionSearch holds the memory that one goroutine reuses for its partitions.
type partitionSearch struct {
	set   *Set
	visit func(duplicate, first Position)
	// firsts has the first entry of each key. slots is a hash table of 1 + an index in firsts.
	firsts  []entry
	slots   []uint32
	segment [segmentEntries]entry
}

func (p *partitionSearch) run(index int) error {
	p.firsts = p.firsts[:0]
	p.resize(1024)
	hasDuplicates := false
	err := p.visitEntries(index, func(e *entry) {
		slot := p.findSlot(e.hash)
		if *slot == 0 {
			p.firsts = append(p.firsts, *e)
			*slot = uint32(len(p.firsts))
			if 2*len(p.firsts) > len(p.slots) {
				p.resize(4 * len(p.firsts))
			}
			return
		}
		hasDuplicates = true
		if first := &p.firsts[*slot-1]; e.position.compare(first.position) < 0 {
			first.position = e.position
		}
	})
	if !hasDuplicates || err != nil {
		return err
	}
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	return p.visitEntries(index, func(e *entry) {
		if first := p.firsts[*p.findSlot(e.hash)-1].position; first != e.position {
			p.visit(e.position, first)
		}
	})
}

// resize rebuilds slots with at least slotCount, and no fewer than before.
func (p *partitionSearch) resize(slotCount int) {
	slotCount = max(1<<bits.Len(uint(slotCount-1)), len(p.slots))
	p.slots = slices.Grow(p.slots[:0], slotCount)[:slotCount]
	clear(p.slots)
	for i := range p.firsts {
		*p.findSlot(p.firsts[i].hash) = uint32(i + 1)
	}
}

// findSlot returns the slot of hash, or the empty one where it belongs.
func (p *partitionSearch) findSlot(hash xxh3.Uint128) *uint32 {
	mask := uint64(len(p.slots) - 1)
	for index := hash.Lo & mask; ; index = (index + 1) & mask {
		if slot := &p.slots[index]; *slot == 0 || p.firsts[*slot-1].hash == hash {
			return slot
		}
	}
}

func (p *partitionSearch) visitEntries(index int, visit func(*entry)) error {
	visitAll := func(entries []entry) {
		for i := range entries {
			visit(&entries[i])
		}
	}
	stored := &p.set.partitions[index]
	for _, segment := range stored.segments {
		visitAll(segment)
	}
	for _, offset := range stored.spilled {
		if _, err := p.set.file.ReadAt(asBytes(p.segment[:]), offset); err != nil {
			return err
		}
		visitAll(p.segment[:])
	}
	for _, w := range p.set.writers {
		visitAll(w.buffers[index])
	}
	return nil
}

// Close frees the keys, and deletes the temporary file.
func (s *Set) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
	*s = Set{}
}
