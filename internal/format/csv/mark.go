package csv

import "strings"

// Marks say where the cells of a record end, as markCells writes them, after a
// first one that ends just before the record.
type Marks []int32

// Mark finds the cells of a record without cutting them out. It returns nil for
// a record that needs Split. If doubled is set, the cells' texts need Undouble.
// The marks are good until the next call of Mark or Split.
func (s *Splitter) Mark(record string) (marks Marks, doubled bool) {
	if !s.simple(record) || !canMark(record) {
		return nil, false
	}
	if want := min(len(record), MaxColumns) + 81; len(s.marks) < want {
		s.marks = make([]int32, 2*want)
		s.marks[0] = -1 << 1
	}
	n, doubled := markCells(s.marks[1:], record, s.Separator[0], s.Quote[0])
	if n == 0 || n > MaxColumns {
		return nil, false
	}
	return s.marks[:n+1], doubled
}

// Len returns the number of cells.
func (m Marks) Len() int { return len(m) - 1 }

// Cell returns where the text of cell i lies, without the quotes around it.
func (m Marks) Cell(i int) (start, end int, quoted bool) {
	before, mark := int(m[i]), int(m[i+1])
	quotes := mark & 1
	return before>>1 + 1 + quotes, mark>>1 - quotes, quotes != 0
}

// Undouble makes one quote of each two in the text of a marked cell.
func (s *Splitter) Undouble(text string) string {
	if !strings.Contains(text, s.Quote) {
		return text
	}
	return s.unescape(text, true)
}
