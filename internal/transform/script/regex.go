package script

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"datastash/internal/base/regex"
)

// newRegexModule has Python's functions, over the Ruby syntax that all filters use.
func newRegexModule() *starlarkstruct.Module {
	patterns := Cached(regex.Compile)
	members := starlark.StringDict{
		"sub": regexSub(patterns),
		"escape": Func("re.escape", func(args Args) (starlark.Value, error) {
			var text string
			err := args.Unpack("text", &text)
			return starlark.String(regex.Quote(text)), err
		}),
	}
	for name, call := range map[string]func(*regex.Regexp, string) (starlark.Value, error){
		"search": regexSearch, "match": regexMatch, "findall": regexFindAll, "split": regexSplit,
	} {
		members[name] = Func("re."+name, func(args Args) (starlark.Value, error) {
			var pattern, text string
			if err := args.Unpack("pattern", &pattern, "text", &text); err != nil {
				return nil, err
			}
			r, err := patterns(pattern)
			if err != nil {
				return nil, err
			}
			return call(r, text)
		})
	}
	return &starlarkstruct.Module{Name: "re", Members: members}
}

func regexSub(patterns func(string) (*regex.Regexp, error)) *starlark.Builtin {
	byPattern := Cached(func(pattern string) (func(string) (*regex.Replacer, error), error) {
		r, err := patterns(pattern)
		return Cached(func(replacement string) (*regex.Replacer, error) { return r.Replacer(replacement), nil }), err
	})
	return Func("re.sub", func(args Args) (starlark.Value, error) {
		var pattern, replacement, text string
		if err := args.Unpack("pattern", &pattern, "replacement", &replacement, "text", &text); err != nil {
			return nil, err
		}
		replacers, err := byPattern(pattern)
		if err != nil {
			return nil, err
		}
		replacer, _ := replacers(replacement)
		out, changed, err := replacer.Append(nil, text)
		if !changed {
			return starlark.String(text), err
		}
		return starlark.String(out), nil
	})
}

func regexSearch(r *regex.Regexp, text string) (starlark.Value, error) {
	spans, err := r.Find(nil, text, 0)
	if len(spans) == 0 {
		return starlark.None, err
	}
	return &match{r.Names(), text, spans}, nil
}

func regexMatch(r *regex.Regexp, text string) (starlark.Value, error) {
	found, err := regexSearch(r, text)
	if m, ok := found.(*match); ok && m.spans[0] > 0 {
		return starlark.None, nil
	}
	return found, err
}

func regexFindAll(r *regex.Regexp, text string) (starlark.Value, error) {
	var all []starlark.Value
	err := eachMatch(r, text, func(m *match) {
		if len(m.names) > 2 {
			all = append(all, m.groups())
		} else {
			all = append(all, m.group(len(m.names)-1))
		}
	})
	return starlark.NewList(all), err
}

func regexSplit(r *regex.Regexp, text string) (starlark.Value, error) {
	var parts []starlark.Value
	start := 0
	err := eachMatch(r, text, func(m *match) {
		parts = append(append(parts, starlark.String(text[start:m.spans[0]])), m.groups()...)
		start = m.spans[1]
	})
	return starlark.NewList(append(parts, starlark.String(text[start:]))), err
}

func eachMatch(r *regex.Regexp, text string, visit func(*match)) (err error) {
	m := &match{names: r.Names(), text: text}
	for from := 0; from <= len(text); {
		if m.spans, err = r.Find(m.spans, text, from); len(m.spans) == 0 {
			break
		}
		visit(m)
		if from = m.spans[1]; from == m.spans[0] {
			_, size := utf8.DecodeRuneInString(text[from:])
			from += max(size, 1)
		}
	}
	return err
}

// match is what re.search finds: m[1], m["name"], m.group(1), m.groups() and m.groupdict().
type match struct {
	names []string
	text  string
	spans []int
}

func (m *match) String() string        { return fmt.Sprintf("<match %v>", m.group(0)) }
func (m *match) Type() string          { return "match" }
func (m *match) Freeze()               {}
func (m *match) Truth() starlark.Bool  { return true }
func (m *match) Hash() (uint32, error) { return 0, errors.New("unhashable type: match") }
func (m *match) AttrNames() []string   { return []string{"group", "groupdict", "groups"} }

func (m *match) Attr(name string) (starlark.Value, error) {
	switch name {
	case "group":
		return Func(name, func(args Args) (starlark.Value, error) {
			var key starlark.Value = starlark.MakeInt(0)
			if err := args.Unpack("group?", &key); err != nil {
				return nil, err
			}
			if v, found, _ := m.Get(key); found {
				return v, nil
			}
			return nil, fmt.Errorf("the pattern has no group %v", key)
		}), nil
	case "groups":
		return Func(name, func(args Args) (starlark.Value, error) { return m.groups(), args.Unpack() }), nil
	case "groupdict":
		return Func(name, func(args Args) (starlark.Value, error) { return m.named(), args.Unpack() }), nil
	}
	return nil, nil
}

func (m *match) Get(key starlark.Value) (v starlark.Value, found bool, err error) {
	if n, err := starlark.AsInt32(key); err == nil && n >= 0 && n < len(m.names) {
		return m.group(n), true, nil
	}
	return m.named().Get(key)
}

func (m *match) group(n int) starlark.Value {
	if m.spans[2*n] < 0 {
		return starlark.None
	}
	return starlark.String(m.text[m.spans[2*n]:m.spans[2*n+1]])
}

func (m *match) groups() (all starlark.Tuple) {
	for n := 1; n < len(m.names); n++ {
		all = append(all, m.group(n))
	}
	return all
}

// named gives each name the last of its groups that took part.
func (m *match) named() *starlark.Dict {
	dict := new(starlark.Dict)
	for n, name := range m.names {
		if _, seen, _ := dict.Get(starlark.String(name)); name != "" && (!seen || m.spans[2*n] >= 0) {
			_ = dict.SetKey(starlark.String(name), m.group(n)) // a new dict takes any string
		}
	}
	return dict
}
