// Package kv finds the pairs in text such as `user=ann note="two words"`.
//
// A pair is a key, a value splitter and perhaps a value, up to a field splitter
// or the end of a line. Other text is skipped. A backslash protects the next
// character, and both stay.
package kv

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// Syntax says how pairs are written.
type Syntax struct {
	Field, Value Splitter
	// Lenient allows spaces around the value splitter.
	Lenient bool
	// Brackets makes (), [] and <> act as quotes.
	Brackets bool
}

// Pair is two parts of the text. Value is without its quotes.
type Pair struct{ Key, Value string }

// Scanner finds pairs. It is not safe for concurrent use.
type Scanner struct {
	field, value cursor
	lenient      bool
	openers      string
	// patterns is set if either splitter is one. A key then ends with its line,
	// and leaves to a lenient value splitter the spaces before it.
	patterns bool
	// Bytes at which a key or a bare value may end, besides where a pattern matches.
	keyStops, valueStops [256]bool

	text string
	// hopeless holds, for each opener, the offset before which it starts no
	// quoted value. It keeps a text of unclosed brackets from taking quadratic time.
	hopeless [len(openers)]int
	// splitterlessEnd is the end of the last run of spaces that led to no value
	// splitter, so that a run with many field splitters is scanned once.
	splitterlessEnd int
}

const openers, closers = `"'([<`, `"')]>`

// NewScanner prepares for one syntax.
func NewScanner(syntax Syntax) *Scanner {
	s := &Scanner{
		field: cursor{Splitter: syntax.Field}, value: cursor{Splitter: syntax.Value},
		lenient: syntax.Lenient, openers: openers[:2],
		patterns: syntax.Field.Pattern != nil || syntax.Value.Pattern != nil,
	}
	if syntax.Brackets {
		s.openers = openers
	}
	for c := range 256 {
		s.valueStops[c] = c == '\\' || c == '\n' || syntax.Field.mayStart(byte(c))
		s.keyStops[c] = s.valueStops[c] || syntax.Value.mayStart(byte(c))
	}
	return s
}

// Append appends the pairs of text. The only error is a pattern's timeout.
func (s *Scanner) Append(pairs []Pair, text string) ([]Pair, error) {
	s.text, s.hopeless = text, [len(openers)]int{}
	s.splitterlessEnd = 0
	s.field.reset(text)
	s.value.reset(text)
	for at := 0; at < len(text); {
		keyEnd := s.keyEnd(at)
		if start := s.valueStart(keyEnd); keyEnd > at && start >= 0 {
			value, end := s.quoted(start)
			if end < 0 {
				end = s.bareEnd(start)
				value = text[start:end]
			}
			pairs = append(pairs, Pair{text[at:keyEnd], value})
			at = max(end, s.field.end(text, end))
		} else {
			at = s.skip(keyEnd)
		}
	}
	return pairs, cmp.Or(s.field.err, s.value.err)
}

// skip passes the splitter or line end that stopped a key with no value.
func (s *Scanner) skip(i int) int {
	end := max(s.field.end(s.text, i), s.value.end(s.text, i))
	if end <= i {
		_, size := utf8.DecodeRuneInString(s.text[i:])
		return i + size
	}
	return end
}

func (s *Scanner) protects(i int) bool {
	return s.text[i] == '\\' && i+1 < len(s.text) && s.text[i+1] != '\n'
}

func nextStop(text string, i int, stops *[256]bool) int {
	for i < len(text) && !stops[text[i]] {
		i++
	}
	return i
}

func (s *Scanner) keyEnd(start int) int {
	text, i, protected := s.text, start, start
	for ; i < len(text); i++ {
		i = nextStop(text[:min(s.field.nextMatch(text, i), s.value.nextMatch(text, i))], i, &s.keyStops)
		switch {
		case i == len(text):
			return i
		case s.protects(i):
			i++
			protected = i + 1
		case s.value.end(text, i) >= 0:
			for s.patterns && s.lenient && i > protected && text[i-1] == ' ' {
				i--
			}
			return i
		case s.field.end(text, i) >= 0, s.patterns && text[i] == '\n':
			return i
		}
	}
	return i
}

// valueStart returns the offset after the value splitter at i, or -1.
func (s *Scanner) valueStart(i int) int {
	if !s.lenient {
		return s.value.end(s.text, i)
	}
	if i < s.splitterlessEnd {
		return -1
	}
	// The splitter may itself be a space, so try each way back.
	spacesEnd := s.afterSpaces(i)
	for j := spacesEnd; j >= i; j-- {
		if end := s.value.end(s.text, j); end >= 0 {
			return s.afterSpaces(end)
		}
	}
	s.splitterlessEnd = spacesEnd
	return -1
}

func (s *Scanner) afterSpaces(i int) int {
	for i < len(s.text) && s.text[i] == ' ' {
		i++
	}
	return i
}

func (s *Scanner) bareEnd(i int) int {
	text := s.text
	for ; i < len(text); i++ {
		i = nextStop(text[:s.field.nextMatch(text, i)], i, &s.valueStops)
		switch {
		case i == len(text):
			return i
		case s.protects(i):
			i++
		case s.field.end(text, i) >= 0, s.field.Pattern != nil && text[i] == '\n':
			return i
		}
	}
	return i
}

// quoted returns the inside of the quotes at start and the offset after them,
// or -1 unless the first closing mark ends the value. Failing that, a protected
// mark will do, as in dir="C:\".
func (s *Scanner) quoted(start int) (value string, end int) {
	text := s.text
	if start == len(text) {
		return "", -1
	}
	kind := strings.IndexByte(s.openers, text[start])
	if kind < 0 || start < s.hopeless[kind] {
		return "", -1
	}
	end = -1
	i := start + 1
	for ; i < len(text) && text[i] != closers[kind]; i++ {
		if s.protects(i) {
			if i++; text[i] == closers[kind] && s.endsValue(i+1) {
				end = i + 1
			}
		}
	}
	if i < len(text) && s.endsValue(i+1) {
		end = i + 1
	}
	if end < 0 {
		s.hopeless[kind] = i
		return "", -1
	}
	return text[start+1 : end-1], end
}

func (s *Scanner) endsValue(i int) bool {
	return i == len(s.text) || s.text[i] == '\n' || s.field.end(s.text, i) >= 0
}
