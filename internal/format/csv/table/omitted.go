package table

import (
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
)

// detectOmittedCells sets PadsRows if the rows of text lack their trailing empty cells: several
// are short, and none ends in an empty cell. If some rows are wider than most, the header gives the width.
func (r *Reader) detectOmittedCells(text string, isComplete bool) {
	l, rows := &r.Table.Layout, r.newPlainRowReader()
	if l.Names == nil || l.Width < l.RowWidth {
		return
	}
	shortCount, hasWiderRow, start := 0, false, int32(0)
	for _, end := range r.NewCutter().Cut(nil, text, isComplete) {
		cells, issue := rows.classify(csv.Trim(text[start:end]))
		start = end
		if issue != nil && issue.Code != format.WrongWidth || len(cells) < 2 || len(cells) > l.Width {
			continue
		}
		if cells[len(cells)-1].Null() {
			return
		}
		if len(cells) < l.Width {
			shortCount++
		}
		hasWiderRow = hasWiderRow || len(cells) > l.RowWidth
	}
	r.PadsRows = shortCount > 1 && (l.Width == l.RowWidth || hasWiderRow)
	if !r.PadsRows || l.Width == l.RowWidth {
		return
	}
	omittedCount := l.Width - l.RowWidth
	for i, row := range r.Sample {
		r.Sample[i] = append(row, make([]string, omittedCount)...)
	}
	l.RowWidth, l.HeaderFault = l.Width, ""
	l.Columns = append(l.Columns, make([]sniff.Column, omittedCount)...)
	r.Sample = append(r.Sample, r.takeSample(text, isComplete, l.Width)...)
}
