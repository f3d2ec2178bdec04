package xmltree

import (
	"slices"
	"strings"

	"datastash/event"
)

// Shaper turns elements into values. It is not safe for concurrent use.
type Shaper struct {
	Arrays    bool // even a lone child is in an array
	Content   bool // even an element with only text is a hash
	KeepEmpty bool // an empty child is an empty hash, rather than left out
	// IsRow shapes a table's row: an empty child is null, namespace declarations and xsi: attributes
	// are left out, and a child that mixes text with elements is its markup. Values of different
	// names are never joined: see getChildName and gather.
	IsRow bool
	// IsArray, if set, is Arrays for the children of some names.
	IsArray func(parent, child string) bool

	tree    *Tree
	batch   *event.Batch
	members []member // of the elements whose values are being made
}

// ContentKey holds the text of an element that is a hash.
const ContentKey = "content"

// Value returns the tree's top element: a hash of its attributes, its children
// by name and its text as "content", or just the text if that is all.
func (s *Shaper) Value(b *event.Batch, t *Tree) event.Value {
	s.tree, s.batch = t, b
	return s.value(t.Top)
}

func (s *Shaper) value(id ID) event.Value {
	t, base := s.tree, len(s.members)
	for name, value := range t.attributes(id) {
		if !s.IsRow || IsDataAttribute(name) {
			s.gather(base, name, event.String(value), false)
		}
	}
	for i := base; s.IsRow && i < len(s.members); i++ {
		s.members[i].isAttribute = true
	}
	if t.CountElements(id) == 0 {
		if text := t.String(id); !isBlank(text) && len(s.members) == base && !s.Content {
			return event.String(text)
		} else if !isBlank(text) {
			s.gather(base, ContentKey, event.String(text), false)
		} else if s.IsRow && len(s.members) == base {
			return event.Null()
		}
		return s.hash(base)
	}
	if s.IsRow && id != t.Top && t.hasText(id) {
		markup := s.formatChildren(id)
		if len(s.members) == base {
			return markup
		}
		s.gather(base, ContentKey, markup, false)
		return s.hash(base)
	}
	for child := id + 1; child < t.Nodes[id].End; child = t.Nodes[child].End {
		switch n := &t.Nodes[child]; {
		case n.Kind == Text && !isBlank(n.Value):
			s.gather(base, ContentKey, event.String(n.Value), false)
		case n.Kind == Element:
			if v := s.value(child); s.KeepEmpty || v.Object() == nil || len(v.Object().Fields) > 0 {
				s.gather(base, s.getChildName(id, child), v, s.Arrays || s.IsArray != nil && s.IsArray(t.Nodes[id].Name, n.Name))
			}
		}
	}
	return s.hash(base)
}

// getChildName has no prefix, except in a row for a child whose prefix is not its parent's.
func (s *Shaper) getChildName(parent, child ID) string {
	t := s.tree
	if s.IsRow && t.Spaces[t.Nodes[child].Space].Prefix != t.Spaces[t.Nodes[parent].Space].Prefix {
		return t.FullName(child)
	}
	return t.Nodes[child].Name
}

// IsDataAttribute reports whether an attribute's name is not one for namespaces or schemas.
func IsDataAttribute(name string) bool {
	return name != "xmlns" && !strings.HasPrefix(name, "xmlns:") && !strings.HasPrefix(name, "xsi:")
}

// hasText reports whether a child of the element is text that is not blank.
func (t *Tree) hasText(id ID) bool {
	for child := id + 1; child < t.Nodes[id].End; child = t.Nodes[child].End {
		if n := &t.Nodes[child]; n.Kind == Text && !isBlank(n.Value) {
			return true
		}
	}
	return false
}

// formatChildren returns the markup between the element's tags.
func (s *Shaper) formatChildren(id ID) event.Value {
	t, markup := s.tree, s.batch.Buffer(256)
	for child := t.firstChild(id); child < t.Nodes[id].End; child = t.Nodes[child].End {
		markup = t.AppendXML(markup, child)
	}
	return event.String(s.batch.Keep(markup))
}

func isBlank(text string) bool {
	return text == "" || text[0] <= ' ' && strings.TrimLeft(text, " \n\t") == ""
}

// member is what an element has gathered under one key.
type member struct {
	key    event.Key
	values []event.Value
	array  bool
	// isAttribute is set only in a row, where a child of the same name gets the suffix _2.
	isAttribute bool
	far         map[event.Key]int // in the first member, the places of those beyond maxScanned
}

// gather adds a value to the members from base on, which are one element's.
func (s *Shaper) gather(base int, name string, v event.Value, array bool) {
	key := s.batch.Key(name)
	near := s.members[base:min(base+maxScanned, len(s.members))]
	i := slices.IndexFunc(near, func(m member) bool { return m.key == key })
	if i < 0 && len(near) == maxScanned {
		i = s.farMember(base, key)
	}
	if i >= 0 && s.members[base+i].isAttribute {
		s.gather(base, name+"_2", v, array)
		return
	}
	if i >= 0 {
		m := &s.members[base+i]
		m.values, m.array = append(m.values, v), true
		return
	}
	s.members = append(s.members, member{key: key, values: append(s.batch.Values(2), v), array: array})
}

// maxScanned is how many of an element's members are found without a map.
const maxScanned = 32

// farMember returns the place of a later member, or -1 after noting that it comes next.
func (s *Shaper) farMember(base int, key event.Key) int {
	first := &s.members[base]
	if i, known := first.far[key]; known {
		return i
	}
	if first.far == nil {
		first.far = map[event.Key]int{}
	}
	first.far[key] = len(s.members) - base
	return -1
}

// hash takes the members from base on.
func (s *Shaper) hash(base int) event.Value {
	o := s.batch.NewObject(len(s.members) - base)
	for _, m := range s.members[base:] {
		if m.array {
			o.Append(m.key, event.Array(m.values))
		} else {
			o.Append(m.key, m.values[0])
		}
	}
	s.members = s.members[:base]
	return event.Hash(o)
}
