package filter

import (
	"time"

	"datastash/event"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type sleepOptions struct {
	Time   *event.Template `opt:"time" doc:"Seconds to wait; text that is not a number counts as 0. With replay, how many times faster to play."`
	Every  int             `opt:"every" default:"1" min:"0" doc:"Wait only on each Nth event."`
	Replay bool            `opt:"replay" doc:"Wait for the gap between the @timestamp of one event and the next."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "sleep",
		Summary: "Slows a pipeline down.",
		Details: "The pace is the same at any number of workers. To stay within an API's limit, " +
			"the http output's `rate_limit` is more exact.",
		Example: `sleep { time => 1 every => 100 }`,
	}, newSleep)
}

type sleep struct {
	sleepOptions
	count    int
	previous event.Value // the last @timestamp that was replayed
}

func newSleep(_ *plugin.Env, o sleepOptions) (plugin.Filter, error) {
	if o.Time == nil && !o.Replay {
		return nil, plugin.BadOption("time", `it needs the option "time"`).WithHint("give the seconds to wait, or set replay => true")
	}
	s := &sleep{sleepOptions: o}
	pause := s.fixed
	if o.Replay {
		pause = s.gap
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		const longest = 1 << 32 // more would overflow a Duration
		if seconds := pause(e); seconds > 0 {
			time.Sleep(time.Duration(min(seconds, longest) * float64(time.Second)))
		}
	}), plugin.FilterTraits{Ordered: true, Effects: true}), nil
}

func (s *sleep) time(e *event.Event) float64 {
	if s.Time == nil {
		return 1
	}
	if n, ok := event.ParseFloat(rubycompat.Trim(s.Time.Text(e))); ok {
		return n
	}
	return 0
}

func (s *sleep) fixed(e *event.Event) (seconds float64) {
	if s.count++; s.count < s.Every {
		return 0
	}
	s.count = 0
	return s.time(e)
}

func (s *sleep) gap(e *event.Event) (seconds float64) {
	now := e.Lookup(event.TimestampKey)
	if now == nil || now.Kind() != event.KindTime {
		return 0
	}
	if speed := s.time(e); speed > 0 && !s.previous.IsNull() {
		seconds = now.Time().Sub(s.previous.Time()).Seconds() / speed
	}
	s.previous = *now
	return seconds
}
