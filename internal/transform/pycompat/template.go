package pycompat

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"datastash/event"
)

// Template is a format string, such as page-{n:03}.json.
type Template struct {
	// Text is what stands before, between and after the fields.
	Text   []string
	Fields []Field
}

// Field is one placeholder of a Template.
type Field struct {
	Name string
	spec *spec
}

// ParseTemplate reads a format string. A quantifier such as {3} or {1,3}
// stays text, since it can name no parameter.
func ParseTemplate(text string) (Template, error) {
	var t Template
	var literal strings.Builder
	for text != "" {
		inner, rest, closed := strings.Cut(text[1:], "}")
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			literal.WriteByte(text[0])
			text = text[2:]
		case text[0] == '}', text[0] == '{' && !closed:
			return t, errors.New("a brace has no partner; write {{ or }} for the character itself")
		case text[0] != '{':
			literal.WriteByte(text[0])
			text = text[1:]
		case inner != "" && strings.Trim(inner, "0123456789,") == "":
			literal.WriteString("{" + inner + "}")
			text = rest
		default:
			field, err := parseField(inner)
			if err != nil {
				return t, err
			}
			t.Text, t.Fields = append(t.Text, literal.String()), append(t.Fields, field)
			literal.Reset()
			text = rest
		}
	}
	t.Text = append(t.Text, literal.String())
	return t, nil
}

// ParseLoosely reads text in which only {name}, for the given names, is special.
func ParseLoosely(text string, names []string) Template {
	var t Template
	for {
		at, found := len(text), ""
		for _, name := range names {
			if i := strings.Index(text, "{"+name+"}"); i >= 0 && i < at {
				at, found = i, name
			}
		}
		if t.Text = append(t.Text, text[:at]); at == len(text) {
			return t
		}
		t.Fields = append(t.Fields, Field{Name: found})
		text = text[at+len(found)+2:]
	}
}

func parseField(text string) (Field, error) {
	name, format, _ := strings.Cut(text, ":")
	field := Field{Name: strings.TrimSuffix(name, "!s")}
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_- ", r)
	}
	if field.Name == "" || strings.ContainsFunc(field.Name, odd) {
		return field, errors.New("a placeholder is a name in braces, such as {page} or {n:03}; write {{ or }} for a brace itself")
	}
	if format != "" {
		if field.spec = parseSpec(format); field.spec == nil {
			return field, fmt.Errorf("the format of {%s} is not known; examples are {n:03}, {x:.2f} and {s:>8}", text)
		}
	}
	return field, nil
}

// UnmarshalText is ParseTemplate.
func (t *Template) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTemplate(string(text))
	return err
}

// Names returns the name of each field.
func (t Template) Names() []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

// Fill formats the values and pastes them in. escape, unless nil, gets the
// number of each field and its text.
func (t Template) Fill(values map[string]event.Value, escape func(field int, text string) string) (string, error) {
	var out strings.Builder
	for i, f := range t.Fields {
		text, err := f.Format(values[f.Name])
		if err != nil {
			return "", err
		}
		if escape != nil {
			text = escape(i, text)
		}
		out.WriteString(t.Text[i])
		out.WriteString(text)
	}
	return out.String() + t.Text[len(t.Fields)], nil
}

// Plain reports whether the field has no format.
func (f Field) Plain() bool { return f.spec == nil }

// Format returns the text that stands for a value.
func (f Field) Format(v event.Value) (string, error) {
	if f.Plain() {
		return Str(v), nil
	}
	text, ok := f.spec.format(v)
	if !ok {
		return "", fmt.Errorf("the format of {%s} does not suit %s", f.Name, v.Kind())
	}
	return text, nil
}
