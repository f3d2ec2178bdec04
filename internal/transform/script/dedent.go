package script

import "strings"

// Dedent removes the margin that a script has from standing inside a config.
// Lines keep their numbers.
func Dedent(text string) string {
	lines := strings.Split(text, "\n")
	// A first line right after the opening quote has lost its margin already.
	lines[0] = strings.TrimLeft(lines[0], " \t")
	if strings.HasSuffix(strings.TrimSpace(lines[0]), ":") {
		return strings.Join(lines, "\n")
	}
	margin, found := "", false
	for i, line := range lines[1:] {
		code := strings.TrimLeft(line, " \t")
		if !found && strings.TrimSpace(code) != "" && code[0] != '#' {
			margin, found = line[:len(line)-len(code)], true
		}
		lines[i+1] = strings.TrimPrefix(line, margin)
	}
	return strings.Join(lines, "\n")
}
