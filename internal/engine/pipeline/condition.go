package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
)

// test is a compiled condition. An error means that it has no answer.
type test func(e *event.Event) (bool, error)

// Operand gives one side of a comparison, or nil if an event has no value for it.
type Operand func(*event.Event) *event.Value

// OperandBinder returns the operands of a comparison.
type OperandBinder func(comparison *logstash.Expr) (left, right Operand)

// compileTest fails only on a bad regular expression.
func compileTest(x *logstash.Expr) (test, error) { return CompileCondition(x, nil) }

// CompileCondition compiles a condition of the config language. If bind is set, it gives the
// operands, and one without a value is neither less nor greater than any.
func CompileCondition(x *logstash.Expr, bind OperandBinder) (func(*event.Event) (bool, error), error) {
	if x.Args != nil {
		return compileLogic(x, bind)
	}
	left, right := newOperand(x.Left), newOperand(x.Right)
	if bind != nil {
		findLeft, findRight := bind(x)
		left, right = &operand{bound: findLeft}, &operand{bound: findRight}
	}
	expected := x.Op != "!=" && x.Op != "!~" && x.Op != "not in"
	switch x.Op {
	case "":
		return func(e *event.Event) (bool, error) { return truthy(left.find(e)), nil }, nil
	case "==", "!=":
		if text, ok := right.literal.Str(); ok && left.path != nil {
			return func(e *event.Event) (bool, error) {
				got, ok := e.Get(left.path).Str()
				return (ok && got == text) == expected, nil
			}, nil
		}
		return func(e *event.Event) (bool, error) {
			a, b := left.find(e), right.find(e)
			return (a == b || a != nil && b != nil && event.Equal(*a, *b)) == expected, nil
		}, nil
	case "in", "not in":
		byText := x.Right.Kind == logstash.Array
		return func(e *event.Event) (bool, error) {
			return contains(e, right.find(e), left.find(e), byText) == expected, nil
		}, nil
	case "=~", "!~":
		pattern, err := regex.Compile(x.Right.Text)
		return func(e *event.Event) (matched bool, err error) {
			if v := left.find(e); v != nil {
				if text, ok := v.Str(); ok {
					matched, err = pattern.Match(text)
				}
			}
			if err != nil {
				return false, fmt.Errorf("the condition at %s: %w", x.Span, err)
			}
			return matched == expected, nil
		}, err
	}
	return compileOrder(x, left, right), nil
}

func compileLogic(x *logstash.Expr, bind OperandBinder) (test, error) {
	args := make([]test, len(x.Args))
	for i, arg := range x.Args {
		var err error
		if args[i], err = CompileCondition(arg, bind); err != nil {
			return nil, err
		}
	}
	switch {
	case x.Op == "xor":
		return func(e *event.Event) (bool, error) {
			a, errA := args[0](e)
			b, errB := args[1](e)
			return a != b, cmp.Or(errA, errB)
		}, nil
	case len(args) == 1 && x.Op != "!":
		return args[0], nil
	}
	// The first argument with the decisive value ends the evaluation; ! is nand of one.
	decisive, negated := x.Op == "or", x.Op == "!" || x.Op == "nand"
	return func(e *event.Event) (bool, error) {
		for _, arg := range args {
			if got, err := arg(e); got == decisive || err != nil {
				return decisive != negated, err
			}
		}
		return decisive == negated, nil
	}, nil
}

func compileOrder(x *logstash.Expr, left, right *operand) test {
	holds := [3]bool{x.Op[0] == '<', strings.HasSuffix(x.Op, "="), x.Op[0] == '>'}
	location := x.Span.String()
	general := func(e *event.Event) (bool, error) {
		a, b := left.find(e), right.find(e)
		if a != nil && b != nil {
			if order, ok := event.Compare(*a, *b); ok {
				return holds[order+1], nil
			}
		} else if left.bound != nil {
			return false, nil
		}
		return false, fmt.Errorf("the condition %s at %s cannot compare %s with %s; convert the field first, or test that it is there",
			x.Span.Text(), location, describe(a), describe(b))
	}
	limit := right.literal.Float()
	if kind := right.literal.Kind(); left.path == nil || kind != event.KindInt && kind != event.KindFloat {
		return general
	}
	// Rounding keeps the order of two numbers, unless it makes them equal.
	return func(e *event.Event) (bool, error) {
		if v := e.Find(left.path); v != nil && v.IsNumber() {
			if f := v.Float(); f != limit {
				return (f > limit) == holds[2], nil
			}
		}
		return general(e)
	}
}

func describe(v *event.Value) string {
	if v == nil {
		return "a missing field"
	}
	return v.Kind().String()
}

// operand is a field or a literal.
type operand struct {
	path    *event.Path
	literal event.Value
	// bound replaces both.
	bound Operand
}

func newOperand(v logstash.Value) *operand {
	if v.Kind == logstash.Field {
		return &operand{path: event.ParsePath(v.Text)}
	}
	return &operand{literal: options.Literal(v)}
}

// find returns nil for a missing field.
func (o *operand) find(e *event.Event) *event.Value {
	if o.bound != nil {
		return o.bound(e)
	}
	if o.path == nil {
		return &o.literal
	}
	return e.Find(o.path)
}

func truthy(v *event.Value) bool {
	if v == nil {
		return false
	}
	if text, ok := v.Str(); ok {
		return text != "" && text != "false"
	}
	return !v.IsNull() && (v.Kind() != event.KindBool || v.Bool())
}

// contains is the operator in. A list that is written out is compared by text.
func contains(e *event.Event, container, element *event.Value, byText bool) bool {
	if container == nil || element == nil || element.Kind() == event.KindArray || element.Kind() == event.KindObject {
		return false
	}
	if container.Kind() == event.KindArray {
		return slices.ContainsFunc(container.Array(), func(item event.Value) bool {
			return event.Equal(item, *element) ||
				byText && item.Kind() != element.Kind() && !element.IsNull() && e.Batch().Text(item) == e.Batch().Text(*element)
		})
	}
	a, okA := container.Str()
	b, okB := element.Str()
	return okA && okB && strings.Contains(a, b)
}

// testsTag reports whether a condition looks for a tag, which shows that the
// config deals with that failure itself.
func (p *Plan) testsTag(tag string) bool {
	isTags := func(v logstash.Value) bool { return v.Kind == logstash.Field && strings.HasPrefix(v.Text, "[tags]") }
	var names func(v logstash.Value) bool
	names = func(v logstash.Value) bool {
		return (v.Kind == logstash.String || v.Kind == logstash.Regex) && v.Text == tag || slices.ContainsFunc(v.Items, names)
	}
	return slices.ContainsFunc(p.tested, func(x *logstash.Expr) bool {
		return isTags(x.Left) && names(x.Right) || isTags(x.Right) && names(x.Left)
	})
}
