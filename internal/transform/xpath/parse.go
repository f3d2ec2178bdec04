package xpath

import (
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/format/xmltree"
	"datastash/internal/transform/placeholder"
)

type parser struct {
	scanner
	Options
	slots placeholder.Counter
	depth int
	// prefixes are those that only the document can declare.
	prefixes []string
	bare     []int
}

// Options say how an expression is read.
type Options struct {
	// Namespaces maps prefixes to URIs. Any other prefix means whatever it does
	// in the document.
	Namespaces map[string]string
	// FromRoot starts a relative path above the top element, not at it.
	FromRoot bool
	// Lax lets a name without a prefix, or with xmlns:, match in the default
	// namespace, and lets a prefix that nothing declares just match nothing.
	Lax bool
}

// Compile reads an expression. Each slot.Mark is a placeholder, which may stand
// in a string or for a whole number.
func Compile(text string, o Options) (*Expression, error) {
	p := parser{text: text, Options: o}
	root := p.expression()
	if p.rest() != "" {
		p.want("an operator or the end")
	}
	for _, prefix := range p.prefixes {
		root = needsPrefix(prefix, root)
	}
	return &Expression{BareSlots: p.bare, root: root, fromRoot: o.FromRoot}, p.err
}

// levels lists the binary operators, loosest first.
var levels = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<=", ">=", "<", ">"}, {"+", "-"}, {"*", "div", "mod"}}

func (p *parser) expression() expr {
	if p.depth++; p.depth > event.MaxDepth {
		p.fail("it is nested too deeply")
	}
	defer func() { p.depth-- }()
	return p.binary(0)
}

func (p *parser) binary(level int) expr {
	if level == len(levels) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for op := p.operator(levels[level]); op != ""; op = p.operator(levels[level]) {
		left = operation(op, left, p.binary(level+1))
	}
	return left
}

func (p *parser) unary() expr {
	signs := 0
	for p.take("-") {
		signs++
	}
	e := p.path()
	for p.take("|") {
		e = union(p.nodes(e, "|"), p.nodes(p.path(), "|"))
	}
	if signs > 0 {
		return operation("*", constant(number(float64(1-signs%2*2))), e)
	}
	return e
}

func (p *parser) nodes(e expr, user string) expr {
	if e.kind != NodeSet {
		p.fail("%s needs a set of nodes", user)
	}
	return e
}

// path reads a location path, or a primary with any predicates and steps.
func (p *parser) path() expr {
	first := p.slots
	route := new(route)
	if start, ok := p.primary(); ok {
		if !p.sees("[") && !p.sees("/") {
			return start
		}
		route.startFrom(p.nodes(start, "a predicate or a step"), p.slots)
		p.predicates(route)
	} else if route.absolute = p.sees("/"); !route.absolute {
		p.step(route)
	}
	for p.sees("/") {
		if p.take("//") {
			route.walk(descendantsOrSelf, nodeTest{anyKind: true}, p.slots)
		} else if p.take("/"); len(route.stages) == 0 && !p.seesStep() {
			break
		}
		p.step(route)
	}
	return route.expr(p.slots > first)
}

func (p *parser) seesStep() bool {
	return p.word() != "" || p.sees("*") || p.sees("@") || p.sees(".")
}

func (p *parser) primary() (expr, bool) {
	rest := p.rest()
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789."))]
	if _, err := strconv.ParseFloat(digits, 64); err == nil {
		return p.number(digits), true
	}
	switch name := p.wordBefore("("); {
	case p.take("("):
		defer p.expect(")")
		return p.expression(), true
	case p.sees(`"`), p.sees(`'`):
		return literal(p.slots.Text(p.quoted())), true
	case p.take(placeholder.Mark):
		n, _ := p.slots.Text(placeholder.Mark).Lone()
		p.bare = append(p.bare, n)
		return argument(n), true
	case name != "" && !slices.Contains([]string{"node", "text", "comment", "processing-instruction"}, name):
		return p.call(name), true
	}
	return expr{}, false
}

// number takes digits and, as libxml2 does, an exponent.
func (p *parser) number(digits string) expr {
	rest := p.rest()
	long := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789.eE"))]
	if _, ok := event.ParseFloat(long); ok {
		digits = long
	}
	p.at += len(digits)
	f, _ := strconv.ParseFloat(digits, 64)
	return constant(number(f))
}

func (p *parser) quoted() string {
	rest := p.rest()
	inner, _, _ := strings.Cut(rest[1:], rest[:1])
	p.at += 1 + len(inner)
	p.expect(rest[:1])
	return inner
}

func (p *parser) step(route *route) {
	axis, test := axis(children), nodeTest{kind: xmltree.Element}
	switch name := p.wordBefore("::"); {
	case p.take(".."):
		route.walk(parent, nodeTest{anyKind: true}, p.slots)
		return
	case p.take("."):
		route.walk(self, nodeTest{anyKind: true}, p.slots)
		return
	case p.take("@"):
		axis, test.kind = attributes, xmltree.Attribute
	case name != "":
		p.take(name)
		p.take("::")
		if axis = axisNamed(name); axis == nil {
			p.fail("the axis %s is not supported", name)
		} else if name == "attribute" {
			test.kind = xmltree.Attribute
		}
	}
	p.nodeTest(&test)
	route.walk(axis, test, p.slots)
	p.predicates(route)
}

func (p *parser) nodeTest(test *nodeTest) {
	if name := p.wordBefore("("); name != "" {
		p.kindTest(test, name)
		return
	}
	test.byPrefix = p.Lax
	if prefix := p.wordBefore(":"); prefix != "" {
		p.take(prefix)
		p.take(":")
		uri, declared := p.Namespaces[prefix]
		test.space, test.byPrefix = uri, !declared
		if !declared && (prefix != "xmlns" || !p.Lax) {
			test.space = prefix
		}
		if !declared && !p.Lax && !slices.Contains(p.prefixes, prefix) {
			p.prefixes = append(p.prefixes, prefix)
		}
		test.checksSpace = true
	}
	if p.take("*") {
		return
	}
	if test.name, test.checksSpace = p.word(), true; test.name == "" {
		p.want("a name")
	}
	p.take(test.name)
}

func (p *parser) kindTest(test *nodeTest, name string) {
	p.take(name)
	p.take("(")
	switch name {
	case "node":
		test.anyKind = true
	case "text":
		test.kind = xmltree.Text
	case "comment":
		test.kind = xmltree.Comment
	case "processing-instruction":
		if test.kind = xmltree.Instruction; p.sees(`"`) || p.sees(`'`) {
			test.name = p.quoted()
		}
		if strings.Contains(test.name, placeholder.Mark) {
			p.want("a fixed name")
		}
	default:
		p.fail("%s() cannot be a step; write %[1]s(path)", name)
	}
	p.expect(")")
}

func (p *parser) predicates(route *route) {
	for p.take("[") {
		predicate := p.expression()
		route.filter(predicate, p.slots)
		p.expect("]")
	}
}
