// Package plugin holds the contracts between datastash's runner and its
// inputs, filters, outputs and codecs, and the registry of them.
//
// A plugin declares each option once, as a tagged field of a struct. Decoding,
// checks, `datastash plugins NAME` and the reference in docs/ all read it:
//
//	opt:"name"      the option's name; add ",required" if it must be given
//	doc:"..."       one or two sentences
//	default:"..."   as a user would write it; text needs no quotes
//	enum:"a,b"      the only values allowed (of an array or hash: of its values)
//	min:"1" max:"9" bounds of a number
//	alias:"a,b"     former names that are still accepted
//
// A field is a string, bool, int, int64, float64, time.Duration (seconds, or
// text such as "250ms"), *event.Path, *event.Template, event.Value (anything),
// *Codec or encoding.TextUnmarshaler; a slice or Hash of those; or a pointer,
// which stays nil if the option is not given. Embedded structs add their
// options.
package plugin

import (
	"cmp"
	"fmt"
	"slices"
)

// Kind is the role of a plugin.
type Kind string

// The kinds of plugin.
const (
	KindInput  Kind = "input"
	KindFilter Kind = "filter"
	KindOutput Kind = "output"
	KindCodec  Kind = "codec"
)

// Doc names and describes a plugin.
type Doc struct {
	Name    string
	Summary string // one sentence
	Details string // optional Markdown
	Example string // one use of the plugin, which a test loads
	// Ignored are options that only tune Logstash's internals. They are
	// accepted and have no effect.
	Ignored []string
	// Refused maps options that cannot be honoured to what to do instead.
	Refused map[string]string
	// UsesHost is set for a filter that starts a program or reads the environment. A worker refuses it in a job.
	UsesHost bool
}

// Definition is a registered plugin.
type Definition struct {
	Doc
	Kind Kind
	// Options returns a pointer to a new option struct.
	Options func() any
	// New takes such a pointer, filled in, and returns the contract of Kind.
	New func(env *Env, options any) (any, error)
}

var registry []*Definition

// Register adds a plugin whose contract is T. Call it, or one of the four
// functions below, from an init function. A constructor only checks and
// prepares: it also runs under -t, so it opens no connection and writes no file.
func Register[O, T any](kind Kind, doc Doc, build func(*Env, O) (T, error)) {
	if Lookup(kind, doc.Name) != nil {
		panic(fmt.Sprintf("the %s %q is registered twice", kind, doc.Name))
	}
	registry = append(registry, &Definition{
		Doc:     doc,
		Kind:    kind,
		Options: func() any { return new(O) },
		New:     func(env *Env, options any) (any, error) { return build(env, *options.(*O)) },
	})
}

// RegisterInput adds an input.
func RegisterInput[O any](doc Doc, build func(*Env, O) (Input, error)) {
	Register(KindInput, doc, build)
}

// RegisterFilter adds a filter. build is called for each worker, with options
// of its own; see Shared.
func RegisterFilter[O any](doc Doc, build func(*Env, O) (Filter, error)) {
	Register(KindFilter, doc, build)
}

// RegisterOutput adds an output.
func RegisterOutput[O any](doc Doc, build func(*Env, O) (Output, error)) {
	Register(KindOutput, doc, build)
}

// RegisterCodec adds a codec.
func RegisterCodec[O any](doc Doc, build func(*Env, O) (*Codec, error)) {
	Register(KindCodec, doc, build)
}

// Lookup returns a plugin, or nil.
func Lookup(kind Kind, name string) *Definition {
	for _, d := range registry {
		if d.Kind == kind && d.Name == name {
			return d
		}
	}
	return nil
}

// All returns the plugins of one kind, sorted by name.
func All(kind Kind) []*Definition {
	all := slices.DeleteFunc(slices.Clone(registry), func(d *Definition) bool { return d.Kind != kind })
	slices.SortFunc(all, func(a, b *Definition) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Hash is an option of keys and values, in written order. K is string,
// *event.Path or *event.Template. If V is a slice, a repeated key collects
// its values.
type Hash[K, V any] []Pair[K, V]

// Pair is one entry of a Hash.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// OptionError is a constructor's complaint about one option. The user sees it
// with a caret under that option. Join several with errors.Join.
type OptionError struct {
	Option, Message, Hint string
	// Line, from 1, and the byte offset Column in it move the caret into the option's text.
	Line, Column int
}

// BadOption makes an OptionError.
func BadOption(option, format string, args ...any) *OptionError {
	return &OptionError{Option: option, Message: fmt.Sprintf(format, args...)}
}

// WithHint says how to mend the option.
func (e *OptionError) WithHint(format string, args ...any) *OptionError {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *OptionError) Error() string { return e.Message }
