package event

import (
	"fmt"
	"strconv"
	"strings"

	"datastash/internal/base/datetime"
)

// Template is text with %{field} and %{+date} placeholders. It is safe for
// concurrent use.
type Template struct {
	text  string
	parts []part // empty if there is no placeholder
	path  *Path  // the text as a reference, if there is no placeholder
}

// part is literal text, or a placeholder as it was written and its meaning.
type part struct {
	text  string
	field *Path
	clock func(dst []byte, timestamp Value) []byte
}

// ParseTemplate finds the placeholders. Only a bad date pattern is an error.
func ParseTemplate(text string) (*Template, error) {
	t := &Template{text: text}
	for {
		start := strings.Index(text, "%{")
		if start < 0 {
			break
		}
		end := strings.IndexByte(text[start:], '}') + 1
		if end == 0 {
			break
		}
		if end += start; text[start+2] == '{' && strings.HasPrefix(text[end:], "}") {
			end++
		}
		p, err := parsePlaceholder(text[start:end])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text[start:end], err)
		}
		t.parts = append(t.parts, part{text: text[:start]}, p)
		text = text[end:]
	}
	if t.parts == nil {
		t.path = ParsePath(text)
	} else if text != "" {
		t.parts = append(t.parts, part{text: text})
	}
	return t, nil
}

func parsePlaceholder(text string) (p part, err error) {
	p.text = text
	var pattern *datetime.Pattern
	switch inner := text[2 : len(text)-1]; {
	case inner == "{TIME_NOW}":
		p.clock = func(dst []byte, _ Value) []byte { return Now().AppendText(dst) }
	case inner == "+%s":
		p.clock = onTime(func(dst []byte, t Value) []byte { return strconv.AppendInt(dst, t.n, 10) })
	case strings.HasPrefix(inner, "+"):
		pattern, err = datetime.Joda(inner[1:])
	case strings.HasPrefix(inner, "{") && strings.HasSuffix(inner, "}"):
		pattern, err = datetime.JavaTime(inner[1 : len(inner)-1])
	default:
		p.field = ParsePath(inner)
	}
	if pattern != nil {
		p.clock = onTime(func(dst []byte, t Value) []byte { return pattern.Append(dst, t.Time()) })
	}
	return p, err
}

func onTime(write func([]byte, Value) []byte) func([]byte, Value) []byte {
	return func(dst []byte, t Value) []byte {
		if t.kind != KindTime {
			return dst
		}
		return write(dst, t)
	}
}

// String returns the template as it was written.
func (t *Template) String() string { return t.text }

// Static reports whether there is no placeholder.
func (t *Template) Static() bool { return t.parts == nil }

// Fields returns the fields that the placeholders name.
func (t *Template) Fields() (paths []*Path) {
	for _, p := range t.parts {
		if p.field != nil {
			paths = append(paths, p.field)
		}
	}
	return paths
}

// Prefix returns the text before the first placeholder.
func (t *Template) Prefix() string {
	if t.Static() {
		return t.text
	}
	return t.parts[0].text
}

// Text fills in the placeholders. The result lives as long as e's batch.
func (t *Template) Text(e *Event) string {
	if t.Static() {
		return t.text
	}
	return e.batch.Keep(t.Append(e.batch.Buffer(len(t.text)+128), e))
}

// Path fills in the placeholders and reads the result as a field reference.
func (t *Template) Path(e *Event) *Path {
	if t.Static() {
		return t.path
	}
	return e.batch.Path(t.Text(e))
}

// Append fills in the placeholders. One whose field is missing or null stays
// as it was written.
func (t *Template) Append(dst []byte, e *Event) []byte {
	dst, _ = t.AppendEscaped(dst, e, nil)
	return dst
}

// AppendEscaped is Append for URLs, paths and headers. Each field's text is
// written by escape, unless that is nil; dst must then not be the batch's
// Buffer. missing is the first placeholder that stayed as it was written.
func (t *Template) AppendEscaped(dst []byte, e *Event, escape func(dst []byte, value string) []byte) (out []byte, missing string) {
	if t.Static() {
		return append(dst, t.text...), ""
	}
	for i := range t.parts {
		p := &t.parts[i]
		switch {
		case p.clock != nil:
			var timestamp Value
			if v := e.Lookup(TimestampKey); v != nil {
				timestamp = *v
			}
			dst = p.clock(dst, timestamp)
		case p.field == nil:
			dst = append(dst, p.text...)
		default:
			v := e.Get(p.field)
			if v.IsNull() {
				if dst = append(dst, p.text...); missing == "" {
					missing = p.text
				}
			} else if escape == nil {
				dst = appendInserted(dst, v, false)
			} else {
				dst = escape(dst, e.batch.Keep(appendInserted(e.batch.Buffer(64), v, false)))
			}
		}
	}
	return dst, missing
}

func appendInserted(dst []byte, v Value, inArray bool) []byte {
	switch {
	case v.kind == KindFloat:
		return appendTemplateFloat(dst, v.Float())
	case v.kind == KindArray:
		for i, item := range v.Array() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendInserted(dst, item, true)
		}
		return dst
	case v.kind == KindObject && inArray:
		dst = append(dst, '{')
		for i, f := range v.Object().Fields {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendInserted(append(append(dst, f.Key.String()...), '='), f.Value, true)
		}
		return append(dst, '}')
	}
	return v.AppendText(dst)
}
