// Package syslog frames and parses syslog messages.
//
// Parsing uses grok, and not leodido/go-syslog, because the grok_pattern option
// replaces the grammar. BenchmarkSyslog in bench/libraries compares the two.
package syslog

import (
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/transform/grok"
	"datastash/plugin"
)

const (
	// FailureTag marks a message that no pattern matches.
	FailureTag = "_grokparsefailure_sysloginput"
	// DefaultPriority is user-level notice, as RFC 3164 asks.
	DefaultPriority = 13
	// Facilities names the facilities, from code 0.
	Facilities = "kernel,user-level,mail,daemon,security/authorization,syslogd,line printer,network news,uucp,clock," +
		"security/authorization,ftp,ntp,log audit,log alert,clock,local0,local1,local2,local3,local4,local5,local6,local7"
	// Severities does the same for the severities.
	Severities = "Emergency,Alert,Critical,Error,Warning,Notice,Informational,Debug"
)

// Options say how messages are parsed.
type Options struct {
	Field      string   `opt:"syslog_field" default:"message" doc:"The field that holds the message to parse." json:"Field"`
	Pattern    string   `opt:"grok_pattern" doc:"A grok pattern to use instead of those for RFC 3164 and RFC 5424. Its captures priority and timestamp are read." json:"Pattern"`
	Timezone   string   `opt:"timezone" doc:"The zone of timestamps that name none. Without it, this machine's." json:"Timezone"`
	Locale     string   `opt:"locale" doc:"The language of month names. Without it, this machine's and then English." json:"Locale"`
	UseLabels  bool     `opt:"use_labels" default:"true" doc:"Add the names of the facility and severity as well as their codes." json:"UseLabels"`
	Facilities []string `opt:"facility_labels" doc:"The names of the facilities, from code 0. Without it: kernel, user-level, mail and so on to local7." json:"Facilities"`
	Severities []string `opt:"severity_labels" doc:"The names of the severities, from code 0. Without it: Emergency, Alert and so on to Debug." json:"Severities"`
}

type parser struct {
	Options
	ecs                     bool
	field                   *event.Path
	zone                    *time.Location
	formats                 []*datetime.Parser
	priority, stamp, isoKey *event.Path
	facility, severity      part
}

// part is the facility or the severity.
type part struct {
	code, name *event.Path
	labels     []string
}

// NewParsers returns a function that makes a parsing filter for each worker.
func NewParsers(env *plugin.Env, o Options) (func() plugin.Filter, error) {
	newPart := func(name string, labels []string, standard string) part {
		if labels == nil {
			labels = strings.Split(standard, ",")
		}
		if !o.UseLabels {
			labels = nil
		}
		return part{env.Field(name, "[log][syslog]["+name+"][code]"), env.Field(name+"_label", "[log][syslog]["+name+"][name]"), labels}
	}
	p := &parser{
		Options: o, field: event.ParsePath(o.Field), ecs: env.ECS, zone: time.Local,
		priority: env.Field("priority", "[log][syslog][priority]"), stamp: event.PathOf("timestamp"), isoKey: event.PathOf("timestamp8601"),
		facility: newPart("facility", o.Facilities, Facilities), severity: newPart("severity", o.Severities, Severities),
	}
	if err := p.field.Err(); err != nil {
		return nil, plugin.BadOption("syslog_field", "%v", err)
	}
	if o.Timezone != "" {
		var err error
		if p.zone, err = datetime.Zone(o.Timezone); err != nil {
			return nil, plugin.BadOption("timezone", "%v", err)
		}
	}
	for _, format := range []string{"MMM d HH:mm:ss", "MMM  d HH:mm:ss", "MMM d HH:mm:ss.SSSSSS", "MMM  d HH:mm:ss.SSSSSS"} {
		parser, err := datetime.NewParser(format, datetime.Options{Locale: o.Locale})
		if err != nil {
			return nil, plugin.BadOption("locale", "%v", err)
		}
		p.formats = append(p.formats, parser)
	}
	var patterns []*grok.Pattern
	for _, text := range p.patterns(env) {
		pattern, err := grok.NewLibrary(env.ECS).Compile(text, grok.Options{Overwrite: []*event.Path{p.field}})
		if err != nil {
			return nil, grok.BadOption("grok_pattern", text, err)
		}
		patterns = append(patterns, pattern)
	}
	return func() plugin.Filter {
		var matchers []*grok.Matcher
		for _, pattern := range patterns {
			matchers = append(matchers, pattern.NewMatcher())
		}
		return plugin.FilterFunc(func(e *event.Event) { p.parse(e, matchers) })
	}, nil
}

func (p *parser) patterns(env *plugin.Env) []string {
	if p.Pattern != "" {
		return []string{p.Pattern}
	}
	word := func(legacy, ecs string) string { return ` (?:-|%{NOTSPACE:` + env.Field(legacy, ecs).String() + `})` }
	head, pid := `\A<%{NONNEGINT:`+p.priority.String()+`}>`, word("pid", "")
	if env.ECS {
		pid = ` (?:-|%{NONNEGINT:[process][pid]:int}|%{NOTSPACE:[log][syslog][procid]})`
	}
	data := ` (?:-|(?<` + env.Field("structured_data", "[log][syslog][structured_data]").String() + `>(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+))`
	return []string{
		head + ` ?%{SYSLOGLINE}`,
		head + `1 (?:-|%{TIMESTAMP_ISO8601:timestamp})` + word("logsource", "[host][hostname]") + word("program", "[process][name]") +
			pid + word("msgid", "[log][syslog][msgid]") + data + `(?: ` + "\uFEFF" + `?%{GREEDYDATA:message}|\z)`,
	}
}

func (p *parser) parse(e *event.Event, matchers []*grok.Matcher) {
	text, _ := e.Get(p.field).Str()
	if strings.HasSuffix(text, "\r") {
		text = text[:len(text)-1]
		_ = e.Set(p.field, event.String(text)) // it held text before
	}
	matched := false
	for _, m := range matchers {
		if matched, _ = m.Apply(e, text); matched { // a timeout is no match
			break
		}
	}
	stated := e.Batch().Text(e.Get(p.priority))
	if matched {
		p.setTime(e)
	} else {
		e.Warn(FailureTag)
		if rest, ok := strings.CutPrefix(text, "<"); ok {
			stated, _, _ = strings.Cut(rest, ">")
		}
	}
	priority, err := strconv.ParseUint(stated, 10, 16)
	if err != nil {
		priority = DefaultPriority
	}
	_ = e.Set(p.priority, event.Int(int64(priority))) // if the event's own value is in the way, it stays
	p.severity.set(e, int(priority%8))
	p.facility.set(e, int(priority/8))
}

func (p part) set(e *event.Event, code int) {
	if e.Set(p.code, event.Int(int64(code))) == nil && code < len(p.labels) {
		_ = e.Set(p.name, event.String(p.labels[code])) // its parent has just taken the code
	}
}

func (p *parser) setTime(e *event.Event) {
	if iso := e.Get(p.isoKey); !iso.IsNull() {
		_ = e.Set(p.stamp, iso) // a top-level field takes anything
	}
	text, ok := e.Get(p.stamp).Str()
	if !ok {
		return
	}
	t, ok := datetime.ParseISO(text, p.zone)
	for i := 0; !ok && i < len(p.formats); i++ {
		t, ok = p.formats[i].Parse(text, p.zone)
	}
	if !ok {
		e.Warn("_dateparsefailure")
		return
	}
	if e.Put(event.TimestampKey, event.Time(t)); p.ecs {
		e.Remove(p.stamp)
	}
}
