package plugindoc

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/plugin"
)

const width = 80

// List names the plugins of a kind, each with its summary.
func List(kind plugin.Kind) string {
	text, longest := heading(kind)+":\n", 0
	for _, d := range plugin.All(kind) {
		longest = max(longest, len(d.Name))
	}
	for _, d := range plugin.All(kind) {
		text += wrap(fmt.Sprintf("  %-*s  ", longest, d.Name), d.Summary)
	}
	return text
}

// Common describes the options that all plugins of a kind have.
func Common(kind plugin.Kind) string {
	return fmt.Sprintf("Options of every %s:\n%s", kind, list(common(kind)))
}

// Text describes one plugin.
func Text(d *plugin.Definition) string {
	parts := []string{wrap("", fmt.Sprintf("%s %s: %s", d.Name, d.Kind, d.Summary)), "  " + strings.ReplaceAll(example(d), "\n", "\n  ") + "\n"}
	if d.Details != "" {
		parts = append(parts, prose(d.Details))
	}
	if rows := entries(d.Options()); len(rows) > 0 {
		parts = append(parts, "Options:\n"+list(rows))
	}
	var names []string
	for _, row := range common(d.Kind) {
		names = append(names, row.name)
	}
	last := wrap("", fmt.Sprintf("Like every %s it takes %s; see `datastash plugins %[1]s`.", d.Kind, strings.Join(names, ", ")))
	for _, paragraph := range leftovers(d) {
		last += wrap("", paragraph)
	}
	return strings.Join(append(parts, last), "\n")
}

func list(rows []entry) (text string) {
	for _, row := range rows {
		facts := row.takes
		if row.required {
			facts += ", required"
		} else if row.fallback != "" {
			facts += ", default " + shown(row.fallback)
		}
		text += fmt.Sprintf("  %s (%s)\n%s", row.name, facts, wrap("      ", row.doc))
	}
	return text
}

// shown quotes a default that would be hard to see.
func shown(text string) string {
	if strings.TrimSpace(text) != text || text == "," {
		return strconv.Quote(text)
	}
	return text
}

// prose wraps Markdown, apart from its tables and code, and spells out its links.
func prose(markdown string) (text string) {
	link, code := regexp.MustCompile(`\[([^\]\[]+)\]\(([\w./-]+\.md)[\w#-]*\)`), false
	for line := range strings.SplitSeq(strings.TrimSpace(markdown), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			code = !code
		case code || strings.HasPrefix(line, "|"):
			text += "  " + line + "\n"
		default:
			text += wrap("", link.ReplaceAllStringFunc(line, func(whole string) string {
				m := link.FindStringSubmatch(whole)
				return m[1] + " (" + path.Join("docs/plugins", m[2]) + ")"
			}))
		}
	}
	return text
}

// wrap fills lines with words. The first starts with lead, and the rest line up with it.
func wrap(lead, words string) (text string) {
	line := lead
	for i, word := range strings.Fields(words) {
		if i > 0 && utf8.RuneCountInString(line+word) >= width {
			text, line = text+line+"\n", strings.Repeat(" ", len(lead))
		} else if i > 0 {
			line += " "
		}
		line += word
	}
	return text + line + "\n"
}
