package rubycompat

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"datastash/internal/base/mem"
)

// AppendLower appends s in lower case. No letter depends on its neighbours, so
// a final Σ is σ.
func AppendLower(dst []byte, s string) []byte {
	dst = slices.Grow(dst, len(s)+mem.Slack)
	if mem.Lower(dst[len(dst):cap(dst)], s) {
		return dst[:len(dst)+len(s)]
	}
	for _, r := range s {
		switch {
		case r >= 'A' && r <= 'Z':
			dst = append(dst, byte(r)+'a'-'A')
		case r < utf8.RuneSelf:
			dst = append(dst, byte(r))
		case r == 'İ':
			dst = append(dst, "i\u0307"...)
		default:
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}

// AppendUpper appends s in upper case, by Unicode's full mapping: ß is SS.
func AppendUpper(dst []byte, s string) []byte {
	dst = slices.Grow(dst, len(s)+mem.Slack)
	if mem.Upper(dst[len(dst):cap(dst)], s) {
		return dst[:len(dst)+len(s)]
	}
	for _, r := range s {
		switch {
		case r == 'ß':
			dst = append(dst, "SS"...)
		case mayExpand(r):
			dst = append(dst, cases.Upper(language.Und).String(string(r))...)
		default:
			dst = utf8.AppendRune(dst, unicode.ToUpper(r))
		}
	}
	return dst
}

// AppendCapitalized appends the first character of s in title case, and the
// rest in lower case.
func AppendCapitalized(dst []byte, s string) []byte {
	first, size := utf8.DecodeRuneInString(s)
	if mayExpand(first) {
		dst = append(dst, cases.Title(language.Und).String(s[:size])...)
	} else if size > 0 {
		dst = utf8.AppendRune(dst, unicode.ToTitle(first))
	}
	return AppendLower(dst, s[size:])
}

// mayExpand covers the letters whose capital is several characters. Only they
// need package cases, which is slower.
func mayExpand(r rune) bool {
	switch r {
	case 'ß', 'ŉ', 'ǰ', 0x390, 0x3B0, 'և':
		return true
	}
	return r >= 0x1E96 && (r <= 0x1E9A || r >= 0x1F50 && r <= 0x1FFC || r >= 0xFB00 && r <= 0xFB17)
}
