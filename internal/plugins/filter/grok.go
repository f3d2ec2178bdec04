package filter

import (
	"errors"
	"time"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/transform/grok"
	"datastash/plugin"
)

type grokOptions struct {
	Match        plugin.Hash[*event.Path, []string] `opt:"match" doc:"Fields, each with a pattern or a list of patterns to try in turn."`
	BreakOnMatch bool                               `opt:"break_on_match" default:"true" doc:"Stop at the first pattern that matches. With false, all patterns and fields are tried."`
	NamedOnly    bool                               `opt:"named_captures_only" default:"true" doc:"With false, %{WORD} is stored too, under WORD."`
	KeepEmpty    bool                               `opt:"keep_empty_captures" doc:"Store empty text for an empty capture, and null for one that took no part."`
	Overwrite    []*event.Path                      `opt:"overwrite" doc:"Fields whose value a capture replaces. Any other field that has a value becomes an array."`
	Target       *event.Path                        `opt:"target" doc:"The field to put the captures beneath."`
	Definitions  plugin.Hash[string, string]        `opt:"pattern_definitions" doc:"Named patterns. They win over those in files and the built-in ones."`
	Dirs         []string                           `opt:"patterns_dir" doc:"Folders or files of named patterns: on each line a name, a space and the pattern."`
	Glob         string                             `opt:"patterns_files_glob" default:"*" doc:"Which files of those folders to read."`
	FailureTags  []string                           `opt:"tag_on_failure" default:"[\"_grokparsefailure\"]" doc:"Tags for an event that no pattern matches."`
	TimeoutMS    int                                `opt:"timeout_millis" default:"1000" min:"0" doc:"How long matching may take. 0 sets no limit."`
	TimeoutScope string                             `opt:"timeout_scope" default:"pattern" enum:"pattern,event" doc:"Whether the limit is for each pattern, or for all of them together."`
	TimeoutTag   string                             `opt:"tag_on_timeout" default:"_groktimeout" doc:"Tag for an event whose matching was given up."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "grok",
		Summary: "Picks fields out of text with named patterns.",
		Details: "A pattern is a Ruby regular expression in which `%{NAME}` stands for a named pattern, `%{NAME:field}` stores its text, " +
			"and `%{NAME:field:int}` or `:float` stores a number. `(?<field>...)` stores text too. " +
			"A pattern matches anywhere in the text, a dot matches a line break, and each element of an array is matched in turn.\n\n" +
			"Logstash's named patterns are built in, and `ecs_compatibility` picks the names of their fields. " +
			"The `NAGIOS` and `BACULA` patterns have legacy names only, `SFW2` has ECS names only, and the `ZEEK` patterns are absent.\n\n" +
			"Text that is not the number its type asks for is stored as text, with the tag `" + grok.TagConversion + "`. " +
			"A capture that its field cannot take, such as text for `@timestamp`, adds the tag `" + grok.TagStore + "`.\n\n" +
			"Matching takes time in step with the length of the text, even for a pattern such as `(a+)+$`, " +
			"unless the outcome hangs on a backreference, lookaround or atomic group. `timeout_millis` covers those.",
		Example: `grok { match => { "message" => "%{IP:client} %{WORD:method} %{NUMBER:bytes:int}" } }`,
	}, newGrok)
}

type grokFilter struct {
	grokOptions
	matchers   [][]*grok.Matcher // as in Match
	eventLimit time.Duration     // zero unless the patterns share one
	deadline   time.Time
}

func newGrok(env *plugin.Env, o grokOptions) (plugin.Filter, error) {
	patterns, err := plugin.Shared(env, func() ([][]*grok.Pattern, error) { return grokCompile(env, o) })
	if err != nil {
		return nil, err
	}
	f := &grokFilter{grokOptions: o, matchers: make([][]*grok.Matcher, len(patterns))}
	if o.TimeoutScope == "event" {
		f.eventLimit = time.Duration(o.TimeoutMS) * time.Millisecond
	}
	var traits plugin.FilterTraits
	for i, list := range patterns {
		traits.Reads = append(traits.Reads, o.Match[i].Key)
		for _, p := range list {
			f.matchers[i] = append(f.matchers[i], p.NewMatcher())
			traits.Handles = append(traits.Handles, p.Fields()...)
		}
	}
	traits.Replaces = o.Overwrite
	traits.Parser = &plugin.Parser{Sources: traits.Reads, Fields: append([]*event.Path{}, traits.Handles...), LogLine: true}
	return plugin.WithTraits(plugin.FilterFunc(f.filter), traits), nil
}

func grokCompile(env *plugin.Env, o grokOptions) ([][]*grok.Pattern, error) {
	library, err := grok.OpenLibrary(env, o.Dirs, o.Glob)
	if err != nil {
		return nil, err
	}
	for _, d := range o.Definitions {
		library.Define(d.Key, d.Value)
	}
	options := grok.Options{Unnamed: !o.NamedOnly, KeepEmpty: o.KeepEmpty, Overwrite: o.Overwrite, Target: o.Target, Timeout: regex.NoTimeout}
	if o.TimeoutMS > 0 {
		options.Timeout = time.Duration(o.TimeoutMS) * time.Millisecond
	}
	patterns := make([][]*grok.Pattern, len(o.Match))
	var problems []error
	for i, match := range o.Match {
		for _, text := range match.Value {
			p, err := library.Compile(text, options)
			if err != nil {
				problems = append(problems, grok.BadOption("match", text, err))
			}
			patterns[i] = append(patterns[i], p)
		}
	}
	return patterns, errors.Join(problems...)
}

func (f *grokFilter) filter(e *event.Event) {
	if f.eventLimit > 0 {
		f.deadline = time.Now().Add(f.eventLimit)
	}
	matched := false
	for i, source := range f.Match {
		found, err := f.matchValue(e, e.Get(source.Key), f.matchers[i])
		if err != nil {
			e.Fail(f.TimeoutTag)
			return
		}
		if matched = matched || found; matched && f.BreakOnMatch {
			break
		}
	}
	if !matched {
		e.Fail(f.FailureTags...)
	}
}

func (f *grokFilter) matchValue(e *event.Event, v event.Value, matchers []*grok.Matcher) (matched bool, err error) {
	if v.Kind() != event.KindArray {
		return f.matchText(e, e.Batch().Text(v), matchers)
	}
	for _, item := range v.Array() {
		found, err := f.matchText(e, e.Batch().Text(item), matchers)
		if err != nil {
			return false, err
		}
		matched = matched || found
	}
	return matched, nil
}

func (f *grokFilter) matchText(e *event.Event, text string, matchers []*grok.Matcher) (matched bool, err error) {
	for _, m := range matchers {
		if f.eventLimit > 0 {
			m.SetTimeout(max(time.Until(f.deadline), 1))
		}
		found, err := m.Apply(e, text)
		if err != nil || found && f.BreakOnMatch {
			return found, err
		}
		matched = matched || found
	}
	return matched, nil
}
