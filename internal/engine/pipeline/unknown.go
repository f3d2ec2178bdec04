package pipeline

import (
	"datastash/internal/config/logstash"

	"datastash/internal/base/diag"
	"datastash/plugin"
)

func describeUnknownPlugin(kind plugin.Kind, name string, span diag.Span) *diag.Problem {
	if hint, isListed := logstash.FindReplacementHint(string(kind), name); isListed {
		return diag.Errorf(span, "%s is a Logstash %s that datastash does not have", name, kind).WithHint("%s", hint)
	}
	var names []string
	for _, d := range plugin.All(kind) {
		names = append(names, d.Name)
	}
	problem := diag.Errorf(span, "there is no %s called %q", kind, name).WithHint("`datastash plugins` lists them all").Suggest(name, names)
	for _, other := range []plugin.Kind{plugin.KindCodec, plugin.KindOutput, plugin.KindInput, plugin.KindFilter} {
		if plugin.Lookup(other, name) != nil {
			problem.WithHint("%s is among the %ss, so it does not belong here", name, other)
		}
	}
	return problem
}
