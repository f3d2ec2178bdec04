package rubycompat

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/event"
)

// Append writes v on one line: ["a", 1, nil, {"k"=>2.0}].
func Append(dst []byte, v event.Value) []byte {
	switch v.Kind() {
	case event.KindNull:
		return append(dst, "nil"...)
	case event.KindString:
		return appendString(dst, v.String())
	case event.KindArray:
		dst = append(dst, '[')
		for i, item := range v.Array() {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = Append(dst, item)
		}
		return append(dst, ']')
	case event.KindObject:
		dst = append(dst, '{')
		for i, f := range v.Object().Fields {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = Append(append(appendString(dst, f.Key.String()), "=>"...), f.Value)
		}
		return append(dst, '}')
	}
	return v.AppendText(dst)
}

// AppendIndented writes v with one line for each element, and keys right-aligned.
func AppendIndented(dst []byte, v event.Value) []byte { return appendIndented(dst, v, 0) }

const indentStep = 4

func appendIndented(dst []byte, v event.Value, indent int) []byte {
	if items := v.Array(); len(items) > 0 {
		return appendArray(dst, items, indent)
	}
	if o := v.Object(); o != nil && len(o.Fields) > 0 {
		return appendHash(dst, o.Fields, indent)
	}
	return Append(dst, v)
}

func appendArray(dst []byte, items []event.Value, indent int) []byte {
	width := len(strconv.Itoa(len(items) - 1))
	dst = append(dst, '[')
	for i, item := range items {
		dst = fmt.Appendf(newLine(dst, indent+indentStep), "[%*d] ", width, i)
		dst = append(appendIndented(dst, item, indent+indentStep), ',')
	}
	return append(newLine(dst[:len(dst)-1], indent), ']')
}

func appendHash(dst []byte, fields []event.Field, indent int) []byte {
	width := 0
	for _, f := range fields {
		width = max(width, utf8.RuneCountInString(f.Key.String()))
	}
	dst = append(dst, '{')
	for _, f := range fields {
		name := f.Key.String()
		dst = appendString(newLine(dst, indent+indentStep+width-utf8.RuneCountInString(name)), name)
		dst = append(appendIndented(append(dst, " => "...), f.Value, indent+indentStep), ',')
	}
	return append(newLine(dst[:len(dst)-1], indent), '}')
}

func newLine(dst []byte, indent int) []byte {
	dst = append(dst, '\n')
	for range indent {
		dst = append(dst, ' ')
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i, r := range s {
		switch {
		case r == '"' || r == '\\' || r == '#' && i+1 < len(s) && strings.IndexByte("{$@", s[i+1]) >= 0:
			dst = append(dst, '\\', byte(r))
		case !unicode.IsControl(r):
			dst = utf8.AppendRune(dst, r)
		case r >= '\a' && r <= '\r':
			dst = append(dst, '\\', "abtnvfr"[r-'\a'])
		case r == '\x1b':
			dst = append(dst, `\e`...)
		default:
			dst = fmt.Appendf(dst, `\u%04X`, r)
		}
	}
	return append(dst, '"')
}
