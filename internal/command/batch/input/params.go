package input

import (
	"fmt"
	"maps"
	"slices"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

// declared is the option params.
type declared struct {
	Params plugin.Hash[string, event.Value] `opt:"params" doc:"The placeholders, each with its default. A reader's selector overrides them by name, and a NULL skips the read."`
}

func (d declared) names() []string {
	names := make([]string, len(d.Params))
	for i, p := range d.Params {
		names[i] = p.Key
	}
	return names
}

// check complains of a placeholder in an option that params lacks.
func (d declared) check(option string, t pycompat.Template) error {
	for _, name := range t.Names() {
		if slices.Contains(d.names(), name) {
			continue
		}
		bad := plugin.BadOption(option, "%s has the placeholder {%s}, which params does not declare", option, name)
		if near, ok := diag.Closest(name, d.names()); ok {
			return bad.WithHint("did you mean %q?", near)
		}
		return bad.WithHint("add params: {%s: null}, or a default in place of null", name)
	}
	return nil
}

// values lays a selector's row over the defaults. It reports false if any is NULL.
func (d declared) values(given role.Params) (role.Params, bool) {
	values := make(role.Params, len(d.Params))
	for _, p := range d.Params {
		v, ok := given[p.Key]
		if !ok {
			v = p.Value
		}
		if values[p.Key] = v; v.IsNull() {
			return nil, false
		}
	}
	return values, true
}

// describe shows the placeholders that a selector's row fills. It leaves out the
// defaults, which may be secrets.
func (d declared) describe(given role.Params) string {
	shown := maps.Clone(given)
	maps.DeleteFunc(shown, func(name string, _ event.Value) bool { return !slices.Contains(d.names(), name) })
	return fmt.Sprint(shown)
}
