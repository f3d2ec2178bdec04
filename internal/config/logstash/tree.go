// Package logstash parses Logstash's configuration language into a syntax tree.
// It loads no plugin, and lists the names of Logstash's only for error messages.
package logstash

import (
	"slices"

	"datastash/internal/base/diag"
)

// Config is the sections of one pipeline, each kind joined in written order.
type Config struct{ Inputs, Filters, Outputs []Node }

// Node is a *Plugin or an *If.
type Node interface{ node() }

// Plugin is name { option => value ... }.
type Plugin struct {
	Name     string
	NameSpan diag.Span
	Span     diag.Span
	Options  []Entry
}

// If is a chain of branches, of which the first true one runs.
type If struct{ Branches []Branch }

// Branch is one arm of an If. Test is nil for else.
type Branch struct {
	Test *Expr
	Body []Node
}

func (*Plugin) node() {}
func (*If) node()     {}

// Entry is an option, or an entry of a hash.
type Entry struct {
	Name  string
	Span  diag.Span // of the name
	Value Value
}

// Kind is the form of a Value.
type Kind int

// The forms of value. A bareword is a String. Field and Regex occur only in
// conditions, Bool and Null only in trees made from YAML.
const (
	String Kind = iota
	Number
	Array
	Hash
	Block
	Field
	Regex
	Bool
	Null
)

// Value is a literal, or an operand of a condition.
type Value struct {
	Kind    Kind
	Span    diag.Span
	Text    string  // of a scalar
	Items   []Value // of an Array
	Entries []Entry // of a Hash
	Plugin  *Plugin // of a Block
	// IsUnresolved is set on a String that names an unset variable, which Parse has reported.
	IsUnresolved bool
}

// HasUnresolved reports whether the value, or one within it, IsUnresolved.
func (v Value) HasUnresolved() bool {
	entries := v.Entries
	if v.Plugin != nil {
		entries = v.Plugin.Options
	}
	return v.IsUnresolved || slices.ContainsFunc(v.Items, Value.HasUnresolved) ||
		slices.ContainsFunc(entries, func(e Entry) bool { return e.Value.HasUnresolved() })
}

// Scalar reports whether the value is all in its Text.
func (v Value) Scalar() bool { return v.Kind != Array && v.Kind != Hash && v.Kind != Block }

// Expr is a condition.
type Expr struct {
	// Op is and, or, xor, nand or ! over Args; or ==, !=, <, <=, >, >=, =~, !~,
	// in or "not in" between Left and Right; or empty to test Left alone.
	Op          string
	Span        diag.Span
	Args        []*Expr
	Left, Right Value
}

// Walk calls plugin and test for everything under nodes, in written order.
// test gets the comparisons, not the operators that join them. Either may be nil.
func Walk(nodes []Node, plugin func(*Plugin), test func(*Expr)) {
	for _, n := range nodes {
		switch n := n.(type) {
		case *Plugin:
			if plugin != nil {
				plugin(n)
			}
		case *If:
			for _, b := range n.Branches {
				if b.Test != nil && test != nil {
					b.Test.Walk(test)
				}
				Walk(b.Body, plugin, test)
			}
		}
	}
}

// Walk calls test for each comparison in the condition.
func (e *Expr) Walk(test func(*Expr)) {
	if e.Args == nil {
		test(e)
	}
	for _, arg := range e.Args {
		arg.Walk(test)
	}
}
