package jsonpath

import (
	"strconv"

	"datastash/event"
	"datastash/internal/transform/placeholder"
)

func root(p *Path, _ event.Value) (event.Value, bool) { return p.doc.root, true }

func field(name placeholder.Text) pickOne {
	return func(p *Path, from event.Value) (event.Value, bool) { return p.field(from, name.Fill(p.args)) }
}

func position(n int) pickOne {
	return func(_ *Path, from event.Value) (event.Value, bool) { return item(from, n) }
}

// positionOrField is [{name}], which suits itself to the value that it meets.
func positionOrField(arg int) pickOne {
	return func(p *Path, from event.Value) (event.Value, bool) {
		key := p.args[arg]
		switch {
		case key.Kind() == event.KindInt && from.Kind() != event.KindObject:
			return item(from, int(key.Int()))
		case from.Kind() == event.KindObject:
			return p.field(from, key.String())
		}
		if n, err := strconv.Atoi(key.String()); err == nil {
			return item(from, n)
		}
		return from, false
	}
}

// item picks from an array, or a character from a text.
func item(from event.Value, n int) (event.Value, bool) {
	if text, ok := from.Str(); ok {
		r, ok := nth([]rune(text), n)
		return event.String(string(r)), ok
	}
	return nth(from.Array(), n)
}

func nth[T any](items []T, n int) (item T, ok bool) {
	if n < 0 {
		n += len(items)
	}
	if n < 0 || n >= len(items) {
		return item, false
	}
	return items[n], true
}

func parent(_ *Path, out []Match, from Match) []Match {
	if from.parent == nil {
		return out
	}
	return append(out, *from.parent)
}

func members(p *Path, out []Match, from Match) []Match {
	for _, f := range from.Value.Fields() {
		out = append(out, p.child(from, f.Value))
	}
	return out
}

// children yields the items of an array or the members of an object.
func children(v event.Value, yield func(event.Value)) {
	for _, item := range v.Array() {
		yield(item)
	}
	for _, f := range v.Fields() {
		yield(f.Value)
	}
}

func descendants(p *Path, out []Match, from Match) []Match {
	out = append(out, from)
	children(from.Value, func(v event.Value) { out = descendants(p, out, p.child(from, v)) })
	return out
}

// slice sees an object, text, integer or boolean as an array of one item.
func slice(start, end *int, stride int) pickMany {
	return func(p *Path, out []Match, from Match) []Match {
		items := from.Value.Array()
		switch from.Value.Kind() {
		case event.KindObject, event.KindString, event.KindInt, event.KindBool:
			items = []event.Value{from.Value}
		}
		low, high := 0, len(items)
		first, stop := low, high
		if stride < 0 {
			low, high = -1, len(items)-1
			first, stop = high, low
		}
		bound := func(given *int, otherwise int) int {
			if given == nil {
				return otherwise
			} else if *given < 0 {
				return max(*given+len(items), low)
			}
			return min(*given, high)
		}
		for i, stop := bound(start, first), bound(end, stop); (stop-i)*stride > 0; i += stride {
			out = append(out, p.child(from, items[i]))
		}
		return out
	}
}

func union(alternatives ...chain) pickMany {
	return func(p *Path, out []Match, from Match) []Match {
		for _, c := range alternatives {
			out = append(out, c.find(p, from)...)
		}
		return out
	}
}

func where(inner chain) pickMany {
	return func(p *Path, out []Match, from Match) []Match {
		if len(inner.find(p, from)) == 0 {
			return out
		}
		return append(out, from)
	}
}

func filter(keep test) pickMany {
	return func(p *Path, out []Match, from Match) []Match {
		children(from.Value, func(v event.Value) {
			if m := p.child(from, v); keep(p, m) {
				out = append(out, m)
			}
		})
		return out
	}
}
