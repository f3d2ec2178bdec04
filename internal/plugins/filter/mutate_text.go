package filter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

func (m *mutate) edit(field *event.Path, edit stringEdit) {
	m.present(field, func(e *event.Event, v *event.Value) error {
		edit.apply(e.Batch(), v)
		return nil
	})
}

// mutateLowercase and mutateStrip are often given every column, so they have
// the common case written into their loops.
func mutateLowercase(b *event.Batch, _ []*event.Event, values []*event.Value) {
	for i := 0; i < len(values); i++ {
		if i += b.LowerASCII(values[i:]); i < len(values) && values[i] != nil {
			appendingEdit(rubycompat.AppendLower).apply(b, values[i])
		}
	}
}

func mutateStrip(b *event.Batch, _ []*event.Event, values []*event.Value) {
	for _, v := range values {
		if v == nil {
			continue
		}
		if s, ok := v.Str(); !ok {
			stringEdit(func(_ *event.Batch, s string) string { return rubycompat.Trim(s) }).apply(b, v)
		} else if s != "" && min(s[0], s[len(s)-1]) <= ' ' {
			*v = event.String(rubycompat.Trim(s))
		}
	}
}

func (m *mutate) gsubs(triples []string) error {
	if len(triples)%3 != 0 {
		return plugin.BadOption("gsub", "gsub takes its values in threes, but has %d", len(triples)).
			WithHint(`write ["field", "pattern", "replacement"]`)
	}
	var problems []error
	for triple := range slices.Chunk(triples, 3) {
		if err := m.gsub(event.ParsePath(triple[0]), triple[1], triple[2]); err != nil {
			problems = append(problems, plugin.BadOption("gsub", "gsub on %s: %v", triple[0], err))
		}
	}
	return errors.Join(problems...)
}

func (m *mutate) gsub(field *event.Path, pattern, replacement string) (err error) {
	g := &mutateGsub{field: field}
	if g.pattern, err = newRegexTemplate(pattern); err != nil {
		return err
	}
	if g.replacement, err = event.ParseTemplate(replacement); err != nil {
		return err
	}
	m.traits.Masks = append(m.traits.Masks, field)
	// Logstash runs convert first, so a cleaning pattern beside it has no effect on a number.
	isCleaning := !mayMatchContent(pattern) || regexp.QuoteMeta(pattern) == pattern
	g.skipsNumbers = isCleaning && slices.ContainsFunc(m.converted, field.Contains)
	if mayMatchContent(pattern) {
		m.traits.Overwrites = append(m.traits.Overwrites, field)
	}
	if g.pattern.fixed != nil && g.replacement.Static() {
		g.replacer = g.pattern.fixed.Replacer(replacement)
		m.present(field, g.apply)
	} else {
		m.present(field, g.fillAndApply)
	}
	return nil
}

// mayMatchContent reports whether pattern may match a letter or digit. One that
// matches only punctuation and white space cleans a value, and masks nothing.
func mayMatchContent(pattern string) bool {
	inClass := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern):
			i++
			if next := pattern[i]; (isAlphanumeric(next) || next >= utf8.RuneSelf) && !strings.ContainsRune("stnrfvAzZW", rune(next)) {
				return true
			}
		case c == '[':
			inClass = true
			if strings.HasPrefix(pattern[i:], "[^") {
				return true
			}
		case c == ']':
			inClass = false
		case c == '{' && !inClass && repeatCount.MatchString(pattern[i:]):
			i += strings.IndexByte(pattern[i:], '}')
		case c == '-' && inClass && pattern[i-1] != '[' && !strings.HasPrefix(pattern[i:], "-]"):
			return true
		case c == '.' && !inClass, isAlphanumeric(c):
			return true
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(pattern[i:])
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return true
			}
			i += size - 1
		}
	}
	return false
}

var repeatCount = regexp.MustCompile(`^\{\d*,?\d*\}`)

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

type mutateGsub struct {
	field        *event.Path
	pattern      *regexTemplate
	replacement  *event.Template
	skipsNumbers bool

	replacer *regex.Replacer
	re       *regex.Regexp // what replacer was last made of
	with     string
}

func (g *mutateGsub) fillAndApply(e *event.Event, v *event.Value) error {
	re, err := g.pattern.compile(e)
	if err != nil {
		return err
	}
	if with := g.replacement.Text(e); re != g.re || with != g.with {
		g.re, g.with = re, strings.Clone(with)
		g.replacer = re.Replacer(g.with)
	}
	return g.apply(e, v)
}

func (g *mutateGsub) apply(e *event.Event, v *event.Value) error {
	s, ok := v.Str()
	b := e.Batch()
	if !ok && (!v.IsNumber() || g.skipsNumbers) {
		return g.applyToItems(e, v.Array())
	} else if !ok {
		s = b.Text(*v)
	}
	out, changed, err := g.replacer.Append(b.Buffer(len(s)+64), s)
	if err != nil {
		return fmt.Errorf("gsub on %s: %w", g.field, err)
	}
	if changed && (ok || string(out) != s) {
		*v = event.String(b.Keep(out))
	}
	return nil
}

func (g *mutateGsub) applyToItems(e *event.Event, items []event.Value) error {
	for i := range items {
		if items[i].Kind() != event.KindString && !items[i].IsNumber() {
			continue
		}
		if err := g.apply(e, &items[i]); err != nil {
			return err
		}
	}
	return nil
}

func (m *mutate) split(field *event.Path, separator string) {
	var pieces []string
	m.present(field, func(e *event.Event, v *event.Value) error {
		if s, ok := v.Str(); ok {
			pieces = rubycompat.Split(pieces, s, separator)
			items := e.Batch().Values(len(pieces))
			for _, piece := range pieces {
				items = append(items, event.String(piece))
			}
			*v = event.Array(items)
		}
		return nil
	})
}

func (m *mutate) join(field *event.Path, separator string) {
	m.present(field, func(e *event.Event, v *event.Value) error {
		if b := e.Batch(); v.Kind() == event.KindArray {
			*v = event.String(b.Keep(mutateJoin(b.Buffer(256), *v, separator)))
		}
		return nil
	})
}

func mutateJoin(dst []byte, v event.Value, separator string) []byte {
	if v.Kind() != event.KindArray {
		return v.AppendText(dst)
	}
	for i, item := range v.Array() {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = mutateJoin(dst, item, separator)
	}
	return dst
}
