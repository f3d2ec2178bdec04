package xpath

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/internal/transform/placeholder"
)

// scanner stands at the end of the text after the first fault, which ends every loop.
type scanner struct {
	text string
	at   int
	err  error
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("invalid XPath: "+format, args...)
	}
	s.at = len(s.text)
}

func (s *scanner) want(what string) {
	if rest := s.rest(); rest != "" {
		s.fail("expected %s before %.20q", what, strings.ReplaceAll(rest, placeholder.Mark, "{}"))
	} else {
		s.fail("expected %s at the end", what)
	}
}

// rest skips whitespace.
func (s *scanner) rest() string {
	rest := strings.TrimLeft(s.text[s.at:], whitespace)
	s.at = len(s.text) - len(rest)
	return rest
}

func (s *scanner) sees(token string) bool { return strings.HasPrefix(s.rest(), token) }

func (s *scanner) take(token string) bool {
	found := s.sees(token)
	if found {
		s.at += len(token)
	}
	return found
}

func (s *scanner) expect(token string) {
	if !s.take(token) {
		s.want(strconv.Quote(token))
	}
}

// word returns the name that comes next, without taking it.
func (s *scanner) word() string {
	rest := s.rest()
	for i, r := range rest {
		starts := r >= utf8.RuneSelf || r == '_' || r|0x20 >= 'a' && r|0x20 <= 'z'
		if !starts && (i == 0 || !strings.ContainsRune("0123456789-.", r)) {
			return rest[:i]
		}
	}
	return rest
}

// wordBefore returns the name that comes next, if token follows it.
func (s *scanner) wordBefore(token string) string {
	word := s.word()
	if strings.HasPrefix(strings.TrimLeft(s.rest()[len(word):], whitespace), token) {
		return word
	}
	return ""
}

// operator takes the first of the operators that comes next.
func (s *scanner) operator(operators []string) string {
	for _, op := range operators {
		if (op[0] < 'a' || s.word() == op) && s.take(op) {
			return op
		}
	}
	return ""
}
