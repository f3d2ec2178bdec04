package csv

import (
	"cmp"
	"slices"
	"strings"
)

// joinsWholeRows reports whether the lines of record, which has width cells, are
// rows of an unquoted table that two stray quotes have joined.
func (c *Cutter) joinsWholeRows(record string, width int) bool {
	if width < 2 || c.Separator == " " || c.QuotesCorrectly {
		return false
	}
	// Tabs are rare in values. Any other separator needs more evidence.
	isTab := c.Separator == "\t"
	if !isTab && strings.Count(record, c.Quote) != 2 {
		return false
	}
	var firstCell string
	var wholeCount, otherCount int
	var isWhole bool
	for line := range strings.SplitSeq(Trim(record), cmp.Or(c.LineEnd, "\n")) {
		if line = Trim(line); line == "" {
			continue
		}
		cell, _, _ := strings.Cut(line, c.Separator)
		if wholeCount == 0 {
			firstCell = cell
		}
		isWhole = strings.Count(line, c.Separator) == width-1 && (cell != "" || firstCell == "")
		if !isTab || width == 2 {
			isWhole = isWhole && hasDigit(cell) == hasDigit(firstCell)
		}
		switch {
		case isWhole && (isTab || !strings.Contains(line, c.Separator+" ")):
			wholeCount++
		case wholeCount == 0:
			return false
		default:
			isWhole = false
			otherCount++
		}
	}
	return isWhole && wholeCount > 2*otherCount && (isTab || width+wholeCount > 4)
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// splitUnquoted splits a record whose quotes are malformed as if the dialect had
// no quote. It returns fault if the record also has a quoted cell.
func (s *Splitter) splitUnquoted(record string, fault error) ([]Cell, error) {
	for text := range strings.SplitSeq(record, s.Separator) {
		if len(text) > len(s.Quote) && strings.HasPrefix(text, s.Quote) && strings.HasSuffix(text, s.Quote) {
			return s.cells, fault
		}
	}
	if slices.ContainsFunc(s.cells, func(c Cell) bool { return c.Quoted }) {
		return s.cells, fault
	}
	quote := s.Quote
	s.Quote = ""
	cells, err := s.splitCells(record)
	s.Quote = quote
	return cells, err
}
