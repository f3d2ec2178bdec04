package mem

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	vectorutf8 "github.com/segmentio/asm/utf8"
)

// Slack is the room that CopyPlain, Lower and Upper want in dst beyond len(s).
const Slack = 32

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// ValidUTF8 is utf8.ValidString with vector instructions, where there are any.
func ValidUTF8(s string) bool {
	if len(s) < 64 { // Below this length the standard library is faster.
		return utf8.ValidString(s)
	}
	return vectorutf8.Valid(Bytes(s))
}

// The functions below are the portable twins of the vector code.

func word(s string) uint64 { return binary.LittleEndian.Uint64(Bytes(s)) }

// equal sets the high bit of each byte of w that equals c.
func equal(w uint64, c byte) uint64 {
	x := w ^ ones*uint64(c)
	return ^((x&^highs + (highs - ones)) | x) & highs
}

func matchPortable(s string, a, b byte) (mask uint64) {
	s = s[:min(len(s), 64)]
	i := 0
	for ; i+8 <= len(s); i += 8 {
		w := word(s[i:])
		mask |= (equal(w, a) | equal(w, b)) >> 7 * 0x0102040810204080 >> 56 << i
	}
	for ; i < len(s); i++ {
		if s[i] == a || s[i] == b {
			mask |= 1 << i
		}
	}
	return mask
}

func copyPlainPortable(dst []byte, s string) int {
	i := 0
	for ; i+8 <= len(s); i += 8 {
		w := word(s[i:])
		binary.LittleEndian.PutUint64(dst[i:], w)
		if m := equal(w, '"') | equal(w, '\\') | equal(w&(ones*0xE0), 0); m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	for ; i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\'; i++ {
		dst[i] = s[i]
	}
	return i
}

func flipCasePortable(dst []byte, s string, first byte) bool {
	var seen uint64
	i := 0
	for ; i+8 <= len(s); i += 8 {
		w := word(s[i:])
		seen |= w
		letters := (w + ones*uint64(0x80-first)) &^ (w + ones*uint64(0x80-first-26)) & highs
		binary.LittleEndian.PutUint64(dst[i:], w^letters>>2)
	}
	for ; i < len(s); i++ {
		c := s[i]
		seen |= uint64(c)
		if c-first < 26 {
			c ^= 0x20
		}
		dst[i] = c
	}
	return seen&highs == 0
}

// Lower copies s to dst in lower case. It reports false, leaving dst
// undefined, unless s is all ASCII.
func Lower(dst []byte, s string) bool { return flipCase(dst, s, 'A') }

// Upper is Lower for upper case.
func Upper(dst []byte, s string) bool { return flipCase(dst, s, 'a') }
