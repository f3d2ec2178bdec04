// Package script runs users' Starlark scripts.
//
// A script reaches no file, network or program. Each call has a step limit,
// and each fault is an *Error that names the script's line. The modules time,
// math, json, re and base64 are always there.
package script

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// DefaultMaxSteps is the step limit of one call. A turn of a loop, or a call, takes ten.
const DefaultMaxSteps = 10_000_000

// dialect is as near to Python as Starlark goes; the step limit makes it safe.
var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

// Script is a script's text, and what it may use.
type Script struct {
	// Name stands for the script in errors: its path, or the option that holds it.
	Name, Text string
	// Given are values that it can use by name.
	Given starlark.StringDict
	// Function and Parameter, if set, name the function that the host will
	// call. A script that does not define it is taken as its body.
	Function, Parameter string
	// MaxSteps limits the top level, and each call. 0 is DefaultMaxSteps.
	MaxSteps uint64
	// Log gets what the script prints. Nil is the default logger.
	Log *slog.Logger
}

// Instance is a script whose top level has run. It is not safe for concurrent use.
type Instance struct {
	// Globals are what the top level defined. Freeze them if calls must not
	// leave anything behind.
	Globals starlark.StringDict
	Writes  Writes

	thread   *starlark.Thread
	maxSteps uint64
	used     []string
}

// Load compiles a script and runs its top level. Several faults come joined.
func Load(s Script) (*Instance, error) {
	file, err := dialect.Parse(s.Name, s.Text, 0)
	if err == nil && s.Function != "" {
		err = wrap(file, s.Function, s.Parameter)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	in := &Instance{maxSteps: cmp.Or(s.MaxSteps, DefaultMaxSteps), Writes: findWrites(file)}
	given := newLibrary()
	maps.Copy(given, s.Given)
	program, err := starlark.FileProgram(file, func(name string) bool {
		in.used = append(in.used, name)
		return given.Has(name)
	})
	if err != nil {
		return nil, s.explain(err)
	}
	in.thread = &starlark.Thread{
		Print: func(_ *starlark.Thread, text string) { cmp.Or(s.Log, slog.Default()).Info(text) },
		Load:  func(*starlark.Thread, string) (starlark.StringDict, error) { return nil, errNoLoad },
		OnMaxSteps: func(t *starlark.Thread) {
			t.Cancel(fmt.Sprintf("the script reached its limit of %d steps", in.maxSteps))
		},
	}
	in.thread.SetMaxExecutionSteps(in.maxSteps)
	if in.Globals, err = program.Init(in.thread, given); err != nil {
		return nil, s.explain(err)
	}
	return in, nil
}

// Uses reports whether the script mentions one of the names that it was given.
func (in *Instance) Uses(name string) bool { return slices.Contains(in.used, name) }

// Call calls a function of the script, with a full allowance of steps.
func (in *Instance) Call(function starlark.Value, args starlark.Tuple, named ...starlark.Tuple) (starlark.Value, error) {
	in.thread.Steps = 0
	result, err := starlark.Call(in.thread, function, args, named)
	if err != nil {
		in.thread.Uncancel()
		return nil, Script{}.explain(err)
	}
	return result, nil
}

// wrap makes the statements of file the body of a function, unless they define it.
func wrap(file *syntax.File, function, parameter string) error {
	var uncalled *syntax.Ident
	for _, statement := range file.Stmts {
		def, ok := statement.(*syntax.DefStmt)
		switch {
		case !ok:
		case def.Name.Name == function:
			return nil
		case len(def.Params) > 0 && mentions(def.Params[0], parameter) > 0 && mentions(file, def.Name.Name) == 1:
			uncalled = def.Name
		}
	}
	if uncalled != nil {
		return syntax.Error{Pos: uncalled.NamePos, Msg: fmt.Sprintf("nothing calls %s; name it %s", uncalled.Name, function)}
	}
	top := syntax.MakePosition(&file.Path, 1, 1)
	file.Stmts = []syntax.Stmt{&syntax.DefStmt{
		Def:    top,
		Name:   &syntax.Ident{NamePos: top, Name: function},
		Params: []syntax.Expr{&syntax.Ident{NamePos: top, Name: parameter}},
		Body:   append(file.Stmts, &syntax.BranchStmt{Token: syntax.PASS, TokenPos: top}),
	}}
	return nil
}

func mentions(node syntax.Node, name string) (count int) {
	syntax.Walk(node, func(n syntax.Node) bool {
		if ident, ok := n.(*syntax.Ident); ok && ident.Name == name {
			count++
		}
		return true
	})
	return count
}
