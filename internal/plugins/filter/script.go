package filter

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"go.starlark.net/starlark"

	"datastash/event"
	"datastash/internal/storage/charset"
	"datastash/internal/transform/script"
	"datastash/plugin"
)

type scriptOptions struct {
	Code     *string                          `opt:"code" doc:"The script: statements that use event, or a function filter(event)."`
	Path     string                           `opt:"path" doc:"A file that holds the script, instead of code."`
	Init     string                           `opt:"init" doc:"A script that runs once, before the first event. The main script can use what it defines."`
	Params   plugin.Hash[string, event.Value] `opt:"script_params" doc:"Values that the script finds in params."`
	MaxSteps int                              `opt:"max_steps" default:"10000000" min:"1" doc:"The most steps for one event. A call, or a turn of a loop, takes ten."`
	Tag      string                           `opt:"tag_on_exception" default:"_scriptexception" doc:"The tag for an event on which the script fails."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "script",
		Summary: "Changes, drops or copies events with a script in Starlark, a dialect of Python.",
		Details: "A script reaches no file, network or program. If it fails, the event is tagged and the log names the " +
			"script's line; a row of a CSV file, or an event that still holds a field that the script sets or removes, is set aside instead. [Scripts](../scripts.md) lists what a script can use.",
		Example: `script { code => 'event["total"] = float(event["Price"]) * int(event["Count"])' }`,
	}, newScript)
}

type scriptFilter struct {
	script   *script.Instance
	function starlark.Value
	// stateful scripts can keep values, so they get copies, and all events in order.
	stateful  bool
	tag       string
	env       *plugin.Env
	traits    plugin.FilterTraits
	logged    map[int]bool // the lines whose failure has been shown
	templates func(string) (*event.Template, error)
	events    []*scriptEvent // of the current call: the event, then its clones
	args      starlark.Tuple
}

func newScript(env *plugin.Env, o scriptOptions) (plugin.Filter, error) {
	params, state := new(starlark.Dict), new(starlark.Dict)
	for _, p := range o.Params {
		_ = params.SetKey(starlark.String(p.Key), script.FromValue(p.Value)) // a new dict takes any string
	}
	s := script.Script{
		Name: "init", Text: script.Dedent(o.Init), MaxSteps: uint64(o.MaxSteps), Log: env.Log,
		Given: starlark.StringDict{"params": params, "state": state},
	}
	setup, err := script.Load(s)
	if err != nil {
		return nil, scriptFault("init", err)
	}
	maps.Copy(s.Given, setup.Globals)

	s.Function, s.Parameter = "filter", "event"
	option := "code"
	switch {
	case (o.Code == nil) == (o.Path == ""):
		return nil, errors.New("give either code or path")
	case o.Code != nil:
		s.Name, s.Text = option, script.Dedent(*o.Code)
	default:
		option, s.Name = "path", o.Path
		if s.Text, err = plugin.Shared(env, func() (string, error) { return charset.ReadFile(o.Path) }); err != nil {
			return nil, plugin.BadOption(option, "%v", err)
		}
	}
	if strings.TrimSpace(s.Text) == "" { // a mask that was lost must not pass for one that ran
		return nil, plugin.BadOption(option, "the script is empty")
	}
	main, err := script.Load(s)
	if err != nil {
		return nil, scriptFault(option, err)
	}
	if f, ok := main.Globals["filter"].(*starlark.Function); !ok || f.NumParams() == 0 {
		return nil, plugin.BadOption(option, "filter must take the event").WithHint("write def filter(event):")
	}
	f := &scriptFilter{
		script: main, function: main.Globals["filter"], stateful: setup.Uses("state") || main.Uses("state"),
		tag: o.Tag, env: env, logged: map[int]bool{}, templates: script.Cached(event.ParseTemplate), args: make(starlark.Tuple, 1),
	}
	f.traits = plugin.FilterTraits{Ordered: f.stateful, Effects: f.stateful, Stateful: f.stateful}
	addScriptWrites(&f.traits, setup.Writes)
	addScriptWrites(&f.traits, main.Writes)
	if !f.stateful { // anything left behind would differ from worker to worker
		s.Given.Freeze()
		main.Globals.Freeze()
	}
	return f, nil
}

// scriptFault points into a script's file, or else at the option that holds it.
func scriptFault(option string, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []error
		for _, err := range joined.Unwrap() {
			all = append(all, scriptFault(option, err))
		}
		return errors.Join(all...)
	}
	fault, ok := errors.AsType[*script.Error](err)
	switch {
	case !ok:
		return plugin.BadOption(option, "%v", err)
	case option == "path":
		return fault.Problem()
	}
	return plugin.BadOption(option, "line %d of %s: %s", fault.Line, fault.Script, fault.Message).WithHint("%s", fault.Hint)
}

func addScriptWrites(traits *plugin.FilterTraits, writes script.Writes) {
	for _, name := range writes.Assigned {
		traits.Assigns = append(traits.Assigns, event.ParsePath(name))
	}
	for _, name := range writes.Converted {
		traits.Handles = append(traits.Handles, event.ParsePath(name))
	}
	for _, name := range writes.Removed {
		traits.Removes = append(traits.Removes, event.ParsePath(name))
	}
	if writes.Computed {
		traits.OverwritesAny, traits.RemovesAny = true, true
	}
}

func (f *scriptFilter) Traits() plugin.FilterTraits { return f.traits }

func (f *scriptFilter) Filter(b *event.Batch) {
	for _, e := range b.Events {
		f.events = append(f.events[:0], &scriptEvent{e: e, filter: f})
		err := f.run()
		for i, h := range f.events {
			if err == nil && h.cancelled || err != nil && i > 0 {
				h.e.Drop()
			}
			h.e = nil
		}
		if err != nil {
			f.fail(e, err)
		}
	}
}

func (f *scriptFilter) run() error {
	f.args[0] = f.events[0]
	result, err := f.script.Call(f.function, f.args)
	if err != nil || result == starlark.None {
		return err
	}
	list, ok := result.(*starlark.List)
	if !ok {
		list = starlark.NewList([]starlark.Value{result})
	}
	for item := range list.Elements() {
		h, ok := item.(*scriptEvent)
		if !ok || h.e == nil {
			return fmt.Errorf("filter returned a %s; return nothing, the event, or a list of it and its clones", item.Type())
		}
		h.returned = true
	}
	for _, h := range f.events {
		h.cancelled = h.cancelled || !h.returned
	}
	return nil
}

func (f *scriptFilter) fail(e *event.Event, err error) {
	line := 0
	if fault, ok := errors.AsType[*script.Error](err); ok {
		if line = fault.Line; strings.Contains(fault.Message, "frozen") {
			fault.Hint = "change a copy from event.get and set it again; keep values between events in state"
		}
	}
	if !f.logged[line] {
		f.logged[line] = true
		f.env.Log.Warn("the script failed: " + f.env.Redact(e, err.Error()))
	}
	if e.Batch().Table { // the script may have stopped before it masked a column
		e.Reject(f.tag, fmt.Errorf("script: %w", err))
	} else {
		e.Fail(f.tag)
	}
}
