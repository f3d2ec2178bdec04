// Package rubycompat trims, splits, recases and transliterates UTF-8 text as Ruby's
// strings do, and writes values in Ruby's notation. Its functions return a part of their input or append to a
// buffer, so that they need not allocate.
package rubycompat

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

// Trim removes ASCII whitespace from both ends, and NULs from the end.
func Trim(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && (isSpace(s[len(s)-1]) || s[len(s)-1] == 0) {
		s = s[:len(s)-1]
	}
	return s
}

// Truncate cuts s to at most limit bytes, between two characters.
func Truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Split returns the pieces between separators, less the empty ones at the end.
// A single space stands for any run of whitespace, and an empty separator
// splits into characters. The result overwrites dst.
func Split(dst []string, s, separator string) []string {
	dst = dst[:0]
	if separator == " " {
		return appendWords(dst, s)
	}
	for piece := range strings.SplitSeq(s, separator) {
		dst = append(dst, piece)
	}
	for len(dst) > 0 && dst[len(dst)-1] == "" {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendWords(dst []string, s string) []string {
	start := 0
	for i := range len(s) + 1 {
		if i == len(s) || isSpace(s[i]) {
			if i > start {
				dst = append(dst, s[start:i])
			}
			start = i + 1
		}
	}
	return dst
}

// AppendPunctuation appends only the punctuation and symbols of s.
func AppendPunctuation(dst []byte, s string) []byte {
	for _, r := range s {
		if unicode.IsPunct(r) || unicode.IsSymbol(r) {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
