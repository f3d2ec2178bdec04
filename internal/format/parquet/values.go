package parquet

import "encoding/binary"

// values is what one page of a column will hold. A null costs nothing until a
// value follows it, since rows of JSON may have a few of many columns.
type values struct {
	// data starts with levelRoom free bytes.
	data []byte
	gaps []gap
	// rows is the row after the last value, which starts at last in data.
	rows, last int
}

// gap is a run of rows that are null.
type gap struct{ from, to int32 }

func (v *values) reset() {
	v.data, v.gaps, v.rows = append(v.data[:0], make([]byte, levelRoom)...), v.gaps[:0], 0
}

// reach makes nulls of the rows before one that have no value yet.
func (v *values) reach(row int) {
	if v.rows < row {
		v.addGap(v.rows, row)
	}
}

func (v *values) addGap(from, to int) {
	if last := len(v.gaps) - 1; last >= 0 && int(v.gaps[last].to) == from {
		v.gaps[last].to = int32(to)
	} else {
		v.gaps = append(v.gaps, gap{int32(from), int32(to)})
	}
	v.rows = to
}

// set takes data, which is v.data with a row's value added.
func (v *values) set(row int, data []byte) {
	v.reach(row)
	v.last, v.data, v.rows = len(v.data), data, row+1
}

// removeRow removes a row's value, if it has one.
func (v *values) removeRow(row int) {
	if v.rows > row {
		v.data, v.rows = v.data[:v.last], row
	}
}

// looseChunk is what is left of a chunk's loose values.
type looseChunk struct {
	data []byte
	rows int
}

// appendLoose writes the values of some rows as addLoose reads them.
func (v *values) appendLoose(dst []byte, rows int) []byte {
	if dst = binary.AppendUvarint(dst, uint64(len(v.data)-levelRoom)); len(v.data) == levelRoom {
		return dst
	}
	v.reach(rows)
	dst = binary.AppendUvarint(append(dst, v.data[levelRoom:]...), uint64(len(v.gaps)))
	for _, g := range v.gaps {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(g.from)), uint64(g.to))
	}
	return dst
}

// addLoose takes the first column that is left of a chunk, which starts at a row.
func (v *values) addLoose(c *looseChunk, first int) {
	next := func() int {
		n, size := binary.Uvarint(c.data)
		c.data = c.data[size:]
		return int(n)
	}
	size := next()
	if size == 0 {
		return
	}
	v.reach(first)
	v.data, c.data = append(v.data, c.data[:size]...), c.data[size:]
	for range next() {
		v.addGap(first+next(), first+next())
	}
	v.rows = first + c.rows
}
