package output

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/base/regex"
	"datastash/internal/connector/socket"
	"datastash/plugin"
)

type graphiteOptions struct {
	Host      string                                        `opt:"host" default:"localhost" doc:"The Carbon server."`
	Port      int                                           `opt:"port" default:"2003" min:"1" max:"65535" doc:"Its port for plain text."`
	Metrics   plugin.Hash[*event.Template, *event.Template] `opt:"metrics" doc:"Each metric's name and value, both with placeholders."`
	Fields    bool                                          `opt:"fields_are_metrics" doc:"Send every field as a metric, instead of metrics."`
	Include   []*regex.Regexp                               `opt:"include_metrics" doc:"Send only the metrics whose name matches one of these regular expressions."`
	Exclude   []*regex.Regexp                               `opt:"exclude_metrics" doc:"Leave out the metrics whose name matches one of these."`
	Format    *event.Template                               `opt:"metrics_format" default:"*" doc:"The name that is sent, with placeholders, and * for the metric's own."`
	Separator string                                        `opt:"nested_object_separator" default:"." doc:"What joins the names of nested fields."`
	Time      *event.Path                                   `opt:"timestamp_field" default:"@timestamp" doc:"The field with the time: a timestamp, ISO 8601 text or seconds since 1970."`
	socket.SenderOptions
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "graphite",
		Summary: "Sends numbers to Graphite.",
		Details: "A value that is not a number is left out with a warning, never sent as 0. A row is set aside if that leaves it no metric, or if it has no time. " +
			"White space in a name becomes `_`. Connections are handled as by the tcp output; Graphite keeps one value for a name and time, so a repeat does no harm.",
		Example: `graphite { host => "carbon.example.com" metrics => { "shop.%{store}.sales" => "%{total}" } }`,
		Ignored: []string{"codec", "resend_on_failure"},
	}, func(env *plugin.Env, o graphiteOptions) (plugin.Output, error) {
		if !o.Fields && len(o.Metrics) == 0 {
			return nil, plugin.BadOption("metrics", "there is no metric to send").WithHint("set metrics, or fields_are_metrics => true")
		}
		before, after, ok := strings.Cut(o.Format.String(), "*")
		prefix, errPrefix := event.ParseTemplate(before)
		suffix, errSuffix := event.ParseTemplate(after)
		if !ok || errPrefix != nil || errSuffix != nil {
			return nil, plugin.BadOption("metrics_format", "metrics_format needs a * for the metric's name").WithHint(`for example "shop.*"`)
		}
		warner := &graphiteWarner{log: env.Log, limit: rate.NewLimiter(0.1, 20)}
		return &graphiteOutput{
			tcpClient{Sender: newSender(env, o.Host, o.Port, nil, o.SenderOptions)},
			graphiteEncoder{graphiteOptions: &o, prefix: prefix, suffix: suffix, warner: warner},
		}, nil
	})
}

type graphiteOutput struct {
	tcpClient
	blank graphiteEncoder
}

func (o *graphiteOutput) Encoder() plugin.Encoder { return new(o.blank) }

// graphiteWarner speaks of each metric once, and of few in all.
type graphiteWarner struct {
	log   *slog.Logger
	limit *rate.Limiter
	said  sync.Map
}

func (w *graphiteWarner) warn(fault string) {
	if _, said := w.said.Load(fault); !said && w.limit.Allow() {
		w.said.Store(fault, true)
		w.log.Warn("graphite leaves out a metric: " + fault)
	}
}

type graphiteEncoder struct {
	*graphiteOptions
	prefix, suffix *event.Template
	warner         *graphiteWarner

	// The rest is of the current event.
	chunk                   *plugin.Chunk
	before, after, name, to []byte
	seconds                 int64
	faults                  []string
}

func (g *graphiteEncoder) Encode(c *plugin.Chunk, e *event.Event) (err error) {
	if g.seconds, err = graphiteSeconds(e.Get(g.Time)); err != nil {
		return fmt.Errorf("%s %w", g.Time, err)
	}
	var first, second string
	g.before, first = g.prefix.AppendEscaped(g.before[:0], e, nil)
	if g.after, second = g.suffix.AppendEscaped(g.after[:0], e, nil); first+second != "" {
		return fmt.Errorf("the row has no value for %s, which metrics_format needs", first+second)
	}
	start := len(c.Data)
	if g.chunk, g.faults = c, g.faults[:0]; g.Fields {
		timeKey, _ := g.Time.Key()
		for _, f := range e.Fields {
			if f.Key != event.TimestampKey && f.Key != event.VersionKey && f.Key != timeKey && g.wanted(f.Key.String()) {
				g.add(f.Key.String(), f.Value)
			}
		}
	} else {
		for _, m := range g.Metrics {
			var missing string
			if g.name, missing = m.Key.AppendEscaped(g.name[:0], e, nil); missing != "" {
				g.faults = append(g.faults, fmt.Sprintf("there is no value for %s in the name %s", missing, m.Key))
			} else if name := string(g.name); g.wanted(name) {
				g.add(name, event.String(m.Value.Text(e)))
			}
		}
	}
	if len(c.Data) == start && len(g.faults) > 0 {
		return errors.New("the row gives no metric: " + g.faults[0])
	}
	for _, fault := range g.faults {
		g.warner.warn(fault)
	}
	return nil
}

func graphiteSeconds(v event.Value) (int64, error) {
	if v.Kind() == event.KindTime {
		return v.Time().Unix(), nil
	}
	if seconds, ok := event.ParseFloat(v.String()); ok && seconds >= 0 && seconds < 1e11 {
		return int64(seconds), nil
	}
	if t, ok := datetime.ParseISO(v.String(), time.UTC); ok {
		return t.Unix(), nil
	}
	return 0, errors.New("holds no time: it must be a timestamp, ISO 8601 text or seconds since 1970")
}

func (g *graphiteEncoder) wanted(name string) bool {
	matches := func(r *regex.Regexp) bool {
		matched, _ := r.Match(name) // a timeout is no match
		return matched
	}
	return (g.Include == nil || slices.ContainsFunc(g.Include, matches)) && !slices.ContainsFunc(g.Exclude, matches)
}

func (g *graphiteEncoder) add(name string, v event.Value) {
	if o := v.Object(); o != nil {
		for _, f := range o.Fields {
			g.add(name+g.Separator+f.Key.String(), f.Value)
		}
		return
	}
	if text, isText := v.Str(); isText {
		if number, ok := event.ParseFloat(strings.TrimSpace(text)); ok {
			v = event.Float(number)
		}
	}
	if g.to = append(append(append(g.to[:0], g.before...), name...), g.after...); !v.IsNumber() || len(g.to) == 0 {
		g.faults = append(g.faults, fmt.Sprintf("the value of %q is not a number", name))
		return
	}
	line := append(g.chunk.Data, strings.Map(graphiteRune, string(g.to))...)
	line = event.Float(v.Float()).AppendText(append(line, ' '))
	g.chunk.Data = append(strconv.AppendInt(append(line, ' '), g.seconds, 10), '\n')
}

func graphiteRune(r rune) rune {
	if unicode.IsSpace(r) || unicode.IsControl(r) {
		return '_'
	}
	return r
}
