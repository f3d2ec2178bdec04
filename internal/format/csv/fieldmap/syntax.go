package fieldmap

import (
	"encoding/json"
	"slices"
	"strings"

	"datastash/internal/format/csv"
	"datastash/plugin"
)

// syntax is how one file writes its rows. It implements headerfilter.Dialect, and is stored with rejected and queued rows.
type syntax struct {
	Dialect csv.Dialect `json:"dialect"`
	// Spaced is set if the spaces after a separator are no part of a cell.
	Spaced bool `json:"spaced,omitempty"`
	// Trailing is the number of empty cells that end only the rows, or only the header.
	Trailing int `json:"trailing,omitempty"`
	// DecimalMark is "." or "," if the config converts cells and the sample shows the mark.
	DecimalMark string `json:"decimal_mark,omitempty"`
	// Renamed is the file's own header, if the columns option replaces it.
	Renamed []string `json:"renamed,omitempty"`
}

type encodedSyntax struct {
	syntax
	text string
}

func (s *syntax) equals(other *syntax) bool {
	return s.Dialect == other.Dialect && s.Spaced == other.Spaced && s.Trailing == other.Trailing &&
		s.DecimalMark == other.DecimalMark && slices.Equal(s.Renamed, other.Renamed)
}

// encodeSyntax returns headerfilter.Layout.Detected for a file's syntax.
func (s *Spec) encodeSyntax(detected *syntax) string {
	if detected.equals(&s.syntax) {
		return ""
	}
	last := s.lastSyntax.Load()
	if last == nil || !detected.equals(&last.syntax) {
		text, _ := json.Marshal(detected) // it holds only strings and numbers
		last = &encodedSyntax{*detected, string(text)}
		s.lastSyntax.Store(last)
	}
	return last.text
}

func (s *syntax) NewCutter(lineEnd string, width int) plugin.Cutter {
	return &csv.Cutter{Dialect: s.Dialect, LineEnd: lineEnd, Width: width}
}

func (s *syntax) MaySpanLines(text string) bool {
	return s.Dialect.Quote != "" && strings.Contains(text, s.Dialect.Quote)
}

func (s *syntax) IsBlank(record string) bool {
	separator := s.Dialect.Separator
	if record != "" && record[0] != separator[0] && record[0] > ' ' {
		return false
	}
	return strings.Trim(strings.ReplaceAll(record, separator, ""), " \t\r\x1a") == ""
}

func (s *syntax) IsWholeRow(line string, width int) bool {
	cells, err := (&csv.Splitter{Dialect: s.Dialect}).Split(csv.Trim(line))
	return err == nil && len(cells) >= width
}

// splitRecord splits a record of l, which may be nil. Under a detected header, a malformed record is
// retried with padding and then with escapes, which the sample may not have shown.
func (l *Layout) splitRecord(splitter *csv.Splitter, record string) ([]csv.Cell, error) {
	cells, err := splitter.Split(record)
	if l == nil || l.Header == nil {
		return cells, err
	}
	for _, escape := range [...]string{l.syntax.Dialect.Escape, `\`} {
		if err == nil {
			break
		}
		splitter.Padded, splitter.Escape = true, escape
		retried, retryErr := splitter.Split(record)
		splitter.Dialect = l.syntax.Dialect
		if retryErr == nil && len(retried) == l.Width {
			cells, err = retried, nil
		}
	}
	if l.Spaced {
		csv.TrimLeadingSpaces(cells)
	}
	return cells, err
}

// trimRow returns cells without those of trailing separators, or an error if the row's width is wrong.
func (l *Layout) trimRow(cells []csv.Cell) ([]csv.Cell, error) {
	columnCount := len(l.columns)
	// If a column is hidden, only the usual width shows that no cell has shifted.
	fits := l.Width == 0 || len(cells) == l.Width ||
		l.Trailing > 0 && l.headerGuard == nil && len(cells) >= columnCount && len(cells) <= columnCount+l.Trailing
	switch {
	case !fits:
		return nil, &csv.WidthError{FieldCount: len(cells), Width: l.Width}
	case l.Trailing == 0:
		return cells, nil
	case slices.ContainsFunc(cells[columnCount:], func(c csv.Cell) bool { return strings.TrimSpace(c.Text) != "" }):
		return nil, &csv.WidthError{FieldCount: len(cells), Width: columnCount}
	}
	return cells[:columnCount], nil
}
