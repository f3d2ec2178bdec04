package sniff

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/internal/base/mem"
)

// Kind is what a cell looks like. It is evidence, and far looser than a
// column's type: $1,200 is a Number and 25/06 a KindDateTime.
type Kind uint8

// The kinds of cell.
const (
	Empty Kind = iota
	// Missing is a word for no value, such as n/a.
	Missing
	Text
	// Code is one word of letters and digits, which may as well be a name.
	Code
	Number
	// KindDateTime is a date, a time of day or both.
	KindDateTime
	Truth
	// Address is a URL or an e-mail address.
	Address
	kinds
)

func (k Kind) typed() bool { return k >= Number }

// The classes of bytes that decide a cell's Kind.
const (
	digitClass = 1 << iota
	spaceClass
	commaClass
	addressClass
)

var byteClasses = [256]uint8{
	'0': digitClass, '1': digitClass, '2': digitClass, '3': digitClass, '4': digitClass,
	'5': digitClass, '6': digitClass, '7': digitClass, '8': digitClass, '9': digitClass,
	' ': spaceClass, '\t': spaceClass, '\n': spaceClass, ';': spaceClass, '|': spaceClass, '"': spaceClass,
	',': commaClass, '@': addressClass, ':': addressClass,
}

// KindOf tells what a cell looks like.
func KindOf(cell string) Kind {
	s := strings.TrimSpace(cell)
	var classes uint8
	for i := range len(s) {
		classes |= byteClasses[s[i]]
	}
	hasDigit := classes&digitClass != 0
	switch {
	case s == "":
		return Empty
	case hasDigit && len(s) <= 48 && !isLetter(s[0]) && isNumber(s):
		return Number
	case hasDigit && len(s) <= 48 && isMoment(s):
		return KindDateTime
	case classes&spaceClass != 0:
		return Text
	}
	if kind := classifyWord(s); kind != Text {
		return kind
	}
	mayBeAddress := classes&addressClass != 0
	switch {
	case mayBeAddress && (strings.HasPrefix(s, "http://") || strings.HasPrefix(s, "https://")):
		return Address
	case classes&commaClass != 0:
		return Text
	case mayBeAddress && strings.Index(s, "@") > 0 && strings.LastIndex(s, ".") > strings.Index(s, "@"):
		return Address
	case hasDigit:
		return Code
	}
	return Text
}

// classifyWord returns Truth or Missing for their words in any letter case, and Text for any other.
func classifyWord(word string) Kind {
	var lowercase [8]byte
	if len(word) > len(lowercase) {
		return Text
	}
	for i := range len(word) {
		if lowercase[i] = word[i]; isLetter(word[i]) {
			lowercase[i] |= 0x20
		}
	}
	switch string(lowercase[:len(word)]) {
	case "true", "false", "yes", "no":
		return Truth
	case "n/a", "na", "n.a.", "tbd", "tbc", "missing", "nan", "null", "none", "nil", "-", "--", "?", "unknown", "#n/a", `\n`, "inf", "-inf", "#div/0!", "#value!", "#ref!":
		return Missing
	}
	return Text
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// digits returns the length of the run of digits that starts s.
func digits(s string) (n int) {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

// bareNumber removes the signs, currency and brackets around a number.
func bareNumber(s string) string {
	if s != "" && isDigit(s[0]) && isDigit(s[len(s)-1]) {
		return s
	}
	return strings.TrimFunc(s, func(r rune) bool {
		return r < '0' && strings.ContainsRune("+-()%$ ", r) || r >= utf8.RuneSelf && (r == '−' || unicode.In(r, unicode.Sc, unicode.Zs))
	})
}

// isNumber accepts either decimal mark, and thousands in groups of three.
func isNumber(s string) bool {
	if _, _, ok := mem.ShortNumber(s, '.'); ok {
		return true
	}
	s = bareNumber(s)
	if i := strings.IndexAny(s, "eE"); i > 0 {
		exponent := strings.TrimLeft(s[i+1:], "+-")
		if exponent == "" || digits(exponent) != len(exponent) {
			return false
		}
		s = s[:i]
	}
	lead := digits(s)
	if s = s[lead:]; s == "" {
		return lead > 0
	}
	if group, size := utf8.DecodeRuneInString(s); lead > 0 && lead <= 3 && strings.ContainsRune(",.'\u00a0\u202f", group) {
		mark := s[:size]
		for strings.HasPrefix(s, mark) && digits(s[size:]) == 3 {
			s = s[size+3:]
		}
	}
	return s == "" || len(s) > 1 && (s[0] == '.' || s[0] == ',' && lead > 0) && digits(s[1:]) == len(s)-1
}

// isMoment accepts short groups of digits, joined as in dates and times, and
// the names that go with them.
func isMoment(s string) bool {
	groups, joins, month := 0, 0, false
	for s != "" {
		n := digits(s)
		switch c := s[0]; {
		case n > 0:
			if groups++; n > 4 && groups < 4 || n > 2 && groups == 2 && n < len(s) && !month {
				return false
			}
		case c == '-' || c == '/' || c == ':':
			n, joins = 1, joins+1
		case c == '.' && (joins > 0 || month || strings.HasPrefix(s[1+digits(s[1:]):], ".")):
			n, joins = 1, joins+1
		case (c == ' ' || c == '+') && (joins > 0 || month || len(s) > 1 && !isDigit(s[1])), c == ',' && month:
			n = 1
		default:
			for n < len(s) && isLetter(s[n]) {
				n++
			}
			if n < 3 && groups == 0 {
				return false
			}
			word := strings.ToLower(s[:n])
			if n >= 3 && strings.Contains(monthsAndDays, " "+word) {
				month = true
			} else if groups == 0 || !strings.Contains(" t z am pm utc gmt ", " "+word+" ") {
				return false
			}
		}
		s = s[n:]
	}
	return groups >= 2 && groups <= 9 && (joins > 0 || month)
}

const monthsAndDays = " january february march april may june july august september october november december" +
	" monday tuesday wednesday thursday friday saturday sunday"

// Column describes the cells of one column in the first rows.
type Column struct {
	// Kind is that of nearly all its values, Text if they differ, or Empty.
	Kind Kind `json:"kind"`
	// Full is set if none of the cells is blank.
	Full bool `json:"full,omitempty"`
	// Example is the longest of its numbers or dates, if it is of such a Kind.
	Example string `json:"example,omitempty"`
}

// describe sums up the rows that have the given width.
func describe(rows []row, width int) []Column {
	counts := make([][kinds]int, width)
	for i := range rows {
		if r := &rows[i]; r.width() == width && !r.blank() && !totalsLabel(r.cells) {
			for c, kind := range r.kinds {
				counts[c][kind]++
			}
		}
	}
	columns := make([]Column, width)
	for c, count := range counts {
		values, most := 0, Text
		for kind := Text; kind < kinds; kind++ {
			if values += count[kind]; count[kind] > count[most] {
				most = kind
			}
		}
		switch {
		case values == 0:
			most = Empty
		case 3*count[most] < 2*values:
			most = Text
		}
		columns[c] = Column{Kind: most, Full: values > 0 && count[Empty] == 0}
	}
	return columns
}
