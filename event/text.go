package event

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/base/datetime"
	"datastash/internal/base/mem"
)

// String returns the value's text, as AppendText writes it.
func (v Value) String() string {
	if v.kind == KindString || v.kind == KindNumber {
		return v.str()
	}
	return string(v.AppendText(nil))
}

// AppendText writes the value as filters see it when they need a string: null
// is empty, a float has at least one decimal, arrays and hashes are JSON.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case KindNull:
		return dst
	case KindString, KindNumber:
		return append(dst, v.str()...)
	case KindInt:
		return appendInt(dst, v.n)
	case KindFloat:
		return appendFloat(dst, v.Float())
	case KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case KindTime:
		return datetime.AppendISO(dst, v.Time())
	}
	return v.AppendJSON(dst)
}

// appendFloat writes the shortest digits: 2.0, 0.0001, 1.0e-05, 1.0e+16.
func appendFloat(dst []byte, f float64) []byte {
	size := math.Abs(f)
	// Most floats in files are prices and the like. With under 15 digits, a
	// decimal that reads back as f is the shortest one.
	if cents := int64(size*100 + 0.5); size < 1e12 && float64(cents)/100 == size {
		if math.Signbit(f) {
			dst = append(dst, '-')
		}
		dst = appendInt(dst, cents/100)
		dst = append(dst, '.', '0'+byte(cents/10%10), '0'+byte(cents%10))
		if cents%10 == 0 {
			return dst[:len(dst)-1]
		}
		return dst
	}
	if size >= 1e-4 && size < 1e16 {
		return appendWithPoint(dst, f, 'f')
	}
	return appendWithPoint(dst, f, 'e')
}

// appendTemplateFloat writes a float as %{} does: 2.0, 1.23456785E7, 2.5E-4.
func appendTemplateFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 || !finite(f) {
		return appendFloat(dst, f)
	}
	start := len(dst)
	dst = appendWithPoint(dst, f, 'E')
	end := start + slices.Index(dst[start:], 'E') + 1
	exponent, _ := strconv.Atoi(string(dst[end:]))
	return strconv.AppendInt(dst[:end], int64(exponent), 10)
}

func appendWithPoint(dst []byte, f float64, format byte) []byte {
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, format, -1, 64)
	switch i := strings.IndexAny(mem.String(dst[start:]), ".eE"); {
	case !finite(f):
	case i < 0:
		return append(dst, ".0"...)
	case dst[start+i] != '.':
		return slices.Insert(dst, start+i, '.', '0')
	}
	return dst
}

func finite(f float64) bool { return f-f == 0 }

// AppendPlainCells is a shortcut for writing CSV. It appends some of the first
// cells, each followed by the separator, and returns how many. It takes only text
// that has no separator, double quote or control character, and could start no formula.
func AppendPlainCells(dst []byte, cells []Value, separator byte) ([]byte, int) {
	done, size := copyPlainCells(dst[len(dst):cap(dst)], cells, separator)
	return dst[:len(dst)+size], done
}

// appendInt works out up to eight digits at once, without a branch for each.
func appendInt(dst []byte, n int64) []byte {
	if n <= 0 || n >= 1e8 {
		return strconv.AppendInt(dst, n, 10)
	}
	fours := uint64(n)/1e4 | uint64(n)%1e4<<32
	high := fours * 5243 >> 19 & 0x7F0000007F
	twos := high | (fours-high*100)<<16
	tens := twos * 103 >> 10 & 0x000F000F000F000F
	digits := tens | (twos-tens*10)<<8
	zeros := bits.TrailingZeros64(digits) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits|0x3030303030303030)>>(8*zeros))
	return dst[:len(dst)-zeros]
}
