package filter

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"datastash/event"
	"datastash/plugin"
)

type throttleOptions struct {
	Key         *event.Template `opt:"key,required" doc:"Events with the same key are counted together."`
	BeforeCount int64           `opt:"before_count" default:"-1" doc:"Throttle an event whose count in its period is below this. -1 is no bound."`
	AfterCount  int64           `opt:"after_count" default:"-1" doc:"Throttle an event whose count in its period is above this. -1 is no bound."`
	Period      *event.Template `opt:"period" default:"60" doc:"Seconds of @timestamp in a period, from the key's first event. Text that is no positive number counts as 60."`
	MaxAge      int64           `opt:"max_age" default:"3600" min:"0" doc:"Seconds for which a period's count is kept, for events that arrive out of order."`
	MaxCounters int             `opt:"max_counters" default:"100000" min:"-1" doc:"Most keys to keep; the least recently used is evicted. -1 is no limit."`
}

const throttleDefaultPeriod = 60

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "throttle",
		Summary: "Marks the events of a key that are too few or too many for their period.",
		Details: "The common options apply only to throttled events. Add a tag, and drop the events that have it. Counts start from zero in each run.",
		Example: `throttle { key => "%{host}" after_count => 5 period => 3600 add_tag => "throttled" }`,
	}, newThrottle)
}

type throttleFilter struct {
	throttleOptions
	counters *simplelru.LRU[string, *throttleCounter]
}

// throttleCounter has one key's event counts, by the start of their period in Unix seconds.
type throttleCounter struct {
	firstSecond int64
	counts      map[int64]int64
}

func newThrottle(_ *plugin.Env, o throttleOptions) (plugin.Filter, error) {
	if o.MaxCounters < 1 {
		o.MaxCounters = math.MaxInt
	}
	counters, err := simplelru.NewLRU[string, *throttleCounter](o.MaxCounters, nil)
	f := &throttleFilter{o, counters}
	return plugin.WithTraits(plugin.FilterFunc(f.filter), plugin.FilterTraits{Ordered: true, Stateful: true}), err
}

func (f *throttleFilter) filter(e *event.Event) {
	count := f.countEvent(e)
	if count >= f.BeforeCount && (f.AfterCount == -1 || count <= f.AfterCount) {
		e.Skip()
	}
}

// countEvent returns the number of e in its period, from 1.
func (f *throttleFilter) countEvent(e *event.Event) int64 {
	key, second := f.Key.Text(e), getEventTime(e).Unix()
	counter, isKnown := f.counters.Get(key)
	if !isKnown {
		counter = &throttleCounter{second, map[int64]int64{}}
		f.counters.Add(strings.Clone(key), counter)
	}
	period := int64(throttleDefaultPeriod)
	if seconds, ok := event.ParseFloat(f.Period.Text(e)); ok && seconds >= 1 {
		period = int64(min(seconds, math.MaxInt32))
	}
	start := second - ((second-counter.firstSecond)%period+period)%period
	if counter.counts[start] == 0 {
		maps.DeleteFunc(counter.counts, func(earlier, _ int64) bool { return earlier < start-f.MaxAge })
	}
	counter.counts[start]++
	return counter.counts[start]
}

// getEventTime returns @timestamp, or the current time if e has none.
func getEventTime(e *event.Event) time.Time {
	if timestamp := e.Lookup(event.TimestampKey); timestamp != nil && timestamp.Kind() == event.KindTime {
		return timestamp.Time()
	}
	return time.Now()
}
