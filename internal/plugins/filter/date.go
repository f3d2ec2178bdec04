package filter

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/plugin"
)

type dateOptions struct {
	Match       []string        `opt:"match,required" doc:"The field to read, then formats to try in turn: ISO8601, UNIX, UNIX_MS, TAI64N or a Joda pattern."`
	Target      *event.Path     `opt:"target" default:"@timestamp" doc:"Field for the timestamp."`
	Timezone    *event.Template `opt:"timezone" doc:"Zone of values that name none, such as Europe/Paris, UTC or +05:30. By default the system's."`
	Locale      string          `opt:"locale" doc:"Language of month and day names, such as en or fr-FR. By default the system's, then English. An unknown one is English, with a warning."`
	FailureTags []string        `opt:"tag_on_failure" default:"_dateparsefailure" doc:"Tags for an event that no format fits."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "date",
		Summary: "Reads a date and time into a timestamp.",
		Details: "The whole value must fit the format. In a pattern, `yyyy` is the year, `MM` or `MMM` the month, " +
			"`dd` the day, `EEE` the weekday, `HH` the hour (or `hh` with `a`), `mm` the minute, `ss` the second, " +
			"`SSS` its fraction, `Z` an offset and `ZZZ` a zone's name. Other letters go in single quotes, as in `'T'`.\n\n" +
			"Impossible dates fail, as do a two-digit year under `yyyy` and a local time that daylight saving skips; " +
			"for these two, a warning gives the reason once. Digits beyond milliseconds are " +
			"cut off. A missing or null field is left alone.",
		Example: `date { match => ["sold", "dd/MM/yyyy HH:mm", "ISO8601"] timezone => "Europe/London" }`,
		Refused: map[string]string{"precision": "remove it: timestamps are read to the millisecond"},
	}, newDate)
}

type dateFilter struct {
	dateOptions
	source  *event.Path
	parsers []*datetime.Parser
	zone    *time.Location // nil if each event names its own
	log     *slog.Logger
	// explained holds the reasons that any worker has logged.
	explained *sync.Map
}

// dateShared is common to all workers, so that each warning is logged once.
type dateShared struct {
	locale    string
	explained sync.Map
}

func newDate(env *plugin.Env, o dateOptions) (plugin.Filter, error) {
	if len(o.Match) < 2 {
		return nil, plugin.BadOption("match", "match needs a field and at least one format").WithHint(`write ["sold", "ISO8601"]`)
	}
	f := &dateFilter{dateOptions: o, source: event.ParsePath(o.Match[0]), log: env.Log}
	var problems []error
	shared, _ := plugin.Shared(env, func() (*dateShared, error) {
		if _, err := datetime.NewParser("MMM", datetime.Options{Locale: o.Locale}); err != nil {
			env.Log.Warn("date reads English names: " + err.Error())
			return &dateShared{locale: "en"}, nil
		}
		return &dateShared{locale: o.Locale}, nil
	})
	o.Locale, f.explained = shared.locale, &shared.explained
	for _, format := range o.Match[1:] {
		parser, err := datetime.NewParser(format, datetime.Options{Locale: o.Locale})
		if err != nil {
			problems = append(problems, plugin.BadOption("match", "%v", err))
		}
		f.parsers = append(f.parsers, parser)
	}
	if o.Timezone == nil {
		f.zone = time.Local
	} else if o.Timezone.Static() {
		var err error
		if f.zone, err = datetime.Zone(o.Timezone.String()); err != nil {
			problems = append(problems, plugin.BadOption("timezone", "%v", err))
		}
	}
	traits := plugin.FilterTraits{Handles: []*event.Path{o.Target}, Converts: [][2]*event.Path{{f.source, o.Target}}}
	return plugin.WithTraits(plugin.FilterFunc(f.apply), traits), errors.Join(problems...)
}

func (f *dateFilter) apply(e *event.Event) {
	if v := e.Get(f.source); v.IsNull() {
		e.Skip()
	} else if t, ok := f.parse(e, v); !ok || e.Set(f.Target, event.Time(t)) != nil {
		e.Fail(f.FailureTags...)
	}
}

func (f *dateFilter) parse(e *event.Event, v event.Value) (t time.Time, ok bool) {
	zone := f.zone
	if zone == nil {
		var err error
		if zone, err = datetime.Zone(f.Timezone.Text(e)); err != nil {
			return t, false
		}
	}
	for _, parser := range f.parsers {
		switch v.Kind() {
		case event.KindString:
			t, ok = parser.Parse(v.String(), zone)
		case event.KindInt:
			t, ok = parser.ParseInt(v.Int())
		case event.KindFloat, event.KindNumber:
			t, ok = parser.ParseFloat(v.Float())
		}
		if ok {
			return t, true
		}
	}
	if text, isText := v.Str(); isText {
		f.explainFailure(text, zone)
	}
	return t, false
}

// explainFailure logs why text, which is not quoted since it may be hidden, fits a format and still fails.
func (f *dateFilter) explainFailure(text string, zone *time.Location) {
	for _, parser := range f.parsers {
		reason := parser.ExplainFailure(text, zone)
		if reason == nil {
			continue
		}
		if _, isLogged := f.explained.LoadOrStore(reason, true); !isLogged {
			f.log.Warn(fmt.Sprintf("date cannot read a value of %q: %v", f.source, reason))
		}
		return
	}
}
