package xpath

import "datastash/internal/format/xmltree"

// nodeTest is what follows the axis in a step.
type nodeTest struct {
	kind    xmltree.Kind
	anyKind bool
	name    string // empty for any
	// If checksSpace is set, space must be the node's URI, or its prefix.
	checksSpace, byPrefix bool
	space                 string
}

// walker collects the nodes of an axis that pass a test.
type walker struct {
	nodeTest
	tree *xmltree.Tree
	out  []xmltree.ID
	// full is the length of out at which to stop, if only the first few are wanted.
	full int
}

// visit reports whether to go on.
func (w *walker) visit(id xmltree.ID) bool {
	n := &w.tree.Nodes[id]
	if !w.anyKind && n.Kind != w.kind || w.name != "" && n.Name != w.name {
		return true
	}
	if space := &w.tree.Spaces[n.Space]; w.checksSpace && (!w.byPrefix && space.URI != w.space || w.byPrefix && space.Prefix != w.space) {
		return true
	}
	w.out = append(w.out, id)
	return len(w.out) != w.full
}

// visitContent is visit for the axes that hold no attributes.
func (w *walker) visitContent(id xmltree.ID) bool {
	return w.tree.Nodes[id].Kind == xmltree.Attribute || w.visit(id)
}

// axis visits nodes, the nearest first.
type axis func(w *walker, nodes []xmltree.Node, from xmltree.ID)

func axisNamed(name string) axis {
	return map[string]axis{
		"self": self, "parent": parent, "child": children, "attribute": attributes,
		"ancestor": ancestors, "ancestor-or-self": ancestorsOrSelf,
		"descendant": descendants, "descendant-or-self": descendantsOrSelf,
		"following": following, "following-sibling": followingSiblings,
		"preceding": preceding, "preceding-sibling": precedingSiblings,
	}[name]
}

func self(w *walker, _ []xmltree.Node, from xmltree.ID) { w.visit(from) }

func parent(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	if from > 0 {
		w.visit(nodes[from].Parent)
	}
}

func children(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	for id := from + 1; id < nodes[from].End && w.visitContent(id); {
		id = nodes[id].End
	}
}

func attributes(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	for id := from + 1; id < nodes[from].End && nodes[id].Kind == xmltree.Attribute && w.visit(id); {
		id++
	}
}

func ancestors(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	ancestorsOrSelf(w, nodes, nodes[from].Parent)
}

func ancestorsOrSelf(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	for from >= 0 && w.visit(from) {
		from = nodes[from].Parent
	}
}

func descendants(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	for id := from + 1; id < nodes[from].End && w.visitContent(id); {
		id++
	}
}

func descendantsOrSelf(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	if w.visit(from) {
		descendants(w, nodes, from)
	}
}

func following(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	for id := nodes[from].End; id < nodes[0].End && w.visitContent(id); {
		id++
	}
}

func followingSiblings(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	if from == 0 || nodes[from].Kind == xmltree.Attribute {
		return
	}
	for id := nodes[from].End; id < nodes[nodes[from].Parent].End && w.visit(id); {
		id = nodes[id].End
	}
}

func preceding(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	for id := from - 1; id > 0; id-- {
		if isAncestor := nodes[id].End > from; !isAncestor && !w.visitContent(id) {
			return
		}
	}
}

func precedingSiblings(w *walker, nodes []xmltree.Node, from xmltree.ID) {
	parent := nodes[from].Parent
	for id := from - 1; id > parent; id-- {
		for nodes[id].Parent != parent {
			id = nodes[id].Parent
		}
		if !w.visitContent(id) {
			return
		}
	}
}
