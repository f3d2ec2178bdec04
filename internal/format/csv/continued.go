package csv

import "strings"

// continuationMark ends a cell of psql whose value goes on in the next line.
const continuationMark = "+"

// cutRuledRecord is Cutter.record for a Ruled table without borders, whose first line ends at next.
func (c *Cutter) cutRuledRecord(text string, next int, lineEnd string, final bool) int {
	for start := 0; ; {
		line := Trim(text[start:next])
		if !strings.HasSuffix(line, continuationMark) && !strings.Contains(line, continuationMark+c.Separator) {
			return next
		}
		following, _, isComplete := strings.Cut(text[next:], lineEnd)
		switch {
		case !isComplete && !final && len(text) < LookAhead:
			return 0
		case !isComplete && !final, following == "", !c.continuesLine(line, Trim(following)):
			return next
		}
		start, next = next, min(next+len(following)+len(lineEnd), len(text))
	}
}

// continuesLine reports whether following has values only in the cells that line marks as continued.
func (d *Dialect) continuesLine(line, following string) bool {
	cells, followingCells := strings.Split(line, d.Separator), strings.Split(following, d.Separator)
	if len(cells) != len(followingCells) || len(cells) < 2 {
		return false
	}
	for i, cell := range cells {
		if !strings.HasSuffix(cell, continuationMark) && strings.TrimSpace(followingCells[i]) != "" {
			return false
		}
	}
	return true
}

// splitContinued is Split for a record of several lines that cutRuledRecord has joined.
func (s *Splitter) splitContinued(record string) ([]Cell, error) {
	lines := strings.Split(record, "\n")
	if cells, err := s.splitRuled(Trim(lines[0])); err != nil {
		return cells, err
	}
	values := make([][]byte, len(s.cells))
	for lineIndex, line := range lines {
		for i, cell := range strings.SplitN(Trim(line), s.Separator, len(values)) {
			text, isContinued := strings.TrimPrefix(cell, " "), false
			// A value that ends in a literal + has nothing below it.
			if lineIndex < len(lines)-1 && (i < len(values)-1 || hasLastCell(lines[lineIndex+1], s.Separator)) {
				text, isContinued = strings.CutSuffix(text, continuationMark)
			}
			if values[i] = append(values[i], strings.TrimRight(text, " ")...); isContinued {
				values[i] = append(values[i], '\n')
			}
		}
	}
	for i, value := range values {
		s.cells[i].Text = strings.TrimLeft(string(value), " ")
	}
	return s.cells, nil
}

// hasLastCell reports whether text follows the last separator of line.
func hasLastCell(line, separator string) bool {
	return !strings.HasSuffix(strings.TrimSpace(line), separator)
}
