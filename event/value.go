// Package event is datastash's data model: events, their values, references
// to their fields, and the batches that own their memory.
//
// Nothing here allocates per row. Strings point into the block that was read,
// or into the batch's arena, and both are recycled. So whatever is taken from
// an event and outlives its batch must be copied, with strings.Clone or
// Value.Detach.
//
// The JSON parser builds values in a batch's arena, and keeps key order and the
// digits of numbers, which encoding/json/v2 loses when it decodes into any.
// BenchmarkJSON in bench/libraries compares the two.
package event

import (
	"math"
	"strconv"
	"strings"
	"time"

	"datastash/internal/base/mem"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of value. A Number is one that Int and Float cannot hold exactly,
// kept as its JSON text.
const (
	KindNull Kind = iota
	KindString
	KindInt
	KindFloat
	KindNumber
	KindBool
	KindTime
	KindArray
	KindObject
)

// String names the kind for a message, with its article.
func (k Kind) String() string {
	return [...]string{"null", "text", "a number", "a number", "a number", "a boolean", "a timestamp", "an array", "a hash"}[k]
}

// Value is a JSON value or a timestamp. The zero Value is null.
type Value struct {
	ref   mem.Ref
	n     int64
	nanos uint32
	kind  Kind
}

// Null is the null value.
func Null() Value { return Value{} }

// String makes a text value.
func String(s string) Value { return Value{ref: mem.StringRef(s), n: int64(len(s)), kind: KindString} }

// Int makes an integer.
func Int(n int64) Value { return Value{n: n, kind: KindInt} }

// Float makes a float.
func Float(f float64) Value { return Value{n: int64(math.Float64bits(f)), kind: KindFloat} }

// Number makes a number that is written exactly as text, which must be a
// valid JSON number.
func Number(text string) Value {
	return Value{ref: mem.StringRef(text), n: int64(len(text)), kind: KindNumber}
}

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{n: 1, kind: KindBool}
	}
	return Value{kind: KindBool}
}

// Time makes a timestamp.
func Time(t time.Time) Value {
	return Value{n: t.Unix(), nanos: uint32(t.Nanosecond()), kind: KindTime}
}

// Now is the current time to the millisecond, as events carry it.
func Now() Value { return Time(time.Now().Truncate(time.Millisecond)) }

// Array makes an array that shares the elements.
func Array(items []Value) Value {
	return Value{ref: mem.SliceRef(items), n: int64(len(items)), kind: KindArray}
}

// Hash makes a value that shares the object.
func Hash(o *Object) Value { return Value{ref: mem.RefTo(o), kind: KindObject} }

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.kind == KindNull }

// IsNumber reports whether the value is of one of the three numeric kinds.
func (v Value) IsNumber() bool { return v.kind >= KindInt && v.kind <= KindNumber }

// skippedNested, in the nanos of a string, marks the text of an array or hash that ParseShallowJSON skipped.
const skippedNested = 1

// IsNested reports whether the value is an array or a hash, or the text that ParseShallowJSON returned for one.
func (v Value) IsNested() bool {
	return v.kind >= KindArray || v.kind == KindString && v.nanos == skippedNested
}

// Str returns the text of a string, and false for any other kind.
func (v Value) Str() (string, bool) {
	if v.kind != KindString {
		return "", false
	}
	return v.str(), true
}

func (v Value) str() string { return v.ref.Text(int(v.n)) }

// Int returns the value of a KindInt.
func (v Value) Int() int64 { return v.n }

// Float returns the nearest float to a number of any kind.
func (v Value) Float() float64 {
	switch v.kind {
	case KindFloat:
		return math.Float64frombits(uint64(v.n))
	case KindNumber:
		f, _ := strconv.ParseFloat(v.str(), 64) // out of range gives an infinity, which still orders
		return f
	}
	return float64(v.n)
}

// Bool returns the value of a KindBool.
func (v Value) Bool() bool { return v.n != 0 }

// Time returns the value of a KindTime, in UTC.
func (v Value) Time() time.Time { return time.Unix(v.n, int64(v.nanos)).UTC() }

// Array returns the elements, which may be changed in place; nil for other kinds.
func (v Value) Array() []Value {
	if v.kind != KindArray {
		return nil
	}
	return v.ref.Slice[Value](int(v.n))
}

// Object returns the fields of a hash; nil for other kinds.
func (v Value) Object() *Object {
	if v.kind != KindObject {
		return nil
	}
	return v.ref.Pointer[Object]()
}

// Fields returns the fields of a hash, which may be changed in place; nil for other kinds.
func (v Value) Fields() []Field {
	if v.kind != KindObject {
		return nil
	}
	return v.Object().Fields
}

// Detach returns a deep copy that outlives the batch.
func (v Value) Detach() Value {
	switch v.kind {
	case KindString, KindNumber:
		v.ref = mem.StringRef(strings.Clone(v.str()))
	case KindArray:
		items := make([]Value, v.n)
		for i, item := range v.Array() {
			items[i] = item.Detach()
		}
		return Array(items)
	case KindObject:
		o := new(Object)
		for _, f := range v.Object().Fields {
			o.Append(f.Key, f.Value.Detach())
		}
		return Hash(o)
	}
	return v
}
