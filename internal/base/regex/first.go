package regex

import (
	"math/bits"
	"unicode/utf8"
)

// endOfText stands in for the byte after the last.
const endOfText = 256

// peek returns the byte at pos, or endOfText.
func peek(s string, pos int) int {
	if uint(pos) < uint(len(s)) {
		return int(s[pos])
	}
	return endOfText
}

// byteSet is a set of what peek can return. The bytes beyond ASCII are all in
// it or all out, so that a scan for a member stops between characters.
type byteSet [5]uint64

const allBits = ^uint64(0)

var anyByte = byteSet{allBits, allBits, allBits, allBits, 1}

func bytesOf(members ...int) (s byteSet) {
	for _, b := range members {
		s[b/64] |= 1 << (b % 64)
	}
	return s
}

// leadBytes returns the bytes that a member of set may start with.
func leadBytes(set charSet) (s byteSet) {
	for _, x := range set {
		for b := x.lo; b <= x.hi && b < utf8.RuneSelf; b++ {
			s[b/64] |= 1 << (b % 64)
		}
		if x.hi >= utf8.RuneSelf {
			s[2], s[3] = allBits, allBits
			break
		}
	}
	return s
}

func (s *byteSet) has(b int) bool { return s[b/64]>>(b%64)&1 != 0 }

// all yields the members.
func (s *byteSet) all(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

func (s byteSet) or(t byteSet) byteSet {
	for i := range s {
		s[i] |= t[i]
	}
	return s
}

func (s byteSet) and(t byteSet) byteSet {
	for i := range s {
		s[i] &= t[i]
	}
	return s
}

// opening says which next bytes allow a node to match. It errs on the side of allowing.
type opening struct {
	takes  byteSet // for a match that consumes something
	passes byteSet // for an empty match
}

// then returns the next bytes that allow the node to match, and something that
// starts with follow to match after it.
func (o opening) then(follow byteSet) byteSet { return o.takes.or(o.passes.and(follow)) }

func (n *node) opening() opening {
	o := opening{passes: anyByte}
	switch n.kind {
	case kindChar:
		return opening{takes: leadBytes(n.set)}
	case kindCapture, kindAtomic:
		return n.sub[0].opening()
	case kindRepeat:
		if o = n.sub[0].opening(); n.min == 0 {
			o.passes = anyByte
		}
	case kindSequence:
		for i := 0; i < len(n.sub) && o.passes != (byteSet{}); i++ {
			next := n.sub[i].opening()
			o = opening{o.then(next.takes), o.passes.and(next.passes)}
		}
	case kindChoice:
		o = opening{}
		for _, sub := range n.sub {
			next := sub.opening()
			o = opening{o.takes.or(next.takes), o.passes.or(next.passes)}
		}
	case kindAhead:
		if sub := n.sub[0]; !n.negated {
			o.passes = sub.opening().then(anyByte)
		} else if sub.kind == kindChar {
			o.passes = leadBytes(sub.set.negate()).or(bytesOf(endOfText))
		}
	case kindAnchor:
		switch n.anchor {
		case lineEnd, lastLineEnd:
			o.passes = bytesOf('\n', endOfText)
		case textEnd:
			o.passes = bytesOf(endOfText)
		}
	}
	return o
}
