// Package xpath evaluates XPath 1.0, less its namespace axis.
//
// Each step keeps its last result. So walking a list with //item[{n}] or
// //item[@id="{id}"] searches the document once, not once for each item.
//
// antchfx/xpath has neither placeholders that are compiled once nor libxml2's
// number formatting, which Logstash and Batchout produce. bench/libraries has a
// differential test against it, and BenchmarkXPath.
package xpath

import (
	"math"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/format/xmltree"
	"datastash/internal/transform/placeholder"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of value.
const (
	NodeSet Kind = iota
	String
	Number
	Boolean
)

// Value is the result of an expression. Only the field for its Kind is set; a
// Boolean is 0 or 1 in Number.
type Value struct {
	Kind   Kind
	Nodes  []xmltree.ID // in document order
	Text   string
	Number float64
}

func text(s string) Value    { return Value{Kind: String, Text: s} }
func number(f float64) Value { return Value{Kind: Number, Number: f} }

func boolean(b bool) Value {
	if b {
		return Value{Kind: Boolean, Number: 1}
	}
	return Value{Kind: Boolean}
}

// Expression is a compiled expression. It keeps its last results, so it serves
// one Tree, on one goroutine.
type Expression struct {
	// BareSlots are the placeholders outside quotes. Their values must be numbers.
	BareSlots []int

	root     expr
	fromRoot bool
	tree     *xmltree.Tree
	clock    placeholder.Clock
	err      error
}

// focus is XPath's context.
type focus struct {
	node           xmltree.ID
	position, size int
}

// expr is a part of an expression. Its type is known once it is parsed.
type expr struct {
	kind Kind
	eval func(x *Expression, at focus) Value

	// These let a predicate skip work.
	steady   bool    // the value does not depend on the focus
	position bool    // it is position()
	counts   bool    // it uses the focus's position or size
	equality *pair   // it is left = right
	slots    bool    // it holds a placeholder
	fixed    float64 // it is this number, unless that is 0
}

type pair struct{ left, right expr }

// Evaluate returns a result that is good until the next call.
func (x *Expression) Evaluate(tree *xmltree.Tree, args []event.Value) (Value, error) {
	x.tree = tree
	x.clock.Start(tree.Serial, args)
	x.err = nil
	start := focus{tree.Top, 1, 1}
	if x.fromRoot {
		start.node = 0
	}
	v := x.root.eval(x, start)
	return v, x.err
}

func (x *Expression) text(v Value) string {
	switch {
	case v.Kind == NodeSet && len(v.Nodes) > 0:
		return x.tree.String(v.Nodes[0])
	case v.Kind == Boolean:
		return strconv.FormatBool(v.Number != 0)
	case v.Kind != Number:
		return v.Text
	case math.IsInf(v.Number, 1):
		return "Infinity"
	case math.IsInf(v.Number, -1):
		return "-Infinity"
	case v.Number == 0:
		return "0"
	case v.Number != math.Trunc(v.Number):
		// libxml2 prints 15 digits, which hides the noise in 0.1 + 0.2; between 1 and 10, one more.
		decimals := 14
		if size := math.Abs(v.Number); size > 1 && size < 10 {
			decimals++
		}
		v.Number, _ = strconv.ParseFloat(strconv.FormatFloat(v.Number, 'e', decimals, 64), 64)
	}
	return strconv.FormatFloat(v.Number, 'f', -1, 64)
}

func (x *Expression) number(v Value) float64 {
	if v.Kind == Number || v.Kind == Boolean {
		return v.Number
	}
	if f, ok := event.ParseFloat(strings.Trim(x.text(v), whitespace)); ok {
		return f
	}
	return math.NaN()
}

func (v Value) truth() bool {
	return len(v.Nodes) > 0 || v.Text != "" || v.Number != 0 && !math.IsNaN(v.Number)
}

const whitespace = " \t\r\n"
