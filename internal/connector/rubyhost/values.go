package rubyhost

import (
	"crypto/rand"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"datastash/event"
)

// The operations of a result, each followed by two operands; wire.rb has the same list.
const (
	opSet     = iota // path, value
	opRemove         // path
	opCancel         //
	opEmit           // null, fields
	opLog            // level, message
	opFail           // class and line, message
	opTimeOut        // class and line, message
	opSkip           //
)

// getMarker returns the key of a hash that stands for a value that JSON lacks.
var getMarker = sync.OnceValue(func() string { return "m" + rand.Text()[:13] })

// appendValue is Value.AppendJSON, but marks timestamps and numbers that Ruby's JSON parser would change.
func appendValue(dst []byte, v event.Value) []byte {
	switch kind := v.Kind(); {
	case kind == event.KindTime:
		dst = strconv.AppendInt(append(appendMarker(dst), '['), v.Time().Unix(), 10)
		return append(strconv.AppendInt(append(dst, ','), int64(v.Time().Nanosecond()), 10), "]}"...)
	case kind == event.KindNumber && isDecimal(v), kind == event.KindFloat && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return append(event.AppendJSONString(appendMarker(dst), v.String()), '}')
	case kind == event.KindArray:
		dst = append(dst, '[')
		for _, item := range v.Array() {
			dst = append(appendValue(dst, item), ',')
		}
		return closeList(dst, ']')
	case kind == event.KindObject:
		return closeList(appendFields(append(dst, '{'), v.Fields()...), '}')
	}
	return v.AppendJSON(dst)
}

func isDecimal(number event.Value) bool { return strings.ContainsAny(number.String(), ".eE") }

func appendMarker(dst []byte) []byte {
	return append(append(append(dst, `{"`...), getMarker()...), `":`...)
}

// appendFields appends each field with a comma after it.
func appendFields(dst []byte, fields ...event.Field) []byte {
	for _, f := range fields {
		dst = append(event.AppendJSONString(dst, f.Key.String()), ':')
		dst = append(appendValue(dst, f.Value), ',')
	}
	return dst
}

// closeList replaces a trailing comma, if there is one, with the closing bracket.
func closeList(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

// decodeValue reverses appendValue on parsed JSON, in place.
func decodeValue(v event.Value) event.Value {
	switch fields := v.Fields(); {
	case v.Kind() == event.KindNumber && isDecimal(v):
		return event.Float(v.Float())
	case len(fields) == 1 && fields[0].Key.String() == getMarker():
		return decodeMarked(fields[0].Value)
	default:
		for i := range fields {
			fields[i].Value = decodeValue(fields[i].Value)
		}
		for i, item := range v.Array() {
			v.Array()[i] = decodeValue(item)
		}
	}
	return v
}

func decodeMarked(v event.Value) event.Value {
	if parts := v.Array(); len(parts) == 2 {
		return event.Time(time.Unix(parts[0].Int(), parts[1].Int()))
	}
	text := v.String()
	if f, err := strconv.ParseFloat(text, 64); err == nil && (math.IsNaN(f) || math.IsInf(f, 0) || event.Float(f).String() == text) {
		return event.Float(f)
	}
	return event.Number(text)
}

// decodePath returns the path with the name or the array of names in v.
func decodePath(b *event.Batch, v event.Value) *event.Path {
	names := b.Items(v)
	reference := b.Buffer(128)
	for _, name := range names {
		if text := name.String(); text == "" || strings.ContainsAny(text, "[]") {
			return event.PathOf(toStrings(names)...)
		}
		reference = append(append(append(reference, '['), name.String()...), ']')
	}
	return b.Path(b.Keep(reference))
}

func toStrings(values []event.Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, v.String())
	}
	return texts
}

// formatPlaceholder answers a request of Event#sprintf with its text, or with null and an error message.
func formatPlaceholder(placeholder string, v event.Value) []byte {
	template, err := event.ParseTemplate(placeholder)
	if err != nil {
		return fmt.Appendf(nil, "[null,%s]\n", event.AppendJSONString(nil, err.Error()))
	}
	e := new(event.Batch).NewEvent()
	e.Append(event.TimestampKey, decodeValue(v))
	return fmt.Appendf(nil, "[%s]\n", event.AppendJSONString(nil, string(template.Append(nil, e))))
}
