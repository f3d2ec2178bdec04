package regex

import (
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/internal/base/mem"
)

// class is a charSet made ready for matching.
type class struct {
	bytes [256]uint8 // 1 for the ASCII members, and for all other bytes if wide
	set   charSet
	ascii bool   // it has no member beyond ASCII
	wide  bool   // it has every character beyond ASCII
	few   bool   // all characters are members but stops
	stops string // at most two bytes
}

func newClass(set charSet) *class {
	c := &class{set: set, ascii: true}
	for _, x := range set {
		c.ascii = x.hi < utf8.RuneSelf
		c.wide = x.lo <= utf8.RuneSelf && x.hi == unicode.MaxRune
		last := min(x.hi, unicode.MaxASCII)
		if c.wide {
			last = 0xff
		}
		for b := x.lo; b <= last; b++ {
			c.bytes[b] = 1
		}
	}
	if c.wide {
		for b, member := range c.bytes[:utf8.RuneSelf] {
			if member == 0 && len(c.stops) <= 2 {
				c.stops += string(rune(b))
			}
		}
		c.few = len(c.stops) <= 2
	}
	return c
}

// at returns the size of the member that starts at s[pos], or 0.
func (c *class) at(s string, pos int) int {
	if pos < len(s) && s[pos] < utf8.RuneSelf {
		return int(c.bytes[s[pos]])
	}
	return c.decode(s[pos:])
}

func (c *class) decode(s string) int {
	if r, size := utf8.DecodeRuneInString(s); c.wide || c.set.has(r) {
		return size
	}
	return 0
}

// before reports whether a member ends at pos.
func (c *class) before(s string, pos int) bool {
	if pos == 0 {
		return false
	}
	if b := s[pos-1]; b < utf8.RuneSelf {
		return c.bytes[b] != 0
	}
	r, _ := utf8.DecodeLastRuneInString(s[:pos])
	return c.set.has(r)
}

// edge reports whether there is a member on just one side of pos.
func (c *class) edge(s string, pos int) bool {
	if pos > 0 && pos < len(s) && s[pos-1]|s[pos] < utf8.RuneSelf {
		return c.bytes[s[pos-1]] != c.bytes[s[pos]]
	}
	return c.before(s, pos) != (c.at(s, pos) > 0)
}

// take passes over at most limit members, and returns how many it found.
func (c *class) take(s string, pos, limit int) (end, count int) {
	for ; count < limit; count++ {
		size := c.at(s, pos)
		if size == 0 {
			break
		}
		pos += size
	}
	return pos, count
}

// indexStop returns the offset of the first of at most two bytes, or the length of s.
func indexStop(s, stops string) int {
	switch len(stops) {
	case 1:
		if i := strings.IndexByte(s, stops[0]); i >= 0 {
			return i
		}
	case 2:
		for i := 0; i < len(s); i += 64 {
			if found := mem.Match(s[i:], stops[0], stops[1]); found != 0 {
				return i + bits.TrailingZeros64(found)
			}
		}
	}
	return len(s)
}

// skip passes over all the members at pos.
func (c *class) skip(s string, pos int) int {
	if c.few {
		return pos + indexStop(s[pos:], c.stops)
	}
	for t := &c.bytes; ; {
		for ; pos+8 <= len(s); pos += 8 {
			w := s[pos : pos+8]
			if t[w[0]]&t[w[1]]&t[w[2]]&t[w[3]]&t[w[4]]&t[w[5]]&t[w[6]]&t[w[7]] == 0 {
				break
			}
		}
		for pos < len(s) && t[s[pos]] != 0 {
			pos++
		}
		if c.ascii || c.wide {
			return pos
		}
		size := c.decode(s[pos:])
		if size == 0 {
			return pos
		}
		pos += size
	}
}
