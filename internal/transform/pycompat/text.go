// Package pycompat has the Python conventions that show in Batchout's configs
// and results: how values print, format strings, strptime and the syntax of
// regular expressions.
package pycompat

import (
	"math"
	"strconv"
	"strings"

	"datastash/event"
)

// AppendStr writes a value as str does, except that null is empty and that
// arrays and objects are JSON.
func AppendStr(dst []byte, v event.Value) []byte {
	switch v.Kind() {
	case event.KindBool:
		if v.Bool() {
			return append(dst, "True"...)
		}
		return append(dst, "False"...)
	case event.KindFloat, event.KindNumber:
		if IsBigInt(v) {
			break
		}
		switch f := v.Float(); {
		case math.IsNaN(f):
			return append(dst, "nan"...)
		case math.IsInf(f, 1):
			return append(dst, "inf"...)
		case math.IsInf(f, -1):
			return append(dst, "-inf"...)
		case f != 0 && math.Abs(f) < 1e-4 || math.Abs(f) >= 1e16:
			return strconv.AppendFloat(dst, f, 'e', -1, 64)
		default:
			v = event.Float(f)
		}
	}
	return v.AppendText(dst)
}

// Str is AppendStr as a string.
func Str(v event.Value) string {
	if s, ok := v.Str(); ok {
		return s
	}
	return string(AppendStr(nil, v))
}

// StrIn is Str without allocating. The result lives as long as b.
func StrIn(b *event.Batch, v event.Value) string {
	if s, ok := v.Str(); ok {
		return s
	}
	return b.Keep(AppendStr(b.Buffer(32), v))
}

// IsBigInt reports whether v is an integer of more than 64 bits.
func IsBigInt(v event.Value) bool {
	return v.Kind() == event.KindNumber && !strings.ContainsAny(v.String(), ".eE")
}
