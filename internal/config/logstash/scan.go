package logstash

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/internal/base/diag"
)

const maxNesting = 1000

// parser reads one file. A fault after which the meaning is still plain is
// noted, and parsing goes on; after any other, the parser stands at the end of
// the text, which ends every loop.
type parser struct {
	Settings
	file     *diag.File
	text     string
	at       int
	depth    int
	problems diag.List
	failed   bool
	// suspect is the first opener whose closer was indented less than it: the
	// likely culprit if something turns out to be unclosed.
	suspect int
}

func (p *parser) span(start int) diag.Span { return diag.Span{File: p.file, Start: start, End: p.at} }

// here is the span of the next character.
func (p *parser) here() diag.Span {
	_, size := utf8.DecodeRuneInString(p.text[p.at:])
	return diag.Span{File: p.file, Start: p.at, End: p.at + size}
}

func (p *parser) note(problem *diag.Problem) {
	if !p.failed {
		p.problems = append(p.problems, problem)
	}
}

func (p *parser) fail(problem *diag.Problem) {
	p.note(problem)
	p.failed, p.at = true, len(p.text)
}

func (p *parser) expected(what string) {
	found := "the end of the config"
	if p.at < len(p.text) {
		found = strconv.Quote(p.here().Text())
	}
	problem := diag.Errorf(p.here(), "expected %s, found %s", what, found)
	if strings.ContainsAny(p.here().Text(), "“”‘’") {
		problem.Hint = `that is a curly quote; type a straight " instead`
	} else if strings.ContainsAny(p.here().Text(), "\u00a0\u200b\u3000") {
		problem.Hint = "that is a special space, as pasted from a web page; type a plain one instead"
	} else if strings.HasPrefix(p.text[p.at:], "${") {
		problem.Hint = `put ${NAME} in quotes`
	}
	p.fail(problem)
}

// peek skips whitespace and comments, and returns the next byte or 0.
func (p *parser) peek() byte {
	for p.at < len(p.text) {
		switch c := p.text[p.at]; c {
		case '#':
			p.while(func(c byte) bool { return c != '\n' && c != '\r' })
		case ' ', '\t', '\r', '\n':
			p.at++
		default:
			return c
		}
	}
	return 0
}

func (p *parser) while(ok func(byte) bool) string {
	start := p.at
	for p.at < len(p.text) && ok(p.text[p.at]) {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *parser) take(token string) bool {
	if p.peek(); !strings.HasPrefix(p.text[p.at:], token) {
		return false
	}
	p.at += len(token)
	return true
}

// keyword takes word if it is not just the start of a longer name.
func (p *parser) keyword(word string) bool {
	start := p.at
	if p.take(word) && (p.at == len(p.text) || !isName(p.text[p.at])) {
		return true
	}
	p.at = start
	return false
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 || c == '_' }
func isName(c byte) bool   { return isLetter(c) || isDigit(c) || c == '-' }

// enclosed reads from an opener to its closer, calling item in between. item
// returns false if it meets something that shows the closer to be missing.
func (p *parser) enclosed(opener, closer string, item func() bool) {
	if !p.take(opener) {
		p.expected(strconv.Quote(opener))
		return
	}
	start := p.at - 1
	defer p.nest()()
	for !p.take(closer) {
		if p.at == len(p.text) || !item() {
			if p.suspect > start {
				start = p.suspect
			}
			p.fail(diag.Errorf(diag.Span{File: p.file, Start: start, End: start + 1}, "this %q is never closed", p.text[start:start+1]).
				WithHint("add the missing closer where its contents end"))
			return
		}
	}
	if indent, first := p.indent(p.at - 1); first && p.suspect == 0 {
		if openerIndent, _ := p.indent(start); indent < openerIndent {
			p.suspect = start
		}
	}
}

// nest guards the stack. It returns the function that undoes it.
func (p *parser) nest() func() {
	if p.depth++; p.depth > maxNesting {
		p.fail(diag.Errorf(p.here(), "nesting is limited to 1,000 levels"))
	}
	return func() { p.depth-- }
}

// indent measures the line that holds offset, and says if offset starts it.
func (p *parser) indent(offset int) (width int, first bool) {
	before := p.text[max(0, offset-200):offset]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	rest := strings.TrimLeft(line, " \t")
	return len(line) - len(rest), rest == ""
}

// quoted reads a string or regex. A backslash keeps the quote from closing it.
func (p *parser) quoted(kind Kind) Value {
	start, quote := p.at, p.text[p.at]
	for p.at++; p.at < len(p.text); p.at++ {
		if p.text[p.at] == '\\' && p.at+1 < len(p.text) && (p.text[p.at+1] == quote || p.Escapes && p.text[p.at+1] == '\\') {
			p.at++
		} else if p.text[p.at] == quote {
			p.at++
			v := Value{Kind: kind, Span: p.span(start), Text: p.text[start+1 : p.at-1]}
			v.Text = strings.ReplaceAll(v.Text, "\r\n", "\n") // however the file was saved
			if kind == String && p.Escapes {
				v.Text = escapes.Replace(v.Text)
			}
			if kind == String && strings.Contains(v.Span.Text(), "\n") && p.at < len(p.text) && !strings.Contains(" \t\r\n,]})#=", p.text[p.at:p.at+1]) {
				break // it ran on to the opening quote of another string
			}
			return v
		}
	}
	p.fail(diag.Errorf(diag.Span{File: p.file, Start: start, End: start + 1}, "this quote is never closed").
		WithHint("add the closing %c; a backslash just before it keeps it from closing", quote))
	return Value{}
}

var escapes = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\0`, "\x00")
