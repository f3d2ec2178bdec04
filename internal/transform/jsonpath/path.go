// Package jsonpath evaluates the dialect of jsonpath-rw 1.4, with filters,
// slice steps and lists of positions added.
//
// Batchout jobs depend on that dialect's syntax and match order, which differ from
// those of ohler55/ojg. BenchmarkJSONPath in bench/libraries compares the two.
package jsonpath

import (
	"datastash/event"
	"datastash/internal/transform/placeholder"
)

// Document is a parsed value that paths are evaluated on.
type Document struct {
	// Missing, if set, gives the value of a field that an object lacks.
	Missing func(o *event.Object, name string) (event.Value, error)
	// Source is what the value was read from, for the caller's own use.
	Source any

	root   event.Value
	serial uint64
	places map[*event.Object]map[string]int // of the fields of wide objects
}

// Reset starts on another value.
func (d *Document) Reset(root event.Value) {
	d.root, d.Missing, d.Source = root, nil, nil
	d.serial++
	clear(d.places)
}

// lookup finds a field in time that does not grow with the object.
func (d *Document) lookup(v event.Value, name string) (event.Value, bool) {
	const wide = 64
	o := v.Object()
	if o == nil {
		return v, false
	}
	if len(o.Fields) < wide {
		for i := range o.Fields {
			if o.Fields[i].Key.String() == name {
				return o.Fields[i].Value, true
			}
		}
		return v, false
	}
	places := d.places[o]
	if places == nil {
		places = make(map[string]int, len(o.Fields))
		for i, f := range o.Fields {
			places[f.Key.String()] = i
		}
		if d.places == nil {
			d.places = map[*event.Object]map[string]int{}
		}
		d.places[o] = places
	}
	i, ok := places[name]
	return o.Fields[i].Value, ok
}

// Match is a value that a path found.
type Match struct {
	Value  event.Value
	parent *Match
}

// Path is a compiled path. It keeps its last results, so it serves one
// Document, on one goroutine.
type Path struct {
	// BareSlots is set if a placeholder stands in a name without quotes.
	BareSlots bool

	steps        chain
	plain        bool // each step finds at most one value
	needsParents bool

	doc   *Document
	args  []event.Value
	clock placeholder.Clock
	one   [1]Match
	err   error
}

// Find returns the matches, which are good until the next call.
func (p *Path) Find(doc *Document, args []event.Value) ([]Match, error) {
	p.doc, p.args, p.err = doc, args, nil
	if p.plain {
		v, ok := doc.root, true
		for _, s := range p.steps {
			if v, ok = s.one(p, v); !ok {
				return nil, p.err
			}
		}
		p.one[0].Value = v
		return p.one[:], nil
	}
	p.clock.Start(doc.serial, args)
	p.one[0].Value = doc.root
	matches := p.one[:]
	for _, s := range p.steps {
		if !p.clock.Fresh(s.computed, s.slots) {
			if s.run(p, matches); p.err != nil {
				return nil, p.err
			}
			s.computed = p.clock.Now()
		}
		matches = s.out
	}
	return matches, nil
}

func (p *Path) field(from event.Value, name string) (event.Value, bool) {
	v, ok := p.doc.lookup(from, name)
	if ok || p.doc.Missing == nil || from.Object() == nil {
		return v, ok
	}
	v, err := p.doc.Missing(from.Object(), name)
	if err != nil {
		p.err = err
	}
	return v, err == nil
}

// child makes a match for a value inside another.
func (p *Path) child(of Match, v event.Value) Match {
	if p.needsParents {
		return Match{v, new(of)}
	}
	return Match{Value: v}
}

type (
	pickOne  func(p *Path, from event.Value) (event.Value, bool)
	pickMany func(p *Path, out []Match, from Match) []Match
)

// step leads from each match to others, with either one or many.
type step struct {
	one  pickOne
	many pickMany

	slots    placeholder.Counter // how many placeholders are written up to its end
	out      []Match
	computed placeholder.Time
}

func (s *step) run(p *Path, matches []Match) {
	s.out = s.out[:0]
	for _, m := range matches {
		if s.many != nil {
			s.out = s.many(p, s.out, m)
		} else if v, ok := s.one(p, m.Value); ok {
			s.out = append(s.out, p.child(m, v))
		}
	}
}

type chain []*step

func (c chain) find(p *Path, from Match) []Match {
	if len(c) == 0 {
		return []Match{from}
	}
	c[0].run(p, []Match{from})
	for i, s := range c[1:] {
		s.run(p, c[i].out)
	}
	return c[len(c)-1].out
}
