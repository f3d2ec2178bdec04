package charset

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

// fastPath decodes a prefix of src, eight bytes at a time, and stops at input
// that needs the full decoder.
type fastPath func(dst, src []byte) (written, consumed int)

// selectFastPath returns nil unless enc is UTF-16 or a single-byte superset of ASCII.
func selectFastPath(enc encoding.Encoding) fastPath {
	if enc == utf16LE || enc == utf16BE {
		bigEndian := enc == utf16BE
		return func(dst, src []byte) (int, int) { return decodeUTF16(dst, src, bigEndian) }
	}
	table, ok := enc.(*charmap.Charmap)
	for c := byte(0); ok && c < utf8.RuneSelf; c++ {
		ok = table.DecodeByte(c) == rune(c)
	}
	if ok {
		return copyASCII
	}
	return nil
}

func copyASCII(dst, src []byte) (written, consumed int) {
	for n := min(len(dst), len(src)); consumed+8 <= n; consumed += 8 {
		w := binary.LittleEndian.Uint64(src[consumed:])
		if w&0x8080808080808080 != 0 {
			break
		}
		binary.LittleEndian.PutUint64(dst[consumed:], w)
	}
	return consumed, consumed
}

// decodeUTF16 stops before a surrogate.
func decodeUTF16(dst, src []byte, bigEndian bool) (written, consumed int) {
	for ; consumed+8 <= len(src) && written+12 <= len(dst); consumed += 8 {
		w := binary.LittleEndian.Uint64(src[consumed:])
		if bigEndian {
			w = bits.RotateLeft64(w, 8)&0xff00ff00ff00ff00 | w>>8&0x00ff00ff00ff00ff
		}
		if w&0xff80ff80ff80ff80 == 0 {
			w |= w >> 8
			binary.LittleEndian.PutUint32(dst[written:], uint32(w&0xffff|w>>16&0xffff0000))
			written += 4
			continue
		}
		for i := range 4 {
			r := rune(uint16(w >> (16 * i)))
			if utf16.IsSurrogate(r) {
				return written, consumed + 2*i
			}
			written += utf8.EncodeRune(dst[written:], r)
		}
	}
	return written, consumed
}
