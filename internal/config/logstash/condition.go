package logstash

import (
	"strings"

	"datastash/internal/base/diag"
)

// condition reads terms joined by and, or, xor or nand.
func (p *parser) condition() *Expr {
	p.peek()
	start := p.at
	terms, ops := []*Expr{p.term()}, []string(nil)
	for op := p.joiner(); op != ""; op = p.joiner() {
		terms, ops = append(terms, p.term()), append(ops, op)
	}
	span := p.span(start)
	if len(ops) == 1 {
		return &Expr{Op: ops[0], Span: span, Args: terms}
	}
	// and binds tighter than or.
	all := &Expr{Op: "and", Span: span, Args: terms[:1:1]}
	either := &Expr{Op: "or", Span: span, Args: []*Expr{all}}
	for i, op := range ops {
		if op == "or" {
			all = &Expr{Op: "and", Span: span}
			either.Args = append(either.Args, all)
		} else if op != "and" {
			p.note(diag.Errorf(span, "%s takes exactly two operands", op).WithHint("add parentheses"))
		}
		all.Args = append(all.Args, terms[i+1])
	}
	if ops == nil {
		return terms[0]
	}
	return either
}

func (p *parser) joiner() string {
	for _, op := range []string{"and", "or", "xor", "nand"} {
		if p.keyword(op) {
			return op
		}
	}
	for symbol, op := range map[string]string{"&&": "and", "||": "or"} {
		if p.take(symbol) {
			p.note(diag.Errorf(p.span(p.at-2), "there is no %s", symbol).WithHint("write %q", op))
			return op
		}
	}
	return ""
}

func (p *parser) term() *Expr {
	defer p.nest()()
	c := p.peek()
	start := p.at
	switch {
	case p.take("("):
		inner := p.condition()
		if !p.take(")") {
			p.fail(diag.Errorf(diag.Span{File: p.file, Start: start, End: start + 1}, `this "(" is never closed`).
				WithHint(`add ")" where its condition ends`))
		}
		return inner
	case p.take("!") || p.keyword("not"):
		grouped := p.peek() == '('
		inner := p.term()
		if c != '!' || !grouped && (inner.Op != "" || inner.Left.Kind != Field) {
			p.note(diag.Errorf(p.span(start), "only a field or parentheses can be negated, with !").
				WithHint("write ![field] or !( ... )"))
		}
		return &Expr{Op: "!", Span: p.span(start), Args: []*Expr{inner}}
	}
	e := &Expr{Left: p.operand()}
	end := p.at
	if e.Op = p.comparison(); e.Op != "" {
		e.Right = p.operand()
		end = p.at
	}
	e.Span = diag.Span{File: p.file, Start: start, End: end}
	if isMatch := e.Op == "=~" || e.Op == "!~"; e.Left.Kind == Regex || !isMatch && e.Right.Kind == Regex ||
		isMatch && e.Right.Kind != Regex && e.Right.Kind != String {
		p.note(diag.Errorf(e.Span, "a /regex/ goes with =~ or !~, on their right").WithHint("write [field] =~ /pattern/"))
	}
	return e
}

func (p *parser) comparison() string {
	for _, op := range []string{"==", "!=", "<=", ">=", "=~", "!~", "<", ">"} {
		if p.take(op) {
			return op
		}
	}
	switch {
	case p.keyword("in"):
		return "in"
	case p.keyword("not"):
		if !p.keyword("in") {
			p.expected(`"in"`)
		}
		return "not in"
	case p.take("="):
		p.note(diag.Errorf(p.span(p.at-1), "a single = does not compare").WithHint("write =="))
		return "=="
	}
	return ""
}

func (p *parser) operand() Value {
	c := p.peek()
	start := p.at
	switch {
	case c == '"' || c == '\'':
		v := p.quoted(String)
		if strings.HasPrefix(v.Text, "${") && strings.IndexByte(v.Text, '}') == len(v.Text)-1 {
			v = p.expand(v)
		}
		return v
	case c == '/':
		v := p.quoted(Regex)
		flagsAt := p.at
		if flags := p.while(func(c byte) bool { return c == 'i' || c == 'm' }); flags != "" {
			p.note(diag.Errorf(p.span(flagsAt), "a regex takes no flags after it").WithHint("start it with (?%s)", flags))
		}
		return v
	case c == '[' && p.atList():
		return p.array(p.literal)
	case c == '[':
		return p.field()
	case c == '-' || isDigit(c):
		text := p.while(func(c byte) bool { return isDigit(c) || c == '-' || c == '.' })
		if !IsNumber(text) {
			p.note(diag.Errorf(p.span(start), "this is not a number").WithHint("put it in quotes"))
		}
		return Value{Kind: Number, Span: p.span(start), Text: text}
	case isLetter(c):
		word := p.while(isName)
		p.note(diag.Errorf(p.span(start), "a condition takes no bare words").
			WithHint(`write [%s] for a field or "%[1]s" for text; [field] alone tests that it is set and not false`, word))
		return Value{Kind: Field, Span: p.span(start), Text: word}
	}
	p.expected("a [field], a string or a number")
	return Value{}
}

func (p *parser) literal() Value {
	v := p.operand()
	if v.Kind == Field || v.Kind == Regex {
		p.note(diag.Errorf(v.Span, "a list holds only strings and numbers"))
	}
	return v
}

// atList tells a list from a field, at an opening bracket. [5] is a list only
// after "in".
func (p *parser) atList() bool {
	inner, rest, _ := strings.Cut(p.text[p.at+1:], "]")
	inner = strings.TrimSpace(inner)
	return inner == "" || inner[0] == '"' || inner[0] == '\'' || strings.ContainsAny(inner, ",\n") ||
		IsNumber(inner) && !strings.HasPrefix(rest, "[") && strings.HasSuffix(strings.TrimRight(p.text[:p.at], " \t\r\n"), "in")
}

func (p *parser) field() Value {
	start := p.at
	for depth := 0; p.at < len(p.text) && (depth > 0 || p.text[p.at] == '[') && p.text[p.at] != '\n'; p.at++ {
		if p.text[p.at] == '[' {
			depth++
		} else if p.text[p.at] == ']' {
			depth--
		}
	}
	v := Value{Kind: Field, Span: p.span(start), Text: p.text[start:p.at]}
	if strings.Count(v.Text, "[") != strings.Count(v.Text, "]") {
		p.fail(diag.Errorf(diag.Span{File: p.file, Start: start, End: start + 1}, `this "[" is never closed`).WithHint("write [field]"))
	}
	return v
}
