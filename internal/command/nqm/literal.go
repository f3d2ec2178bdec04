package nqm

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/diag"
)

type kind int

const (
	null kind = iota
	boolean
	number
	text
	list
	object
)

func (k kind) String() string {
	return [...]string{"null", "true or false", "a number", "text in quotes", "a list in [ ]", "an object in { }"}[k]
}

// literal is a JavaScript value that holds no code.
type literal struct {
	kind kind
	span diag.Span
	// text is that of a boolean, a number or a string.
	text string
	// items are a list's elements or an object's members.
	items []*literal
	// name is set for a member.
	name     string
	nameSpan diag.Span
}

func (l *literal) is(k kind) bool { return l != nil && l.kind == k }

// member returns nil for one that is missing or null, or if l is no object.
func (l *literal) member(name string) *literal {
	if l.is(object) {
		for _, item := range l.items {
			if item.name == name && item.kind != null {
				return item
			}
		}
	}
	return nil
}

// put sets a member. As in JavaScript, the last value of a name counts.
func (l *literal) put(member *literal) {
	if i := slices.IndexFunc(l.items, func(item *literal) bool { return item.name == member.name }); i >= 0 {
		l.items[i] = member
	} else {
		l.items = append(l.items, member)
	}
}

// parser reads a module that exports one object. After the first problem it
// stands at the end of the text.
type parser struct {
	file    *diag.File
	at      int
	problem *diag.Problem
}

const neverRun = "the config is read as data and never run; write the value itself"

func parseModule(file *diag.File) (*literal, error) {
	p := &parser{file: file}
	_ = (p.take(`"use strict"`) || p.take(`'use strict'`)) && p.take(";")
	variable := ""
	if p.take("var") || p.take("let") || p.take("const") {
		variable = p.word()
		p.expect("=")
	} else {
		p.export()
	}
	if !strings.HasPrefix(p.rest(), "{") {
		p.fail("expected module.exports = { or {", "a config is one object, and is never run; to import a table file, add --to DEST")
	}
	root := p.value(0)
	if p.take(";"); variable != "" && !(p.export() && p.take(variable)) {
		p.fail("expected module.exports = "+variable, neverRun)
	}
	if p.take(";"); p.rest() != "" {
		p.fail("there is more after the config's object", "the config is read as data and never run; remove what follows it")
	}
	if p.problem != nil {
		return nil, p.problem
	}
	return root, nil
}

func (p *parser) export() bool {
	_ = p.take("exports") && p.take("=")
	return p.take("module.exports") && p.expect("=") || p.take("export") && p.expect("default")
}

func (p *parser) span(start int) diag.Span { return diag.Span{File: p.file, Start: start, End: p.at} }

func (p *parser) fail(message, hint string) {
	if p.problem == nil {
		p.problem = &diag.Problem{Span: p.span(p.at), Message: message, Hint: hint}
		p.problem.Span.End += wordLength(p.file.Text[p.at:])
	}
	p.at = len(p.file.Text)
}

// rest moves past spaces and comments, and returns what follows.
func (p *parser) rest() string {
	for {
		rest := strings.TrimLeftFunc(p.file.Text[p.at:], unicode.IsSpace)
		p.at = len(p.file.Text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "//"):
			p.at = len(p.file.Text) - len(strings.TrimLeftFunc(rest, func(r rune) bool { return r != '\n' && r != '\r' }))
		case !strings.HasPrefix(rest, "/*"):
			return rest
		case strings.Contains(rest[2:], "*/"):
			p.at += strings.Index(rest[2:], "*/") + len("/**/")
		default:
			p.fail("this comment is never closed", "end it with */")
		}
	}
}

func (p *parser) take(token string) bool {
	found := strings.HasPrefix(p.rest(), token)
	if found {
		p.at += len(token)
	}
	return found
}

func (p *parser) expect(token string) bool {
	found := p.take(token)
	if !found {
		p.fail("expected "+token, "")
	}
	return found
}

func wordLength(s string) int {
	return len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
	}))
}

func (p *parser) word() string {
	rest := p.rest()
	p.at += wordLength(rest)
	return rest[:wordLength(rest)]
}

func (p *parser) value(depth int) *literal {
	rest, l := p.rest(), &literal{}
	start := p.at
	switch {
	case depth > event.MaxDepth:
		p.fail("the config is nested too deeply", "")
	case p.take("{"):
		l.kind = object
		p.sequence(start, "}", func() { l.put(p.member(depth + 1)) })
	case p.take("["):
		l.kind = list
		p.sequence(start, "]", func() { l.items = append(l.items, p.value(depth+1)) })
	case isQuoted(rest):
		l.kind, l.text = text, p.quoted()
	case rest != "" && strings.IndexByte("+-.0123456789", rest[0]) >= 0:
		l.kind, l.text = number, p.number()
	default:
		switch l.text = p.word(); l.text {
		case "true", "false":
			l.kind = boolean
		case "null", "undefined":
		case "":
			p.fail("expected a value", quoteHint(rest))
		default:
			p.at = start
			p.fail(l.text+" is code, not a value", neverRun+", and put text in quotes")
		}
	}
	l.span = p.span(start)
	return l
}

func isQuoted(s string) bool { return s != "" && strings.IndexByte("\"'`", s[0]) >= 0 }

func quoteHint(rest string) string {
	if first, _ := utf8.DecodeRuneInString(rest); strings.ContainsRune("“”„‘’", first) {
		return `this is a curly quote; write a straight one, "`
	}
	return ""
}

// sequence reads items with commas between, up to the closing bracket.
func (p *parser) sequence(start int, closing string, item func()) {
	for separated := true; !p.take(closing); separated = p.take(",") {
		switch rest := p.rest(); {
		case rest == "":
			p.at = start
			p.fail("this bracket is never closed", "add the missing "+closing)
			return
		case separated:
			item()
		case strings.IndexByte("+-*/|&?.(", rest[0]) >= 0:
			p.fail("this is an expression, not a value", neverRun)
		default:
			p.fail("expected a comma or "+closing, "put a comma after the value before this")
		}
	}
}

func (p *parser) member(depth int) *literal {
	rest, name := p.rest(), ""
	start := p.at
	if isQuoted(rest) {
		name = p.quoted()
	} else if name = p.word(); name == "" {
		p.fail("expected a key", quoteHint(rest))
	}
	nameSpan := p.span(start)
	if !p.take(":") {
		p.fail("expected a colon after the key", "a key with spaces, dots or hyphens needs quotes")
	}
	l := p.value(depth)
	l.name, l.nameSpan = name, nameSpan
	return l
}

func (p *parser) number() string {
	rest := p.rest()
	token := rest[:len(rest)-len(strings.TrimLeft(rest, "+-._0123456789eE"))]
	n, err := strconv.ParseFloat(strings.ReplaceAll(token, "_", ""), 64)
	if err != nil {
		p.fail("this is not a number", neverRun)
		return ""
	}
	p.at += len(token)
	return strconv.FormatFloat(n, 'f', -1, 64)
}

func (p *parser) quoted() string {
	s, start := p.file.Text, p.at
	quote := s[start]
	var out []byte
	for p.at++; p.at < len(s) && (quote == '`' || s[p.at] != '\n'); {
		switch c := s[p.at]; {
		case c == quote && !utf8.Valid(out):
			p.at = start
			p.fail("this text is not valid UTF-8", "save the config as UTF-8")
		case c == quote:
			p.at++
			return string(out)
		case quote == '`' && strings.HasPrefix(s[p.at:], "${"):
			p.fail("this placeholder is code", neverRun)
		case c == '\\' && p.at+1 < len(s):
			out = p.appendEscape(out)
		default:
			out, p.at = append(out, c), p.at+1
		}
	}
	p.at = start
	p.fail("this quote is never closed", "end the text with "+string(quote)+" on the same line")
	return ""
}

func (p *parser) appendEscape(out []byte) []byte {
	s := p.file.Text
	c := s[p.at+1]
	if c == 'u' || c == 'x' {
		r := p.codePoint()
		if utf16.IsSurrogate(r) && strings.HasPrefix(s[p.at:], `\u`) {
			r = utf16.DecodeRune(r, p.codePoint())
		}
		return utf8.AppendRune(out, r)
	}
	p.at += 2
	switch i := strings.IndexByte("bfnrtv0", c); {
	case i >= 0:
		return append(out, "\b\f\n\r\t\v\x00"[i])
	case c == '\r' && strings.HasPrefix(s[p.at:], "\n"):
		p.at++
	case c != '\n':
		return append(out, c)
	}
	return out
}

// codePoint reads \xe9, \u00e9 or \u{e9}.
func (p *parser) codePoint() rune {
	rest := p.file.Text[p.at:]
	from, to, end := 2, 6, 6
	if rest[1] == 'x' {
		to, end = 4, 4
	} else if i := strings.IndexByte(rest, '}'); i > 0 && rest[2] == '{' {
		from, to, end = 3, i, i+1
	}
	n, err := strconv.ParseUint(rest[from:min(to, len(rest))], 16, 21)
	if err != nil || end > len(rest) {
		p.fail("this escape lacks its hexadecimal digits", `write a backslash as \\`)
		return 0
	}
	p.at += end
	return rune(n)
}
