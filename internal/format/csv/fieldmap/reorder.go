package fieldmap

import (
	"errors"
	"slices"

	"datastash/internal/format/csv"
)

var errReorderedHeader = errors.New("this line is another header, with the columns in another order, so hidden values would get through " +
	"under other names; split the file here, or use `datastash import`, which reads such rows by name")

// headerGuard recognizes a header in mid-file that moves columns.
type headerGuard struct {
	indexes map[string]int // of each column, by its folded name
	// probes are the cells to look at in each row.
	probes []int
	// lengths has, for the low bits of a name's first byte, a bit for each length that the name may have.
	lengths [32]uint64
}

func newHeaderGuard(l *Layout, hiddenIndex int) *headerGuard {
	g := &headerGuard{indexes: map[string]int{}, probes: slices.Compact([]int{0, hiddenIndex, len(l.columns) - 1})}
	for i, c := range slices.Backward(l.columns) {
		folded := fold(c.name)
		if folded == "" {
			continue
		}
		g.indexes[folded] = i
		// Another spelling may add a few spaces or separators.
		for length := len(folded); length <= len(c.name)+2; length++ {
			g.lengths[folded[0]%32] |= 1 << (length % 64)
			g.lengths[' '%32] |= 1 << (length % 64)
		}
	}
	return g
}

// mayBeName reports whether cell may be a column's name. It is the fast test for every row.
func (g *headerGuard) mayBeName(cell string) bool {
	return cell != "" && (cell[0] > '9' || cell[0] == ' ') && g.lengths[cell[0]%32]&(1<<(len(cell)%64)) != 0 && g.isName(cell)
}

func (g *headerGuard) isName(cell string) bool {
	var buffer [64]byte
	folded := buffer[:0]
	for i := range len(cell) {
		switch c := cell[i]; {
		case c >= 0x80 || len(folded) == len(buffer):
			_, isName := g.indexes[fold(cell)]
			return isName
		case c >= 'A' && c <= 'Z':
			folded = append(folded, c+'a'-'A')
		case c > ' ' && c != '_' && c != '-' && c != '"' && c != '\'':
			folded = append(folded, c)
		}
	}
	_, isName := g.indexes[string(folded)]
	return isName
}

// mayBeHeader is isReordered for the probes alone.
func (g *headerGuard) mayBeHeader(marks csv.Marks, record string) bool {
	for _, index := range g.probes {
		if start, end, _ := marks.Cell(index); g.mayBeName(record[start:end]) {
			return true
		}
	}
	return false
}

// isReordered reports whether most of cells are names of columns, some of them at another index.
func (g *headerGuard) isReordered(cells []csv.Cell) bool {
	if !slices.ContainsFunc(cells, func(c csv.Cell) bool { return g.mayBeName(c.Text) }) {
		return false
	}
	seen, movedCount := map[int]bool{}, 0
	for i, cell := range cells {
		index, isName := g.indexes[fold(cell.Text)]
		if isName && !seen[index] {
			seen[index] = true
			if index != i {
				movedCount++
			}
		}
	}
	return movedCount > 0 && len(seen) > 1 && 2*len(seen) >= len(cells)
}
