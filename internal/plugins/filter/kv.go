package filter

import (
	"errors"
	"slices"
	"time"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/transform/kv"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type kvOptions struct {
	Source          *event.Path                      `opt:"source" default:"message" doc:"Field to read: text, or an array of text."`
	Target          *event.Path                      `opt:"target" doc:"Field to replace with the pairs. By default they go to the top level."`
	FieldSplit      *string                          `opt:"field_split" doc:"Characters that separate pairs, as in a regular expression's class. By default a space."`
	ValueSplit      *string                          `opt:"value_split" default:"=" doc:"Characters that separate a key from its value, likewise."`
	FieldPattern    *string                          `opt:"field_split_pattern" doc:"A regular expression in place of field_split."`
	ValuePattern    *string                          `opt:"value_split_pattern" doc:"A regular expression in place of value_split."`
	Whitespace      string                           `opt:"whitespace" default:"lenient" enum:"lenient,strict" doc:"With lenient, spaces may surround the value splitter."`
	Brackets        bool                             `opt:"include_brackets" default:"true" doc:"Let (), [] and <> enclose a value, as quotes do."`
	TrimKey         *string                          `opt:"trim_key" doc:"Characters to remove from both ends of keys."`
	TrimValue       *string                          `opt:"trim_value" doc:"Characters to remove from both ends of values."`
	RemoveCharKey   *string                          `opt:"remove_char_key" doc:"Characters to remove throughout keys."`
	RemoveCharValue *string                          `opt:"remove_char_value" doc:"Characters to remove throughout values."`
	TransformKey    string                           `opt:"transform_key" enum:"lowercase,uppercase,capitalize" doc:"Changes the case of keys."`
	TransformValue  string                           `opt:"transform_value" enum:"lowercase,uppercase,capitalize" doc:"Changes the case of values."`
	Include         []*event.Template                `opt:"include_keys" doc:"The only keys to keep."`
	Exclude         []*event.Template                `opt:"exclude_keys" doc:"Keys to leave out."`
	Prefix          *event.Template                  `opt:"prefix" doc:"Text to put before each key."`
	Defaults        plugin.Hash[string, event.Value] `opt:"default_keys" doc:"Values for keys that are not found."`
	AllowDuplicates bool                             `opt:"allow_duplicate_values" default:"true" doc:"If false, a pair that was already seen is left out."`
	AllowEmpty      bool                             `opt:"allow_empty_values" doc:"Keep keys whose value is empty."`
	Recursive       bool                             `opt:"recursive" doc:"Turn a value that holds pairs into a hash."`
	FailureTags     []string                         `opt:"tag_on_failure" default:"_kv_filter_error" doc:"Tags for an event whose pairs cannot be stored."`
	TimeoutTag      string                           `opt:"tag_on_timeout" default:"_kv_filter_timeout" doc:"Tag for an event on which a pattern takes too long."`
	TimeoutMillis   int                              `opt:"timeout_millis" default:"1000" min:"0" max:"86400000" doc:"How long one search for a pattern may take; 0 is any time."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "kv",
		Summary: "Reads key=value pairs.",
		Details: "Values stay text, and a repeated key collects an array. A backslash protects the next character, " +
			"and both stay. Keys are taken literally, so `a[0]` is one name. " +
			"If nothing is found, the common options do not apply.",
		Example: `kv { source => "query" field_split => "&?" target => "parameters" }`,
		Refused: map[string]string{"trim": "use trim_value", "trimkey": "use trim_key"},
	}, newKV)
}

type kvFilter struct {
	kvOptions
	scanner              *kv.Scanner
	keyEdits, valueEdits []stringEdit
	defaults             []event.Field
	included, excluded   kvKeySet
	// prefix is the prefix option's text for the current event.
	prefix string
	// pairs is a stack: recursion adds the pairs of a value above those of its text.
	pairs []kv.Pair
}

func newKV(_ *plugin.Env, o kvOptions) (plugin.Filter, error) {
	if o.FieldSplit == nil {
		o.FieldSplit = new(" ")
	}
	c := kvCompiler{timeout: time.Duration(o.TimeoutMillis) * time.Millisecond}
	if c.timeout == 0 {
		c.timeout = regex.NoTimeout
	}
	syntax := kv.Syntax{
		Field:   c.splitter("field_split", o.FieldSplit, o.FieldPattern),
		Value:   c.splitter("value_split", o.ValueSplit, o.ValuePattern),
		Lenient: o.Whitespace == "lenient", Brackets: o.Brackets,
	}
	f := &kvFilter{
		kvOptions:  o,
		included:   newKVKeySet(o.Include),
		excluded:   newKVKeySet(o.Exclude),
		keyEdits:   c.edits("key", o.TrimKey, o.RemoveCharKey, o.TransformKey),
		valueEdits: c.edits("value", o.TrimValue, o.RemoveCharValue, o.TransformValue),
	}
	if c.problems != nil {
		return nil, errors.Join(c.problems...)
	}
	f.scanner = kv.NewScanner(syntax)
	for _, pair := range o.Defaults {
		f.defaults = append(f.defaults, event.Field{Key: event.KeyOf(pair.Key), Value: pair.Value})
	}
	traits := plugin.FilterTraits{Parser: &plugin.Parser{Sources: []*event.Path{o.Source}, Target: o.Target, LogLine: true}}
	filled := func(t *event.Template) bool { return t != nil && !t.Static() }
	if !filled(o.Prefix) && !slices.ContainsFunc(slices.Concat(o.Include, o.Exclude), filled) {
		traits.Reads = []*event.Path{o.Source}
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		if err := f.apply(e); errors.Is(err, regex.ErrTimeout) {
			e.Fail(o.TimeoutTag)
		} else if err != nil {
			e.Fail(o.FailureTags...)
		}
	}), traits), nil
}

// kvCompiler compiles options and collects their problems.
type kvCompiler struct {
	timeout  time.Duration
	problems []error
}

func (c *kvCompiler) check(option, value string, err error) {
	if value == "" {
		c.problems = append(c.problems, plugin.BadOption(option, "%s must not be empty", option))
	} else if err != nil {
		c.problems = append(c.problems, plugin.BadOption(option, "%s: %v", option, err))
	}
}

func (c *kvCompiler) class(option string, contents *string) *kv.Class {
	if contents == nil {
		return nil
	}
	class, err := kv.NewClass(*contents)
	c.check(option, *contents, err)
	return class
}

func (c *kvCompiler) splitter(option string, class, pattern *string) kv.Splitter {
	if pattern == nil {
		return kv.Splitter{Class: c.class(option, class)}
	}
	re, err := regex.CompileWith(*pattern, regex.Options{Timeout: c.timeout})
	c.check(option+"_pattern", *pattern, err)
	return kv.Splitter{Pattern: re}
}

func (c *kvCompiler) edits(of string, trim, remove *string, transform string) (edits []stringEdit) {
	if class := c.class("trim_"+of, trim); class != nil {
		edits = append(edits, func(_ *event.Batch, s string) string { return class.Trim(s) })
	}
	if class := c.class("remove_char_"+of, remove); class != nil {
		remover := class.Remover()
		edits = append(edits, func(b *event.Batch, s string) string {
			if out, changed, _ := remover.Append(b.Buffer(len(s)), s); changed { // a class cannot time out
				return b.Keep(out)
			}
			return s
		})
	}
	switch transform {
	case "lowercase":
		edits = append(edits, appendingEdit(rubycompat.AppendLower))
	case "uppercase":
		edits = append(edits, appendingEdit(rubycompat.AppendUpper))
	case "capitalize":
		edits = append(edits, appendingEdit(rubycompat.AppendCapitalized))
	}
	return edits
}

func (f *kvFilter) apply(e *event.Event) error {
	b := e.Batch()
	f.included.render(e)
	f.excluded.render(e)
	if f.Prefix != nil {
		f.prefix = f.Prefix.Text(e)
	}
	collector, err := f.parse(b, b.Items(e.Get(f.Source)), 0)
	if err != nil {
		return err
	}
	for _, field := range f.defaults {
		if collector.Lookup(field.Key) == nil {
			collector.Add(field.Key, b.Clone(field.Value))
		}
	}
	found := collector.Object
	switch {
	case len(found.Fields) == 0:
		e.Skip()
	case f.Target == nil:
		e.Absorb(found)
	default:
		return e.Set(f.Target, event.Hash(found))
	}
	return nil
}

var errKVDepth = errors.New("the pairs are nested too deeply")

func (f *kvFilter) parse(b *event.Batch, sources []event.Value, depth int) (found kv.Collector, err error) {
	if depth >= event.MaxDepth {
		return found, errKVDepth
	}
	base := len(f.pairs)
	defer func() { f.pairs = f.pairs[:base] }()
	for _, source := range sources {
		s, _ := source.Str()
		if f.pairs, err = f.scanner.Append(f.pairs, s); err != nil {
			return found, err
		}
	}
	found = kv.Collector{Object: b.NewObject(len(f.pairs) - base + len(f.defaults)), SkipDuplicates: !f.AllowDuplicates}
	for _, pair := range f.pairs[base:] {
		if pair.Value == "" && !f.AllowEmpty {
			continue
		}
		key, isIncluded := f.makeKey(b, pair.Key)
		if !isIncluded {
			continue
		}
		for _, edit := range f.valueEdits {
			pair.Value = edit(b, pair.Value)
		}
		v := event.String(pair.Value)
		if f.Recursive {
			inner, err := f.parse(b, b.Items(v), depth+1)
			if err != nil {
				return found, err
			} else if len(inner.Object.Fields) > 0 {
				v = event.Hash(inner.Object)
			}
		}
		found.Add(key, v)
	}
	return found, nil
}

func (f *kvFilter) makeKey(b *event.Batch, name string) (key event.Key, isIncluded bool) {
	for _, edit := range f.keyEdits {
		name = edit(b, name)
	}
	if len(f.Include) > 0 && !f.included.contains(name) || f.excluded.contains(name) {
		return key, false
	}
	if f.Prefix != nil {
		return b.Key(b.Keep(append(append(b.Buffer(64), f.prefix...), name...))), true
	}
	return b.Key(name), true
}

// kvKeySet is include_keys or exclude_keys.
type kvKeySet struct {
	static    map[string]bool
	templates []*event.Template
	// rendered holds the templates' texts for the current event.
	rendered []string
}

func newKVKeySet(templates []*event.Template) kvKeySet {
	set := kvKeySet{static: map[string]bool{}}
	for _, t := range templates {
		if t.Static() {
			set.static[t.Text(new(event.Batch).NewEvent())] = true
		} else {
			set.templates = append(set.templates, t)
		}
	}
	return set
}

func (s *kvKeySet) render(e *event.Event) {
	s.rendered = s.rendered[:0]
	for _, t := range s.templates {
		s.rendered = append(s.rendered, t.Text(e))
	}
}

func (s *kvKeySet) contains(name string) bool {
	return s.static[name] || slices.Contains(s.rendered, name)
}
