package regex

import "slices"

// plainReplacer puts a fixed text in place of a literal, a character or a run
// of characters. It needs neither a matcher nor a clock.
type plainReplacer struct {
	with    string
	literal *literal
	members *class // the characters to replace, unless there is a literal
	others  *class
	bytes   bool // a match is one ASCII character
	runs    bool // a run of members is one match
}

// newPlainReplacer returns nil for a pattern of any other shape.
func newPlainReplacer(root *node) *plainReplacer {
	runs := root.isRun() && root.min == 1 && root.max == unbounded && !root.lazy
	if runs {
		root = root.sub[0]
	}
	if root.kind == kindChar {
		members := newClass(root.set)
		return &plainReplacer{members: members, others: newClass(root.set.negate()), bytes: members.ascii && !runs, runs: runs}
	}
	if text := literalText(root.parts(kindSequence)); text != "" {
		l := newLiteral(text)
		return &plainReplacer{literal: &l}
	}
	return nil
}

// appendBytes serves single ASCII characters, the commonest case, from their table.
func (p *plainReplacer) appendBytes(dst []byte, s string) ([]byte, bool) {
	members := &p.members.bytes
	first := 0
	for first < len(s) && members[s[first]] == 0 {
		first++
	}
	if first == len(s) {
		return dst, false
	}
	if p.with == "" {
		// Copy every byte, but move on only after one that stays: no branch to mispredict.
		end := len(dst)
		dst = slices.Grow(dst, len(s))[:end+len(s)]
		for i := range len(s) {
			dst[end] = s[i]
			end += int(1 - members[s[i]])
		}
		return dst[:end], true
	}
	dst = append(dst, s[:first]...)
	for i := first; i < len(s); i++ {
		if members[s[i]] == 0 {
			dst = append(dst, s[i])
		} else {
			dst = append(dst, p.with...)
		}
	}
	return dst, true
}

func (p *plainReplacer) append(dst []byte, s string) ([]byte, bool) {
	copied := 0
	for start, end := p.find(s, 0); start >= 0; start, end = p.find(s, end) {
		dst = append(append(dst, s[copied:start]...), p.with...)
		copied = end
	}
	if copied == 0 {
		return dst, false
	}
	return append(dst, s[copied:]...), true
}

// find returns the next match; start is -1 if there is none.
func (p *plainReplacer) find(s string, from int) (start, end int) {
	if p.literal != nil {
		start = p.literal.index(s, from)
		return start, start + len(p.literal.text)
	}
	switch start = p.others.skip(s, from); {
	case start == len(s):
		return -1, -1
	case p.runs:
		return start, p.members.skip(s, start)
	}
	return start, stepForward(s, start)
}
