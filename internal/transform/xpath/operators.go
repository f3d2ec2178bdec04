package xpath

import (
	"fmt"
	"math"
	"slices"

	"datastash/internal/format/xmltree"
	"datastash/internal/transform/placeholder"
)

type evaluator = func(x *Expression, at focus) Value

// derived makes an expr that uses the focus only through its operands.
func derived(kind Kind, eval evaluator, operands ...expr) expr {
	e := expr{kind: kind, eval: eval, steady: true}
	for _, o := range operands {
		e.steady, e.counts, e.slots = e.steady && o.steady, e.counts || o.counts, e.slots || o.slots
	}
	return e
}

func constant(v Value) expr {
	return expr{kind: v.Kind, steady: true, fixed: v.Number, eval: func(*Expression, focus) Value { return v }}
}

func literal(t placeholder.Text) expr {
	if fixed, ok := t.Fixed(); ok {
		return constant(text(fixed))
	}
	return expr{kind: String, steady: true, slots: true, eval: func(x *Expression, _ focus) Value { return text(t.Fill(x.clock.Args)) }}
}

func argument(n int) expr {
	return expr{kind: Number, steady: true, slots: true, eval: func(x *Expression, _ focus) Value {
		if digits, ok := x.clock.Args[n].Str(); ok {
			return number(x.number(text(digits)))
		}
		return number(x.clock.Args[n].Float())
	}}
}

// needsPrefix fails on a document that does not declare a prefix, which would
// otherwise just match nothing.
func needsPrefix(prefix string, e expr) expr {
	var checked uint64
	var err error
	return derived(e.kind, func(x *Expression, at focus) Value {
		if checked != x.tree.Serial {
			checked, err = x.tree.Serial, nil
			if !slices.ContainsFunc(x.tree.Spaces, func(n xmltree.Namespace) bool { return n.Prefix == prefix }) {
				err = fmt.Errorf("the prefix %s is declared neither in the document nor in the extractor's namespaces", prefix)
			}
		}
		if err != nil {
			x.err = err
		}
		return e.eval(x, at)
	}, e)
}

func union(left, right expr) expr {
	var out []xmltree.ID
	return derived(NodeSet, func(x *Expression, at focus) Value {
		out = inOrder(append(append(out[:0], left.eval(x, at).Nodes...), right.eval(x, at).Nodes...))
		return Value{Nodes: out}
	}, left, right)
}

// inOrder sorts nodes in place and drops repeats.
func inOrder(nodes []xmltree.ID) []xmltree.ID {
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func operation(op string, left, right expr) expr {
	if apply := arithmetic(op); apply != nil {
		return derived(Number, func(x *Expression, at focus) Value {
			return number(apply(x.number(left.eval(x, at)), x.number(right.eval(x, at))))
		}, left, right)
	}
	if op == "and" || op == "or" {
		decisive := op == "or"
		return derived(Boolean, func(x *Expression, at focus) Value {
			if left.eval(x, at).truth() == decisive {
				return boolean(decisive)
			}
			return boolean(right.eval(x, at).truth())
		}, left, right)
	}
	e := derived(Boolean, func(x *Expression, at focus) Value {
		return boolean(x.compare(op, left.eval(x, at), right.eval(x, at)))
	}, left, right)
	if op == "=" {
		e.equality = &pair{left, right}
	}
	return e
}

func arithmetic(op string) func(a, b float64) float64 {
	switch op {
	case "+":
		return func(a, b float64) float64 { return a + b }
	case "-":
		return func(a, b float64) float64 { return a - b }
	case "*":
		return func(a, b float64) float64 { return a * b }
	case "div":
		return func(a, b float64) float64 { return a / b }
	case "mod":
		return math.Mod
	}
	return nil
}

// compare is true of a node set if it is true of any node in it.
func (x *Expression) compare(op string, a, b Value) bool {
	switch {
	case a.Kind == NodeSet && b.Kind == Boolean:
		a = boolean(a.truth())
	case b.Kind == NodeSet && a.Kind == Boolean:
		b = boolean(b.truth())
	case a.Kind == NodeSet:
		return slices.ContainsFunc(a.Nodes, func(id xmltree.ID) bool { return x.compare(op, text(x.tree.String(id)), b) })
	case b.Kind == NodeSet:
		return slices.ContainsFunc(b.Nodes, func(id xmltree.ID) bool { return x.compare(op, a, text(x.tree.String(id))) })
	}
	switch op {
	case "<":
		return x.number(a) < x.number(b)
	case "<=":
		return x.number(a) <= x.number(b)
	case ">":
		return x.number(a) > x.number(b)
	case ">=":
		return x.number(a) >= x.number(b)
	}
	equal := a.Text == b.Text
	if a.Kind == Boolean || b.Kind == Boolean {
		equal = a.truth() == b.truth()
	} else if a.Kind == Number || b.Kind == Number {
		equal = x.number(a) == x.number(b)
	}
	return equal == (op == "=")
}
