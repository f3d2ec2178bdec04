// Package grok compiles grok patterns: regular expressions in which
// %{NAME:field:type} stands for a named definition whose text goes to a field.
//
// The built-in definitions have two spellings of their field names, legacy and
// ECS. A Library and a Pattern are safe for concurrent use; a Matcher belongs
// to one goroutine.
package grok

import (
	"errors"
	"fmt"
	"time"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/plugin"
)

// Options say how a pattern matches, and where its captures go.
type Options struct {
	// Unnamed stores %{WORD} under WORD too.
	Unnamed bool
	// KeepEmpty stores "" for an empty capture, and null for one that took no part.
	KeepEmpty bool
	// Overwrite lists the fields whose value a capture replaces, rather than joins.
	Overwrite []*event.Path
	// Target, if set, is the field that captures go beneath.
	Target *event.Path
	// Timeout limits one search, as in regex.Options.
	Timeout time.Duration
}

// Pattern is a compiled grok pattern.
type Pattern struct {
	re        *regex.Regexp
	captures  []capture
	keepEmpty bool
}

// UndefinedError reports a %{NAME} that has no definition.
type UndefinedError struct {
	Name    string
	Within  string // the definition that refers to it, if any
	Closest string // the name that was probably meant, if any
}

func (e *UndefinedError) Error() string {
	if e.Within != "" {
		return fmt.Sprintf("the pattern %%{%s}, which %s uses, is not defined", e.Name, e.Within)
	}
	return fmt.Sprintf("the pattern %%{%s} is not defined", e.Name)
}

// BadOption blames an error of Compile on the option that holds the pattern.
func BadOption(option, pattern string, err error) *plugin.OptionError {
	switch undefined, ok := errors.AsType[*UndefinedError](err); {
	case !ok:
		return plugin.BadOption(option, "%v", err).WithHint("the pattern is %s", pattern)
	case undefined.Closest != "":
		return plugin.BadOption(option, "%v", err).WithHint("did you mean %%{%s}?", undefined.Closest)
	}
	return plugin.BadOption(option, "%v", err).WithHint("define it in a file under patterns_dir, or in the grok filter's pattern_definitions")
}

// Compile expands and compiles a pattern.
func (l *Library) Compile(pattern string, o Options) (*Pattern, error) {
	x := expander{library: l, unnamed: o.Unnamed, inline: map[string]string{}}
	if err := x.expand(pattern); err != nil {
		return nil, err
	}
	re, err := regex.CompileWith(string(x.out), regex.Options{DotAll: true, Timeout: o.Timeout})
	if syntax, ok := errors.AsType[*regex.SyntaxError](err); ok {
		return nil, x.locate(syntax)
	} else if err != nil {
		return nil, err
	}
	captures, err := newCaptures(re.Names(), o)
	return &Pattern{re: re, captures: captures, keepEmpty: o.KeepEmpty}, err
}

// Regexp returns the expanded pattern.
func (p *Pattern) Regexp() *regex.Regexp { return p.re }

// Fields returns the fields that a match may set.
func (p *Pattern) Fields() []*event.Path {
	fields := make([]*event.Path, len(p.captures))
	for i, c := range p.captures {
		fields[i] = c.field
	}
	return fields
}
