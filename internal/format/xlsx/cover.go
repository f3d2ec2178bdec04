package xlsx

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A cover sheet has at most so many bytes as CSV, and so many rows with a value.
const (
	maxCoverSize = 8 << 10
	maxCoverRows = 30
)

var coverName = regexp.MustCompile(`(?i)^(cover|title|front|read ?_?me|about|info|intro|introduction|instructions|notes|contents|deckblatt)([ _]?(page|sheet))?$`)

// isCover reports whether a sheet holds a title, remarks and labelled values instead of a table.
func (s *Sheet) isCover() bool {
	if s.Text.Size > maxCoverSize {
		return false
	}
	reader := csv.NewReader(s.Text.Reader())
	rowCount, proseCount, labelCount, firstLine, lastLine := 0, 0, 0, 0, 0
	for {
		record, err := reader.Read()
		if err == io.EOF {
			break
		}
		cells := slices.DeleteFunc(record, func(cell string) bool { return strings.TrimSpace(cell) == "" })
		if rowCount++; err != nil || len(cells) > 2 || rowCount > maxCoverRows {
			return false
		}
		if lastLine, _ = reader.FieldPos(0); firstLine == 0 {
			firstLine = lastLine
		}
		switch {
		case len(cells) == 0:
		case strings.HasSuffix(strings.TrimSpace(cells[0]), ":"), len(cells) == 1 && strings.Contains(cells[0], ": "):
			labelCount++
		case len(cells) == 1 && strings.Contains(strings.TrimSpace(cells[0]), " "):
			proseCount++
		}
	}
	// A list of names is prose too, but has no labels and no gaps.
	isList := labelCount == 0 && rowCount > 3 && lastLine-firstLine < rowCount
	return coverName.MatchString(strings.TrimSpace(s.Name)) || !isList && 4*(proseCount+labelCount) >= 3*rowCount
}
