package codec

import (
	"datastash/event"
	"datastash/plugin"
)

// original is where a codec keeps an event's raw text. Only ECS has such a place.
type original struct{ path *event.Path }

func originalField(env *plugin.Env) original {
	if !env.ECS {
		return original{}
	}
	return original{event.ParsePath("[event][original]")}
}

// keep stores text, unless the event brought an original of its own.
func (o original) keep(e *event.Event, text string) {
	if o.path != nil && e.Find(o.path) == nil {
		_ = e.Set(o.path, event.String(text)) // fails only if the data has its own use for [event]
	}
}
