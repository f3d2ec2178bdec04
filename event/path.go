package event

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Path is a field reference, such as name or [geo][lat]. It is safe for
// concurrent use.
//
// A malformed reference, such as "mass [kg]", still finds a top-level field of
// exactly that name, because a file's header can supply one. Creating a field
// through it is an error.
type Path struct {
	flat      Key          // set if the path names one top-level field
	hint      atomic.Int32 // where flat was last found
	steps     []step
	text      string
	malformed bool
}

type step struct {
	key     Key
	index   int
	isIndex bool
}

// maxPadding bounds the nulls that writing beyond an array's end may add.
const maxPadding = 1 << 16

// ParsePath resolves a reference. Call it at load; per event, Batch.Path is quicker.
func ParsePath(text string) *Path {
	text = strings.Clone(text)
	names, ok := splitPath(text)
	if !ok {
		names = []string{text}
	}
	p := PathOf(names...)
	p.text, p.malformed = text, !ok
	return p
}

// PathOf makes a path from literal names, which may hold brackets.
func PathOf(names ...string) *Path {
	p := &Path{text: "[" + strings.Join(names, "][") + "]"}
	for _, name := range names {
		index, err := strconv.Atoi(name)
		p.steps = append(p.steps, step{KeyOf(name), index, err == nil})
	}
	if len(names) == 1 && p.steps[0].key != MetadataKey {
		p.flat = p.steps[0].key
	}
	return p
}

func splitPath(text string) (names []string, ok bool) {
	if !strings.ContainsAny(text, "[]") {
		return []string{text}, text != ""
	}
	depth := 0
	for i := 0; i < len(text); {
		switch n := strings.IndexAny(text[i:], "[]"); {
		case n == 0 && text[i] == '[':
			depth++
			i++
		case n == 0 && depth > 0 && text[i-1] != '[':
			depth--
			i++
		case n > 0 && depth > 0 && text[i-1] == '[' && text[i+n] == ']':
			names = append(names, text[i:i+n])
			i += n
		default:
			return nil, false
		}
	}
	return names, depth == 0 && len(names) <= MaxDepth
}

// String returns the reference as it was written.
func (p *Path) String() string { return p.text }

// Names returns the name at each level.
func (p *Path) Names() []string {
	names := make([]string, len(p.steps))
	for i, s := range p.steps {
		names[i] = s.key.String()
	}
	return names
}

// Key returns the name of a top-level field, and false for any other path.
func (p *Path) Key() (Key, bool) { return p.flat, p.flat != Key{} }

// KeyUnder returns the last name of a path directly beneath parent, and
// otherwise the zero Key.
func (p *Path) KeyUnder(parent *Path) Key {
	if n := len(p.steps) - 1; !p.malformed && slices.Equal(p.steps[:n], parent.steps) {
		return p.steps[n].key
	}
	return Key{}
}

// Contains reports whether other is p, or a field beneath p.
func (p *Path) Contains(other *Path) bool {
	return len(p.steps) <= len(other.steps) && slices.Equal(p.steps, other.steps[:len(p.steps)])
}

// Under returns the path beneath parent, which may be nil.
func (p *Path) Under(parent *Path) *Path {
	if parent == nil {
		return p
	}
	joined := PathOf(append(parent.Names(), p.Names()...)...)
	joined.malformed = p.malformed || parent.malformed
	return joined
}

// Err says why the reference is malformed, or is nil.
func (p *Path) Err() error {
	if p.malformed {
		return fmt.Errorf("%q is not a field reference; write name or [outer][inner]", p.text)
	}
	return nil
}

// Find returns the value at p, or nil if it is missing. The value may be
// changed through the pointer until a field is added or removed.
func (e *Event) Find(p *Path) *Value {
	if i := uint(p.hint.Load()); i < uint(len(e.Fields)) && e.Fields[i].Key == p.flat {
		return &e.Fields[i].Value
	}
	return e.find(p)
}

func (e *Event) find(p *Path) *Value {
	if p.flat == (Key{}) {
		return e.walk(p.steps)
	}
	i := e.index(p.flat)
	if i < 0 {
		return nil
	}
	p.hint.Store(int32(i))
	return &e.Fields[i].Value
}

func (e *Event) walk(steps []step) *Value {
	v := e.top(steps[0].key)
	for _, s := range steps[1:] {
		if v == nil {
			break
		}
		v = v.child(s)
	}
	return v
}

func (e *Event) top(key Key) *Value {
	if key != MetadataKey {
		return e.Lookup(key)
	}
	switch {
	case e.metadata.kind == KindObject:
	case e.batch.Metadata != nil:
		e.metadata = e.batch.Clone(Hash(e.batch.Metadata))
	default:
		e.metadata = Hash(e.batch.NewObject(4))
	}
	return &e.metadata
}

func (v *Value) child(s step) *Value {
	if o := v.Object(); o != nil {
		return o.Lookup(s.key)
	}
	items := v.Array()
	if i := s.position(len(items)); s.isIndex && i >= 0 && i < len(items) {
		return &items[i]
	}
	return nil
}

func (s step) position(length int) int {
	if s.index < 0 {
		return length + s.index
	}
	return s.index
}

// Get returns the value at p, or null if it is missing.
func (e *Event) Get(p *Path) Value {
	if v := e.Find(p); v != nil {
		return *v
	}
	return Value{}
}

// Set writes v at p, creating missing parents as hashes.
func (e *Event) Set(p *Path, v Value) error {
	if p.flat == TimestampKey && v.kind != KindTime {
		return fmt.Errorf("@timestamp takes a timestamp, not %s; use the date filter", v.kind)
	}
	if len(p.steps) == 1 && p.steps[0].key == MetadataKey && v.kind != KindObject {
		return errors.New("@metadata must be a hash")
	}
	if old := e.Find(p); old != nil {
		*old = v
		return nil
	}
	if p.malformed {
		return p.Err()
	}
	if p.flat != (Key{}) {
		e.Append(p.flat, v)
		return nil
	}
	return e.create(p, v)
}

func (e *Event) create(p *Path, v Value) error {
	at := e.top(p.steps[0].key)
	if at == nil {
		e.Append(p.steps[0].key, e.nest(p.steps[1:], v))
		return nil
	}
	depth := 1
	for ; at.child(p.steps[depth]) != nil; depth++ {
		at = at.child(p.steps[depth])
	}
	s, items := p.steps[depth], at.Array()
	switch {
	case at.kind == KindObject:
		if o := at.Object(); len(o.Fields) == cap(o.Fields) {
			o.Fields = append(e.batch.fields.Take(2*len(o.Fields) + 4)[:0], o.Fields...)
		}
		at.Object().Append(s.key, e.nest(p.steps[depth+1:], v))
	case at.kind == KindArray && s.isIndex && s.index >= 0 && s.index-len(items) < maxPadding:
		items = append(items, make([]Value, s.index-len(items))...)
		*at = Array(append(items, e.nest(p.steps[depth+1:], v)))
	default:
		return fmt.Errorf("cannot write %s, because [%s] holds %s", p, strings.Join(p.Names()[:depth], "]["), at.kind)
	}
	return nil
}

func (e *Event) nest(steps []step, v Value) Value {
	for _, s := range slices.Backward(steps) {
		o := e.batch.NewObject(4)
		o.Append(s.key, v)
		v = Hash(o)
	}
	return v
}

// Remove deletes the field at p, if there is one.
func (e *Event) Remove(p *Path) {
	if p.flat != (Key{}) {
		e.Delete(p.flat)
		return
	}
	last := len(p.steps) - 1
	if last == 0 {
		e.metadata = Hash(e.batch.NewObject(4))
		return
	}
	s := p.steps[last]
	switch parent := e.walk(p.steps[:last]); {
	case parent == nil || parent.child(s) == nil:
	case parent.kind == KindObject:
		parent.Object().Delete(s.key)
	default:
		i := s.position(int(parent.n))
		*parent = Array(slices.Delete(parent.Array(), i, i+1))
	}
}
