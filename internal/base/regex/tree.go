package regex

import (
	"slices"
	"unicode/utf8"
)

// kind says what a node of the syntax tree matches.
type kind uint8

const (
	kindSequence  kind = iota // every sub in turn; with none, the empty text
	kindChoice                // the first sub that leads to a match
	kindChar                  // one character of set
	kindRepeat                // sub[0], from min to max times
	kindCapture               // sub[0], stored as group
	kindAtomic                // sub[0], never given back
	kindAhead                 // (?=sub[0]), or (?!sub[0]) if negated
	kindBehind                // (?<=sub[0]), or (?<!sub[0]) if negated; sub[0] has a fixed width
	kindAnchor                // a place
	kindKeep                  // \K
	kindBackref               // the text of group
	kindCondition             // sub[0] if group has matched, else sub[1]
)

// anchor is a kind of place between characters.
type anchor uint8

const (
	lineStart       anchor = iota // ^
	lineEnd                       // $
	textStart                     // \A
	textEnd                       // \z
	lastLineEnd                   // \Z
	searchStart                   // \G
	wordBoundary                  // \b
	notWordBoundary               // \B
)

const unbounded = 1<<31 - 1

// node is a part of a parsed pattern. Flags such as (?i) are already applied.
type node struct {
	kind     kind
	anchor   anchor
	lazy     bool
	negated  bool
	fold     bool // a backreference ignores letter case
	min, max int
	group    int
	set      charSet
	sub      []*node
}

// tree is a parsed pattern.
type tree struct {
	root  *node
	names []string // by group number
}

func char(set charSet) *node { return &node{kind: kindChar, set: set} }

func place(a anchor) *node { return &node{kind: kindAnchor, anchor: a} }

func wrap(k kind, sub *node) *node { return &node{kind: k, sub: []*node{sub}} }

func repeat(sub *node, least, most int, lazy bool) *node {
	return &node{kind: kindRepeat, min: least, max: most, lazy: lazy, sub: []*node{sub}}
}

func sequence(parts ...*node) *node { return join(kindSequence, parts) }

func choice(parts ...*node) *node { return join(kindChoice, parts) }

// join makes a sequence or a choice without needless nesting.
func join(k kind, parts []*node) *node {
	var flat []*node
	for _, part := range parts {
		switch last := len(flat) - 1; {
		case part.kind == k:
			flat = append(flat, part.sub...)
		case k == kindChoice && part.kind == kindChar && last >= 0 && flat[last].kind == kindChar:
			flat[last] = char(flat[last].set.union(part.set))
		default:
			flat = append(flat, part)
		}
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return &node{kind: k, sub: flat}
}

// parts returns the subs of a node of kind k, and any other node by itself.
func (n *node) parts(k kind) []*node {
	if n.kind == k {
		return n.sub
	}
	return []*node{n}
}

// contains reports whether n or a node beneath it is of one of the kinds.
func (n *node) contains(kinds ...kind) bool {
	return slices.Contains(kinds, n.kind) ||
		slices.ContainsFunc(n.sub, func(sub *node) bool { return sub.contains(kinds...) })
}

// width returns the least and the most characters that n can match.
func (n *node) width() (least, most int) {
	switch n.kind {
	case kindChar:
		return 1, 1
	case kindCapture, kindAtomic:
		return n.sub[0].width()
	case kindBackref:
		return 0, unbounded
	case kindRepeat:
		lo, hi := n.sub[0].width()
		return capped(int64(lo) * int64(n.min)), capped(int64(hi) * int64(n.max))
	case kindSequence:
		for _, sub := range n.sub {
			lo, hi := sub.width()
			least, most = capped(int64(least)+int64(lo)), capped(int64(most)+int64(hi))
		}
	case kindChoice, kindCondition:
		least = unbounded
		for _, sub := range n.sub {
			lo, hi := sub.width()
			least, most = min(least, lo), max(most, hi)
		}
	}
	return least, most
}

func capped(n int64) int { return int(min(n, unbounded)) }

// isRun reports whether n repeats one character.
func (n *node) isRun() bool { return n.kind == kindRepeat && n.sub[0].kind == kindChar }

// isASCII reports whether n matches one character, of one byte.
func (n *node) isASCII() bool {
	return n.kind == kindChar && (len(n.set) == 0 || n.set[len(n.set)-1].hi < utf8.RuneSelf)
}

// isLiteral reports whether n matches one fixed string of bytes. U+FFFD does
// not, as it stands for every invalid byte too.
func (n *node) isLiteral() bool {
	return n.kind == kindChar && len(n.set) == 1 && n.set[0].lo == n.set[0].hi &&
		n.set[0].lo != utf8.RuneError && utf8.ValidRune(n.set[0].lo)
}

// literalText returns what parts match, or "" unless all are literals.
func literalText(parts []*node) string {
	var text []byte
	for _, n := range parts {
		if !n.isLiteral() {
			return ""
		}
		text = utf8.AppendRune(text, n.set[0].lo)
	}
	return string(text)
}
