package mem

import (
	"strings"
	"unicode/utf8"
)

// IndexInvalidUTF8 returns the offset of the first byte of s that is not valid UTF-8, or -1.
func IndexInvalidUTF8(s string) int {
	for offset, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[offset:], "\ufffd") {
			return offset
		}
	}
	return -1
}
