// Package repair explains a malformed CSV record, and repairs it where the
// table's other rows leave one plausible reading. Both go by one profile of each column.
//
// A repair lists the records that one mistake could have turned into this one, and
// rates each by how much its cells resemble their columns. The best is taken only
// if all its cells are plausible and no other candidate comes close.
package repair

import (
	"errors"
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

const (
	// margin is how much worse than the best any other candidate must be.
	margin = 2
	// quoteCost is charged for each quote left in a cell.
	quoteCost = 2
	// maxRecord is the length of the longest record that is repaired.
	maxRecord = 8 << 10
)

// The reasons why a record is not repaired.
var (
	ErrNoCandidate = errors.New("no repair fits the other rows")
	ErrAmbiguous   = errors.New("more than one repair fits the other rows")
)

// Repairer repairs the records of one table. It is safe for concurrent use.
type Repairer struct {
	dialect csv.Dialect
	columns []profile
	// PadsRows lets Row add empty cells to a short record, for a writer that omits them.
	PadsRows bool
}

// New learns from valid rows, each of which has width cells.
func New(dialect csv.Dialect, width int, rows [][]string) *Repairer {
	return &Repairer{dialect: dialect, columns: newProfiles(width, rows, dialect.Separator)}
}

// Result is a record after its repair.
type Result struct {
	Cells []string
	// Description says what was done, such as "removed the empty cell 3".
	Description string
}

// Row repairs a record of data, given without its line end.
func (r *Repairer) Row(record string) (Result, error) {
	return r.repair(record, r.PadsRows, func(c int, text string) int { return r.columns[c].cost(text) })
}

// Header repairs a header. Rows say nothing of how names are spelt, so only
// quotes, empty cells and the width can decide.
func (r *Repairer) Header(record string) (Result, error) {
	return r.repair(record, false, func(_ int, name string) int {
		if name == "" {
			return implausible
		}
		return 0
	})
}

func (r *Repairer) repair(record string, mayPad bool, cost func(c int, text string) int) (Result, error) {
	if len(record) > maxRecord {
		return Result{}, ErrNoCandidate
	}
	s := search{dialect: r.dialect, columns: r.columns, width: len(r.columns), record: record, rate: cost, costs: map[cell]int{}}
	s.extraDelimiter()
	s.missingDelimiter()
	s.strayQuote()
	s.unclosedQuote()
	s.unescapedQuotes(nil, record)
	s.otherDelimiter()
	if mayPad {
		if padded, ok := s.padRow(); ok {
			return padded, nil
		}
	}
	if len(s.found) == 0 {
		return Result{}, ErrNoCandidate
	}
	slices.SortStableFunc(s.found, func(a, b candidate) int { return a.cost - b.cost })
	best := s.found[0]
	if s.isExhausted() || slices.ContainsFunc(s.found, func(other candidate) bool {
		return other.cost < best.cost+margin && !slices.Equal(other.Cells, best.Cells)
	}) {
		return Result{}, ErrAmbiguous
	}
	return best.Result, nil
}

// search collects the plausible readings of one record.
type search struct {
	dialect  csv.Dialect
	columns  []profile
	splitter csv.Splitter
	width    int
	record   string
	rate     func(c int, text string) int
	costs    map[cell]int
	found    []candidate
	steps    int
}

type cell struct {
	column int
	text   string
}

type candidate struct {
	Result
	cost int
}

// cost rates a cell. Quotes are rated apart, since a stray one stays in its value.
func (s *search) cost(c int, text string) (cost int, plausible bool) {
	cost, known := s.costs[cell{c, text}]
	if !known {
		cost = s.rate(c, strings.TrimSpace(unquoted(text)))
		s.costs[cell{c, text}] = cost
	}
	return cost + quoteCost*strings.Count(text, `"`), cost < implausible
}

// addCandidate keeps a candidate if it has the right width and only plausible cells.
func (s *search) addCandidate(cells []string, how string) {
	if len(cells) != s.width {
		return
	}
	total := 0
	for c, text := range cells {
		s.steps++
		cost, plausible := s.cost(c, text)
		if !plausible {
			return
		}
		total += cost
	}
	s.found = append(s.found, candidate{Result{slices.Clone(cells), how}, total})
}

func unquoted(text string) string { return strings.ReplaceAll(text, `"`, "") }
