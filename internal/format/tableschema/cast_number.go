package tableschema

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

var (
	numberNotation = notation{fieldType: typeNumber}
	// plainFormat reads a decimal point and ISO 8601.
	plainFormat schema.Format
)

func (n *notation) castNumber(v *value, text string, b *event.Batch) bool {
	kind := schema.Decimal
	if n.fieldType == typeInteger {
		kind = schema.Integer
	}
	if n.decimalChar != "" || n.groupChar != "" || n.hasAffixes {
		if kind == schema.Decimal && castNonFinite(v, text) {
			return true
		}
		text = n.normalizeNumber(text, b)
	}
	if digits, scale, ok := mem.ShortNumber(text, '.'); ok {
		v.setShortNumber(kind, digits, scale)
		return kind == schema.Decimal || scale == 0
	}
	if kind == schema.Integer && strings.ContainsAny(text, ".eE") || strings.Contains(text, ",") {
		return false
	}
	return plainFormat.ReadAs(&v.Cell, text, kind) && v.Kind == kind || kind == schema.Decimal && castNonFinite(v, text)
}

func castNonFinite(v *value, text string) bool {
	if text == "" || len(text) > len("-infinity") || text[len(text)-1] <= '9' {
		return false
	}
	switch strings.ToLower(text) {
	case "nan":
		v.setNested(event.Float(math.NaN()))
	case "inf", "+inf", "infinity", "+infinity":
		v.setNested(event.Float(math.Inf(1)))
	case "-inf", "-infinity":
		v.setNested(event.Float(math.Inf(-1)))
	default:
		return false
	}
	return true
}

// normalizeNumber returns text in the default notation, or "" if it breaks the field's. The digits
// after the last groupChar must be at least three, so that 1,5 does not become 15.
func (n *notation) normalizeNumber(text string, b *event.Batch) string {
	point := n.decimalChar
	if point == "" && n.groupChar != "." {
		point = "."
	}
	if text = strings.TrimSpace(text); n.hasAffixes {
		text = trimAffixes(text, point)
	}
	whole, fraction, hasPoint := text, "", false
	if point != "" {
		whole, fraction, hasPoint = strings.Cut(text, point)
	}
	normal := b.Buffer(len(text) + 1)
	for n.groupChar != "" {
		group, rest, isGrouped := strings.Cut(whole, n.groupChar)
		if !isGrouped {
			break
		}
		if group == "" || !isDigits(group[len(group)-1:]) || len(rest) < 3 || !isDigits(rest[:2]) {
			return ""
		}
		normal, whole = append(normal, group...), rest
	}
	if normal = append(normal, whole...); strings.Contains(mem.String(normal), ".") {
		return ""
	}
	if hasPoint {
		normal = append(append(normal, '.'), fraction...)
	}
	return b.Keep(normal)
}

// trimAffixes removes what precedes and follows a number. A point before its first digit stays, unless it ends a word such as "Rs.".
func trimAffixes(text, point string) string {
	start := strings.IndexAny(text, "-0123456789")
	if start < 0 {
		return ""
	}
	if prefix, hasPoint := strings.CutSuffix(text[:start], point); hasPoint {
		if last, _ := utf8.DecodeLastRuneInString(prefix); !unicode.IsLetter(last) {
			start = len(prefix)
		}
	}
	return strings.TrimRightFunc(text[start:], func(r rune) bool { return r < '0' || r > '9' })
}
