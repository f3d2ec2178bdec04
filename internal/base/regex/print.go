package regex

import (
	"fmt"
	"strings"
)

// printer spells a tree in the syntax of regexp2. It leaves nothing to that
// package's flags and class names, whose meanings differ from Ruby's.
type printer struct {
	strings.Builder
	keep int // the extra group that marks \K
}

func (w *printer) node(n *node) {
	switch n.kind {
	case kindSequence:
		w.group("(?:", "", n.sub)
	case kindChoice:
		w.group("(?:", "|", n.sub)
	case kindChar:
		w.set(n.set)
	case kindRepeat:
		w.repeat(n)
	case kindCapture:
		w.group(fmt.Sprintf("(?<%d>", n.group), "", n.sub)
	case kindAtomic:
		w.group("(?>", "", n.sub)
	case kindAhead:
		w.group("(?"+lookSign(n), "", n.sub)
	case kindBehind:
		w.group("(?<"+lookSign(n), "", n.sub)
	case kindAnchor:
		w.WriteString(anchorSyntax[n.anchor])
	case kindKeep:
		fmt.Fprintf(w, "(?<%d>)", w.keep)
	case kindBackref:
		if n.fold {
			fmt.Fprintf(w, `(?i:\k<%d>)`, n.group)
		} else {
			fmt.Fprintf(w, `\k<%d>`, n.group)
		}
	case kindCondition:
		w.group(fmt.Sprintf("(?(%d)", n.group), "|", n.sub)
	}
}

const wordSyntax = `[\p{L}\p{Nl}\p{Other_Alphabetic}\p{M}\p{Nd}\p{Pc}]`

var anchorSyntax = [...]string{
	lineStart:       `(?:\A|(?<=\n)(?!\z))`,
	lineEnd:         `(?![^\n])`,
	textStart:       `\A`,
	textEnd:         `\z`,
	lastLineEnd:     `(?=\n?\z)`,
	searchStart:     `\G`,
	wordBoundary:    `(?:(?<=` + wordSyntax + `)(?!` + wordSyntax + `)|(?<!` + wordSyntax + `)(?=` + wordSyntax + `))`,
	notWordBoundary: `(?:(?<=` + wordSyntax + `)(?=` + wordSyntax + `)|(?<!` + wordSyntax + `)(?!` + wordSyntax + `))`,
}

func lookSign(n *node) string {
	if n.negated {
		return "!"
	}
	return "="
}

func (w *printer) group(opening, separator string, parts []*node) {
	w.WriteString(opening)
	for i, part := range parts {
		if i > 0 {
			w.WriteString(separator)
		}
		w.node(part)
	}
	w.WriteByte(')')
}

func (w *printer) repeat(n *node) {
	w.WriteString("(?:")
	w.node(n.sub[0])
	if n.sub[0].contains(kindAtomic) {
		// regexp2 wrongly merges (?>a+)* into one loop unless something that always holds is in the way.
		w.WriteString(`(?!\z.)`)
	}
	w.WriteByte(')')
	if n.max == unbounded {
		fmt.Fprintf(w, "{%d,}", n.min)
	} else {
		fmt.Fprintf(w, "{%d,%d}", n.min, n.max)
	}
	if n.lazy {
		w.WriteByte('?')
	}
}

func (w *printer) set(set charSet) {
	if len(set) == 0 {
		w.WriteString("(?!)")
		return
	}
	w.WriteByte('[')
	for _, x := range set {
		fmt.Fprintf(w, `\x{%x}-\x{%x}`, x.lo, x.hi)
	}
	w.WriteByte(']')
}
