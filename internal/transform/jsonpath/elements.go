package jsonpath

import "datastash/event"

// IsSingular reports whether the path can have at most one match.
func (p *Path) IsSingular() bool { return p.plain }

// TrackParents prepares the path's matches for FindElementIndexes.
func (p *Path) TrackParents() { p.needsParents = true }

// IsSameArray reports whether a and b are one non-empty array of a document.
func IsSameArray(a, b event.Value) bool {
	return len(a.Array()) > 0 && len(b.Array()) > 0 && &a.Array()[0] == &b.Array()[0]
}

// elementKey identifies an object by its address, and any other value by its JSON.
type elementKey struct {
	object *event.Object
	json   string
}

func newElementKey(v event.Value) elementKey {
	if v.Object() != nil {
		return elementKey{object: v.Object()}
	}
	return elementKey{json: string(v.AppendJSON(nil))}
}

// FindElementIndexes returns the ascending indexes of the elements of array that
// are, or contain, one of matches.
func FindElementIndexes(array event.Value, matches []Match) (indexes []int) {
	counts := map[elementKey]int{}
	for i := range matches {
		for m := &matches[i]; m.parent != nil; m = m.parent {
			if IsSameArray(m.parent.Value, array) {
				counts[newElementKey(m.Value)]++
				break
			}
		}
	}
	if len(counts) == 0 {
		return nil
	}
	for i, element := range array.Array() {
		key := newElementKey(element)
		if counts[key] > 0 {
			counts[key]--
			indexes = append(indexes, i)
		}
	}
	return indexes
}
