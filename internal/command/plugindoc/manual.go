// Package plugindoc describes the registered plugins, for the terminal and as the
// Markdown pages of docs/plugins. All that it says comes from their option
// structs and their plugin.Doc.
package plugindoc

import (
	"maps"
	"slices"
	"strings"

	"datastash/internal/config/options"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// Kinds are the kinds of plugin, in the order of a config.
var Kinds = []plugin.Kind{plugin.KindInput, plugin.KindFilter, plugin.KindOutput, plugin.KindCodec}

// entry is an option as the manual shows it.
type entry struct {
	name, takes, fallback string
	required              bool
	doc                   string // Markdown
}

// entries lists the options of a struct, each followed by its keys if it has any.
func entries(target any) []entry { return flatten("", options.Describe(target)) }

func flatten(prefix string, all []options.Option) (rows []entry) {
	for _, o := range all {
		row := entry{name: prefix + o.Name, takes: o.Type() + bounds(o), fallback: o.Default, required: o.Required, doc: o.Doc}
		if row.fallback == "" && o.Switch() {
			row.fallback = "false"
		}
		if len(o.Enum) > 0 {
			row.doc += " Values: " + codes(o.Enum) + "."
		}
		if len(o.Aliases) > 0 {
			row.doc += " Also written " + codes(o.Aliases) + "."
		}
		rows = append(append(rows, row), flatten(row.name+".", o.Keys())...)
	}
	return rows
}

func bounds(o options.Option) string {
	switch {
	case o.Min != "" && o.Max != "":
		return " from " + o.Min + " to " + o.Max
	case o.Min != "":
		return " from " + o.Min
	case o.Max != "":
		return " up to " + o.Max
	}
	return ""
}

// common lists the options that all plugins of a kind have.
func common(kind plugin.Kind) []entry {
	switch kind {
	case plugin.KindInput:
		return entries(new(pipeline.InputOptions))
	case plugin.KindFilter:
		return entries(new(pipeline.FilterOptions))
	case plugin.KindOutput:
		return entries(new(pipeline.OutputOptions))
	}
	return entries(new(pipeline.CommonOptions))
}

// example is a plugin's example as it stands in a config.
func example(d *plugin.Definition) string {
	if d.Kind == plugin.KindCodec {
		return "codec => " + d.Example
	}
	return string(d.Kind) + " {\n  " + strings.ReplaceAll(d.Example, "\n", "\n  ") + "\n}"
}

// leftovers says, in Markdown, what becomes of Logstash's other options.
func leftovers(d *plugin.Definition) (paragraphs []string) {
	if len(d.Ignored) > 0 {
		paragraphs = append(paragraphs, "Accepted without effect: "+codes(slices.Sorted(slices.Values(d.Ignored)))+".")
	}
	byAdvice, order := map[string][]string{}, []string(nil)
	for _, name := range slices.Sorted(maps.Keys(d.Refused)) {
		advice := strings.TrimSuffix(d.Refused[name], ".")
		if byAdvice[advice] == nil {
			order = append(order, advice)
		}
		byAdvice[advice] = append(byAdvice[advice], name)
	}
	for _, advice := range order {
		paragraphs = append(paragraphs, "Refused: "+codes(byAdvice[advice])+" ("+advice+").")
	}
	return paragraphs
}

func codes(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }

func heading(kind plugin.Kind) string {
	return strings.ToUpper(string(kind[:1])) + string(kind[1:]) + "s"
}
