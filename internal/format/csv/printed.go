package csv

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// ruleCharacters are those that rule lines are drawn with.
const ruleCharacters = "-=+|:─━═│┼┬┴├┤┌┐└┘╞╪╡╭╮╰╯"

var rowCountLine = regexp.MustCompile(`^\(\d+ rows?\)$`)

// IsRuleLine reports whether line is a horizontal rule, such as ----+----.
func IsRuleLine(line string) bool {
	line = strings.TrimSpace(line)
	return strings.Trim(line, ruleCharacters) == "" && (strings.Contains(line, "---") || strings.Contains(line, "===") || strings.Contains(line, "──"))
}

// IsRule reports whether record is a line that the dialect draws around its
// rows: a rule or the row count of a Ruled table, or the end marker of a Dump.
func (d *Dialect) IsRule(record string) bool {
	if d.Style != Ruled {
		return d.Style == Dump && record == `\.`
	}
	// An indented line without a junction is a value of a single column.
	isValue := !d.Bordered && strings.HasPrefix(record, " ") && !strings.ContainsAny(record, "+|┼")
	return !isValue && IsRuleLine(record) || strings.HasPrefix(record, "(") && rowCountLine.MatchString(record)
}

// appendTrimmed adds the cell record[start:end], without its padding.
func (s *Splitter) appendTrimmed(record string, start, end int) {
	s.cells = append(s.cells, Cell{Text: strings.Trim(record[start:end], " "), Start: int32(start)})
}

// splitRuled is Split for the Ruled style.
func (s *Splitter) splitRuled(record string) ([]Cell, error) {
	s.cells = s.cells[:0]
	start := 0
	if s.Bordered {
		inner, hasRight := strings.CutSuffix(strings.TrimRight(record, " "), s.Separator)
		if rest, hasLeft := strings.CutPrefix(strings.TrimLeft(inner, " "), s.Separator); hasLeft && hasRight {
			record, start = inner, len(inner)-len(rest)
		}
	}
	for len(s.cells) < MaxColumns {
		end := s.bareEnd(record, start)
		if s.appendTrimmed(record, start, end); end == len(record) {
			return s.cells, nil
		}
		start = end + len(s.Separator)
	}
	return s.fail(TooManyColumns, start)
}

// splitAligned is Split for the Aligned style with Gutters. Runs of two or more spaces
// separate the cells. If that gives another width, as with an empty cell, the gutters do.
func (s *Splitter) splitAligned(record string) ([]Cell, error) {
	width := strings.Count(s.Gutters, "|") + 1
	if s.splitAtRuns(record); len(s.cells) != width && !s.splitAtGutters(record) {
		s.splitAtRuns(record)
	}
	if len(s.cells) > MaxColumns {
		s.cells = s.cells[:MaxColumns]
		return s.fail(TooManyColumns, len(record))
	}
	return s.cells, nil
}

func (s *Splitter) splitAtRuns(record string) {
	s.cells = s.cells[:0]
	record = strings.TrimRight(record, " ")
	for end := 0; len(s.cells) <= MaxColumns; {
		start := len(record) - len(strings.TrimLeft(record[end:], " "))
		length := strings.Index(record[start:], "  ")
		if length < 0 {
			s.appendTrimmed(record, start, len(record))
			return
		}
		end = start + length
		s.appendTrimmed(record, start, end)
	}
}

// splitAtGutters reports whether record has a space in each gutter, and at least two values.
func (s *Splitter) splitAtGutters(record string) bool {
	s.cells = s.cells[:0]
	start, offset := 0, 0
	for _, mark := range []byte(s.Gutters) {
		if mark == '|' {
			if offset < len(record) && record[offset] != ' ' {
				return false
			}
			s.appendTrimmed(record, start, offset)
			start = offset
		}
		_, size := utf8.DecodeRuneInString(record[offset:])
		offset += size
	}
	s.appendTrimmed(record, start, len(record))
	filledCount, hasRun := 0, false
	for _, cell := range s.cells {
		if cell.Text != "" {
			filledCount++
		}
		hasRun = hasRun || strings.Contains(cell.Text, "  ")
	}
	// A run of spaces in one cell and an empty other cell are signs of a shifted row.
	return filledCount > 1 && (!hasRun || filledCount == len(s.cells))
}

// splitFixed is Split for the Fixed style. A short record ends in empty cells, and
// text after the last column is one more cell, so that the row has the wrong width.
func (s *Splitter) splitFixed(record string) []Cell {
	s.cells = s.cells[:0]
	start := 0
	for marks := s.Gutters; marks != ""; {
		width := strings.IndexByte(marks, '|') + 1
		end := start
		for count := 0; count < width && end < len(record); count++ {
			_, size := utf8.DecodeRuneInString(record[end:])
			end += size
		}
		s.appendTrimmed(record, start, end)
		start, marks = end, marks[width:]
	}
	if strings.TrimLeft(record[start:], " ") != "" {
		s.appendTrimmed(record, start, len(record))
	}
	return s.cells
}
