package xpath

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/format/xmltree"
)

// function is one of XPath's core library.
type function struct {
	returns     Kind
	least, most int
	// takesNodes says that its argument must be a node set.
	takesNodes bool
	apply      func(x *Expression, at focus, args []Value) Value
}

func (p *parser) call(name string) expr {
	p.take(name)
	p.take("(")
	var operands []expr
	for more := !p.sees(")"); more; more = p.take(",") {
		operands = append(operands, p.expression())
	}
	p.expect(")")
	f := functionNamed(name)
	switch {
	case f.apply == nil:
		p.fail("XPath 1.0 has no function %s", name)
	case len(operands) < f.least || len(operands) > f.most:
		p.fail("%s does not take %d arguments", name, len(operands))
	case len(operands) == 0 && f.most == 1:
		current := new(route)
		operands = append(operands, current.expr(false))
	case f.takesNodes:
		p.nodes(operands[0], name)
	}
	args := make([]Value, len(operands))
	e := derived(f.returns, func(x *Expression, at focus) Value {
		for i := range operands {
			args[i] = operands[i].eval(x, at)
		}
		return f.apply(x, at, args)
	}, operands...)
	e.position = name == "position"
	e.counts = e.counts || e.position || name == "last"
	e.steady = e.steady && !e.counts && name != "lang"
	return e
}

func functionNamed(name string) function {
	type X = *Expression
	ofNode := func(get func(t *xmltree.Tree, id xmltree.ID) string) function {
		return function{String, 0, 1, true, func(x X, _ focus, a []Value) Value {
			if len(a[0].Nodes) == 0 {
				return text("")
			}
			return text(get(x.tree, a[0].Nodes[0]))
		}}
	}
	ofTexts := func(returns Kind, apply func(a, b string) Value) function {
		return function{returns, 2, 2, false, func(x X, _ focus, a []Value) Value { return apply(x.text(a[0]), x.text(a[1])) }}
	}
	ofNumber := func(apply func(float64) float64) function {
		return function{Number, 1, 1, false, func(x X, _ focus, a []Value) Value { return number(apply(x.number(a[0]))) }}
	}
	switch name {
	case "last":
		return function{Number, 0, 0, false, func(_ X, at focus, _ []Value) Value { return number(float64(at.size)) }}
	case "position":
		return function{Number, 0, 0, false, func(_ X, at focus, _ []Value) Value { return number(float64(at.position)) }}
	case "count":
		return function{Number, 1, 1, true, func(_ X, _ focus, a []Value) Value { return number(float64(len(a[0].Nodes))) }}
	case "id":
		return function{NodeSet, 1, 1, false, byID}
	case "local-name":
		return ofNode(func(t *xmltree.Tree, id xmltree.ID) string { return t.Nodes[id].Name })
	case "namespace-uri":
		return ofNode(func(t *xmltree.Tree, id xmltree.ID) string { return t.Spaces[t.Nodes[id].Space].URI })
	case "name":
		return ofNode((*xmltree.Tree).FullName)
	case "string":
		return function{String, 0, 1, false, concat}
	case "concat":
		return function{String, 2, math.MaxInt, false, concat}
	case "starts-with":
		return ofTexts(Boolean, func(a, b string) Value { return boolean(strings.HasPrefix(a, b)) })
	case "contains":
		return ofTexts(Boolean, func(a, b string) Value { return boolean(strings.Contains(a, b)) })
	case "substring-before":
		return ofTexts(String, func(a, b string) Value { return text(a[:max(strings.Index(a, b), 0)]) })
	case "substring-after":
		return ofTexts(String, func(a, b string) Value {
			_, after, _ := strings.Cut(a, b)
			return text(after)
		})
	case "substring":
		return function{String, 2, 3, false, substring}
	case "string-length":
		return function{Number, 0, 1, false, func(x X, _ focus, a []Value) Value { return number(float64(utf8.RuneCountInString(x.text(a[0])))) }}
	case "normalize-space":
		return function{String, 0, 1, false, normalizeSpace}
	case "translate":
		return function{String, 3, 3, false, translate}
	case "boolean", "not":
		return function{Boolean, 1, 1, false, func(_ X, _ focus, a []Value) Value { return boolean(a[0].truth() == (name == "boolean")) }}
	case "true", "false":
		return function{Boolean, 0, 0, false, func(X, focus, []Value) Value { return boolean(name == "true") }}
	case "lang":
		return function{Boolean, 1, 1, false, lang}
	case "number":
		return function{Number, 0, 1, false, func(x X, _ focus, a []Value) Value { return number(x.number(a[0])) }}
	case "sum":
		return function{Number, 1, 1, true, sum}
	case "floor":
		return ofNumber(math.Floor)
	case "ceiling":
		return ofNumber(math.Ceil)
	case "round":
		return ofNumber(round)
	}
	return function{}
}

// round takes a half upwards.
func round(f float64) float64 {
	if whole := math.Floor(f); f-whole < 0.5 {
		return whole
	}
	return math.Ceil(f)
}

func concat(x *Expression, _ focus, args []Value) Value {
	joined := ""
	for _, v := range args {
		joined += x.text(v)
	}
	return text(joined)
}

func substring(x *Expression, _ focus, args []Value) Value {
	first, end := round(x.number(args[1])), math.Inf(1)
	if len(args) == 3 {
		end = first + round(x.number(args[2]))
	}
	position := 0.0
	return text(strings.Map(func(r rune) rune {
		if position++; position >= first && position < end {
			return r
		}
		return -1
	}, x.text(args[0])))
}

func normalizeSpace(x *Expression, _ focus, args []Value) Value {
	words := strings.FieldsFunc(x.text(args[0]), func(r rune) bool { return strings.ContainsRune(whitespace, r) })
	return text(strings.Join(words, " "))
}

func translate(x *Expression, _ focus, args []Value) Value {
	from, to := []rune(x.text(args[1])), []rune(x.text(args[2]))
	return text(strings.Map(func(r rune) rune {
		if i := slices.Index(from, r); i >= len(to) {
			return -1
		} else if i >= 0 {
			return to[i]
		}
		return r
	}, x.text(args[0])))
}

func sum(x *Expression, _ focus, args []Value) Value {
	total := 0.0
	for _, id := range args[0].Nodes {
		total += x.number(text(x.tree.String(id)))
	}
	return number(total)
}

// byID takes any attribute named id for an identifier, since no DTD is read.
func byID(x *Expression, _ focus, args []Value) Value {
	wanted := strings.Fields(x.text(args[0]))
	for _, id := range args[0].Nodes {
		wanted = append(wanted, strings.Fields(x.tree.String(id))...)
	}
	var found []xmltree.ID
	for _, n := range x.tree.Nodes {
		if n.Kind == xmltree.Attribute && n.Name == "id" && slices.Contains(wanted, n.Value) {
			found = append(found, n.Parent)
		}
	}
	return Value{Nodes: inOrder(found)}
}

func lang(x *Expression, at focus, args []Value) Value {
	w := walker{tree: x.tree, kind: xmltree.Attribute, name: "lang", checksSpace: true, space: xmltree.XMLSpace}
	for id := at.node; id > 0; id = x.tree.Nodes[id].Parent {
		if attributes(&w, x.tree.Nodes, id); len(w.out) > 0 {
			return boolean(strings.HasPrefix(strings.ToLower(x.tree.String(w.out[0]))+"-", strings.ToLower(x.text(args[0]))+"-"))
		}
	}
	return boolean(false)
}
