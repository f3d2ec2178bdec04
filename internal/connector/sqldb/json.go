package sqldb

import (
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
)

// AppendJSON writes the value as its ValueType says. Times and bytes are taken as text.
func (d Datum) AppendJSON(dst []byte) []byte {
	text := mem.String(d.Text)
	switch d.ValueType {
	case TypeNull:
		return append(dst, "null"...)
	case TypeNumber:
		return appendNumber(dst, text)
	case TypeBool:
		return event.Bool(text[0] == 't' || text[0] == '1').AppendJSON(dst)
	case TypeTextArray, TypeNumberArray:
		return appendArray(dst, text, d.ValueType == TypeNumberArray)
	}
	return event.AppendJSONString(dst, text)
}

// appendNumber drops the zeros of ZEROFILL, and makes text of NaN and infinity.
func appendNumber(dst []byte, text string) []byte {
	for len(text) > 1 && text[0] == '0' && '0' <= text[1] && text[1] <= '9' {
		text = text[1:]
	}
	if last := text[len(text)-1]; last < '0' || last > '9' {
		return event.AppendJSONString(dst, text)
	}
	return append(dst, text...)
}

// appendArray turns {a,"b c",NULL} into JSON. An array that starts with its
// bounds stays text.
func appendArray(dst []byte, text string, numbers bool) []byte {
	if text[0] != '{' {
		return event.AppendJSONString(dst, text)
	}
	for text != "" {
		n := 1
		switch text[0] {
		case '{', '}', ',':
			dst = append(dst, "[],"[strings.IndexByte("{},", text[0])])
		case '"':
			var item []byte
			for ; text[n] != '"'; n++ {
				if text[n] == '\\' {
					n++
				}
				item = append(item, text[n])
			}
			dst, n = event.AppendJSONString(dst, mem.String(item)), n+1
		default:
			switch n = strings.IndexAny(text, ",}"); {
			case text[:n] == "NULL":
				dst = append(dst, "null"...)
			case numbers:
				dst = appendNumber(dst, text[:n])
			default:
				dst = event.AppendJSONString(dst, text[:n])
			}
		}
		text = text[n:]
	}
	return dst
}
