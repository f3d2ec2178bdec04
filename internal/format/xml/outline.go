package xml

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"datastash/internal/format"
)

// outline sums up the elements that have one path.
type outline struct {
	name        string
	parent      *outline
	children    []*outline
	childByName map[string]*outline
	count       int64
	// isRepeated is set if one parent has several. lastParentSerial identifies the parent of the last.
	isRepeated       bool
	lastParentSerial int
	// The inside of a row is not examined.
	isRow, hasAttributes, hasText bool
}

func (o *outline) addChild(name string) *outline {
	child := &outline{name: strings.Clone(name), parent: o}
	if o.childByName == nil {
		o.childByName = map[string]*outline{}
	}
	o.children, o.childByName[child.name] = append(o.children, child), child
	return child
}

// getPath returns, for example, /catalog/product.
func (o *outline) getPath() string {
	if o.parent == nil {
		return ""
	}
	return o.parent.getPath() + "/" + o.name
}

func (o *outline) getLocalName() string { return o.name[strings.IndexByte(o.name, ':')+1:] }

// matches reports whether path selects o: "." selects the top element, /a/b or /a.b that very path,
// and b or a/b any path that ends so. A name may lack its namespace prefix.
func (o *outline) matches(path string) bool {
	if o.parent == nil {
		return false
	} else if path == format.WholeDocument {
		return o.parent.parent == nil
	}
	for _, name := range []string{o.name, o.getLocalName()} {
		switch before, hasName := strings.CutSuffix(path, name); {
		case !hasName || name == "":
		case before == "", before == "//", before == "/" && o.parent.parent == nil:
			return true
		case strings.ContainsAny(before[len(before)-1:], "/.") && o.parent.matches(before[:len(before)-1]):
			return true
		}
	}
	return false
}

// walk yields the outlines below o in document order. It descends into those for which isEntered reports true.
func (o *outline) walk(isEntered func(*outline) bool) iter.Seq[*outline] {
	return func(yield func(*outline) bool) {
		for pending := slices.Clone(o.children); len(pending) > 0 && yield(pending[0]); {
			if first := pending[0]; isEntered(first) && len(first.children) > 0 {
				pending = slices.Concat(first.children, pending[1:])
			} else {
				pending = pending[1:]
			}
		}
	}
}

func enterAll(*outline) bool { return true }

func (o *outline) hasColumns() bool { return len(o.children) > 0 || o.hasAttributes }

// isListItem reports whether o has columns and repeats. So does the only order in orders or orderList,
// since a feed's rows must not change on a day with one of them.
func (o *outline) isListItem() bool {
	stem, parentName := strings.TrimSuffix(strings.ToLower(o.getLocalName()), "y"), strings.ToLower(o.parent.getLocalName())
	suffix, hasStem := strings.CutPrefix(parentName, stem)
	isInPlural := hasStem && slices.Contains([]string{"s", "es", "ies", "list", "set"}, strings.TrimLeft(suffix, "y_-")) || parentName == "arrayof"+stem
	return o.isRow || o.hasColumns() && (o.isRepeated || isInPlural)
}

// listItemPaths returns the paths of the outermost list items.
func (o *outline) listItemPaths() (paths format.NameList) {
	for element := range o.walk(func(element *outline) bool { return !element.isListItem() }) {
		if element.isListItem() {
			paths.Add(element.getPath())
		}
	}
	return paths
}

var errNoRows = errors.New("no XML element repeats; name the row's element with --records, or give --records . for one row")

// detectRecords returns the path of the rows in the document o. Without a list item, it is that of the
// innermost element that is all the document holds, unless requiresList is set.
func (o *outline) detectRecords(requiresList bool) (string, error) {
	switch paths := o.listItemPaths(); {
	case len(paths) > 1:
		return "", format.NewAmbiguousRecordsError("repeated elements", paths)
	case len(paths) == 1:
		return paths[0], nil
	}
	row := o
	for len(row.children) == 1 && (row.children[0].hasColumns() || row.children[0].isRepeated) {
		row = row.children[0]
	}
	if row == o || !row.isRepeated && (row.parent == o || requiresList) {
		return "", errNoRows
	}
	return row.getPath(), nil
}

// listSkipped returns the names of the elements outside the rows that hold values. hasRows is set if there is a row.
func (o *outline) listSkipped() (names format.NameList, hasRows bool) {
	for element := range o.walk(enterAll) {
		if element.hasText || element.hasAttributes {
			names.Add(element.name)
		}
		hasRows = hasRows || element.isRow
	}
	return names, hasRows
}

// listRepeatedPairs returns parent/child for each child that repeats within a row at path.
func (o *outline) listRepeatedPairs(path string) (pairs []string) {
	for row := range o.walk(func(element *outline) bool { return !element.matches(path) }) {
		if !row.matches(path) {
			continue
		}
		for element := range row.walk(enterAll) {
			if element.isRepeated {
				pairs = append(pairs, element.parent.getLocalName()+"/"+element.getLocalName())
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pairs)))
}
