package regex

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	maxDFASubjectBytes = 8 << 20 // longer subjects are searched without the DFA
	maxDFATableWords   = 1 << 19
)

// reverseDFA computes, for each offset of a subject, the instructions that can
// still lead to a match. It scans once from the end to the start, and builds its
// states lazily from the approximateNFA. A subject that cannot match costs one
// table lookup per byte, and the backtracker skips branches that must fail.
type reverseDFA struct {
	*approximateNFA
	// A state is the offset of its row in table: the next state for each column,
	// or 0 if not yet known, and then a bit for each live NFA node.
	table         []uint32
	states        map[string]uint32
	atEnd         uint32   // the state at the end of a subject
	live          []uint32 // the state being built
	key           []byte   // the same, as a key of states
	stateByOffset []uint32 // indexed by offset in the subject
	first         int      // the first position where a match may start, or -1
}

func newReverseDFA(nfa *approximateNFA) *reverseDFA {
	d := &reverseDFA{approximateNFA: nfa, live: make([]uint32, (len(nfa.into)+31)/32), states: map[string]uint32{}}
	d.reset()
	return d
}

func (d *reverseDFA) reset() {
	clear(d.states)
	clear(d.live)
	d.table = append(d.table[:0], 0)
	d.addEpsilonClosure(acceptNode, endOfText)
	d.atEnd = d.intern()
}

// scan fills stateByOffset for s[from:]. It returns false if table exceeds maxDFATableWords.
func (d *reverseDFA) scan(s string, from int) bool {
	d.stateByOffset = slices.Grow(d.stateByOffset[:0], len(s)+1)[:len(s)+1]
	word, bit := d.columns+uint32(d.entry)/32, uint32(1)<<(d.entry%32)
	table, stateByOffset, column := d.table, d.stateByOffset, &d.column
	state, first := d.atEnd, -1
	for pos := len(s); ; pos-- {
		stateByOffset[pos] = state
		if table[state+word]&bit != 0 {
			first = pos
		}
		if pos <= from {
			d.first = first
			return true
		}
		next := table[state+uint32(column[s[pos-1]])]
		if next == 0 {
			if len(table) > maxDFATableWords {
				d.reset()
				return false
			}
			next = d.addTransition(state, s[pos-1])
			table = d.table
		}
		state = next
	}
}

// addTransition computes and caches the state that precedes state on byte b.
func (d *reverseDFA) addTransition(state uint32, b byte) uint32 {
	clear(d.live)
	d.addEpsilonClosure(acceptNode, int(b))
	for i, word := range d.table[state+d.columns:][:len(d.live)] {
		for ; word != 0; word &= word - 1 {
			for _, e := range d.into[32*i+bits.TrailingZeros32(word)] {
				if e.takes && e.on.has(int(b)) {
					d.addEpsilonClosure(e.from, int(b))
				}
			}
		}
	}
	next := d.intern()
	d.table[state+uint32(d.column[b])] = next
	return next
}

// addEpsilonClosure adds to live node and every node that reaches it without consuming byte b.
func (d *reverseDFA) addEpsilonClosure(node int32, b int) {
	if d.live[node/32]&(1<<(node%32)) != 0 {
		return
	}
	d.live[node/32] |= 1 << (node % 32)
	for _, e := range d.into[node] {
		if !e.takes && e.on.has(b) {
			d.addEpsilonClosure(e.from, b)
		}
	}
}

// intern returns the state whose nodes are d.live.
func (d *reverseDFA) intern() uint32 {
	d.key = d.key[:0]
	for _, word := range d.live {
		d.key = binary.LittleEndian.AppendUint32(d.key, word)
	}
	state, known := d.states[string(d.key)]
	if !known {
		state = uint32(len(d.table))
		d.table = append(append(d.table, make([]uint32, d.columns)...), d.live...)
		d.states[string(d.key)] = state
	}
	return state
}

// allows reports whether a match may go through a node at pos.
func (d *reverseDFA) allows(node int32, pos int) bool {
	return d.table[d.stateByOffset[pos]+d.columns+uint32(node)/32]&(1<<(node%32)) != 0
}

// start returns the first position from pos on where a match may start, or -1.
func (d *reverseDFA) start(pos int) int {
	if d.first < 0 {
		return -1
	}
	for pos = max(pos, d.first); pos < len(d.stateByOffset); pos++ {
		if d.allows(d.entry, pos) {
			return pos
		}
	}
	return -1
}
