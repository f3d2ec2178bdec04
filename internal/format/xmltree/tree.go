// Package xmltree reads XML and HTML, in UTF-8, into XPath's data model, and
// turns that into event values or markup. Nothing outside the text is ever
// fetched, and entities cannot expand to far more than its size.
//
// Unlike antchfx/xmlquery, the tree is one reusable slice whose strings point into
// the input, so parsing an event allocates almost nothing. BenchmarkXMLTree in
// bench/libraries compares the two.
package xmltree

import (
	"iter"
	"sort"
	"strings"

	"datastash/event"
)

// Kind is the type of a node.
type Kind uint8

// The kinds of node.
const (
	Root Kind = iota
	Element
	Attribute
	Text
	Comment
	Instruction
)

// ID is a node's place in document order. The root's is 0.
type ID = int32

// Node is one node of a Tree. An element is followed by its attributes, then
// by its descendants.
type Node struct {
	// Name is without a prefix. Value is unset for an element.
	Name, Value string
	// End is the ID after the node's last descendant.
	Parent, End ID
	// Space is an index into Tree.Spaces; 0 is no namespace.
	Space int32
	Kind  Kind
}

// Namespace is one declaration.
type Namespace struct {
	Prefix, URI string
	// owner is the element that has it. Without a URI, a prefix was only used there.
	owner ID
}

// XMLSpace is the namespace of the prefix xml.
const XMLSpace = "http://www.w3.org/XML/1998/namespace"

// Tree is a document. Its strings point into the text that was parsed, and its
// memory is reused by the next parse.
type Tree struct {
	Nodes  []Node
	Spaces []Namespace
	// Top is the outermost element, or 0 if the text was blank.
	Top ID
	// Depth is the deepest nesting of elements.
	Depth int
	// Serial differs from one parse to the next.
	Serial uint64

	// Entities, if set, are those of the document from which the parsed texts are cut.
	Entities map[string]string

	open  ID // the element that is being filled
	depth int
	run   []byte // the text of the last node, if it came in pieces

	parser xmlParser // kept for its room
}

func (t *Tree) reset() {
	t.Nodes = append(t.Nodes[:0], Node{Parent: -1, End: 1})
	t.Spaces = append(t.Spaces[:0], Namespace{}, Namespace{Prefix: "xml", URI: XMLSpace})
	t.Top, t.Depth, t.open, t.depth, t.run = 0, 0, 0, 0, t.run[:0]
	t.Serial++
}

func (t *Tree) add(kind Kind, name, value string) {
	t.endRun()
	t.Nodes = append(t.Nodes, Node{Kind: kind, Name: name, Value: value, Parent: t.open, End: ID(len(t.Nodes) + 1)})
}

// addText joins text to any that is just before it.
func (t *Tree) addText(text string) {
	switch last := &t.Nodes[len(t.Nodes)-1]; {
	case text == "":
	case last.Kind != Text || last.Parent != t.open:
		t.add(Text, "", text)
	case len(t.run) == 0:
		t.run = append(append(t.run, last.Value...), text...)
	default:
		t.run = append(t.run, text...)
	}
}

func (t *Tree) endRun() {
	if len(t.run) > 0 {
		t.Nodes[len(t.Nodes)-1].Value, t.run = string(t.run), t.run[:0]
	}
}

// push opens an element. It reports false if the nesting is too deep.
func (t *Tree) push(name string) bool {
	t.add(Element, name, "")
	if t.open = ID(len(t.Nodes) - 1); t.depth == 0 {
		t.Top = t.open
	}
	t.depth++
	t.Depth = max(t.Depth, t.depth)
	return t.depth <= event.MaxDepth
}

func (t *Tree) pop() {
	t.endRun()
	t.Nodes[t.open].End = ID(len(t.Nodes))
	t.open = t.Nodes[t.open].Parent
	t.depth--
}

// String returns a node's string value: for an element, all the text inside it.
func (t *Tree) String(id ID) string {
	if t.Nodes[id].Kind > Element {
		return t.Nodes[id].Value
	}
	var first string
	var joined strings.Builder
	for i := id + 1; i < t.Nodes[id].End; i++ {
		switch n := &t.Nodes[i]; {
		case n.Kind != Text:
		case first == "":
			first = n.Value
		case joined.Len() == 0:
			joined.WriteString(first)
			fallthrough
		default:
			joined.WriteString(n.Value)
		}
	}
	if joined.Len() == 0 {
		return first
	}
	return joined.String()
}

// FullName returns a node's name with its prefix.
func (t *Tree) FullName(id ID) string {
	n := &t.Nodes[id]
	if prefix := t.Spaces[n.Space].Prefix; prefix != "" {
		return prefix + ":" + n.Name
	}
	return n.Name
}

// RemoveNamespaces drops all prefixes and their declarations.
func (t *Tree) RemoveNamespaces() {
	t.Spaces = t.Spaces[:1]
	for i := range t.Nodes {
		t.Nodes[i].Space = 0
	}
}

// firstChild returns the ID after a node's attributes.
func (t *Tree) firstChild(id ID) ID {
	child := id + 1
	for child < t.Nodes[id].End && t.Nodes[child].Kind == Attribute {
		child++
	}
	return child
}

// attributes yields an element's declarations and attributes, named as written.
func (t *Tree) attributes(id ID) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		first := sort.Search(len(t.Spaces), func(i int) bool { return t.Spaces[i].owner >= id })
		for _, n := range t.Spaces[first:] {
			if n.owner != id {
				break
			}
			if (n.URI != "" || n.Prefix == "") && !yield(strings.TrimSuffix("xmlns:"+n.Prefix, ":"), n.URI) {
				return
			}
		}
		for a, end := id+1, t.firstChild(id); a < end && yield(t.FullName(a), t.Nodes[a].Value); {
			a++
		}
	}
}

// CountElements returns how many elements a node has as children.
func (t *Tree) CountElements(id ID) (count int) {
	for i := id + 1; i < t.Nodes[id].End; i = t.Nodes[i].End {
		if t.Nodes[i].Kind == Element {
			count++
		}
	}
	return count
}
