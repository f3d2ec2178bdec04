package regex

import (
	"cmp"
	"slices"
	"unicode"
)

// span is an inclusive range of characters.
type span struct{ lo, hi rune }

// charSet is a set of characters as sorted spans that do not touch.
type charSet []span

var anyChar = charSet{{0, unicode.MaxRune}}

func oneChar(r rune) charSet { return charSet{{r, r}} }

// normalize sorts and merges spans in place.
func normalize(s charSet) charSet {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	out := s[:0]
	for _, x := range s {
		if last := len(out) - 1; last >= 0 && x.lo <= out[last].hi+1 {
			out[last].hi = max(out[last].hi, x.hi)
		} else {
			out = append(out, x)
		}
	}
	return out
}

func (s charSet) union(t charSet) charSet { return normalize(slices.Concat(s, t)) }

func (s charSet) intersect(t charSet) charSet { return s.negate().union(t.negate()).negate() }

func (s charSet) negate() charSet {
	out := make(charSet, 0, len(s)+1)
	next := rune(0)
	for _, x := range s {
		if x.lo > next {
			out = append(out, span{next, x.lo - 1})
		}
		next = x.hi + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, span{next, unicode.MaxRune})
	}
	return out
}

func (s charSet) has(r rune) bool {
	lo, hi := 0, len(s)
	for lo < hi {
		switch mid := (lo + hi) / 2; {
		case r < s[mid].lo:
			hi = mid
		case r > s[mid].hi:
			lo = mid + 1
		default:
			return true
		}
	}
	return false
}

// fold adds the other letter cases of every member.
func (s charSet) fold() charSet {
	lastCased := rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	out := slices.Clone(s)
	for _, x := range s {
		for r := x.lo; r <= min(x.hi, lastCased); r++ {
			for f := unicode.SimpleFold(r); f != r; f = unicode.SimpleFold(f) {
				if f < x.lo || f > x.hi {
					out = append(out, span{f, f})
				}
			}
		}
	}
	return normalize(out)
}

func fromTables(tables ...*unicode.RangeTable) charSet {
	var out charSet
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			out = append(out, span{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			out = append(out, span{r, r})
		}
	}
	for _, t := range tables {
		for _, r := range t.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range t.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return normalize(out)
}
