package filter

import (
	"datastash/event"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type i18nOptions struct {
	Fields []*event.Path `opt:"transliterate" doc:"Fields to turn into ASCII: text, or arrays of text."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "i18n",
		Summary: "Turns accented Latin letters into plain ASCII.",
		Details: "`Crème` becomes `Creme` and `ß` becomes `ss`. Any other character outside ASCII, such as `€` or a " +
			"letter of another script, becomes `?`.",
		Example: `i18n { transliterate => ["name", "city"] }`,
	}, newI18n)
}

func newI18n(_ *plugin.Env, o i18nOptions) (plugin.Filter, error) {
	edit := appendingEdit(rubycompat.AppendTransliterated)
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		for _, field := range o.Fields {
			if v := e.Find(field); v != nil {
				edit.apply(e.Batch(), v)
			}
		}
	}), plugin.FilterTraits{}), nil
}
