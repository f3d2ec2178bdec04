package filter

import (
	"datastash/event"
	"datastash/plugin"
)

type cloneOptions struct {
	Clones []string `opt:"clones,required" doc:"A name for each copy. It goes in type, or with ECS in tags."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "clone",
		Summary: "Follows each event with copies of it.",
		Details: "The common options apply only to the copies.",
		Example: `clone { clones => ["audit"] }`,
	}, newClone)
}

func newClone(env *plugin.Env, o cloneOptions) (plugin.Filter, error) {
	typeKey, forker := event.KeyOf("type"), &forker{env: env}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		e.Skip()
		for _, name := range o.Clones {
			if clone := forker.fork(e); env.ECS {
				clone.AddTag(name)
			} else {
				clone.Put(typeKey, event.String(name))
			}
		}
	}), plugin.FilterTraits{}), nil
}
