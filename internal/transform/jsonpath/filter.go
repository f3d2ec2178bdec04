package jsonpath

import (
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/transform/placeholder"
	"datastash/internal/transform/pycompat"
)

// test is the condition in [?...].
type test func(p *Path, current Match) bool

// operand is one side of a comparison. It reports false if it finds nothing.
type operand func(p *Path, current Match) (event.Value, bool)

func (p *parser) or() test {
	defer p.nest()()
	left := p.and()
	if !p.take("||") && !p.take("|") && !p.takeWord("or") {
		return left
	}
	right := p.or()
	return func(path *Path, m Match) bool { return left(path, m) || right(path, m) }
}

func (p *parser) and() test {
	defer p.nest()()
	left := p.condition()
	if !p.take("&&") && !p.take("&") && !p.takeWord("and") {
		return left
	}
	right := p.and()
	return func(path *Path, m Match) bool { return left(path, m) && right(path, m) }
}

func (p *parser) condition() test {
	defer p.nest()()
	if p.take("!") {
		inner := p.condition()
		return func(path *Path, m Match) bool { return !inner(path, m) }
	}
	if p.take("(") {
		defer p.expect(")")
		return p.or()
	}
	left := p.operand()
	if p.take("=~") {
		return p.pattern(left)
	}
	for _, op := range []string{"==", "!=", "<=", ">=", "<", ">", "="} {
		if p.take(op) {
			return comparison(op, left, p.operand())
		}
	}
	return func(path *Path, m Match) bool {
		_, found := left(path, m)
		return found
	}
}

// comparison follows RFC 9535: values of different types are unequal, and
// have no order.
func comparison(op string, left, right operand) test {
	below, above, equal := op[0] == '<', op[0] == '>', strings.HasSuffix(op, "=")
	return func(p *Path, m Match) bool {
		a, foundA := left(p, m)
		b, foundB := right(p, m)
		if foundA == foundB && event.Equal(a, b) {
			return equal && op != "!="
		}
		order, ordered := event.Compare(a, b)
		return op == "!=" || ordered && (below && order < 0 || above && order > 0)
	}
}

// pattern reads /.../i or a quoted pattern, which may match anywhere.
func (p *parser) pattern(subject operand) test {
	if !p.sees("/") && !p.seesQuote() {
		p.fail("a pattern such as /^a/i")
		return nil
	}
	quote, start := p.text[p.at], p.at+1
	for p.at++; p.at < len(p.text) && p.text[p.at] != quote; p.at++ {
		if p.text[p.at] == '\\' && p.at+1 < len(p.text) {
			p.at++
		}
	}
	text := p.text[start:p.at]
	p.expect(string(quote))
	flags := ""
	if p.takeWord("i") {
		flags = "i"
	}
	re, err := pycompat.CompileRegexp(text, flags)
	if err != nil {
		p.fail("a valid pattern (" + err.Error() + ")")
	} else if strings.Contains(text, placeholder.Mark) {
		p.fail("a fixed pattern") // it has to be pasted
	}
	return func(path *Path, m Match) bool {
		v, _ := subject(path, m)
		text, isText := v.Str()
		matched, err := re.Match(text)
		if err != nil {
			path.err = err
		}
		return isText && matched
	}
}

func (p *parser) operand() operand {
	defer p.nest()()
	constant := func(v event.Value) operand { return func(*Path, Match) (event.Value, bool) { return v, true } }
	p.skipSpace()
	rest := p.text[p.at:]
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789+-.eE"))]
	if n, ok := number(digits); ok {
		p.at += len(digits)
		return constant(n)
	}
	switch {
	case p.seesQuote():
		text := p.quoted()
		return func(path *Path, _ Match) (event.Value, bool) { return event.String(text.Fill(path.args)), true }
	case p.takeWord(placeholder.Mark):
		arg, _ := p.slots.Text(placeholder.Mark).Lone()
		return func(path *Path, _ Match) (event.Value, bool) {
			if n, ok := number(path.args[arg].String()); ok {
				return n, true
			}
			return path.args[arg], true
		}
	case p.takeWord("true"):
		return constant(event.Bool(true))
	case p.takeWord("false"):
		return constant(event.Bool(false))
	case p.takeWord("null"):
		return constant(event.Null())
	case p.take("length("):
		defer p.expect(")")
		return length(p.operand())
	}
	steps := p.operandPath()
	return func(path *Path, m Match) (event.Value, bool) {
		if found := steps.find(path, m); len(found) > 0 {
			return found[0].Value, true
		}
		return event.Null(), false
	}
}

// operandPath reads a path from @, $ or a bare name. It has no | or comma,
// which mean something else here.
func (p *parser) operandPath() (steps chain) {
	member := func() chain {
		if p.take("*") {
			return p.several(members)
		}
		return p.single(field(p.name()))
	}
	if p.take("$") {
		steps = p.single(root)
	} else if !p.takeWord("@") {
		steps = member()
	}
	for {
		switch {
		case p.take(".."):
			steps = slices.Concat(steps, p.several(descendants), member())
		case p.take("."):
			steps = append(steps, member()...)
		case p.take("["):
			steps = append(steps, p.bracket()...)
		default:
			return steps
		}
	}
}

func number(text string) (event.Value, bool) {
	if n, ok := event.ParseInt(text); ok {
		return n, true
	}
	f, ok := event.ParseFloat(text)
	return event.Float(f), ok
}

func length(of operand) operand {
	return func(p *Path, m Match) (event.Value, bool) {
		switch v, _ := of(p, m); v.Kind() {
		case event.KindString:
			return event.Int(int64(utf8.RuneCountInString(v.String()))), true
		case event.KindArray:
			return event.Int(int64(len(v.Array()))), true
		case event.KindObject:
			return event.Int(int64(len(v.Object().Fields))), true
		}
		return event.Null(), false
	}
}
