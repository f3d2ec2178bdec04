package grok

import (
	"slices"
	"strings"

	legacy "github.com/Jeffail/grok"
	legacyformats "github.com/Jeffail/grok/patterns"
	ecsformats "github.com/elastic/go-grok/patterns"
)

// patternSet maps pattern names to definitions, which adapt converts to Ruby syntax.
// Adapting on demand keeps the hundreds that a config does not use out of start-up.
type patternSet struct {
	definitions map[string]string
	adapt       func(name, definition string) string
}

func newPatternSets(adapt func(name, definition string) string, sets ...map[string]string) []patternSet {
	all := make([]patternSet, len(sets))
	for i, set := range sets {
		all[i] = patternSet{set, adapt}
	}
	return all
}

// getBuiltinSets returns the pattern sets in lookup order. A name that exists
// with only one kind of field names is available under the other too.
func getBuiltinSets(ecs bool) []patternSet {
	asWritten := func(_, definition string) string { return definition }
	oldNames := newPatternSets(adaptLegacy, legacy.DefaultPatterns, legacyformats.AWS, legacyformats.Bacula, legacyformats.Bro,
		legacyformats.Exim, legacyformats.Firewalls, legacyformats.Haproxy, legacyformats.Java, legacyformats.Junos,
		legacyformats.LinuxSyslog, legacyformats.MCollective, legacyformats.MongoDB, legacyformats.Nagios,
		legacyformats.PostgreSQL, legacyformats.Rails, legacyformats.Redis, legacyformats.Ruby)
	newNames := newPatternSets(adaptECS, ecsformats.AWS, ecsformats.Bind9, ecsformats.Bro, ecsformats.Exim, ecsformats.Firewalls,
		ecsformats.HAProxy, ecsformats.Httpd, ecsformats.Java, ecsformats.Junos, ecsformats.Maven, ecsformats.MCollective,
		ecsformats.MongoDB, ecsformats.PostgreSQL, ecsformats.Rails, ecsformats.Redis, ecsformats.Ruby, ecsformats.Squid,
		ecsformats.Syslog, zeekDefinitions())
	last := newPatternSets(adaptECS, ecsformats.Default) // the most simplified, so only for what the others lack
	if ecs {
		derived := newPatternSets(adaptLegacyToECS, legacyformats.Bacula, legacyformats.Nagios)
		return slices.Concat(newPatternSets(asWritten, ecsDefinitions, basics()), newNames, derived, oldNames, last)
	}
	return slices.Concat(newPatternSets(asWritten, legacyDefinitions, basics()), oldNames, newNames, last)
}

// edit applies pairs of old and new text.
func edit(definition string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		definition = strings.ReplaceAll(definition, pair[0], pair[1])
	}
	return definition
}

func adaptLegacy(name, definition string) string { return edit(definition, legacyEdits[name]) }

// adaptECS turns the dotted names and Go syntax of a definition into Logstash's.
func adaptECS(name, definition string) string {
	definition = edit(edit(definition, ecsEdits[name]), ecsRenames)
	var out strings.Builder
	for pos := 0; pos < len(definition); {
		start, end := nextReference(definition, pos)
		out.WriteString(nestGroups(definition[pos:start]))
		if start < end {
			parts := strings.Split(definition[start+len("%{"):end-len("}")], ":")
			if len(parts) > 1 {
				parts[1] = nest(parts[1], ".")
			}
			out.WriteString("%{" + strings.Join(parts, ":") + "}")
		}
		pos = end
	}
	return out.String()
}

// nestGroups rewrites each (?P<a___b> as (?<[a][b]>.
func nestGroups(text string) string {
	before, rest, found := strings.Cut(text, "(?P<")
	if !found {
		return text
	}
	name, after, _ := strings.Cut(rest, ">")
	return before + "(?<" + nest(name, "___") + ">" + nestGroups(after)
}

func nest(name, separator string) string {
	if !strings.Contains(name, separator) {
		return name
	}
	return "[" + strings.ReplaceAll(name, separator, "][") + "]"
}
