package fieldmap

import (
	"fmt"
	"slices"

	"datastash/internal/config/fieldusage"
	"datastash/internal/format/csv/sniff"
)

// byColumns lays out a file by the columns option. It returns nil if there is no row yet.
func (h *head) byColumns() (*Layout, error) {
	table := h.sniffTable(h.Dialect.Separator)
	if err := h.skipSepLine(table); err != nil || len(h.rows) == 0 {
		return nil, err
	}
	h.cells = split(h.Dialect, h.rows)
	layout, width := h.givenLayout(), len(h.Columns)
	layout.MayBeTotals = newTotalsTest(table)
	unsplitCount := countWidth(h.cells, 1) + countWidth(h.cells, 0)
	var err error
	switch {
	case width > 0 && 2*countWidth(h.cells, width) >= len(h.cells):
		layout.Width = width
	case width == 1:
	case unsplitCount == len(h.cells), width > 0 && 2*unsplitCount > len(h.cells):
		err = h.checkSeparator(0)
	case width > 0:
		err = h.checkSeparator(width)
	}
	if err != nil {
		return nil, err
	}
	// The file's own header, if it has one, shows whether columns fits it.
	places := map[string]int{}
	for i, path := range h.Columns {
		places[fold(path.String())] = i + 1
	}
	first := max(slices.IndexFunc(h.cells, func(cells []string) bool { return countFilled(cells) > 1 }), 0)
	inPlace, moved := 0, -1
	for i, cell := range h.cells[first] {
		if place := places[fold(cell)]; place == i+1 {
			inPlace++
		} else if place != 0 && cell != "" {
			moved = i
		}
	}
	known := 0
	for _, cell := range h.cells[first] {
		known += min(places[fold(cell)], 1)
	}
	if moved >= 0 && known > 1 && 2*known > width && len(places) == width {
		name := h.cells[first][moved]
		h.rows = h.rows[first:]
		return nil, h.fault("the header has %q in column %d, but columns has it in %d", name, moved+1, places[fold(name)]).
			WithHint("put columns in the file's order, or replace it with autodetect_column_names => true")
	}
	if !h.SkipHeader && width > 1 && inPlace == width {
		layout.Warnings = append(layout.Warnings, fmt.Sprintf("line %d repeats the names in columns; if it is a header and no row, add skip_header => true", h.rows[first].Line))
	} else if h.SkipHeader && width > 0 && inPlace == width {
		h.skipTitles(first)
		h.skipHeader(layout)
	} else if h.SkipHeader && width > 0 {
		h.skipRenamedHeader(layout, table, inPlace)
	}
	return layout, nil
}

// skipRenamedHeader skips a header with other names than the columns option, of which matchCount
// are equal. Without evidence that it is a header, the row is data, as in Logstash.
func (h *head) skipRenamedHeader(layout *Layout, table *sniff.Table, matchCount int) {
	found := &table.Layout
	if len(found.Header) == 0 || found.Width != len(h.Columns) || len(found.Repeats) == 0 {
		return
	}
	index := h.findRow(found.Header[0])
	names, isHeader := h.cells[index], matchCount > 0
	for i, name := range names[:min(len(names), len(found.Columns))] {
		isHeader = isHeader || sniff.KindOf(name) == sniff.Text && found.Columns[i].Kind > sniff.Text
	}
	if !isHeader || hasNumber(names) {
		layout.Warnings = append(layout.Warnings, fmt.Sprintf("skip_header is set, but line %d cannot be told from a row, so it is read as data; "+
			"if it is the header, drop it with a condition before csv", h.rows[index].Line))
		return
	}
	h.skipTitles(index)
	h.skipHeader(layout)
	layout.Renamed = names
	layout.skipRepeats(names)
	layout.Warnings = append(layout.Warnings, fmt.Sprintf("line %d is skipped as the header, though its names are not those in columns", h.rows[0].Line))
}

// checkWidth refuses columns of another width than the file, if a column is
// hidden. A config that names a generated column has accounted for the extra cells.
func (h *head) checkWidth(layout *Layout, uses *fieldusage.Usage) error {
	width, _ := usualWidth(h.cells)
	given := len(layout.columns)
	if 2*countWidth(h.cells, given) >= len(h.cells) || width == 0 {
		return nil
	}
	extended := *layout
	h.addGenerated(&extended, width)
	hidden := findHiddenColumns(uses, &extended)
	namesGenerated := slices.ContainsFunc(hidden, func(index int) bool { return index >= given }) ||
		slices.ContainsFunc(uses.Requirements(), func(r fieldusage.Requirement) bool { return extended.findColumn(r.Path) >= given })
	switch {
	case namesGenerated || given == 0:
		*layout = extended
	case len(hidden) > 0 && h.Ragged != "keep":
		return h.fault("the rows have %d cells, but columns names %d, so the cell that is hidden as %q may be the wrong one", width, given, layout.columns[hidden[0]].name).
			WithHint("list all %d columns in the file's order, or use autodetect_column_names => true", width)
	}
	return nil
}

// usualWidth returns the commonest width, and how many rows have it.
func usualWidth(rows [][]string) (width, count int) {
	counts := map[int]int{}
	for _, cells := range rows {
		if counts[len(cells)]++; cells != nil && counts[len(cells)] > count {
			width, count = len(cells), counts[len(cells)]
		}
	}
	return width, count
}

func countWidth(rows [][]string, width int) (n int) {
	for _, cells := range rows {
		if len(cells) == width {
			n++
		}
	}
	return n
}
