package regex

import (
	"slices"
	"strconv"
	"strings"
)

// group is a capturing group, with what it takes to read it again for \g<name>.
type group struct {
	name  string
	start int // of the opening bracket
	flags flags
}

func (p *parser) hasPlainGroup() bool { return len(p.capturing()) < len(p.groups) }

// capturing returns the groups of a first pass that turn out to capture.
func (p *parser) capturing() []group {
	groups := p.groups[:1:1]
	for _, g := range p.groups[1:] {
		if g.name != "" || !p.named {
			groups = append(groups, g)
		}
	}
	return groups
}

// group reads what follows the "(" at start.
func (p *parser) group(start int) *node {
	switch {
	case !p.take("?"):
		if p.named && p.known != nil {
			return p.body(start)
		}
		return p.capture(start, "")
	case p.take(":"):
		return p.body(start)
	case p.take(">"):
		return wrap(kindAtomic, p.body(start))
	case p.take("="):
		return wrap(kindAhead, p.body(start))
	case p.take("!"):
		return &node{kind: kindAhead, negated: true, sub: []*node{p.body(start)}}
	case p.take("<="):
		return p.lookbehind(start, false)
	case p.take("<!"):
		return p.lookbehind(start, true)
	case p.at("<"), p.at("'"):
		name := p.name(start)
		if strings.IndexAny(name, "0123456789-") == 0 {
			return p.fail(start, "the group name %q must not start with a digit or a dash", name)
		}
		p.named = true
		return p.capture(start, name)
	case p.take("("):
		return p.condition(start)
	case p.at("P<"):
		return p.fail(start, "write a named group as (?<name>...), without the P")
	case p.at("~"):
		return p.fail(start, "the absence operator (?~...) is not supported; use (?:(?!...).)* instead")
	}
	return p.flagGroup(start)
}

func (p *parser) body(start int) *node {
	n := p.alternatives()
	p.closeGroup(start)
	return n
}

func (p *parser) closeGroup(start int) {
	if !p.take(")") {
		p.fail(start, `this "(" is never closed; add ")", or write \( to match a bracket`)
	}
}

func (p *parser) capture(start int, name string) *node {
	number := len(p.groups)
	p.groups = append(p.groups, group{name, start, p.flags})
	return &node{kind: kindCapture, group: number, sub: []*node{p.body(start)}}
}

// name takes <name> or 'name'.
func (p *parser) name(start int) string {
	end := ">"
	if p.next() == '\'' {
		end = "'"
	}
	name, found := p.until(end)
	if !found {
		p.fail(start, "the group name lacks its closing %s", end)
	} else if name == "" {
		p.fail(start, "the group name is empty")
	}
	return name
}

// lookbehind gives each alternative a lookbehind of its own, of a fixed width.
func (p *parser) lookbehind(start int, negated bool) *node {
	var looks []*node
	for _, branch := range p.body(start).parts(kindChoice) {
		if least, most := branch.width(); least != most {
			return p.fail(start, `each alternative of a lookbehind must have a fixed length; \K can stand in for one that varies`)
		}
		looks = append(looks, &node{kind: kindBehind, negated: negated, sub: []*node{branch}})
	}
	if negated {
		return sequence(looks...)
	}
	return choice(looks...)
}

// flagGroup reads (?i:...) or (?i). The latter holds the rest of the enclosing
// group, alternatives and all.
func (p *parser) flagGroup(start int) *node {
	outer := p.flags
	defer func() { p.flags = outer }()
	for on := true; p.more(); {
		switch r := p.next(); {
		case r == '-':
			on = false
		case r == 'i':
			p.flags.fold = on
		case r == 'm':
			p.flags.dotAll = on
		case r == 'x':
			p.flags.extended = on
		case on && (r == 'a' || r == 'u' || r == 'd'):
			p.flags.ascii, p.flags.unicode = r == 'a', r == 'u'
		case r == ':':
			return p.body(start)
		case r == ')' && p.pos > start+len("(?)"):
			return p.alternatives()
		case r == 's':
			return p.fail(start, "there is no flag s; (?m) makes a dot match a newline")
		default:
			return p.fail(start, "%q starts no known kind of group; the flags are i, m and x", p.text[start:p.pos])
		}
	}
	p.closeGroup(start)
	return sequence()
}

// condition reads the rest of (?(1)yes|no).
func (p *parser) condition(start int) *node {
	name := p.digits("0123456789", len(p.text))
	if p.at("<") || p.at("'") {
		name = p.name(start)
	}
	if name == "" || !p.take(")") {
		return p.fail(start, "a condition must name a group, as in (?(1)...) or (?(<name>)...)")
	}
	numbers := p.resolve(start, name)
	branches := append(p.branches(), sequence())
	p.closeGroup(start)
	if len(branches) > 3 {
		return p.fail(start, "a condition takes at most two alternatives")
	}
	if len(numbers) == 0 {
		return sequence()
	}
	return &node{kind: kindCondition, group: numbers[0], sub: branches[:2]}
}

// resolve returns the numbers of the groups that a reference means. In the
// first pass there are none.
func (p *parser) resolve(start int, name string) []int {
	p.reference = true
	if p.known == nil {
		return nil
	}
	var numbers []int
	if number, err := strconv.Atoi(name); err != nil {
		for i, g := range p.known {
			if g.name == name {
				numbers = append(numbers, i)
			}
		}
	} else if p.named {
		p.fail(start, `in a pattern with named groups, refer to a group by name, as in \k<name>`)
	} else {
		if name[0] == '-' {
			number += len(p.groups)
		} else if name[0] == '+' {
			number += len(p.groups) - 1
		}
		if number > 0 && number < len(p.known) {
			numbers = []int{number}
		}
	}
	if numbers == nil {
		p.fail(start, "the pattern has no group %s to refer to", name)
	}
	return numbers
}

// backreference matches the text of a group; of several with one name, the last first.
func (p *parser) backreference(start int, name string) *node {
	var refs []*node
	for _, number := range slices.Backward(p.resolve(start, name)) {
		refs = append(refs, &node{kind: kindBackref, group: number, fold: p.flags.fold})
	}
	if len(refs) < 2 {
		return sequence(refs...)
	}
	return wrap(kindAtomic, choice(refs...))
}

// call reads the group that \g<name> means once more, in place of the call.
func (p *parser) call(start int, name string) *node {
	const recursive = `a group that calls itself with \g is not supported; spell out the levels that you need`
	if name == "0" || slices.Contains(p.calls, start) {
		return p.fail(start, recursive)
	}
	numbers := p.resolve(start, name)
	if len(numbers) == 0 {
		return sequence()
	}
	if len(numbers) > 1 {
		return p.fail(start, "several groups are named %s, so it cannot be called", name)
	}
	number := numbers[0]
	callee := *p
	callee.pos, callee.flags = p.known[number].start, p.known[number].flags
	callee.groups = slices.Clip(p.known[:number])
	callee.calls = append(slices.Clip(p.calls), start)
	n := callee.atom()
	if p.atoms = callee.atoms; callee.err != nil {
		return p.fail(callee.err.Offset, "%s", callee.err.Problem)
	}
	return n
}
