package httpclient

import (
	"bytes"
	"encoding/json"
	"slices"

	"datastash/event"
)

// AppendText fills in a template for a body. A null, which is what an empty
// cell becomes, gives no text. A missing field's placeholder stays.
func AppendText(dst []byte, t *event.Template, e *event.Event) []byte {
	out, missing := t.AppendEscaped(dst, e, nil)
	if missing != "" {
		return t.Append(out[:len(dst)], withoutNulls(e))
	}
	return out
}

// AppendJSON is AppendText for a template that is JSON text. A field between
// quotes is escaped, so that it cannot end its string. One that stands for a
// member's value becomes null if it is empty, and a string unless it is JSON.
func AppendJSON(dst []byte, t *event.Template, e *event.Event) (out []byte, missing string) {
	if out, missing = appendJSON(dst, t, e); missing != "" {
		return appendJSON(out[:len(dst)], t, withoutNulls(e))
	}
	return out, ""
}

func appendJSON(dst []byte, t *event.Template, e *event.Event) (out []byte, missing string) {
	seen, quoted := len(dst), false
	return t.AppendEscaped(dst, e, func(dst []byte, value string) []byte {
		for ; seen < len(dst); seen++ {
			if dst[seen] == '\\' {
				seen++
			} else if dst[seen] == '"' {
				quoted = !quoted
			}
		}
		switch start := len(dst); {
		case quoted:
			dst = event.AppendJSONString(dst, value)
			return append(dst[:start], dst[start+1:len(dst)-1]...)
		case !bytes.HasSuffix(bytes.TrimSpace(dst), []byte(":")) || json.Valid([]byte(value)):
			return append(dst, value...)
		case value == "":
			return append(dst, "null"...)
		}
		return event.AppendJSONString(dst, value)
	})
}

// withoutNulls returns a copy of e, for reading, with empty text for each null.
func withoutNulls(e *event.Event) *event.Event {
	blanked := *e
	blanked.Fields = blankNulls(e.Fields)
	return &blanked
}

func blankNulls(fields []event.Field) []event.Field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		if f.Value.IsNull() {
			fields[i].Value = event.String("")
		} else if inner := f.Value.Object(); inner != nil {
			fields[i].Value = event.Hash(&event.Object{Fields: blankNulls(inner.Fields)})
		}
	}
	return fields
}
