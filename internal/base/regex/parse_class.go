package regex

import "strings"

// class reads what follows the "[" at start.
func (p *parser) class(start int) charSet {
	if p.depth++; p.depth > maxDepth {
		p.fail(start, "classes are nested more than %d deep", maxDepth)
	}
	negated := p.take("^")
	if p.at("]") && !strings.Contains(p.rest()[1:], "]") {
		p.fail(start, `this class is empty; write \[\] to match the brackets`)
	}
	var set charSet
	if p.at("]") {
		set = p.classItem()
	}
	set = set.union(p.classItems())
	for p.take("&&") {
		set = set.intersect(p.classItems())
	}
	if !p.take("]") {
		p.fail(start, `this "[" is never closed; add "]", or write \[ to match a bracket`)
	}
	p.depth--
	if negated {
		return set.negate()
	}
	return set
}

func (p *parser) classItems() charSet {
	var set charSet
	for p.more() && !p.at("]") && !p.at("&&") {
		set = append(set, p.classItem()...)
	}
	return normalize(set)
}

// classItem reads a character, a range or a set within a class.
func (p *parser) classItem() charSet {
	start := p.pos
	set, chars := p.classAtom()
	if chars == nil {
		return set
	}
	if p.at("-") && !p.at("-]") && !p.at("-&&") && !p.at("-[") && p.rest() != "-" {
		p.pos++
		_, ends := p.classAtom()
		lo := chars[len(chars)-1]
		if ends == nil || ends[0] < lo {
			p.fail(start, `%s is not a range from a lower character to a higher one; write \- to match a dash`, p.text[start:p.pos])
			return nil
		}
		set = charSet{{lo, ends[0]}}
		chars = append(chars, ends...)
	}
	for _, r := range chars {
		set = append(set, span{r, r})
	}
	return p.cased(normalize(set))
}

// classAtom reads either a set or characters.
func (p *parser) classAtom() (charSet, []rune) {
	start := p.pos
	switch {
	case p.take("["):
		if set, ok := p.posixBracket(start); ok {
			return set, nil
		}
		return p.class(start), nil
	case p.take(`\`):
		if set, ok := p.classEscape(start); ok {
			return set, nil
		}
		return nil, p.charEscape(start)
	}
	return nil, []rune{p.next()}
}

// posixBracket takes the rest of [:alpha:] or [:^alpha:].
func (p *parser) posixBracket(start int) (charSet, bool) {
	if !p.take(":") {
		return nil, false
	}
	negated := p.take("^")
	name := p.digits("abcdefghijklmnopqrstuvwxyz", len(p.text))
	if name == "" || !p.take(":]") {
		p.pos = start + 1
		return nil, false
	}
	set, known := posixClass(name)
	if !known {
		p.fail(start, "[:%s:] is not a known class, such as [:alpha:], [:digit:] or [:space:]", name)
	}
	if set = p.cased(set); p.flags.ascii {
		set = set.intersect(asciiChars)
	}
	if negated {
		return set.negate(), true
	}
	return set, true
}
