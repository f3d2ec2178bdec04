package logstash

import (
	"regexp"
	"strings"
)

var variablePattern = regexp.MustCompile(`\$\{[A-Za-z_.][\w.]*(?::[^}]*)?\}`)

// Expand replaces ${NAME} and ${NAME:default}. It also returns the names that
// have neither a value nor a default.
func Expand(text string, env func(string) (string, bool)) (expanded string, unset []string) {
	expanded = variablePattern.ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(reference[len("${"):len(reference)-1], ":")
		if value, isSet := env(name); isSet {
			return value
		}
		if !hasFallback {
			unset = append(unset, name)
		}
		return fallback
	})
	return expanded, unset
}
