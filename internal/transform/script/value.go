package script

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"datastash/event"
)

// FromValue makes a script's copy of v. Its strings are v's, so Detach v first
// if the script may keep it beyond the batch.
func FromValue(v event.Value) starlark.Value {
	switch v.Kind() {
	case event.KindString:
		return starlark.String(v.String())
	case event.KindInt:
		return starlark.MakeInt64(v.Int())
	case event.KindFloat:
		return starlark.Float(v.Float())
	case event.KindNumber:
		if n, whole := new(big.Int).SetString(v.String(), 10); whole {
			return starlark.MakeBigInt(n)
		}
		return starlark.Float(v.Float())
	case event.KindBool:
		return starlark.Bool(v.Bool())
	case event.KindTime:
		return startime.Time(v.Time())
	case event.KindArray:
		items := make([]starlark.Value, len(v.Array()))
		for i, item := range v.Array() {
			items[i] = FromValue(item)
		}
		return starlark.NewList(items)
	case event.KindObject:
		dict := starlark.NewDict(len(v.Object().Fields))
		for _, f := range v.Object().Fields {
			_ = dict.SetKey(starlark.String(f.Key.String()), FromValue(f.Value)) // a new dict takes any string
		}
		return dict
	}
	return starlark.None
}

// ToValue makes a value in b from a script's.
func ToValue(b *event.Batch, v starlark.Value) (event.Value, error) {
	c := converter{batch: b}
	return c.value(v, 0)
}

// maxValues stops a list that holds the same list twice, many levels deep,
// from filling the memory.
const maxValues = 1 << 22

var errCutCharacter = errors.New("the text is not valid UTF-8; s[:n] counts bytes, and chars(s)[:n] characters")

type converter struct {
	batch *event.Batch
	count int
}

func (c *converter) value(v starlark.Value, depth int) (event.Value, error) {
	if c.count++; c.count > maxValues || depth > event.MaxDepth {
		return event.Null(), errors.New("the value is too large, too deep, or holds itself")
	}
	switch v := v.(type) {
	case starlark.NoneType:
		return event.Null(), nil
	case starlark.String:
		if !utf8.ValidString(string(v)) {
			return event.Null(), errCutCharacter
		}
		return event.String(string(v)), nil
	case starlark.Bool:
		return event.Bool(bool(v)), nil
	case starlark.Int:
		if n, fits := v.Int64(); fits {
			return event.Int(n), nil
		}
		return event.Number(v.String()), nil
	case starlark.Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return event.Null(), fmt.Errorf("%v is not a finite number", v)
		}
		return event.Float(float64(v)), nil
	case startime.Time:
		return event.Time(time.Time(v)), nil
	case startime.Duration:
		return event.Float(time.Duration(v).Seconds()), nil
	case *starlark.Dict:
		return c.hash(v, depth)
	case starlark.Sequence:
		return c.array(v, depth)
	}
	return event.Null(), fmt.Errorf("a value of type %s cannot be stored", v.Type())
}

func (c *converter) array(list starlark.Sequence, depth int) (event.Value, error) {
	items := c.batch.Values(min(list.Len(), 256))
	for item := range starlark.Elements(list) {
		v, err := c.value(item, depth+1)
		if err != nil {
			return v, err
		}
		items = append(items, v)
	}
	return event.Array(items), nil
}

func (c *converter) hash(dict *starlark.Dict, depth int) (event.Value, error) {
	o := c.batch.NewObject(dict.Len())
	for key, item := range dict.Entries() {
		name, ok := key.(starlark.String)
		if !ok || !utf8.ValidString(string(name)) {
			return event.Null(), fmt.Errorf("the key %v is not text", key)
		}
		v, err := c.value(item, depth+1)
		if err != nil {
			return v, err
		}
		o.Append(c.batch.Key(string(name)), v)
	}
	return event.Hash(o), nil
}
