package extractor

import (
	"slices"
	"strings"

	"datastash/internal/command/batch/mapping"

	"datastash/event"
	"datastash/internal/format/xmltree"
	"datastash/internal/transform/xpath"
	"datastash/plugin/role"
)

// CompileList implements mapping.ListCompiler. Positions count from 1.
func (e xpathExtractor) CompileList(path role.Path, prefixes []role.Path) (role.Query, error) {
	list := &xpathList{strategy: e.strategy}
	for _, target := range findSubscriptTargets(path, prefixes, locateXPathTarget) {
		t := &xpathTarget{isGrouped: strings.HasPrefix(target.path[0], "(")}
		query, err := e.compile(target.path, func(_ *event.Batch, _ *xmltree.Tree, v xpath.Value) event.Value {
			t.nodes = v.Nodes
			return event.Null()
		})
		if err == nil {
			t.query = target.bind(query)
			list.targets = append(list.targets, t)
		}
	}
	query, err := e.compile(path, list.findPositions)
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		list.doc, list.args = doc, args
		return query(doc, args[:len(path)-1])
	}, err
}

// locateXPathTarget finds the location path before the innermost open predicate of prefix.
func locateXPathTarget(prefix string) (start, end int, found bool) {
	type opener struct{ pathStart, offset int }
	var openers []opener
	var quote byte
	for i := range len(prefix) {
		switch c := prefix[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '(' || c == '[':
			openers = append(openers, opener{start, i})
			start = i + 1
		case (c == ')' || c == ']') && len(openers) > 0:
			start = openers[len(openers)-1].pathStart
			openers = openers[:len(openers)-1]
		case strings.IndexByte(",|=<>+ \t\n", c) >= 0 && !strings.HasPrefix(strings.TrimSpace(prefix[i:]), "["):
			start = i + 1
		}
	}
	for _, o := range slices.Backward(openers) {
		if prefix[o.offset] == '[' {
			return o.pathStart, o.offset, true
		}
	}
	return 0, 0, false
}

// xpathTarget is a compiled subscriptTarget.
type xpathTarget struct {
	// query sets nodes, which are in document order.
	query role.Query
	nodes []xmltree.ID
	// isGrouped is set for (path), whose positions run across parents.
	isGrouped bool
}

// xpathList evaluates one for_list index for one worker.
type xpathList struct {
	strategy string
	targets  []*xpathTarget
	doc      *role.Document
	args     []event.Value
}

func (l *xpathList) findPositions(b *event.Batch, tree *xmltree.Tree, v xpath.Value) event.Value {
	matches := v.Nodes
	if len(matches) == 0 || l.strategy == "take_all" {
		return mapping.NewPositionRange(b, 1, len(matches))
	}
	chosen := matches[0]
	if l.strategy == "take_last" {
		chosen = matches[len(matches)-1]
	}
	// indexes are those of the target with the fewest nodes, which repeats the most of the index's predicates.
	var indexes []int
	var nodeCount, groupedCount int
	selectsChildren := false
	for _, t := range l.targets {
		t.nodes = nil
		_, _ = t.query(l.doc, l.args) // the path that holds the target reports its errors
		found := findAncestorIndexes(tree, t.nodes, matches)
		switch {
		case found != nil && (indexes == nil || len(t.nodes) < nodeCount):
			indexes, nodeCount = found, len(t.nodes)
		case t.isGrouped:
			groupedCount = max(groupedCount, len(t.nodes))
		default:
			selectsChildren = selectsChildren || containsChild(tree, t.nodes, chosen)
		}
	}
	switch {
	case indexes != nil:
		return newPositions(b, 1, indexes)
	case len(matches) > 1 && !selectsChildren:
		return mapping.NewPositionRange(b, 1, len(matches))
	case groupedCount > 0 && !selectsChildren:
		return mapping.NewPositionRange(b, 1, groupedCount)
	}
	return mapping.NewPositionRange(b, 1, tree.CountElements(chosen))
}

// findAncestorIndexes returns the ascending indexes of the nodes that are, or contain, one of matches.
func findAncestorIndexes(tree *xmltree.Tree, nodes, matches []xmltree.ID) (indexes []int) {
	for _, match := range matches {
		for id := match; id > 0; id = tree.Nodes[id].Parent {
			index, found := slices.BinarySearch(nodes, id)
			if found {
				indexes = append(indexes, index)
				break
			}
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// containsChild reports whether the first of nodes after parent is a child of parent.
func containsChild(tree *xmltree.Tree, nodes []xmltree.ID, parent xmltree.ID) bool {
	index, _ := slices.BinarySearch(nodes, parent+1)
	return index < len(nodes) && tree.Nodes[nodes[index]].Parent == parent
}
