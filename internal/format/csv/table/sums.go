package table

import (
	"math"

	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// columnSums is the totals test: a row holds totals if its numbers are the sums of their columns.
type columnSums struct {
	format schema.Format
	// columns are those whose first rows hold numbers, or nothing.
	columns []columnSum
}

type columnSum struct {
	index int
	sum   float64
	count int64
}

func newColumnSums(t *sniff.Table) (s columnSums) {
	s.format, _ = schema.NewFormat("", t.Dialect.DecimalComma) // only a date format can be invalid
	s.format.DecimalPoint = !t.Dialect.DecimalComma            // so that 1,234 has a digit group
	s.columns = make([]columnSum, 0, len(t.Layout.Columns)+4)  // the rest keeps workers off each other's cache lines
	for index, column := range t.Layout.Columns {
		if column.Kind == sniff.Number || column.Kind == sniff.Empty {
			s.columns = append(s.columns, columnSum{index: index})
		}
	}
	return s
}

// readNumber reads a number, which may have digit groups and a currency symbol, and returns its number of decimals.
func (s *columnSums) readNumber(text string) (number float64, scale int, ok bool) {
	var cell schema.Cell
	ok = s.format.ReadAmount(&cell, text)
	return cell.Float(), cell.Scale, ok
}

func (s *columnSums) add(cells []csv.Cell) {
	for i := range s.columns {
		if c := &s.columns[i]; c.index < len(cells) {
			s.addText(c, cells[c.index].Text)
		}
	}
}

func (s *columnSums) addText(c *columnSum, text string) {
	if packed := schema.Pack(text, s.format.Point()); packed != 0 {
		c.sum, c.count = c.sum+packed.Approximate(), c.count+1
	} else if number, _, ok := s.readNumber(text); ok {
		c.sum, c.count = c.sum+number, c.count+1
	}
}

// addRows is add for rows of one width, and sets the elements of numbers for the summed columns.
// A loop over one column has predictable branches, which makes it faster than one over each row.
func (s *columnSums) addRows(rows []format.Row, numbers []schema.Packed) {
	point, width := s.format.Point(), len(rows[0].Cells)
	for i := range s.columns {
		c := &s.columns[i]
		sum, count, index := 0.0, int64(0), c.index
		for r := 0; r < len(rows) && index < width; r++ {
			text := rows[r].Cells[index].Text
			packed := schema.Pack(text, point)
			if numbers[r*width+index] = packed; packed != 0 {
				sum, count = sum+packed.Approximate(), count+1
			} else if text != "" {
				s.addText(c, text)
			}
		}
		c.sum, c.count = c.sum+sum, c.count+count
	}
}

// merge adds sign times the sums of other.
func (s *columnSums) merge(other *columnSums, sign int64) {
	for i, c := range other.columns {
		s.columns[i].sum += float64(sign) * c.sum
		s.columns[i].count += sign * c.count
	}
}

// isTotals reports whether cells are the sums. A labelled row may also hold
// averages and ratios: many of them if it isOutermost, at the table's top or end.
func (s *columnSums) isTotals(cells []csv.Cell, shape sniff.TotalsShape, isOutermost bool) bool {
	numberCount, matchCount, exceedsSum := 0, 0, false
	for _, c := range s.columns {
		if c.index >= len(cells) {
			continue
		}
		number, scale, isNumber := s.readNumber(cells[c.index].Text)
		if !isNumber || number == 0 && c.sum == 0 {
			continue
		}
		numberCount++
		// The total may be rounded to the decimals that it shows, and so may each value with decimals.
		tolerance := 0.5*math.Pow10(-scale) + 1e-9*math.Abs(c.sum)
		if scale > 1 {
			tolerance *= math.Sqrt(float64(c.count))
		}
		if math.Abs(c.sum-number) <= tolerance && (c.count > 1 || c.count == 1 && shape == sniff.TotalsShape{HasLabel: true}) {
			matchCount++
		} else if scale == 0 && c.sum > 0 && number > c.sum {
			exceedsSum = true // which no average does
		}
	}
	switch {
	case matchCount == 0, matchCount == 1 && (shape.TextCount > 0 || exceedsSum):
		return false
	case !shape.HasLabel:
		return isOutermost && matchCount == numberCount
	}
	return isOutermost || 2*matchCount >= numberCount
}
