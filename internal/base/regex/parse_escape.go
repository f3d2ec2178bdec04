package regex

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	octalDigits = "01234567"
	hexDigits   = "0123456789abcdefABCDEF"
)

// escape reads what follows the backslash at start, outside a class.
func (p *parser) escape(start int) *node {
	if set, ok := p.classEscape(start); ok {
		return char(set)
	}
	if number, ok := p.groupNumber(); ok {
		return p.backreference(start, number)
	}
	switch {
	case p.take("A"):
		return place(textStart)
	case p.take("z"):
		return place(textEnd)
	case p.take("Z"):
		return place(lastLineEnd)
	case p.take("G"):
		return place(searchStart)
	case p.take("b"):
		return p.boundary(wordBoundary)
	case p.take("B"):
		return p.boundary(notWordBoundary)
	case p.take("K"):
		return &node{kind: kindKeep}
	case p.take("R"):
		return wrap(kindAtomic, choice(sequence(char(oneChar('\r')), char(oneChar('\n'))), char(lineBreaks)))
	case p.take("X"):
		return p.fail(start, `\X is not supported; \P{M}\p{M}* matches a character with its accents`)
	case p.at("k<"), p.at("k'"):
		p.pos++
		return p.backreference(start, p.name(start))
	case p.at("g<"), p.at("g'"):
		p.pos++
		return p.call(start, p.name(start))
	}
	var chars []*node
	for _, r := range p.charEscape(start) {
		chars = append(chars, char(p.cased(oneChar(r))))
	}
	return sequence(chars...)
}

// boundary is \b or \B, which under (?a) know only ASCII words.
func (p *parser) boundary(a anchor) *node {
	if !p.flags.ascii {
		return place(a)
	}
	word := func(k kind, negated bool) *node {
		return &node{kind: k, negated: negated, sub: []*node{char(asciiWord)}}
	}
	return choice(
		sequence(word(kindBehind, false), word(kindAhead, a == wordBoundary)),
		sequence(word(kindBehind, true), word(kindAhead, a != wordBoundary)))
}

// groupNumber takes the digits of \1. From 10 on, they are an octal code
// unless there are that many groups.
func (p *parser) groupNumber() (string, bool) {
	start := p.pos
	if n, ok := p.count(); ok && p.text[start] != '0' && (n < 10 || n < len(p.groups)) {
		return p.text[start:p.pos], true
	}
	p.pos = start
	return "", false
}

// classEscape takes the rest of an escape that stands for a set, such as \d.
func (p *parser) classEscape(start int) (charSet, bool) {
	if p.at("p{") || p.at("P{") {
		return p.propertyEscape(start), true
	}
	if !p.more() {
		return nil, false
	}
	letter := p.text[p.pos]
	var set charSet
	var name string
	switch letter {
	case 'd', 'D':
		set, name = asciiDigit, "digit"
	case 'w', 'W':
		set, name = asciiWord, "word"
	case 's', 'S':
		set, name = asciiSpace, "space"
	case 'h', 'H':
		set, name = asciiHex, "xdigit"
	default:
		return nil, false
	}
	p.pos++
	if p.flags.unicode {
		set, _ = posixClass(name)
	}
	if letter < 'a' {
		set = set.negate()
	}
	return set, true
}

func (p *parser) propertyEscape(start int) charSet {
	negated := p.next() == 'P'
	p.take("{")
	negated = negated != p.take("^")
	name, found := p.until("}")
	set, known := property(name)
	if !found {
		p.fail(start, `this \p{ lacks its closing }`)
	} else if !known {
		p.fail(start, `%q is not a known character property, such as Alpha, Lu or Greek`, name)
	}
	if set = p.cased(set); negated {
		return set.negate()
	}
	return set
}

// charEscape takes the rest of an escape that stands for characters: one, but for \u{61 62}.
func (p *parser) charEscape(start int) []rune {
	switch {
	case !p.more():
		p.fail(start, `the pattern ends in a backslash; write \\ to match one`)
		return []rune{0}
	case p.take("u{"):
		var chars []rune
		for len(chars) == 0 || p.more() && !p.at("}") {
			p.digits(" \t", len(p.text))
			chars = append(chars, p.codePoint(start, 1, 7))
			p.digits(" \t", len(p.text))
		}
		if !p.take("}") {
			p.fail(start, `this \u{ lacks its closing }`)
		}
		return chars
	case p.take("u"):
		return []rune{p.codePoint(start, 4, 4)}
	case p.take("c"), p.take("C-"):
		return []rune{p.control(start)}
	}
	if b, ok := p.byteEscape(start); ok {
		return []rune{p.encodedChar(start, b)}
	}
	r := p.next()
	if i := strings.IndexRune("tnrfvaeb", r); i >= 0 {
		r = rune("\t\n\r\f\v\a\x1b\b"[i])
	}
	return []rune{r}
}

func (p *parser) control(start int) rune {
	if !p.more() {
		p.fail(start, `\c needs a letter after it, as in \cA`)
	}
	if p.take("?") {
		return unicode.MaxASCII
	}
	return p.next() & 0x1f
}

func (p *parser) codePoint(start, least, most int) rune {
	digits := p.digits(hexDigits, most)
	code, _ := strconv.ParseInt(digits, 16, 32)
	if len(digits) < least || !utf8.ValidRune(rune(code)) {
		p.fail(start, `\u needs the hexadecimal code of a character, as in \u00e9 or \u{1f600}`)
		return 0
	}
	return rune(code)
}

// byteEscape takes the rest of \xHH or of an octal code.
func (p *parser) byteEscape(start int) (byte, bool) {
	digits, base := p.digits(octalDigits, 3), 8
	if digits == "" {
		if !p.take("x") {
			return 0, false
		}
		digits, base = p.digits(hexDigits, 2), 16
	}
	code, err := strconv.ParseUint(digits, base, 8)
	if err != nil {
		p.fail(start, `this is not the code of a byte, such as \x1f or \037; write a character as \u00e9 or \u{1f600}`)
	}
	return byte(code), true
}

// encodedChar takes the other bytes of a character that is spelt in UTF-8, as in \xC3\xA9.
func (p *parser) encodedChar(start int, first byte) rune {
	encoded := []byte{first}
	for !utf8.FullRune(encoded) && p.take(`\`) {
		b, _ := p.byteEscape(start)
		encoded = append(encoded, b)
	}
	if !utf8.Valid(encoded) {
		p.fail(start, `the byte \x%02X is not a whole UTF-8 character; write \u%04X for the character with that code`, first, first)
	}
	r, _ := utf8.DecodeRune(encoded)
	return r
}
