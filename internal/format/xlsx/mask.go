package xlsx

import (
	"regexp"
	"strconv"
	"strings"
)

// digitMask is a format of zeros and separators, such as that of a Zip+4 code: 00000-0000.
type digitMask struct {
	pattern string
	// shortPattern, if set, serves the numbers up to shortLimit.
	shortPattern string
	shortLimit   int64
}

var (
	conditionalMask = regexp.MustCompile(`^\[<=(\d+)\]([^;]+);([^;]+)$`)
	localePrefix    = regexp.MustCompile(`^\[\$-[0-9a-f]+\]`)
	// A point is a separator only if it is escaped or quoted.
	maskCode    = regexp.MustCompile(`^(?:[-0 ()]|\\[-. ()/]|"[-. ()/]+")+$`)
	maskPattern = regexp.MustCompile(`^(?:0+|\(0+\) ?0+)(?:[-. /]0+)*$`)
)

// parseMask reads a format code, in lower case. It reports false for any other kind of format.
func parseMask(code string) (m digitMask, ok bool) {
	code = strings.TrimSuffix(localePrefix.ReplaceAllString(code, ""), ";@")
	if parts := conditionalMask.FindStringSubmatch(code); parts != nil {
		m.shortLimit, _ = strconv.ParseInt(parts[1], 10, 64) // beyond the range, it is the greatest
		m.shortPattern, m.pattern = parsePattern(parts[2]), parsePattern(parts[3])
		return m, m.shortPattern != "" && m.pattern != ""
	}
	m.pattern = parsePattern(code)
	return m, m.pattern != ""
}

// parsePattern returns the zeros and separators of one section, or "" if it is no mask.
func parsePattern(section string) string {
	pattern := strings.NewReplacer(`\`, "", `"`, "").Replace(section)
	separators := strings.ReplaceAll(pattern, "0", "")
	// 00.000 would be read as another number, and 0 000 groups thousands.
	if !maskCode.MatchString(section) || !maskPattern.MatchString(pattern) || separators == "." || !strings.HasPrefix(strings.TrimPrefix(pattern, "("), "00") {
		return ""
	}
	return pattern
}

// appendDigits writes n, which is not negative. Digits beyond the mask go in its first position.
func (m digitMask) appendDigits(dst []byte, n int64) []byte {
	pattern := m.pattern
	if m.shortPattern != "" && n <= m.shortLimit {
		pattern = m.shortPattern
	}
	var buffer [20]byte
	digits, positions := strconv.AppendInt(buffer[:0], n, 10), strings.Count(pattern, "0")
	for _, c := range []byte(pattern) {
		if c != '0' {
			dst = append(dst, c)
			continue
		}
		if positions--; len(digits) > positions {
			count := len(digits) - positions
			dst, digits = append(dst, digits[:count]...), digits[count:]
		} else {
			dst = append(dst, '0')
		}
	}
	return dst
}
