package sniff

import (
	"regexp"
	"slices"
	"strings"
)

const runSymbols = "~|^#*@!$%&:;<>=¦§"

// symbolRun matches what may be a delimiter of several characters.
var symbolRun = regexp.MustCompile("[" + runSymbols + `]{2,}|\[\|\]|\{\|\}`)

// findLongDelimiter returns a delimiter of several characters that most of lines
// hold equally often, or "". current is the best delimiter otherwise, which gives width cells.
func findLongDelimiter(lines []string, current string, width int) string {
	const maxTitleCount = 5
	for top, line := range lines[:min(len(lines), maxTitleCount)] {
		var runs []string
		if strings.ContainsAny(line, runSymbols) { // which is much quicker than the pattern
			runs = symbolRun.FindAllString(line, -1)
		}
		if len(runs) == 0 && width > 1 && strings.Count(line, current) == width-1 {
			return "" // the table starts here, with the current delimiter
		}
		if len(runs) == 0 {
			continue
		}
		delimiter := slices.MinFunc(runs, func(a, b string) int { return len(a) - len(b) })
		count := strings.Count(line, delimiter)
		rest := strings.ReplaceAll(line, delimiter, "")
		isCompeting := width > 1 && strings.Contains(rest, current) && (strings.ContainsAny(current, ",;\t|") || strings.Contains(delimiter, current))
		if delimiter == ";;" && !isOnlyDoubled(lines[top:], delimiter) {
			continue
		}
		if isCompeting || !isLongDelimiter(delimiter, count) || strings.HasPrefix(line, delimiter) || strings.Contains(rest, delimiter[:1]) && count == 1 {
			continue
		}
		evenCount := 0
		for _, other := range lines[top:] {
			if strings.Count(other, delimiter) == count {
				evenCount++
			}
		}
		// In a list of values such as std::vector, the header is the line without the run.
		if evenCount > 1 && 4*evenCount >= 3*(len(lines)-top) && (top == 0 || count > 1 && strings.Contains(delimiter, current) && delimiter != "::") {
			return delimiter
		}
	}
	return ""
}

// isLongDelimiter reports whether a run that occurs count times in a line is unlikely
// to be a short delimiter beside an empty cell or the first character of a value.
func isLongDelimiter(run string, count int) bool {
	if len(run) > 8 || strings.HasPrefix(run, ";;;") || strings.Trim(run, "|") == "" {
		return false
	}
	mirrored := []rune(strings.NewReplacer("<", ">", ">", "<", "[", "]", "]", "[", "{", "}", "}", "{").Replace(run))
	slices.Reverse(mirrored)
	return string(mirrored) == run || count > 1 || strings.Trim(run, "|~^") == "" // few names start with one of these
}

// isOnlyDoubled reports whether the character of pair never occurs alone in lines, and the first
// of them holds names. With a single delimiter, every other column would lack both a name and values.
func isOnlyDoubled(lines []string, pair string) bool {
	isValue := func(name string) bool { return name == "" || KindOf(name).typed() }
	return !slices.ContainsFunc(strings.Split(lines[0], pair), isValue) &&
		!slices.ContainsFunc(lines, func(line string) bool {
			return !strings.Contains(line, `"`) && strings.Count(line, pair[:1]) != 2*strings.Count(line, pair)
		})
}
