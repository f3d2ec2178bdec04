package config

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/config/yaml"
	"datastash/plugin"
)

// Component is one named entry of a section.
type Component struct {
	Name string
	Span diag.Span

	config   *Config
	own      []logstash.Entry
	settings []logstash.Entry // own over the defaults, and the environment over both
}

func (c *Config) component(e logstash.Entry, defaults []logstash.Entry) *Component {
	own := c.Mapping(e.Value, e.Name)
	component := &Component{Name: e.Name, Span: e.Span, config: c, own: own, settings: yaml.Overlay(slices.Clone(defaults), own...)}
	if variables, ok := yaml.Find(component.settings, "from_env"); ok {
		for _, v := range c.Mapping(variables.Value, "from_env") {
			component.fromEnv(v)
		}
	}
	return component
}

// fromEnv overrides an option, or with a name such as headers.Authorization
// one entry of it.
func (c *Component) fromEnv(e logstash.Entry) {
	variable := e.Value.Text
	outer, inner, nested := strings.Cut(e.Name, ".")
	written, ok := yaml.Find(c.settings, outer)
	siblings := written.Value.Entries
	if nested {
		written, ok = yaml.Find(siblings, inner)
	}
	if text, set := os.LookupEnv(variable); set {
		v := logstash.Value{Text: text, Span: e.Value.Span}
		if nested {
			v = logstash.Value{Kind: logstash.Hash, Span: v.Span, Entries: yaml.Overlay(slices.Clone(siblings), logstash.Entry{Name: inner, Span: e.Span, Value: v})}
		}
		c.settings = yaml.Overlay(c.settings, logstash.Entry{Name: outer, Span: e.Span, Value: v})
	} else if !ok || isEmpty(yaml.Typed(written.Value)) {
		c.config.Problems.Add(diag.Errorf(e.Value.Span, "the variable %s is not set, and %s has no value to fall back on", variable, e.Name).
			WithHint("set %s, or write a value for %s", variable, e.Name))
	}
}

func isEmpty(v logstash.Value) bool {
	switch v.Kind {
	case logstash.Bool:
		return v.Text == "false"
	case logstash.Number:
		return options.Literal(v).Float() == 0
	}
	return v.Kind == logstash.Null || v.Text == "" && len(v.Items)+len(v.Entries) == 0
}

// Option returns an option as it was written. One that is not given is null,
// and placed at the component's name.
func (c *Component) Option(name string) logstash.Value {
	if e, ok := yaml.Find(c.settings, name); ok {
		return e.Value
	}
	return logstash.Value{Kind: logstash.Null, Span: c.Span}
}

// Builder makes components of one kind.
type Builder struct {
	Kind  plugin.Kind
	Types []*plugin.Definition
}

// Build makes a component whose contract is T, or adds to the config's
// problems. shared points to structs of the options that all its types have.
func (b Builder) Build[T any](c *Component, shared ...any) (built T, ok bool) {
	definition := b.definition(c)
	if definition == nil {
		return built, false
	}
	own := definition.Options()
	targets := append([]any{own}, shared...)
	block := &logstash.Plugin{Name: definition.Name, NameSpan: c.Span, Options: b.settings(c, definition, options.Describe(targets...))}
	decoder := options.Decoder{Problems: &c.config.Problems}
	if !decoder.Decode(block, definition.Doc, targets...) {
		return built, false
	}
	value, err := definition.New(&plugin.Env{Log: slog.Default(), ID: c.Name}, own)
	if err != nil {
		decoder.Blame(block, err)
		return built, false
	}
	return value.(T), true
}

func (b Builder) role() string { return strings.TrimPrefix(string(b.Kind), "batch ") }

func (b Builder) definition(c *Component) *plugin.Definition {
	given := c.Option("type")
	var names []string
	for _, d := range b.Types {
		if names = append(names, d.Name); d.Name == given.Text {
			return d
		}
	}
	problem := diag.Errorf(given.Span, "there is no %s type %q", b.role(), given.Text)
	if given.Kind == logstash.Null {
		problem = diag.Errorf(c.Span, "the %s %s has no type", b.role(), c.Name)
		for _, e := range c.own {
			if _, near := diag.Closest(e.Name, []string{"type"}); near {
				c.config.Problems.Add(diag.Warnf(e.Span, "there is no option %q", e.Name).Suggest(e.Name, []string{"type"}))
			}
		}
	}
	c.config.Problems.Add(problem.WithHint("the types are %s", strings.Join(names, ", ")).Suggest(given.Text, names))
	return nil
}

// settings returns the options that the type knows, and reports the others.
func (b Builder) settings(c *Component, definition *plugin.Definition, declared []options.Option) (known []logstash.Entry) {
	names := []string{"type", "from_env"}
	for _, o := range declared {
		names = append(names, o.Name)
	}
	for _, e := range c.settings {
		i := slices.IndexFunc(declared, func(o options.Option) bool { return o.Name == e.Name || slices.Contains(o.Aliases, e.Name) })
		_, own := yaml.Find(c.own, e.Name)
		switch {
		case i >= 0:
			if e.Value = suit(e.Value, declared[i].Type()); e.Value.Kind != logstash.Null || declared[i].Type() == "value" {
				known = append(known, e)
			}
		case definition.Refused[e.Name] != "":
			known = append(known, e)
		case slices.Contains(names, e.Name), slices.Contains(definition.Ignored, e.Name):
		case own || !b.anyTypeHas(e.Name): // a default may be meant for another type
			what := fmt.Sprintf("the %s %s has no option %q", definition.Name, b.role(), e.Name)
			c.config.Problems.Add(unknown(e, what, names, c.settings, ""))
		}
	}
	return known
}

func (b Builder) anyTypeHas(option string) bool {
	return slices.ContainsFunc(b.Types, func(d *plugin.Definition) bool {
		return slices.ContainsFunc(options.Describe(d.Options()), func(o options.Option) bool { return o.Name == option })
	})
}

// suit reads a value as the option's type calls for.
func suit(v logstash.Value, optionType string) logstash.Value {
	switch {
	case v.Kind == logstash.Null:
		return v
	case optionType == "string", optionType == "array":
		return yaml.AsWritten(v)
	case optionType == "boolean" && v.Kind == logstash.String:
		if slices.Contains([]string{"true", "yes", "on", "false", "no", "off"}, strings.ToLower(v.Text)) {
			v.Kind = logstash.Bool // text from the environment
		}
	}
	return yaml.Typed(v)
}
