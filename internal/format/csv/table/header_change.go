package table

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"datastash/internal/format"
	"datastash/internal/format/csv"
)

// HeaderChange is a header below the first, which applies up to the next
// HeaderChange. Without Order, Mismatch or OtherTable it restores the first.
type HeaderChange struct {
	Offset int64 `json:"offset"`
	Line   int64 `json:"line"`
	// Order gives, for each column, its index in the rows, or -1.
	Order []int `json:"order,omitempty"`
	// Width is its number of cells, if it adds columns or starts another table.
	Width int `json:"width,omitempty"`
	// Mismatch is set if only some names are the first header's, and OtherTable if none need be.
	Mismatch   bool `json:"mismatch,omitempty"`
	OtherTable bool `json:"other_table,omitempty"`
}

// isLoaded reports whether the rows below c belong to the table. c may be nil.
func (c *HeaderChange) isLoaded() bool { return c == nil || !c.Mismatch && !c.OtherTable }

// findHeaderChange returns the change that applies to the record at offset, or
// nil if the first header does.
func (r *Reader) findHeaderChange(offset int64) *HeaderChange {
	changes := r.HeaderChanges
	next := sort.Search(len(changes), func(i int) bool { return changes[i].Offset > offset })
	if next == 0 || changes[next-1].Order == nil && changes[next-1].isLoaded() {
		return nil
	}
	return &changes[next-1]
}

var droppedOtherTable = &format.RowIssue{Code: format.OtherTable, Action: format.Drop}

func (r *Reader) describeOtherTable(change *HeaderChange) *format.RowIssue {
	if r.DropsOtherTables {
		return droppedOtherTable
	}
	cause := fmt.Errorf("the row belongs to another table, which starts on line %d; import that one with --skip %d", change.Line, change.Line-1)
	return &format.RowIssue{Code: format.OtherTable, Cause: cause}
}

// addColumns adds the new names of a later header, and returns its Order. It
// returns nil if a name is blank or repeated, or there would be too many.
func (r *Reader) addColumns(header []csv.Cell) []int {
	foldName := func(name string) string { return strings.ToLower(strings.Trim(name, " \t\ufeff")) }
	names, indexes := r.getNames(), map[string]int{}
	for index, cell := range header {
		name := foldName(cell.Text)
		if _, isRepeated := indexes[name]; isRepeated || name == "" {
			return nil
		}
		indexes[name] = index
	}
	order := slices.Repeat([]int{-1}, len(names))
	for column, name := range names {
		if index, ok := indexes[foldName(name)]; ok {
			order[column] = index
			delete(indexes, foldName(name))
		}
	}
	if len(order)+len(indexes) > csv.MaxColumns {
		return nil
	}
	for index, cell := range header {
		if _, isNew := indexes[foldName(cell.Text)]; isNew {
			order, r.AddedNames = append(order, index), append(r.AddedNames, strings.Clone(cell.Text))
		}
	}
	return order
}
