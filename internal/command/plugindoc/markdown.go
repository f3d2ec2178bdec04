package plugindoc

import (
	"fmt"
	"strings"

	"datastash/plugin"
)

const generated = "<!-- Generated from the option structs by `go test ./test/manual -update`. -->\n"

// Pages returns the text of each file of docs/plugins, by name.
func Pages() map[string]string {
	pages := map[string]string{}
	index := generated + "# Plugins\n\n`datastash plugins NAME` prints the same pages. " +
		"[The config language](../config.md#option-types) explains the types of option.\n"
	for _, kind := range Kinds {
		index += "\n## " + heading(kind) + "\n\n| Name | What it does |\n|---|---|\n"
		for _, d := range plugin.All(kind) {
			name := fmt.Sprintf("%s-%s.md", kind, d.Name)
			pages[name] = page(d)
			index += fmt.Sprintf("| [%s](%s) | %s |\n", d.Name, name, cell(d.Summary))
		}
		index += fmt.Sprintf("\n### Options of every %s\n\n%s\n", kind, table(common(kind)))
	}
	pages["README.md"] = index
	return pages
}

func page(d *plugin.Definition) string {
	parts := []string{fmt.Sprintf("# %s %s", d.Name, d.Kind), d.Summary, "```\n" + example(d) + "\n```"}
	if d.Details != "" {
		parts = append(parts, strings.TrimSpace(d.Details))
	}
	parts = append(parts, "## Options")
	if rows := entries(d.Options()); len(rows) > 0 {
		parts = append(parts, table(rows))
	}
	parts = append(parts, fmt.Sprintf("It takes the [options of every %s](README.md#options-of-every-%[1]s).", d.Kind))
	return generated + strings.Join(append(parts, leftovers(d)...), "\n\n") + "\n"
}

func table(rows []entry) string {
	text := "| Option | Type | Default | Meaning |\n|---|---|---|---|"
	for _, row := range rows {
		fallback := ""
		if row.required {
			fallback = "required"
		} else if row.fallback != "" {
			fallback = "`" + shown(row.fallback) + "`"
		}
		text += fmt.Sprintf("\n| `%s` | %s | %s | %s |", row.name, row.takes, cell(fallback), cell(row.doc))
	}
	return text
}

// cell keeps text inside its table cell, and a placeholder such as <name> from
// being read as HTML.
func cell(text string) string {
	parts := strings.Split(strings.ReplaceAll(text, "|", `\|`), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
