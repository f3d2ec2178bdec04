package regex

import "unicode/utf8"

// approximateNFA accepts a superset of the subjects that a program matches:
// it disregards most lookaround, large counts, what atomic groups
// forbid, and the differences among characters beyond ASCII.
type approximateNFA struct {
	into    [][]edge // by node, the edges that lead to it
	entry   int32
	column  [256]uint8 // bytes that no edge tells apart share a column
	columns uint32
}

// edge can be followed if the next byte is one of on.
type edge struct {
	from  int32
	takes bool // it passes over that byte
	on    *byteSet
}

const (
	// acceptNode is live everywhere, so it also stands for instructions that the reverseDFA must not prune.
	acceptNode = 0
	// maxExactRepeat is the largest repeat count that the NFA represents exactly.
	maxExactRepeat = 8
)

var highBytes = byteSet{2: allBits, 3: allBits}

// nfaBuilder converts a program to an approximateNFA.
type nfaBuilder struct {
	*approximateNFA
	nodes map[*inst]int32
	sets  map[byteSet]*byteSet
}

// newApproximateNFA also sets the node field of each instruction reachable from entry.
func newApproximateNFA(entry *inst) *approximateNFA {
	builder := nfaBuilder{&approximateNFA{into: make([][]edge, 1), columns: 1}, map[*inst]int32{}, map[byteSet]*byteSet{}}
	builder.entry = builder.visit(entry, 0)
	for set := range builder.sets {
		var split [256][2]uint8
		builder.columns = 0
		for b := range builder.column {
			side := &split[builder.column[b]][set[b/64]>>(b%64)&1]
			if *side == 0 {
				builder.columns++
				*side = uint8(builder.columns)
			}
			builder.column[b] = *side - 1
		}
	}
	return builder.approximateNFA
}

func (builder *nfaBuilder) node() int32 {
	builder.into = append(builder.into, nil)
	return int32(len(builder.into) - 1)
}

func (builder *nfaBuilder) link(from, to int32, on byteSet, takes bool) {
	if builder.sets[on] == nil {
		builder.sets[on] = &on
	}
	builder.into[to] = append(builder.into[to], edge{from, takes, builder.sets[on]})
}

// take returns a new node, one character of a set further on.
func (builder *nfaBuilder) take(from int32, lead byteSet) int32 {
	to := builder.node()
	builder.link(from, to, lead, true)
	if lead.has(utf8.RuneSelf) {
		within := builder.node()
		builder.link(from, within, highBytes, true)
		builder.link(within, within, highBytes, true)
		builder.link(within, to, highBytes, true)
	}
	return to
}

// visit returns the node of an instruction that lies within depth atomic groups.
// If depth > 0 the reverseDFA must not prune, since a branch that fails later is still final.
func (builder *nfaBuilder) visit(in *inst, depth int) int32 {
	if node, seen := builder.nodes[in]; seen {
		return node
	}
	node := builder.node()
	builder.nodes[in] = node
	if depth == 0 {
		in.node = node
	}
	at, on, next := node, anyByte, []*inst{in.next}
	switch in.op {
	case opMatch:
		builder.link(node, acceptNode, anyByte, false)
		return node
	case opByte, opText:
		for _, r := range in.text {
			at = builder.take(at, leadBytes(oneChar(r)))
		}
	case opChar:
		at = builder.take(at, leadBytes(in.class.set))
	case opChars:
		for _, c := range in.classes {
			at = builder.take(at, leadBytes(c.set))
		}
	case opRun, opShortRun, opLazyRun:
		at = builder.run(at, in)
	case opFork:
		next = append(next, in.alt)
	case opLoop:
		next = append(next, in.alt, in.exit)
	case opAhead:
		if on = leadBytes(in.class.set); in.negated {
			on = leadBytes(in.class.set.negate()).or(bytesOf(endOfText))
		}
	case opAnchor:
		on = place(in.anchor).opening().passes
	case opMark:
		if in.exit != nil { // lookaround
			next[0] = in.exit
		} else {
			depth++
		}
	case opCut:
		depth--
	}
	for _, to := range next {
		builder.link(at, builder.visit(to, depth), on, false)
	}
	return node
}

// run returns the node at the end of a repeat of one character.
func (builder *nfaBuilder) run(at int32, in *inst) int32 {
	lead := leadBytes(in.class.set)
	for range min(in.min, maxExactRepeat) {
		at = builder.take(at, lead)
	}
	end := builder.node()
	builder.link(at, end, anyByte, false)
	if in.max > maxExactRepeat {
		builder.link(end, end, lead, true)
		return end
	}
	for range in.max - in.min {
		at = builder.take(at, lead)
		builder.link(at, end, anyByte, false)
	}
	return end
}
