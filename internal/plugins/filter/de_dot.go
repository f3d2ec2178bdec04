package filter

import (
	"errors"
	"slices"
	"strings"

	"datastash/event"
	"datastash/plugin"
)

type deDotOptions struct {
	Fields    []*event.Path `opt:"fields" doc:"Fields to rename. By default all top-level fields."`
	Separator string        `opt:"separator" default:"_" doc:"What replaces each dot."`
	Nested    bool          `opt:"nested" doc:"Make a.b the field [a][b] instead."`
	Recursive bool          `opt:"recursive" doc:"Also rename the fields of the hashes beneath those fields."`
}

const (
	deDotFailureTag = "_dedotfailure"
	// deDotMaxFormerNames bounds the spellings that are tracked for one hidden field.
	deDotMaxFormerNames = 32
)

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "de_dot",
		Summary: "Renames fields whose names have dots.",
		Details: "A field keeps its name if the new name holds another value, and the event gets the tag `" + deDotFailureTag + "`. " +
			"With `nested` and no `fields`, a config that hides any field has all dotted fields redacted in the raw text; list `fields` to avoid that.",
		Example: `de_dot { nested => true }`,
	}, newDeDot)
}

type deDotFilter struct{ deDotOptions }

func newDeDot(_ *plugin.Env, o deDotOptions) (plugin.Filter, error) {
	if !o.Nested && (o.Separator == "" || strings.Contains(o.Separator, ".")) {
		return nil, plugin.BadOption("separator", "separator must not be empty or contain a dot")
	}
	f := &deDotFilter{o}
	var traits plugin.FilterTraits
	var problems []error
	for _, field := range o.Fields {
		problems = append(problems, field.Err())
		if renamed := event.PathOf(f.replaceDots(field.Names())...); !samePath(field, renamed) {
			traits.Renames = append(traits.Renames, [2]*event.Path{field, renamed})
			traits.Handles = append(traits.Handles, field, renamed)
		}
	}
	if o.Fields == nil || o.Recursive {
		traits.FormerNames = f.listFormerNames
	}
	return plugin.WithTraits(plugin.FilterFunc(f.filter), traits), errors.Join(problems...)
}

func (f *deDotFilter) filter(e *event.Event) {
	if f.Fields == nil {
		f.renameChildren(e, nil, &e.Object)
	}
	for _, field := range f.Fields {
		f.renameField(e, field.Names(), 0)
	}
}

func (f *deDotFilter) renameChildren(e *event.Event, parent []string, object *event.Object) {
	var names []string
	for _, field := range object.Fields {
		if strings.Contains(field.Key.String(), ".") || f.Recursive && field.Value.Object() != nil {
			names = append(names, field.Key.String())
		}
	}
	for _, name := range names {
		f.renameField(e, append(slices.Clip(parent), name), len(parent))
	}
}

// renameField replaces the dots in names[firstIndex:].
func (f *deDotFilter) renameField(e *event.Event, names []string, firstIndex int) {
	source := event.PathOf(names...)
	if e.Find(source) == nil {
		return
	}
	if object := e.Get(source).Object(); f.Recursive && object != nil {
		f.renameChildren(e, names, object)
	}
	target := event.PathOf(slices.Concat(names[:firstIndex], f.replaceDots(names[firstIndex:]))...)
	if samePath(source, target) {
		return
	}
	value, existing := e.Get(source), e.Find(target)
	if existing != nil && !event.Equal(*existing, value) || e.Set(target, value) != nil {
		e.Fail(deDotFailureTag)
		return
	}
	e.Remove(source)
}

func (f *deDotFilter) replaceDots(names []string) (replaced []string) {
	for _, name := range names {
		if f.Nested {
			replaced = append(replaced, strings.Split(name, ".")...)
		} else {
			replaced = append(replaced, strings.ReplaceAll(name, ".", f.Separator))
		}
	}
	return replaced
}

// listFormerNames returns the dotted names that the filter turns into path. With
// nested, any name that starts with one of them ends up beneath path too.
func (f *deDotFilter) listFormerNames(path *event.Path) (paths []*event.Path, isComplete bool) {
	const levelSeparator = "\x00"
	separator := f.Separator
	if f.Nested {
		separator = levelSeparator
	}
	parts := strings.Split(strings.Join(path.Names(), levelSeparator), separator)
	spellings := []string{parts[0]}
	for _, part := range parts[1:] {
		var longer []string
		for _, spelling := range spellings {
			longer = append(longer, spelling+"."+part, spelling+separator+part)
		}
		spellings = longer[:min(len(longer), deDotMaxFormerNames)]
	}
	for _, spelling := range spellings {
		if former := event.PathOf(strings.Split(spelling, levelSeparator)...); !samePath(former, path) {
			paths = append(paths, former)
		}
	}
	return paths, !f.Nested && len(spellings) < deDotMaxFormerNames
}
