package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"datastash/internal/base/diag"
)

var errNoLoad = errors.New("a script is one file, and time, math, json, re and base64 need no loading")

// Error is a fault at one place in a script. It holds no pointer into an event.
type Error struct {
	Script       string
	Line, Column int
	Message      string
	Hint         string

	text string // of the script, if known
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s:%d:%d: %s", e.Script, e.Line, e.Column, e.Message)
	if e.Hint != "" {
		return text + " (" + e.Hint + ")"
	}
	return text
}

// Problem is the error with the script's line and a caret, if it came from Load.
func (e *Error) Problem() *diag.Problem {
	lines := strings.Split(e.text, "\n")
	if e.text == "" || e.Line < 1 || e.Line > len(lines) {
		return diag.Errorf(diag.Span{}, "%v", e)
	}
	line := []rune(lines[e.Line-1])
	at := len(string(line[:min(max(e.Column-1, 0), len(line))]))
	file := &diag.File{Name: e.Script, Text: string(line), LinesBefore: int64(e.Line - 1)}
	return &diag.Problem{Span: diag.Span{File: file, Start: at, End: at}, Message: e.Message, Hint: e.Hint}
}

// hints go by a part of the interpreter's message.
var hints = [][2]string{
	{"invalid escape sequence", `write a pattern as r"\d+"`},
	{"got import", "time, math, json, re and base64 are always there"},
	{"got try", "Starlark has no exceptions; test the value first"},
	{"got is,", "write == None"},
	{"undefined: nil", "write None"},
	{"undefined: true", "write True"},
	{"undefined: false", "write False"},
	{"NoneType", "a missing field is None"},
}

func (s Script) explain(err error) error {
	switch err := err.(type) {
	case syntax.Error:
		return s.errorAt(err.Pos, err.Msg)
	case resolve.ErrorList:
		var all []error
		for _, e := range err {
			all = append(all, s.errorAt(e.Pos, e.Msg))
		}
		return errors.Join(all...)
	case *starlark.EvalError:
		for _, frame := range slices.Backward(err.CallStack) {
			if frame.Pos.Line > 0 { // a built-in function has no line
				return s.errorAt(frame.Pos, strings.TrimPrefix(err.Msg, "Starlark computation cancelled: "))
			}
		}
	}
	return errors.New(strings.Clone(err.Error()))
}

func (s Script) errorAt(at syntax.Position, message string) *Error {
	e := &Error{Script: at.Filename(), Line: int(at.Line), Column: int(at.Col), Message: strings.Clone(message)}
	if e.Script == s.Name {
		e.text = s.Text
	}
	for _, hint := range hints {
		if strings.Contains(message, hint[0]) {
			e.Hint = hint[1]
		}
	}
	return e
}
