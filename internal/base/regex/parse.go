package regex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxRepeat = 100_000 // as in Ruby
	maxDepth  = 500
	maxAtoms  = 1_000_000
)

// SyntaxError says what is wrong with a pattern, and where.
type SyntaxError struct {
	Pattern string
	Offset  int // in bytes
	Problem string
}

func (e *SyntaxError) Error() string {
	column := utf8.RuneCountInString(e.Pattern[:e.Offset]) + 1
	return fmt.Sprintf("invalid regular expression at character %d: %s", column, e.Problem)
}

// flags are what (?imxau) switches.
type flags struct {
	fold, dotAll, extended bool
	ascii, unicode         bool
}

type parser struct {
	text  string
	pos   int
	flags flags
	depth int
	atoms int
	err   *SyntaxError

	groups    []group // those opened so far; 0 is the whole pattern
	known     []group // all of them, once a first pass has found them
	named     bool    // the pattern has a named group, so plain ones do not capture
	reference bool    // the pattern refers to a group
	calls     []int   // the offsets of the \g calls being read
}

// parse reads a pattern. It takes a second pass if what a part means depends
// on the groups that follow it.
func parse(pattern string, dotAll bool) (*tree, error) {
	p := &parser{text: pattern, flags: flags{dotAll: dotAll}}
	root := p.pattern()
	if p.err == nil && (p.reference || p.named && p.hasPlainGroup()) {
		p = &parser{text: pattern, flags: flags{dotAll: dotAll}, named: p.named, known: p.capturing()}
		root = p.pattern()
	}
	if p.err != nil {
		return nil, p.err
	}
	t := &tree{root: root}
	for _, g := range p.groups {
		t.names = append(t.names, g.name)
	}
	return t, nil
}

// fail notes the first problem and skips the rest of the pattern, which ends
// every loop of the parser. It returns a node to carry on with.
func (p *parser) fail(offset int, format string, args ...any) *node {
	if p.err == nil {
		p.err = &SyntaxError{Pattern: p.text, Offset: offset, Problem: fmt.Sprintf(format, args...)}
	}
	p.pos = len(p.text)
	return sequence()
}

func (p *parser) rest() string { return p.text[p.pos:] }

func (p *parser) more() bool { return p.pos < len(p.text) }

func (p *parser) at(prefix string) bool { return strings.HasPrefix(p.rest(), prefix) }

func (p *parser) take(prefix string) bool {
	found := p.at(prefix)
	if found {
		p.pos += len(prefix)
	}
	return found
}

// until takes the text up to end, and end itself.
func (p *parser) until(end string) (string, bool) {
	text, _, found := strings.Cut(p.rest(), end)
	if found {
		p.pos += len(text) + len(end)
	}
	return text, found
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest())
	p.pos += size
	if r == utf8.RuneError && size == 1 {
		p.fail(p.pos-1, "this byte is not valid UTF-8; save the file as UTF-8")
	}
	return r
}

func (p *parser) pattern() *node {
	p.groups = []group{{}}
	root := p.alternatives()
	if p.more() {
		return p.fail(p.pos, `this ")" closes nothing; write \) to match a bracket`)
	}
	return root
}

func (p *parser) alternatives() *node { return choice(p.branches()...) }

func (p *parser) branches() []*node {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.pos, "groups are nested more than %d deep", maxDepth)
	}
	branches := []*node{p.branch()}
	for p.take("|") {
		branches = append(branches, p.branch())
	}
	p.depth--
	return branches
}

func (p *parser) branch() *node {
	var parts []*node
	for p.skipComments(); p.more() && !p.at("|") && !p.at(")"); p.skipComments() {
		parts = append(parts, p.quantified(p.atom()))
	}
	return sequence(parts...)
}

func (p *parser) skipComments() {
	for p.more() {
		start := p.pos
		switch {
		case p.take("(?#"):
			for p.more() && !p.at(")") {
				p.take(`\`)
				p.next()
			}
			p.closeGroup(start)
		case p.flags.extended && p.take("#"):
			if _, found := p.until("\n"); !found {
				p.pos = len(p.text)
			}
		case p.flags.extended && strings.IndexByte(" \t\n\r\f", p.text[p.pos]) >= 0:
			p.pos++
		default:
			return
		}
	}
}

func (p *parser) atom() *node {
	start := p.pos
	if p.atoms++; p.atoms > maxAtoms {
		return p.fail(start, "the pattern is too large")
	}
	if _, _, _, ok := p.quantifier(); ok {
		return p.fail(start, `%q has nothing before it to repeat; write \%c to match the character itself`,
			p.text[start:p.pos], p.text[start])
	}
	switch r := p.next(); r {
	case '(':
		return p.group(start)
	case '[':
		return char(p.class(start))
	case '\\':
		return p.escape(start)
	case '^':
		return place(lineStart)
	case '$':
		return place(lineEnd)
	case '.':
		if p.flags.dotAll {
			return char(anyChar)
		}
		return char(oneChar('\n').negate())
	default:
		return char(p.cased(oneChar(r)))
	}
}

// cased widens a set to both letter cases under (?i).
func (p *parser) cased(set charSet) charSet {
	if p.flags.fold {
		return set.fold()
	}
	return set
}

// quantified applies the quantifiers that follow an atom.
func (p *parser) quantified(n *node) *node {
	for stacked := 0; ; stacked++ {
		p.skipComments()
		start := p.pos
		least, most, form, ok := p.quantifier()
		switch {
		case !ok:
			return n
		case least > maxRepeat || most > maxRepeat && most != unbounded:
			return p.fail(start, "a repeat count cannot exceed %d", maxRepeat)
		case p.depth+stacked > maxDepth:
			return p.fail(start, "repeats are nested more than %d deep", maxDepth)
		case least > most: // Ruby reads {3,2} as a possessive {2,3}.
			n = wrap(kindAtomic, repeat(n, most, least, false))
		case form == symbolForm && p.take("+"):
			n = wrap(kindAtomic, repeat(n, least, most, false))
		default:
			n = repeat(n, least, most, form != exactForm && p.take("?"))
		}
	}
}

// quantifierForm decides what a "?" or "+" after a quantifier means.
type quantifierForm uint8

const (
	symbolForm quantifierForm = iota // * + ?
	rangeForm                        // {n,m}
	exactForm                        // {n}
)

func (p *parser) quantifier() (least, most int, form quantifierForm, ok bool) {
	switch {
	case p.take("*"):
		return 0, unbounded, symbolForm, true
	case p.take("+"):
		return 1, unbounded, symbolForm, true
	case p.take("?"):
		return 0, 1, symbolForm, true
	}
	start := p.pos
	if p.take("{") {
		least, hasLeast := p.count()
		if hasLeast && p.take("}") {
			return least, least, exactForm, true
		}
		if p.take(",") {
			most, hasMost := p.count()
			if !hasMost {
				most = unbounded
			}
			if (hasLeast || hasMost) && p.take("}") {
				return least, most, rangeForm, true
			}
		}
	}
	p.pos = start
	return 0, 0, 0, false
}

// count takes a decimal number, and caps it just above maxRepeat.
func (p *parser) count() (int, bool) {
	digits := p.digits("0123456789", len(p.text))
	n, _ := strconv.Atoi(digits) // too many digits give the largest int
	return min(n, maxRepeat+1), digits != ""
}

// digits takes up to limit characters of alphabet.
func (p *parser) digits(alphabet string, limit int) string {
	start := p.pos
	for p.more() && p.pos-start < limit && strings.IndexByte(alphabet, p.text[p.pos]) >= 0 {
		p.pos++
	}
	return p.text[start:p.pos]
}
