package fieldmap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/config/headerfilter"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
)

// Layout says where the cells of one table go.
type Layout struct {
	headerfilter.Layout
	syntax

	columns []column
	keys    map[event.Key]bool
	tangled bool  // some column is not a top-level field of its own
	err     error // every row is set aside for this reason
	// readsNotations is set under a file's own header, where convert reads cells as an import does.
	readsNotations bool
	// headerGuard is set if a column is hidden.
	headerGuard *headerGuard
	// repeated, if set, recognizes the header in mid-file, whose first cell is firstName.
	repeated  *sniff.Table
	firstName string
}

func (l *Layout) add(c column) {
	if l.keys == nil {
		l.keys = map[event.Key]bool{}
	}
	l.tangled = l.tangled || c.key == (event.Key{}) || l.keys[c.key]
	l.columns, l.keys[c.key] = append(l.columns, c), true
}

// fromHeader lays out detected names, which are literal. A repeated name gets
// a number, so that no cell overwrites another.
func (s *Spec) fromHeader(header []string) *Layout {
	l := &Layout{syntax: s.syntax}
	l.Header = header
	taken, seen := map[string]bool{}, map[string]int{}
	for _, name := range header {
		taken[name] = true
	}
	for i, name := range header {
		if name == "" {
			l.add(s.unnamed(i))
			continue
		}
		unique := name
		for seen[name]++; seen[name] > 1; seen[name]++ {
			if unique = name + "_" + strconv.Itoa(seen[name]); !taken[unique] {
				l.Warnings = append(l.Warnings, fmt.Sprintf("the header has %q more than once; column %d is called %q", name, i+1, unique))
				break
			}
		}
		taken[unique] = true
		c := s.column(unique, event.PathOf(unique))
		if c.name = name; name == "@timestamp" && c.convert == nil && s.Target == nil {
			c.convert = converters["date_time"]
		}
		l.add(c)
	}
	return l
}

// repeats reports whether a row is the names again.
func (l *Layout) repeats(cells []csv.Cell) bool {
	if l.Header != nil {
		return slices.EqualFunc(cells, l.Header, func(c csv.Cell, name string) bool { return c.Text == name })
	}
	return slices.EqualFunc(cells, l.columns, func(c csv.Cell, col column) bool { return c.Text == col.name })
}

// skipRepeats makes the filter drop each row that repeats header. In one column, a name may as well be a value.
func (l *Layout) skipRepeats(header []string) {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = strings.TrimSpace(name)
	}
	if countFilled(names) > 1 {
		l.repeated, l.firstName = &sniff.Table{Layout: sniff.Layout{Repeats: [][]string{names}}}, header[0]
	}
}

// isRepeatedHeader reports whether cells are the header given to skipRepeats.
func (l *Layout) isRepeatedHeader(cells []csv.Cell) bool {
	return l.repeated != nil && l.repeated.Classify(cells) == sniff.RepeatedHeader
}

// mayBeRepeatedHeader tests a row's first cell alone. A concatenated file may start with a byte order mark.
func (l *Layout) mayBeRepeatedHeader(first string) bool {
	if len(first) == len(l.firstName) {
		return first == "" || first[0]|0x20 == l.firstName[0]|0x20 && strings.EqualFold(first, l.firstName)
	}
	return len(first) > 2 && first[:3] == "\ufeff"
}

// mayRepeat is repeats for the first cell alone.
func (l *Layout) mayRepeat(marks csv.Marks, record string) bool {
	start, end, _ := marks.Cell(0)
	first := record[start:end]
	return first == l.columns[0].name || len(l.Header) > 0 && first == l.Header[0]
}

// describe returns the engine's view of l, which may be nil.
func (l *Layout) describe() *headerfilter.Layout {
	if l == nil {
		return nil
	}
	l.Columns, l.Layout.Dialect = l, &l.syntax
	return &l.Layout
}

// getLayout undoes describe.
func getLayout(described *headerfilter.Layout) *Layout {
	if described == nil {
		return nil
	}
	return described.Columns.(*Layout)
}
