package filter

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/plugin"
)

type metricsOptions struct {
	Meters          []*event.Template                             `opt:"meter" doc:"Names to count events under, with placeholders."`
	Timers          plugin.Hash[*event.Template, *event.Template] `opt:"timer" doc:"For each name, the number to summarize. A value that is no number is not counted."`
	FlushInterval   time.Duration                                 `opt:"flush_interval" default:"5" doc:"Time between two metrics events."`
	ClearInterval   float64                                       `opt:"clear_interval" default:"-1" doc:"Seconds after which the next metrics event resets all metrics. -1 never resets."`
	IgnoreOlderThan time.Duration                                 `opt:"ignore_older_than" doc:"Do not count an event whose @timestamp is older than this."`
	Rates           []int                                         `opt:"rates" default:"[1, 5, 15]" doc:"The moving averages to report, in minutes: any of 1, 5 and 15."`
	Percentiles     []float64                                     `opt:"percentiles" default:"[1, 5, 10, 90, 95, 99, 100]" doc:"The percentiles to report for timers."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "metrics",
		Summary: "Counts events and summarizes numbers, and emits the results as events.",
		Details: "A metrics event has `[NAME][count]` and rates per second such as `[NAME][rate_1m]`. A timer adds `min`, `max`, `stddev`, `mean`, " +
			"and percentiles such as `p95` of its last 1,028 values. One is also emitted at the end of the run. The common options apply only to metrics events.",
		Example: `metrics { meter => "http_%{response}" add_tag => "metric" }`,
	}, newMetrics)
}

type metricsFilter struct {
	metricsOptions
	env                  *plugin.Env
	metrics              map[string]*metric
	lastFlush, lastClear time.Time
}

func newMetrics(env *plugin.Env, o metricsOptions) (plugin.Filter, error) {
	if slices.ContainsFunc(o.Rates, func(minutes int) bool { return !slices.Contains(metricRateMinutes[:], minutes) }) {
		return nil, plugin.BadOption("rates", "rates can hold only 1, 5 and 15")
	}
	if slices.ContainsFunc(o.Percentiles, func(percentile float64) bool { return percentile < 0 || percentile > 100 }) {
		return nil, plugin.BadOption("percentiles", "percentiles must be from 0 to 100")
	}
	return &metricsFilter{o, env, map[string]*metric{}, time.Now(), time.Now()}, nil
}

func (f *metricsFilter) Traits() plugin.FilterTraits { return plugin.FilterTraits{Ordered: true} }

func (f *metricsFilter) Filter(b *event.Batch) {
	now := time.Now()
	for _, e := range b.Events {
		e.Skip()
		if f.IgnoreOlderThan > 0 && now.Sub(getEventTime(e)) > f.IgnoreOlderThan {
			continue
		}
		for _, name := range f.Meters {
			f.getMetric(name.Text(e), now).count++
		}
		for _, timer := range f.Timers {
			if value, ok := event.ParseFloat(strings.TrimSpace(timer.Value.Text(e))); ok {
				f.getMetric(timer.Key.Text(e), now).addValue(value)
			}
		}
	}
}

func (f *metricsFilter) getMetric(name string, now time.Time) *metric {
	m := f.metrics[name]
	if m == nil {
		m = &metric{lastTick: now}
		f.metrics[strings.Clone(name)] = m
	}
	return m
}

func (f *metricsFilter) Flush(b *event.Batch, isFinal bool) {
	now := time.Now()
	if len(f.metrics) == 0 || !isFinal && now.Sub(f.lastFlush) < f.FlushInterval {
		return
	}
	f.lastFlush = now
	e := b.NewEvent()
	e.Append(event.TimestampKey, event.Now())
	e.Append(event.VersionKey, event.String("1"))
	e.Append(event.MessageKey, event.String(f.env.Hostname))
	for _, name := range slices.Sorted(maps.Keys(f.metrics)) {
		f.metrics[name].updateRates(now)
		e.Put(b.Key(name), f.describeMetric(b, f.metrics[name]))
	}
	f.env.Decorate(e)
	if f.ClearInterval > 0 && now.Sub(f.lastClear).Seconds() >= f.ClearInterval {
		f.lastClear = now
		clear(f.metrics)
	}
}

func (f *metricsFilter) describeMetric(b *event.Batch, m *metric) event.Value {
	fields := b.NewObject(8 + len(f.Percentiles))
	putFloat := func(name string, value float64) { fields.Put(b.Key(name), event.Float(value)) }
	fields.Append(b.Key("count"), event.Int(m.count))
	for i, minutes := range metricRateMinutes {
		if slices.Contains(f.Rates, minutes) {
			putFloat(fmt.Sprintf("rate_%dm", minutes), m.rates[i])
		}
	}
	if m.valueCount == 0 {
		return event.Hash(fields)
	}
	putFloat("min", m.minimum)
	putFloat("max", m.maximum)
	putFloat("stddev", m.computeStandardDeviation())
	putFloat("mean", m.mean)
	sorted := slices.Sorted(slices.Values(m.sample))
	for _, percentile := range f.Percentiles {
		putFloat("p"+strconv.FormatFloat(percentile, 'f', -1, 64), computePercentile(sorted, percentile))
	}
	return event.Hash(fields)
}
