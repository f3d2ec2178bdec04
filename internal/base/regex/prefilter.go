package regex

import "slices"

// maxLiterals bounds how many texts a prefilter looks for.
const maxLiterals = 8

// prefilter turns a subject away for lack of a text that every match holds.
type prefilter struct {
	inOrder []literal // all of these, one after another
	anyOf   []literal // or else one of these
	exact   bool      // a subject that passes is sure to match
}

func newPrefilter(root *node) prefilter {
	var f prefilter
	parts := required(root, nil)
	texts := literalRuns(parts)
	if len(texts) > maxLiterals { // a single space says little
		texts = slices.DeleteFunc(texts, func(text string) bool { return text == " " })
	}
	for _, text := range texts[:min(len(texts), maxLiterals)] {
		f.inOrder = append(f.inOrder, newLiteral(text))
	}
	f.exact = literalText(parts) != ""
	for _, n := range parts {
		if len(f.inOrder) == 0 && f.anyOf == nil && n.kind == kindChoice && len(n.sub) <= maxLiterals {
			f.anyOf, f.exact = longestOfEach(n.sub)
			f.exact = f.exact && len(parts) == 1
		}
	}
	return f
}

// required appends the parts that a match of n goes through in turn.
func required(n *node, parts []*node) []*node {
	if n.kind != kindSequence && n.kind != kindCapture {
		return append(parts, n)
	}
	for _, sub := range n.sub {
		parts = required(sub, parts)
	}
	return parts
}

// literalRuns returns texts that a match of parts holds, in order.
func literalRuns(parts []*node) []string {
	var texts []string
	for len(parts) > 0 {
		count := 0
		for count < len(parts) && parts[count].isLiteral() {
			count++
		}
		if n := parts[0]; count > 0 {
			texts = append(texts, literalText(parts[:count]))
		} else if n.kind == kindAtomic || n.kind == kindRepeat && n.min > 0 {
			texts = append(texts, literalRuns(required(n.sub[0], nil))...)
		}
		parts = parts[max(count, 1):]
	}
	return texts
}

// longestOfEach returns a text from every branch, or none, and whether the texts are the whole branches.
func longestOfEach(branches []*node) (literals []literal, whole bool) {
	whole = true
	for _, branch := range branches {
		parts := required(branch, nil)
		texts := literalRuns(parts)
		if len(texts) == 0 {
			return nil, false
		}
		literals = append(literals, newLiteral(slices.MaxFunc(texts, func(a, b string) int { return len(a) - len(b) })))
		whole = whole && literalText(parts) != ""
	}
	return literals, whole
}

// passes reports whether s may hold a match at or after from.
func (f *prefilter) passes(s string, from int) bool {
	// Looking for anyOf again after each match would scan the rest of s every time.
	if f.anyOf != nil && from == 0 {
		for i := range f.anyOf {
			if f.anyOf[i].index(s, 0) >= 0 {
				return true
			}
		}
		return false
	}
	for i := range f.inOrder {
		l := &f.inOrder[i]
		if from = l.index(s, from); from < 0 {
			return false
		}
		from += len(l.text)
	}
	return true
}
