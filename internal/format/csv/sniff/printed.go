package sniff

import (
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/format/csv"
)

// maxPreambleLines bounds the lines above a printed table.
const maxPreambleLines = 12

// findRuled returns the dialect of a table that is drawn with bars and rule lines.
func findRuled(lines []string) (d csv.Dialect, ok bool) {
	for i := 1; i < min(len(lines), maxPreambleLines); i++ {
		header, rule := strings.TrimSpace(lines[i-1]), lines[i]
		d = csv.Dialect{Separator: "|", Style: csv.Ruled}
		if strings.Contains(header, "│") {
			d.Separator = "│"
		}
		// psql pads the name of a single column on both sides, to the rule's length.
		if name := lines[0]; i == 1 && rule == strings.Repeat("-", utf8.RuneCountInString(name)) && name[0] == ' ' && strings.HasSuffix(name, " ") &&
			!strings.Contains(header, "  ") && !slices.ContainsFunc(lines[2:], func(line string) bool { return line[0] != ' ' && !closingLine(line) }) {
			return d, true
		}
		if !strings.Contains(header, d.Separator) || csv.IsRuleLine(header) || !csv.IsRuleLine(strings.ReplaceAll(rule, " ", "")) {
			continue
		}
		d.Bordered = strings.HasPrefix(header, d.Separator) && strings.HasSuffix(header, d.Separator)
		isPadded := strings.Contains(header, " "+d.Separator)
		count := strings.Count(header, d.Separator)
		// A box around a title has no inner bar.
		if d.Bordered && count > 2 || !d.Bordered && isPadded {
			return d, true
		}
	}
	return d, false
}

// addTopRules adds the rule lines above the header, which sample.read omits, to the titles.
func (l *Layout) addTopRules(s sample) {
	for len(l.Header) > 0 && s.offset < l.Header[0].Offset {
		if line := s.firstLine(); csv.IsRuleLine(line) {
			l.Titles = append(l.Titles, Line{Number: s.lines + 1, Offset: s.offset, Text: strings.Clone(line)})
		}
		s.skipLine()
	}
	slices.SortFunc(l.Titles, func(a, b Line) int { return int(a.Number - b.Number) })
}

// findAligned returns the dialect of a table whose columns are padded with spaces.
// lines has no blank line.
func findAligned(lines []string) (d csv.Dialect, ok bool) {
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(strings.TrimSpace(line), "  ") }) {
		return d, false
	}
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line[0] == '#' || csv.IsRuleLine(line) || closingLine(line) })
	for top := 0; top < min(len(lines)-1, maxPreambleLines) && 2*top < len(lines); top++ {
		table := lines[top:]
		if strings.ContainsAny(table[0], ",;\t|") {
			continue
		}
		if isSingleSpaced(table) {
			return d, false
		}
		d = csv.Dialect{Separator: " ", Quote: `"`, Style: csv.Aligned}
		hasQuotes := slices.ContainsFunc(table, func(line string) bool { return line[0] == '"' || strings.Contains(line, ` "`) })
		if gutters := findGutters(table); gutters != "" && !hasQuotes {
			if fixed := (csv.Dialect{Separator: " ", Style: csv.Aligned, Gutters: gutters}); isAlignedTable(table, fixed, top > 0) {
				return fixed, true
			}
		}
		if isAlignedTable(table, d, top > 0) {
			return d, true
		}
	}
	return d, false
}

// isSingleSpaced reports whether the first line has no run of spaces, and nearly all
// lines have as many spaces. A run in those is then an empty cell.
func isSingleSpaced(lines []string) bool {
	spaceCount, evenCount := strings.Count(lines[0], " "), 0
	for _, line := range lines {
		if strings.Count(line, " ") == spaceCount {
			evenCount++
		}
	}
	return !strings.Contains(lines[0], "  ") && 10*evenCount > 9*len(lines)
}

// isAlignedTable reports whether d reads lines as an even table, in which runs
// of spaces are common and are not explained as prose.
func isAlignedTable(lines []string, d csv.Dialect, needsHeader bool) bool {
	splitter := csv.Splitter{Dialect: d}
	rows := make([]row, len(lines))
	evenCount, paddedCount, singleCount := 0, 0, 0
	for i, line := range lines {
		cells, err := splitter.Split(line)
		if rows[i].set(slices.Clone(cells), err); rows[i].width() == rows[0].width() {
			evenCount++
		}
		if strings.Contains(strings.TrimRight(line, " "), "  ") {
			paddedCount++
		}
		if strings.Count(line, " ") == rows[0].width()-1 {
			singleCount++
		}
	}
	width := rows[0].width()
	if width < 2 || evenCount < 2 || 4*evenCount < 3*len(lines) || 2*paddedCount < len(lines) || singleCount == len(lines) {
		return false
	}
	if d.Gutters != "" && (width != strings.Count(d.Gutters, "|")+1 || rows[0].filled < width-1) {
		return false
	}
	if needsHeader {
		return rows[0].typed() == 0 && headed(rows)
	}
	isTyped := slices.ContainsFunc(describe(rows[1:], width), func(c Column) bool { return c.Kind.typed() })
	return isTyped || d.Gutters != "" && len(lines) > 2 && paddedCount == len(lines)
}

// findGutters returns csv.Dialect.Gutters for lines, of which the first is the
// header, or "" if no character position between values is blank in all of them.
func findGutters(lines []string) string {
	const inHeader, inRows = 1, 2
	var usage []byte
	for i, line := range lines {
		for position, character := range []rune(line) {
			if position == len(usage) {
				usage = append(usage, 0)
			}
			if character != ' ' {
				usage[position] |= byte(min(inHeader+i, inRows))
			}
		}
	}
	// A span is a run of used positions.
	type span struct {
		start, end int
		usage      byte
	}
	var spans []span
	for position, used := range usage {
		if used == 0 {
			continue
		}
		if len(spans) == 0 || spans[len(spans)-1].end < position {
			spans = append(spans, span{start: position})
		}
		last := &spans[len(spans)-1]
		last.end = position + 1
		last.usage |= used
	}
	var gutters []byte
	for i := 1; i < len(spans); i++ {
		previous, next := spans[i-1], &spans[i]
		// One space may lie within a name or within the values of a column.
		isNarrow := next.start-previous.end == 1
		if isNarrow && previous.usage&next.usage != inHeader|inRows && (i > 1 || previous.usage != inRows) {
			next.usage |= previous.usage
			continue
		}
		gutters = append(gutters, strings.Repeat(" ", next.start-1-len(gutters))+"|"...)
	}
	return string(gutters)
}
