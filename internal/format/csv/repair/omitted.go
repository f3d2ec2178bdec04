package repair

import (
	"fmt"
	"slices"

	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
)

// padRow repairs a short record of a table whose writer omits the empty cells at the
// end of a row. It declines if the cells fit their columns better in another reading.
func (s *search) padRow() (_ Result, ok bool) {
	cells := s.split(s.dialect, s.record)
	missingCount := s.width - len(cells)
	if len(cells) < 2 || missingCount <= 0 {
		return Result{}, false
	}
	// shiftGain is how much less the cells from some index on cost if the gap lies before them.
	total, shiftGain := 0, 0
	for c, cell := range slices.Backward(cells) {
		cost, _ := s.cost(c, cell.Text)
		shiftedCost, _ := s.cost(c+missingCount, cell.Text)
		total += cost
		shiftGain += cost - shiftedCost
		if shiftGain > margin || !s.columns[c].accepts(cell.Text) {
			return Result{}, false
		}
	}
	if slices.ContainsFunc(s.found, func(other candidate) bool { return other.cost+margin <= total }) {
		return Result{}, false
	}
	return Result{append(csv.Texts(cells), make([]string, missingCount)...), fmt.Sprintf("added the empty cells after cell %d", len(cells))}, true
}

// accepts is false for a value of another kind in a column of mostly numbers or mostly dates.
func (c *profile) accepts(text string) bool {
	kind := sniff.KindOf(text)
	for _, usual := range []sniff.Kind{sniff.Number, sniff.KindDateTime} {
		if 3*c.kindCounts[usual] > 2*c.filled {
			return kind <= sniff.Missing || kind == usual
		}
	}
	return true
}
