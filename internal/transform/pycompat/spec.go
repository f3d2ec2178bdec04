package pycompat

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"datastash/event"
)

// spec is what follows the colon in a placeholder.
type spec struct {
	fill, align, sign, verb string
	zero                    bool
	width, precision        int
}

var specSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(.)?([<>^=]))?([-+ ])?(0)?(\d{0,3})(?:\.(\d{1,3}))?([sdxXobfeg])?$`)
})

// parseSpec returns nil for a format that is not known.
func parseSpec(text string) *spec {
	m := specSyntax().FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	s := &spec{fill: cmp.Or(m[1], m[4], " "), align: m[2], sign: strings.Trim(m[3], "-"), zero: m[4] != "", verb: m[7]}
	s.width, _ = strconv.Atoi(m[5])
	s.precision, _ = strconv.Atoi(cmp.Or(m[6], "-1"))
	return s
}

func (s *spec) format(v event.Value) (string, bool) {
	text, ok := s.body(v)
	sign, align := "", cmp.Or(s.align, "<")
	if v.IsNumber() {
		sign, align = s.sign, cmp.Or(s.align, ">")
		if digits, negative := strings.CutPrefix(text, "-"); negative {
			sign, text = "-", digits
		}
		if s.zero && s.align == "" {
			align = "="
		}
	}
	room := max(s.width-len(sign)-utf8.RuneCountInString(text), 0)
	pad := func(n int) string { return strings.Repeat(s.fill, n) }
	switch align {
	case "<":
		return sign + text + pad(room), ok
	case "^":
		return pad(room/2) + sign + text + pad(room-room/2), ok
	case "=":
		return sign + pad(room) + text, ok
	}
	return pad(room) + sign + text, ok
}

// body is the value's text before it is padded.
func (s *spec) body(v event.Value) (string, bool) {
	switch s.verb {
	case "d", "x", "X", "o", "b":
		text := strconv.FormatInt(v.Int(), map[string]int{"d": 10, "x": 16, "X": 16, "o": 8, "b": 2}[s.verb])
		if s.verb == "X" {
			text = strings.ToUpper(text)
		}
		return text, v.Kind() == event.KindInt
	case "f", "e", "g":
		precision := s.precision
		if precision < 0 {
			precision = 6
		}
		return strconv.FormatFloat(v.Float(), s.verb[0], precision, 64), v.IsNumber()
	}
	text := []rune(Str(v))
	if s.precision < 0 {
		return string(text), true
	}
	return string(text[:min(s.precision, len(text))]), !v.IsNumber()
}
