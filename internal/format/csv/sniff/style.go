package sniff

import (
	"regexp"
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

// refineDialect returns a dialect that explains the sample better than d, which
// reads it as rows, or else d. It changes nothing that o states.
func refineDialect(s sample, d csv.Dialect, rows []row, o Options) csv.Dialect {
	lines, width := s.getLines(dialectRows), commonWidth(rows)
	if ruled, ok := findRuled(lines); ok && o.Quote == nil && o.Escape == nil {
		isAllowed := o.Delimiter == "" || o.Delimiter == ruled.Separator
		if isAllowed && !hasQuotedHeader(rows) && !isDelimited(rows, d, width, ruled.Separator) {
			return ruled
		}
	}
	if o.Delimiter == "" {
		if delimiter := findLongDelimiter(lines, d.Separator, width); delimiter != "" {
			o.Delimiter = delimiter
			d, _ = findPlainDialect(s, o)
		} else if o.Quote == nil && o.Escape == nil && !isDelimited(rows, d, width, " ") {
			if aligned, ok := findAligned(lines); ok {
				return aligned
			}
		}
	}
	if dump, ok := findDump(s, d, o); ok {
		return dump
	}
	d.Formulas = d.Quote == `"` && hasFormula(s, d)
	return d
}

// isDelimited reports whether d reads rows as a table of width cells, with a
// separator that is not rival and that the first rows hold too.
func isDelimited(rows []row, d csv.Dialect, width int, rival string) bool {
	if width < 2 || d.Separator == rival || d.Separator == " " {
		return false
	}
	// If the line above the table has the rival and the rows do too, it is their header.
	first := slices.IndexFunc(rows, func(r row) bool { return r.width() == width })
	gap := strings.ReplaceAll(rival, " ", "  ")
	return first <= 0 || !strings.Contains(rows[first].Text, gap) || rows[first].typed() == 0 && headed(rows[first:]) ||
		!slices.ContainsFunc(rows[:first], func(r row) bool { return strings.Contains(r.Text, gap) })
}

// getLines returns the first complete lines that are not blank, at most limit of them.
func (s sample) getLines(limit int) (lines []string) {
	lines = make([]string, 0, min(limit, len(s.text)/32))
	for line := range strings.SplitAfterSeq(s.text, s.lineEnd) {
		if len(lines) == limit || !s.complete && !strings.HasSuffix(line, s.lineEnd) {
			break
		}
		if strings.TrimSpace(line) != "" {
			lines = append(lines, csv.Trim(line))
		}
	}
	return lines
}

func hasCell(rows []row, matches func(csv.Cell) bool) bool {
	return slices.ContainsFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells, matches) })
}

// hasQuotedHeader reports whether the first of rows has a quoted cell.
func hasQuotedHeader(rows []row) bool {
	return hasCell(rows[:min(len(rows), 1)], func(c csv.Cell) bool { return c.Quoted })
}

var (
	// dumpSign matches a dump's end marker, an escaped line break in prose, and a path with its backslash doubled.
	dumpSign = regexp.MustCompile(`(?m)^\\\.\r?$|\\r\\n|\\n[A-Z ]|[.,!?]\\n|\b[A-Za-z]:\\\\`)
	// literalBackslash matches a path as it is typed, and a line of JSON, whose escapes are its own.
	literalBackslash = regexp.MustCompile(`\b[A-Za-z]:\\[^\\]|(?m:^|\t)\.*\\(?:[^\\.N]|\\[^\\])|".*\\|\\.*"`)
)

// findDump returns the dialect of a database's text dump: each backslash starts an escape, and some
// cell is \N or, with tabs, the text has a dumpSign. Without tabs, there must be an escape, or quoted values.
func findDump(s sample, d csv.Dialect, o Options) (dump csv.Dialect, ok bool) {
	if o.Escape != nil && *o.Escape == "" || !strings.Contains(s.text, `\`) {
		return d, false
	}
	validCount, invalidCount := d.CountDumpEscapes(s.text)
	hasNull := strings.Contains(s.text, d.Separator+`\N`) || strings.Contains(s.text, s.lineEnd+`\N`+d.Separator)
	if invalidCount > 0 || !hasNull && (d.Separator != "\t" || !dumpSign.MatchString(s.text) || literalBackslash.MatchString(s.text)) {
		return d, false
	}
	dump = csv.Dialect{Separator: d.Separator, Quote: d.Quote, Escape: `\`, Style: csv.Dump}
	isEnclosed := enclosesCells(s.read(dump, 0, layoutRows))
	if o.Quote == nil && d.Separator == "\t" && !isEnclosed {
		dump.Quote = ""
	}
	return dump, validCount > 0 || d.Separator == "\t" || isEnclosed
}

// enclosesCells reports whether most rows have a quoted value, or one has a line break in quotes.
func enclosesCells(rows []row) bool {
	quotedCount := 0
	for i, r := range rows {
		if hasCell(rows[i:i+1], func(c csv.Cell) bool { return c.Quoted && c.Text != "" }) {
			if r.lines > r.Number {
				return true
			}
			quotedCount++
		}
	}
	return 2*quotedCount >= len(rows)
}

// hasFormula reports whether a cell of the sample is written as ="0123".
func hasFormula(s sample, d csv.Dialect) bool {
	if !strings.Contains(s.text, `="`) {
		return false
	}
	return hasCell(s.read(d, 0, 10*layoutRows), func(c csv.Cell) bool {
		_, ok := csv.UnwrapFormula(c.Text)
		return ok
	})
}

// isUnquoted reports whether rows come from a writer that never quotes: they are
// separated by tabs, no cell needs its quotes, and malformed quotes are at least as common.
func isUnquoted(rows []row, d csv.Dialect) bool {
	if d.Separator != "\t" || d.Quote == "" {
		return false
	}
	quotedCount, strayCount := 0, 0
	for i := range rows {
		if rows[i].err != nil {
			strayCount++
		}
		for _, cell := range rows[i].cells {
			if cell.Quoted && strings.ContainsAny(cell.Text, "\t\r\n\"") {
				return false
			}
			if cell.Quoted {
				quotedCount++
			}
		}
	}
	return quotedCount <= strayCount
}

// CountNullableCells returns how many of a row's cells show, if bare and empty, that the
// writer has a null. A last cell without a name shows only a trailing delimiter.
func (l *Layout) CountNullableCells() int {
	if last := l.RowWidth - 1; last < 0 || last < len(l.Names) && l.Names[last] != "" {
		return l.RowWidth
	}
	return l.RowWidth - 1
}

// hasNullCell reports whether a row of data has a bare empty cell under a name.
func (l *Layout) hasNullCell(data []row) bool {
	count := l.CountNullableCells()
	return slices.ContainsFunc(data, func(r row) bool {
		return !r.blank() && r.width() == l.RowWidth && slices.ContainsFunc(r.cells[:count], csv.Cell.Null)
	})
}
