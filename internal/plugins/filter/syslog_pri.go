package filter

import (
	"strings"

	"datastash/event"
	"datastash/internal/connector/syslog"
	"datastash/plugin"
)

type syslogPriOptions struct {
	Field      *event.Path `opt:"syslog_pri_field_name" doc:"The field with the priority. Without it: syslog_pri, or [log][syslog][priority] under ECS."`
	UseLabels  bool        `opt:"use_labels" default:"true" doc:"Add the names as well as the codes."`
	Facilities []string    `opt:"facility_labels" doc:"The names of the facilities, from code 0. Without it: kernel, user-level, mail and so on to local7."`
	Severities []string    `opt:"severity_labels" doc:"The names of the severities, from code 0. Without it: emergency, alert and so on to debug."`
}

const syslogPriFailure = "_syslogpriparsefailure"

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "syslog_pri",
		Summary: "Splits a syslog priority into its facility and severity.",
		Details: "It sets `syslog_facility_code`, `syslog_severity_code`, `syslog_facility` and `syslog_severity`; under ECS, " +
			"`code` and `name` beneath `[log][syslog][facility]` and `[log][syslog][severity]`. A missing priority counts as 13. " +
			"One that is not a whole number, or whose facility has no name, adds the tag `" + syslogPriFailure + "`.",
		Example: `syslog_pri { syslog_pri_field_name => "priority" }`,
	}, newSyslogPri)
}

func newSyslogPri(env *plugin.Env, o syslogPriOptions) (plugin.Filter, error) {
	if o.Field == nil {
		o.Field = env.Field("syslog_pri", "[log][syslog][priority]")
	}
	if o.Facilities == nil {
		o.Facilities = strings.Split(syslog.Facilities, ",")
	}
	if o.Severities == nil {
		o.Severities = strings.Split(strings.ToLower(syslog.Severities), ",")
	}
	setter := func(part string, labels []string) func(*event.Event, int64) bool {
		code, name := env.Field("syslog_"+part+"_code", "[log][syslog]["+part+"][code]"), env.Field("syslog_"+part, "[log][syslog]["+part+"][name]")
		return func(e *event.Event, n int64) bool {
			return e.Set(code, event.Int(n)) == nil && (!o.UseLabels || n >= int64(len(labels)) || e.Set(name, event.String(labels[n])) == nil)
		}
	}
	setSeverity, setFacility := setter("severity", o.Severities), setter("facility", o.Facilities)
	return plugin.FilterFunc(func(e *event.Event) {
		n, ok := syslogPriority(e.Batch().Text(firstValue(e.Get(o.Field))))
		if !ok || !setSeverity(e, n%8) || !setFacility(e, n/8) {
			e.Fail(syslogPriFailure)
		} else if o.UseLabels && n/8 >= int64(len(o.Facilities)) {
			e.Warn(syslogPriFailure)
		}
	}), nil
}

func syslogPriority(text string) (int64, bool) {
	if text = strings.TrimSpace(text); text == "" {
		return syslog.DefaultPriority, true
	}
	v, ok := event.ParseInt(strings.TrimSuffix(text, ".0"))
	return v.Int(), ok && v.Kind() == event.KindInt && v.Int() >= 0
}
