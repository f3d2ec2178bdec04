package filter

import (
	"math/rand/v2"

	"datastash/event"
	"datastash/plugin"
)

type dropOptions struct {
	Percentage float64 `opt:"percentage" default:"100" doc:"The chance of dropping each event."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "drop",
		Summary: "Drops events; put it under a condition.",
		Details: "The run's summary counts dropped rows. The common options do not apply to those that survive.",
		Example: `drop { percentage => 90 }`,
	}, newDrop)
}

func newDrop(_ *plugin.Env, o dropOptions) (plugin.Filter, error) {
	if o.Percentage >= 100 {
		return plugin.WithTraits(plugin.FilterFunc((*event.Event).Drop), plugin.FilterTraits{}), nil
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		if rand.Float64()*100 < o.Percentage {
			e.Drop()
		} else {
			e.Skip()
		}
	}), plugin.FilterTraits{Effects: true}), nil
}
