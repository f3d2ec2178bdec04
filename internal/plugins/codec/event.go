package codec

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/transform/redact"
	"datastash/plugin"
)

// An event is one line: a JSON array of the format's version, the fields and
// @metadata. The array is flat, so that the deepest event stays within JSON's
// limit on nesting. Text, integers, booleans and null stand for themselves;
// any other value starts with a marker:
//
//	["h",n]  a hash: n keys follow, each with its value
//	["a",n]  an array: n values follow
//	["t",seconds,nanoseconds]   ["f",bits of a float]   ["n","digits"]
const (
	eventVersion  = 1
	eventMaxDepth = 10 * event.MaxDepth // filters can put one deep value inside another
)

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "event",
		Summary: "Carries events between datastash pipelines exactly as they are.",
		Details: "Unlike JSON, it keeps the type of every value, timestamps to the nanosecond, and `@metadata`. " +
			"Each event is one line. A line in any other format is set aside.",
		Example: `event`,
	}, func(*plugin.Env, struct{}) (*plugin.Codec, error) {
		// The sender may have parsed the fields out of message, by a format that is not known here.
		parser := &plugin.Parser{Sources: []*event.Path{event.PathOf("message"), event.PathOf("event", "original")}, Redact: redact.Forwarded}
		return &plugin.Codec{Lines: true, WholeEvents: true, Parser: parser, Decode: eventDecode, Encode: eventEncode}, nil
	})
}

func eventEncode(dst []byte, e *event.Event) []byte {
	dst = strconv.AppendInt(append(dst, '['), eventVersion, 10)
	dst = eventAppend(dst, event.Hash(&e.Object))
	dst = eventAppend(dst, event.Hash(e.Metadata()))
	return append(dst, "]\n"...)
}

func eventAppend(dst []byte, v event.Value) []byte {
	switch v.Kind() {
	case event.KindObject:
		dst = eventMarker(dst, 'h', int64(len(v.Object().Fields)))
		for _, f := range v.Object().Fields {
			dst = eventAppend(event.AppendJSONString(append(dst, ','), f.Key.String()), f.Value)
		}
		return dst
	case event.KindArray:
		dst = eventMarker(dst, 'a', int64(len(v.Array())))
		for _, item := range v.Array() {
			dst = eventAppend(dst, item)
		}
		return dst
	case event.KindTime:
		return eventMarker(dst, 't', v.Time().Unix(), int64(v.Time().Nanosecond()))
	case event.KindFloat:
		return eventMarker(dst, 'f', int64(math.Float64bits(v.Float())))
	case event.KindNumber:
		return append(v.AppendText(append(dst, `,["n","`...)), `"]`...)
	}
	return v.AppendJSON(append(dst, ','))
}

func eventMarker(dst []byte, letter byte, numbers ...int64) []byte {
	dst = append(dst, ',', '[', '"', letter, '"')
	for _, n := range numbers {
		dst = strconv.AppendInt(append(dst, ','), n, 10)
	}
	return append(dst, ']')
}

var (
	errNotAnEvent = errors.New("the line was not written by this version of the event codec")
	eventMetadata = event.ParsePath("@metadata")
)

func eventDecode(b *event.Batch, record string) {
	list, _ := b.ParseJSON(record) // a fault gives no tokens
	r := eventReader{batch: b, tokens: list.Array()}
	version, fields, metadata := r.next(), r.value(0).Object(), r.value(0)
	e := b.NewEvent()
	if r.failed || len(r.tokens) > 0 || !event.Equal(version, event.Int(eventVersion)) ||
		fields == nil || e.Set(eventMetadata, metadata) != nil {
		e.Append(event.MessageKey, event.String(record))
		e.Reject("_eventparsefailure", errNotAnEvent)
		return
	}
	e.Fields = append(e.Fields, fields.Fields...)
}

// eventReader drops its tokens at the first fault, which ends every loop.
type eventReader struct {
	batch  *event.Batch
	tokens []event.Value
	failed bool
}

func (r *eventReader) fail() event.Value {
	r.tokens, r.failed = nil, true
	return event.Null()
}

func (r *eventReader) next() event.Value {
	if len(r.tokens) == 0 {
		return r.fail()
	}
	token := r.tokens[0]
	r.tokens = r.tokens[1:]
	return token
}

func (r *eventReader) value(depth int) event.Value {
	token := r.next()
	if token.Kind() != event.KindArray {
		return token
	}
	marker := token.Array()
	if len(marker) < 2 || depth > eventMaxDepth {
		return r.fail()
	}
	letter, _ := marker[0].Str()
	switch n := marker[1].Int(); {
	case letter == "n":
		return r.number(marker[1].String())
	case letter == "f":
		return event.Float(math.Float64frombits(uint64(n)))
	case letter == "t" && len(marker) == 3:
		return event.Time(time.Unix(n, marker[2].Int()))
	case n < 0 || n > int64(len(r.tokens)):
	case letter == "a":
		items := r.batch.Values(int(min(n, 64)))
		for ; n > 0 && !r.failed; n-- {
			items = append(items, r.value(depth+1))
		}
		return event.Array(items)
	case letter == "h":
		o := r.batch.NewObject(int(min(n, 64)))
		for ; n > 0 && !r.failed; n-- {
			o.Append(r.batch.Key(r.next().String()), r.value(depth+1))
		}
		return event.Hash(o)
	}
	return r.fail()
}

func (r *eventReader) number(digits string) event.Value {
	if v, _ := r.batch.ParseJSON(digits); !v.IsNumber() || strings.TrimSpace(digits) != digits {
		return r.fail()
	}
	return event.Number(digits)
}
