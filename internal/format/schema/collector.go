package schema

import (
	"cmp"
	"slices"

	"datastash/event"
	"datastash/internal/format/csv"
)

// Collector infers the types of a table's columns. Each goroutine has one, and
// they are merged at the end.
type Collector struct {
	format *Format
	// hasTextCells is set if text is a cell, which may stand for any type.
	hasTextCells bool
	columns      []CollectedColumn
	indexes      map[event.Key]int
}

// CollectedColumn is the values under one key.
type CollectedColumn struct {
	Key   event.Key
	Stats Stats
	// Format is how the column is written.
	Format *Format
	// offset and index say where the key first occurs, which orders the columns.
	offset int64
	index  int
}

// NewCollector returns a collector that starts with the columns of keys.
func NewCollector(format *Format, hasTextCells bool, keys []string) *Collector {
	c := &Collector{format: format, hasTextCells: hasTextCells, indexes: make(map[event.Key]int, len(keys))}
	c.columns = make([]CollectedColumn, 0, len(keys)+1) // the rest keeps goroutines off each other's cache lines
	for index, key := range keys {
		c.addColumn(CollectedColumn{Key: event.KeyOf(key), offset: -1, index: index})
	}
	return c
}

func (c *Collector) addColumn(column CollectedColumn) int {
	column.Format = c.format.ForColumn(column.Key.String())
	column.Stats.Declared = c.format.declaredTypes[column.Key.String()]
	c.indexes[column.Key] = len(c.columns)
	c.columns = append(c.columns, column)
	return len(c.columns) - 1
}

// AddCells counts a row that has the first columns, in order.
func (c *Collector) AddCells(cells []csv.Cell) {
	columns := c.columns[:min(len(cells), len(c.columns))]
	for i := range columns {
		if column, text := &columns[i], cells[i].Text; !column.Stats.AddWord(text, column.Format) {
			column.Stats.Add(text, column.Format)
		}
	}
}

// AddPackedCells is AddCells with the numbers that are known, one for each of cells.
func (c *Collector) AddPackedCells(cells []csv.Cell, numbers []Packed) {
	columns := c.columns[:min(len(cells), len(c.columns), len(numbers))]
	for i := range columns {
		if column, text := &columns[i], cells[i].Text; numbers[i] != 0 {
			column.Stats.AddPacked(numbers[i], text, column.Format)
		} else if !column.Stats.AddWord(text, column.Format) {
			column.Stats.Add(text, column.Format)
		}
	}
}

// AddFields counts the row at offset. JSON has no dates, so its text may be in the date format.
func (c *Collector) AddFields(fields []event.Field, offset int64) {
	for i, f := range fields {
		index, isKnown := i, i < len(c.columns) && c.columns[i].Key == f.Key
		if !isKnown {
			index, isKnown = c.indexes[f.Key]
		}
		if !isKnown {
			index = c.addColumn(CollectedColumn{Key: f.Key, offset: offset, index: i})
		}
		var cell Cell
		text, isText := f.Value.Str()
		format := c.columns[index].Format
		if isText && (c.hasTextCells || format.IsNull(text) || format.layouts != nil && format.ReadAs(&cell, text, Timestamp) && cell.Kind != Null) {
			c.columns[index].Stats.Add(text, format)
		} else {
			c.columns[index].Stats.addTypedValue(f.Value)
		}
	}
}

// Columns returns the columns so far. The caller may count values in their Stats.
func (c *Collector) Columns() []CollectedColumn { return c.columns }

// Merge adds the rows of other, and orders the columns by their first occurrence.
func (c *Collector) Merge(other *Collector) {
	for i := range other.columns {
		column := &other.columns[i]
		index, isKnown := c.indexes[column.Key]
		if !isKnown {
			c.addColumn(*column)
			continue
		}
		own := &c.columns[index]
		own.Stats.Merge(&column.Stats)
		if column.offset < own.offset {
			own.offset, own.index = column.offset, column.index
		}
	}
	slices.SortStableFunc(c.columns, func(a, b CollectedColumn) int { return cmp.Or(cmp.Compare(a.offset, b.offset), a.index-b.index) })
	for index, column := range c.columns {
		c.indexes[column.Key] = index
	}
}
