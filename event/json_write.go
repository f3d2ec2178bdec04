package event

import (
	"slices"

	"datastash/internal/base/mem"
)

// AppendJSON writes the value as compact JSON.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case KindNull:
		return append(dst, "null"...)
	case KindString:
		return AppendJSONString(dst, v.str())
	case KindInt:
		return appendInt(dst, v.n)
	case KindObject:
		return v.Object().AppendJSON(dst)
	case KindArray:
		dst = append(dst, '[')
		for i, item := range v.Array() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.AppendJSON(dst)
		}
		return append(dst, ']')
	}
	if v.kind == KindTime || v.kind == KindFloat && !finite(v.Float()) {
		return append(v.AppendText(append(dst, '"')), '"')
	}
	return v.AppendText(dst)
}

// AppendJSON writes the fields as a compact JSON object.
func (o *Object) AppendJSON(dst []byte) []byte {
	if len(o.Fields) == 0 {
		return append(dst, "{}"...)
	}
	start := len(dst)
	for i := 0; i < len(o.Fields); i++ {
		if o.Fields[i].Value.kind == KindString {
			done, size := copyPlainFields(dst[len(dst):cap(dst)], o.Fields[i:])
			if i, dst = i+done, dst[:len(dst)+size]; i == len(o.Fields) {
				break
			}
		}
		f := &o.Fields[i]
		key := f.Key.text
		if n := len(dst); len(key.json) <= len(key.short) && cap(dst)-n >= len(key.short) {
			*(*[len(key.short)]byte)(dst[n:cap(dst)]) = key.short
			dst = dst[:n+len(key.json)]
		} else {
			dst = append(dst, key.json...)
		}
		if f.Value.kind == KindString {
			dst = AppendJSONString(dst, f.Value.str())
		} else {
			dst = f.Value.AppendJSON(dst)
		}
	}
	dst[start] = '{' // over the first key's comma
	return append(dst, '}')
}

// AppendJSONString writes s, which must be UTF-8, in quotes.
func AppendJSONString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		dst = slices.Grow(dst, len(s)+mem.Slack)
		n := mem.CopyPlain(dst[len(dst):cap(dst)], s)
		dst = dst[:len(dst)+n]
		if n == len(s) {
			return append(dst, '"')
		}
		switch c := s[n]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
		s = s[n+1:]
	}
}
