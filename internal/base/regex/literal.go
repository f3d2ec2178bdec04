package regex

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"datastash/internal/base/mem"
)

// literal is a text to look for, with the two of its bytes that are likely to be rarest.
type literal struct {
	text        string
	rare, other int // offsets in text
}

// commonBytes lists the usual bytes of logs and tables, the most frequent last.
const commonBytes = "qzjxkv_=wybgf,-\"/:hupmdcl9876543.rsnoiat210e "

func newLiteral(text string) literal {
	rank := func(i int) int { return strings.IndexByte(commonBytes, text[i]) }
	l := literal{text: text}
	for i := 1; i < len(text); i++ {
		if rank(i) < rank(l.rare) {
			l.rare, l.other = i, l.rare
		} else if l.other == l.rare || rank(i) < rank(l.other) {
			l.other = i
		}
	}
	return l
}

// index returns the first offset of the text in s at or after from, or -1. It
// jumps to the rarest byte, which beats strings.Index's jumps to the first.
func (l *literal) index(s string, from int) int {
	last := len(s) - len(l.text)
	for range 2 {
		if from > last {
			return -1
		}
		i := strings.IndexByte(s[from+l.rare:last+l.rare+1], l.text[l.rare])
		if i < 0 {
			return -1
		}
		if from += i; len(l.text) == 1 || s[from:from+len(l.text)] == l.text {
			return from
		}
		from++
	}
	return l.indexByPair(s, from)
}

// indexByPair is index for when the rarest byte proves common: it looks for
// both rare bytes, at eight places at a time.
func (l *literal) indexByPair(s string, from int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	rare, other := ones*uint64(l.text[l.rare]), ones*uint64(l.text[l.other])
	last := len(s) - len(l.text)
	for misses := 0; from+7 <= last && misses < 16; from += 8 {
		differ := (load64(s, from+l.rare) ^ rare) | (load64(s, from+l.other) ^ other)
		for zeros := (differ - ones) &^ differ & highs; zeros != 0; zeros &= zeros - 1 {
			if at := from + bits.TrailingZeros64(zeros)/8; strings.HasPrefix(s[at:], l.text) {
				return at
			}
			misses++
		}
	}
	if i := strings.Index(s[from:], l.text); i >= 0 {
		return from + i
	}
	return -1
}

func load64(s string, i int) uint64 { return binary.LittleEndian.Uint64(mem.Bytes(s)[i:]) }
