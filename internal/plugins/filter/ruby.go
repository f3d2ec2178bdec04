package filter

import (
	"errors"
	"time"

	"datastash/event"
	"datastash/internal/connector/rubyhost"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// RubyHostOptions are those of each filter that runs Ruby code.
type RubyHostOptions struct {
	CodeTimeout time.Duration `opt:"code_timeout" default:"30" doc:"The longest that the code may run for one event, which is then rejected."`
}

type rubyOptions struct {
	Code        *string                          `opt:"code" doc:"Ruby code to run for each event."`
	Init        string                           `opt:"init" doc:"Ruby code to run before the first event, once in each Ruby process."`
	Path        string                           `opt:"path" doc:"A file that defines filter(event), and optionally register(params), instead of code."`
	Params      plugin.Hash[string, event.Value] `opt:"script_params" doc:"The hash that register gets."`
	Tag         string                           `opt:"tag_on_exception" default:"_rubyexception" doc:"The tag for an event on which the code raises."`
	TagsMessage bool                             `opt:"tag_with_exception_message" default:"false" doc:"Also add a tag with the exception's message."`
	RubyHostOptions
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		UsesHost: true,
		Name:     "ruby",
		Summary:  "Runs Ruby code on each event, with Logstash's Event API.",
		Details:  "It needs Ruby 3.1 or later, on `PATH` or in `DATASTASH_RUBY`. [Ruby](../ruby.md) describes the API, state and failures.",
		Example:  `ruby { code => "event.set('total', event.get('Price').to_f * event.get('Count').to_i)" }`,
	}, func(env *plugin.Env, o rubyOptions) (plugin.Filter, error) {
		return newRubyFilter(env, o.newProgram)
	})
}

// newRubyFilter returns a worker's copy of a program, which only the first call builds.
func newRubyFilter(env *plugin.Env, build func() (*rubyhost.Program, error)) (plugin.Filter, error) {
	program, err := plugin.Shared(env, func() (*rubyhost.Program, error) {
		program, err := build()
		if err != nil {
			return nil, err
		}
		return program, program.Register(env)
	})
	if err != nil {
		return nil, err
	}
	return program.NewFilter(), nil
}

func (o rubyOptions) newProgram() (program *rubyhost.Program, err error) {
	program = &rubyhost.Program{Timeout: o.CodeTimeout, Tag: o.Tag, TagsMessage: o.TagsMessage}
	initSource := rubyhost.Source{Option: "init", Text: o.Init}
	switch {
	case (o.Code == nil) == (o.Path == ""):
		return nil, errors.New("give either code or path")
	case o.Code != nil:
		program.Definition = rubyhost.Definition{Kind: rubyhost.KindInline, Code: *o.Code, Init: o.Init}
		program.Usage, err = rubyhost.Analyze(initSource, rubyhost.Source{Option: "code", Text: *o.Code, Parameters: "event, &new_event_block"})
		return program, err
	}
	script, err := charset.ReadFile(o.Path)
	if err != nil {
		return nil, plugin.BadOption("path", "%v", err)
	}
	var params event.Object
	for _, pair := range o.Params {
		params.Put(event.KeyOf(pair.Key), pair.Value)
	}
	program.Definition = rubyhost.Definition{Kind: rubyhost.KindScript, Init: o.Init, Path: o.Path, Script: script, ScriptParams: params.AppendJSON(nil)}
	program.Usage, err = rubyhost.Analyze(initSource, rubyhost.Source{Option: "path", Text: script, Path: o.Path})
	return program, err
}
