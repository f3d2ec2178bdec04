package nqm

import (
	"strings"

	"datastash/event"
	"datastash/internal/format/schema"
)

// isPlainNumber reports whether a number keeps all that text says, as it would
// not for 007.
func isPlainNumber(text string) bool {
	var cell schema.Cell
	new(schema.Format).Read(&cell, text)
	return cell.Kind.IsNumber() && !strings.Contains(text, ",")
}

// isGrouped reports whether text has commas, and only between thousands.
func isGrouped(text string) bool {
	text = strings.TrimLeft(text, "+-")
	whole := text[:len(text)-len(strings.TrimLeft(text, "0123456789,"))]
	if len(whole) < len("1,000") || whole[0] == '0' || whole[0] == ',' || strings.Contains(text[len(whole):], ",") {
		return false
	}
	for i := range len(whole) {
		if (whole[i] == ',') != ((len(whole)-i)%4 == 0) {
			return false
		}
	}
	return true
}

// appendNumber writes a number as JSON wants it, with all its digits: +.5
// becomes 0.5, 007 becomes 7 and 1,200 becomes 1200.
func appendNumber(dst []byte, text string) ([]byte, bool) {
	if strings.IndexByte(text, ',') >= 0 {
		if !isGrouped(text) {
			return dst, false
		}
		text = strings.ReplaceAll(text, ",", "")
	}
	if _, ok := event.ParseFloat(text); !ok {
		return dst, false
	}
	if text[0] == '-' {
		dst = append(dst, '-')
	}
	text = strings.TrimLeft(text, "+-0")
	if !startsWithDigit(text) {
		dst = append(dst, '0')
	}
	if whole, rest, found := strings.Cut(text, "."); found && !startsWithDigit(rest) {
		return append(append(dst, whole...), rest...), true
	}
	return append(dst, text...), true
}

func startsWithDigit(s string) bool { return s != "" && s[0] >= '0' && s[0] <= '9' }
