// Package datetime reads and writes timestamps: Joda and java.time patterns,
// ISO 8601 and epoch counts.
//
// A parser matches its whole input or fails, and returns the instant in UTC.
// Impossible dates fail, as does a local time that daylight saving skips; a
// repeated one is the earlier instant. Everything is safe for concurrent use
// and keeps no reference to the text that it parses.
package datetime

import (
	"errors"
	"fmt"
	"strings"
)

// field is the part of a timestamp that a run of pattern letters stands for.
type field uint8

const (
	literal field = iota

	// Numbers.
	year
	yearOfEra
	weekYear
	century
	month
	day
	yearDay
	week
	weekday
	hour23
	hour24
	hour11
	hour12
	minute
	second
	milliFraction

	// Numbers that only java.time has. The us fields count weeks from Sunday,
	// with 1 January in week 1.
	nanoFraction
	usWeekYear
	usWeek
	usWeekOfMonth
	usWeekday
	weekdayInMonth
	quarter
	julianDay
	milliOfDay
	nanoOfDay
	nano

	// Text.
	monthName
	weekdayName
	quarterName
	halfDay
	dayPeriod
	era
	zoneOffset
	zoneID
	zoneAbbreviation
)

func (f field) numeric() bool { return f >= year && f < monthName }

func (f field) isYear() bool {
	return f == year || f == yearOfEra || f == weekYear || f == usWeekYear
}

// token is a run of one letter, or literal text.
type token struct {
	field field
	width int    // letters in the run
	pad   int    // java.time's p: spaces fill the text up to this length
	text  string // the literal, or how a zone field spells UTC
}

// Pattern is a compiled date pattern.
type Pattern struct {
	tokens []token
}

// commonField looks up the letters that mean the same in both dialects.
func commonField(letter byte) (field, bool) {
	i := strings.IndexByte("MdDHkKhmsEaG", letter)
	if i < 0 {
		return 0, false
	}
	return [...]field{month, day, yearDay, hour23, hour24, hour11, hour12, minute, second, weekdayName, halfDay, era}[i], true
}

// Joda compiles a Joda-Time pattern, as in %{+PATTERN} and the date filter.
func Joda(pattern string) (*Pattern, error) {
	p, err := compile(pattern, jodaToken, false)
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	return p, nil
}

func jodaToken(letter byte, n int) (token, error) {
	t := token{width: n}
	if i := strings.IndexByte("yYxCweS", letter); i >= 0 {
		t.field = [...]field{year, yearOfEra, weekYear, century, week, weekday, milliFraction}[i]
		return t, nil
	}
	switch {
	case letter == 'M' && n >= 3:
		t.field, t.width = monthName, min(n, fullName)
	case letter == 'E':
		t.field, t.width = weekdayName, min(n, fullName)
	case letter == 'G':
		t.field, t.width = era, 1
	case letter == 'z':
		t.field, t.text = zoneAbbreviation, utcName(n)
	case letter == 'Z' && n >= 3:
		t.field, t.text = zoneID, "UTC"
	case letter == 'Z':
		t.field, t.text = zoneOffset, [...]string{"+0000", "+00:00"}[n-1]
	default:
		var ok bool
		if t.field, ok = commonField(letter); !ok {
			return t, unknownLetter(letter)
		}
	}
	return t, nil
}

// Widths at which a name is written in full, and as its initial.
const (
	fullName   = 4
	narrowName = 5
)

func utcName(width int) string {
	if width >= fullName {
		return "Coordinated Universal Time"
	}
	return "UTC"
}

func unknownLetter(letter byte) error {
	return fmt.Errorf("%c is not a pattern letter; write '%[1]c' in single quotes to mean the letter itself", letter)
}

// compile cuts a pattern into runs of letters and literal text. java turns on
// the syntax that only java.time has: padding, sections and reserved characters.
func compile(s string, letters func(letter byte, n int) (token, error), java bool) (*Pattern, error) {
	if s == "" {
		return nil, errors.New("it is empty; write one such as yyyy-MM-dd")
	}
	p := &Pattern{}
	pad, sections := 0, 0
	for s != "" {
		c, n := s[0], 1
		switch {
		case isLetter(c):
			n = len(s) - len(strings.TrimLeft(s, s[:1]))
			if java && c == 'p' {
				if n == len(s) || !isLetter(s[n]) {
					return nil, errors.New("p must stand before the letter that it pads, as in ppH")
				}
				pad = n
				break
			}
			t, err := letters(c, n)
			if err != nil {
				return nil, err
			}
			t.pad, pad = pad, 0
			p.tokens = append(p.tokens, t)
		case c == '\'':
			text, size, closed := unquote(s)
			if java && !closed {
				return nil, errors.New("a quote is not closed; write '' for an apostrophe")
			}
			p.addLiteral(text)
			n = size
		case java && c == '[': // A timestamp has every field, so sections always print.
			sections++
		case java && c == ']' && sections > 0:
			sections--
		case java && strings.IndexByte("]{}#", c) >= 0:
			return nil, fmt.Errorf("%c is reserved; write '%[1]c' in single quotes", c)
		default:
			p.addLiteral(s[:1])
		}
		s = s[n:]
	}
	return p, nil
}

// unquote reads the quoted text, or the doubled apostrophe, at the start of s.
func unquote(s string) (text string, size int, closed bool) {
	if strings.HasPrefix(s, "''") && !strings.HasPrefix(s, "'''") {
		return "'", 2, true
	}
	end := 1
	for end < len(s) && !closed {
		if strings.HasPrefix(s[end:], "''") {
			end += 2
		} else if closed = s[end] == '\''; !closed {
			end++
		}
	}
	return strings.ReplaceAll(s[1:end], "''", "'"), min(end+1, len(s)), closed
}

func (p *Pattern) addLiteral(text string) {
	if n := len(p.tokens); n > 0 && p.tokens[n-1].field == literal {
		p.tokens[n-1].text += text
	} else if text != "" {
		p.tokens = append(p.tokens, token{text: strings.Clone(text)})
	}
}
