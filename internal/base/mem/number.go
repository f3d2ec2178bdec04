package mem

import (
	"encoding/binary"
	"math/bits"
)

// ShortNumber reads up to eight bytes that are digits, but for one point between
// them, all at once. It returns the digits, and how many follow the point.
func ShortNumber(s string, point byte) (n int64, scale int, ok bool) {
	var w uint64
	switch size := uint(len(s)); {
	case size-4 <= 4:
		w = uint64(binary.LittleEndian.Uint32(Bytes(s))) | uint64(binary.LittleEndian.Uint32(Bytes(s[size-4:])))<<(8*(size-4)&63)
	case size-1 <= 2:
		w = uint64(s[0]) | uint64(s[size/2])<<(8*(size/2)&63) | uint64(s[size-1])<<(8*(size-1)&63)
	default:
		return 0, 0, false
	}
	// The last digit goes in the top byte, with zeros before the first.
	w = (w ^ ones*'0') << ((64 - 8*uint(len(s))) & 63)
	if others := (w&^highs + ones*(0x80-10) | w) & highs; others != 0 {
		at := uint(bits.TrailingZeros64(others)) & 56
		if scale = 7 - int(at/8); others&(others-1) != 0 || byte(w>>at) != point^'0' || scale == 0 || scale == len(s)-1 {
			return 0, 0, false
		}
		before := uint64(1)<<at - 1
		w = w&before<<8 | w&(^before<<8)
	}
	w = (w * (10<<8 + 1)) >> 8 & 0x00FF00FF00FF00FF
	w = (w * (100<<16 + 1)) >> 16 & 0x0000FFFF0000FFFF
	return int64((w * (10000<<32 + 1)) >> 32), scale, true
}
