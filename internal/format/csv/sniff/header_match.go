package sniff

import (
	"slices"
	"strings"
	"sync"

	"datastash/internal/format/csv"
)

// HeaderMatcher recognizes a row that repeats most of the header's names, in
// any order and letter case. It is safe for concurrent use.
type HeaderMatcher struct {
	// getIndexes maps each lowercase name to the columns that have it. Few tables have a row that needs it.
	getIndexes       func() map[string][]int
	width, nameCount int
	// multiline is set if the names are only one line of the header.
	multiline bool
	// lengths is a prefilter: by nameBucket, a bit for each name length modulo 32.
	lengths [0x81]uint32
}

// HeaderMatch describes a row that HeaderMatcher recognized.
type HeaderMatch struct {
	// Moved is set if a name is at another index than in the header.
	Moved bool
	// Order gives, for each column of the header, its index in the row. It is nil
	// unless the row has exactly the header's names.
	Order []int
	// HasMoreNames is set if the row has all the header's names, and others.
	HasMoreNames bool
}

// HeaderMatcher returns a matcher for the header's line with the most names. It
// matches nothing if the header is missing or damaged.
func (t *Table) HeaderMatcher() *HeaderMatcher {
	if t.Layout.HeaderFault != "" || len(t.Layout.Repeats) == 0 {
		return newHeaderMatcher(nil)
	}
	best := newHeaderMatcher(t.Layout.Repeats[0])
	for _, names := range t.Layout.Repeats[1:] {
		m := newHeaderMatcher(names)
		if m.nameCount > best.nameCount {
			best = m
		}
	}
	best.multiline = len(t.Layout.Repeats) > 1
	return best
}

func newHeaderMatcher(names []string) *HeaderMatcher {
	m := &HeaderMatcher{width: len(names)}
	m.getIndexes = sync.OnceValue(func() map[string][]int {
		indexes := map[string][]int{}
		for i, name := range names {
			key := strings.ToLower(trimName(name))
			indexes[key] = append(indexes[key], i)
		}
		return indexes
	})
	for _, name := range names {
		if name = trimName(name); name != "" {
			m.nameCount++
			m.lengths[nameBucket(name)] |= 1 << (len(name) % 32)
		}
	}
	return m
}

// Match reports whether at least two cells, and more than half of both the cells
// and the header's names, are the same names.
func (m *HeaderMatcher) Match(cells []csv.Cell) (HeaderMatch, bool) {
	if !m.mayMatch(cells) {
		return HeaderMatch{}, false
	}
	match := HeaderMatch{Order: make([]int, m.width)}
	occurrences := map[string]int{}
	var mappedCount, matchedCount, unknownCount, maxNameLength int
	for i, cell := range cells {
		key := strings.ToLower(trimName(cell.Text))
		indexes := m.getIndexes()[key]
		if occurrences[key] == len(indexes) {
			if KindOf(key).typed() {
				return HeaderMatch{}, false
			}
			if key != "" {
				unknownCount++
			}
			continue
		}
		column := indexes[occurrences[key]]
		occurrences[key]++
		match.Order[column] = i
		if i < m.width {
			mappedCount++
		}
		if key != "" {
			matchedCount++
			maxNameLength = max(maxNameLength, len(key))
			match.Moved = match.Moved || !slices.Contains(indexes, i)
		}
	}
	complete := mappedCount == m.width && unknownCount == 0
	if !complete && maxNameLength < 2 {
		return HeaderMatch{}, false // single letters are common values, such as grades
	}
	if !complete || match.Moved && m.multiline {
		match.Order = nil
	}
	match.HasMoreNames = matchedCount == m.nameCount && unknownCount > 0 && !m.multiline
	return match, matchedCount >= m.minMatches() && (matchedCount > unknownCount || match.HasMoreNames)
}

func (m *HeaderMatcher) minMatches() int { return max(m.nameCount/2+1, 2) }

// mayMatch rules out nearly all data rows without allocating, most by their first cell.
func (m *HeaderMatcher) mayMatch(cells []csv.Cell) bool {
	allowedMisses := len(cells) - m.minMatches()
	for i := 0; i < len(cells) && allowedMisses >= 0; i++ {
		name := cells[i].Text
		if name != "" && !(isGraphicASCII(name[0]) && isGraphicASCII(name[len(name)-1])) {
			name = trimName(name)
		}
		switch {
		case name == "":
			allowedMisses--
		case m.lengths[nameBucket(name)]&(1<<(len(name)%32)) != 0:
		case isDigit(name[0]):
			return false
		default:
			allowedMisses--
		}
	}
	return allowedMisses >= 0
}

func isGraphicASCII(c byte) bool { return c > ' ' && c < 0x7f }

// nameBucket is a hash of the first byte that ignores letter case.
func nameBucket(name string) byte { return min(name[0]|0x20, 0x80) }

// trimName removes padding, and the byte order mark of a concatenated file.
func trimName(text string) string {
	if rest, marked := strings.CutPrefix(text, "\ufeff"); marked {
		text = strings.Trim(rest, `"`)
	}
	return strings.TrimSpace(text)
}

// isMoved reports whether r is a header with names at other indexes.
func (m *HeaderMatcher) isMoved(r *row) bool {
	match, ok := m.Match(r.cells)
	return ok && match.Moved
}
