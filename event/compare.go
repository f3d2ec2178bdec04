package event

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Equal compares deeply. Numbers of different kinds can be equal; nothing
// else is coerced.
func Equal(a, b Value) bool {
	switch {
	case a.kind != b.kind && !(a.IsNumber() && b.IsNumber()):
		return false
	case a.kind == KindString:
		return a.str() == b.str()
	case a.kind == KindNull, a.kind == KindBool:
		return a.n == b.n
	case a.kind == KindArray:
		return slices.EqualFunc(a.Array(), b.Array(), Equal)
	case a.kind == KindObject:
		x, y := a.Object(), b.Object()
		return len(x.Fields) == len(y.Fields) && !slices.ContainsFunc(x.Fields, func(f Field) bool {
			other := y.Lookup(f.Key)
			return other == nil || !Equal(f.Value, *other)
		})
	}
	order, _ := Compare(a, b)
	return order == 0
}

// Compare orders two numbers, two strings or two timestamps. It reports false
// for any other pair.
func Compare(a, b Value) (order int, ok bool) {
	switch {
	case a.kind == KindInt && b.kind == KindInt:
		return cmp.Compare(a.n, b.n), true
	case a.kind == KindFloat && b.kind == KindInt && b.n > -1<<53 && b.n < 1<<53:
		return cmp.Compare(math.Float64frombits(uint64(a.n)), float64(b.n)), true
	case a.IsNumber() && b.IsNumber():
		x, y := a.Float(), b.Float()
		if x == y && (x >= 1<<53 || x <= -1<<53) {
			return exact(a).Cmp(exact(b)), true
		}
		return cmp.Compare(x, y), true
	case a.kind == KindString && b.kind == KindString:
		return strings.Compare(a.str(), b.str()), true
	case a.kind == KindTime && b.kind == KindTime:
		return a.Time().Compare(b.Time()), true
	}
	return 0, false
}

// exact tells apart large numbers that round to one float.
func exact(v Value) *big.Float {
	f := new(big.Float).SetPrec(1024)
	if v.kind == KindFloat {
		return f.SetFloat64(v.Float())
	}
	if _, ok := f.SetString(v.String()); !ok {
		return new(big.Float).SetFloat64(v.Float())
	}
	return f
}
