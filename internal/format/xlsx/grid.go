package xlsx

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"datastash/internal/storage"
	"datastash/plugin"
)

const (
	maxColumns = 16_384
	// maxRows is far beyond Excel's own limit, which other programs exceed.
	maxRows = 1 << 27
)

// place is a cell's, counted from 1.
type place struct{ row, column int32 }

func (p place) String() string {
	letters := ""
	for n := p.column; n > 0; n = (n - 1) / 26 {
		letters = string('A'+(n-1)%26) + letters
	}
	return letters + strconv.Itoa(int(p.row))
}

// parsePlace reads B7. What is missing or out of range is 0.
func parsePlace(text []byte) place {
	column, i := 0, 0
	for ; i < len(text) && i < 3 && text[i]|0x20 >= 'a' && text[i]|0x20 <= 'z'; i++ {
		column = column*26 + int(text[i]|0x20-'a') + 1
	}
	if row := whole(text[i:]); row > 0 && row <= maxRows {
		return place{int32(row), int32(column)}
	}
	return place{column: int32(column)}
}

// whole reads up to nine digits, or returns -1.
func whole(text []byte) (n int) {
	if len(text) == 0 || len(text) > 9 {
		return -1
	}
	for _, c := range text {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}

// merge is a cell that spans rows.
type merge struct {
	place
	lastRow int32
}

// tally counts cells of one sort, and remembers the first.
type tally struct {
	count int
	first place
}

func (t *tally) add(p place) {
	if t.count++; t.count == 1 {
		t.first = p
	}
}

// grid is the first pass over a sheet. It stores each row that has values as
// its number and its length, in four bytes each, and then for each cell the
// column and either twice the text's length and the text, or twice the number
// of a shared text plus one.
type grid struct {
	*book
	// zeroIsUnset takes a formula's result of 0 for a placeholder.
	zeroIsUnset bool
	// hasFractions is set once a number has a decimal mark.
	hasFractions bool

	rows        *storage.Spooled
	pending     []byte
	rowStart    int // in pending, or negative if the row has no value yet
	at          place
	left, right int32
	merges      []merge

	value, formula, text         []byte
	zeros                        int
	faults, uncalculated, filled tally
}

// errZerosAreValues ends a pass that was wrong to assume zeroIsUnset.
var errZerosAreValues = errors.New("the formulas have results")

func (g *grid) load(s *scanner) (err error) {
	if g.rows, err = storage.NewSpool(); err != nil {
		return err
	}
	g.left, g.rowStart = maxColumns, -1
	for inData := false; err == nil && s.next(nil); {
		switch name := s.name; {
		case string(name) == "sheetData":
			inData = !s.closes
		case !s.opens:
		case inData && string(name) == "c":
			err = g.readCell(s)
		case inData && string(name) == "row":
			err = g.startRow(s.find("r"))
		case string(name) == "mergeCell":
			from, to, _ := bytes.Cut(s.find("ref"), []byte(":"))
			if m := (merge{parsePlace(from), parsePlace(to).row}); m.lastRow > m.row {
				g.merges = append(g.merges, m)
			}
		}
	}
	if err = errors.Join(err, s.err); err != nil {
		return err
	}
	return g.endRow(0)
}

func (g *grid) startRow(number []byte) error {
	row := int(g.at.row) + 1
	if number != nil {
		row = whole(number)
	}
	if row <= int(g.at.row) || row > maxRows {
		return damaged("the row after row %d is out of order", g.at.row)
	}
	g.at = place{row: int32(row)}
	return g.endRow(bufferSize)
}

// endRow stores the rows that are pending, if they have at least so many bytes.
func (g *grid) endRow(least int) error {
	if g.rowStart >= 0 {
		binary.LittleEndian.PutUint32(g.pending[g.rowStart-4:], uint32(len(g.pending)-g.rowStart))
		g.rowStart = -1
	}
	if len(g.pending) < least {
		return nil
	}
	_, err := g.rows.Write(g.pending)
	g.pending = g.pending[:0]
	return err
}

// The types of cell, by their attribute t.
type cellType int

const (
	numberCell cellType = iota
	sharedCell
	textCell
	booleanCell
	faultCell
)

func typeOf(t []byte) cellType {
	switch string(t) {
	case "n", "":
		return numberCell
	case "s":
		return sharedCell
	case "b":
		return booleanCell
	case "e":
		return faultCell
	}
	return textCell // also d, a date in ISO 8601
}

func (g *grid) readCell(s *scanner) error {
	column, kind, look := g.at.column+1, numberCell, style{}
	if len(g.styles) > 0 {
		look = g.styles[0]
	}
	for name, value := s.attribute(); name != nil; name, value = s.attribute() {
		switch string(name) {
		case "r":
			column = parsePlace(value).column
		case "t":
			kind = typeOf(value)
		case "s":
			if i := whole(value); i >= 0 && i < len(g.styles) {
				look = g.styles[i]
			}
		}
	}
	if column <= g.at.column || column > maxColumns || g.at.row == 0 {
		return damaged("a cell of row %d is out of order", g.at.row)
	}
	if g.at.column = column; s.closes {
		return nil
	}
	g.value = g.value[:0]
	computed, valued := false, false
	for depth := s.depth; s.depth >= depth && s.next(nil); {
		switch string(s.name) {
		case "v":
			if g.value, valued = s.content(g.value[:0]), true; kind == textCell {
				g.value = decodeControls(g.value)
			}
		case "is":
			g.value, kind, valued = s.richText(g.value[:0]), textCell, true
		case "f":
			g.formula, computed = s.content(append(g.formula[:0], '=')), true
		}
	}
	if kind != textCell {
		g.value = bytes.TrimSpace(g.value)
		valued = len(g.value) > 0
	}
	if computed {
		if unset, err := g.lacksResult(valued); err != nil {
			return err
		} else if unset {
			g.uncalculated.add(g.at)
			return g.addText(g.formula)
		}
	}
	return g.addValue(kind, look)
}

// lacksResult judges a formula. Some programs write 0 for every result, and
// ask Excel to work out the real ones.
func (g *grid) lacksResult(valued bool) (bool, error) {
	switch {
	case !valued:
		return true, nil
	case g.zeroIsUnset && string(g.value) == "0":
		g.zeros++
		return true, nil
	case g.zeros > 0:
		return false, errZerosAreValues
	}
	g.zeroIsUnset = false
	return false, nil
}

func (g *grid) addValue(kind cellType, look style) error {
	switch {
	case len(g.value) == 0:
		return nil
	case kind == sharedCell:
		n := whole(g.value)
		if n < 0 {
			return damaged("cell %s refers to a text that is missing", g.at)
		}
		g.add(2*n + 1)
		return nil
	case kind == numberCell:
		g.text = look.appendNumber(g.text[:0], g.value, g.epoch1904)
		if point := bytes.IndexByte(g.text, '.'); point >= 0 && (look == style{} || bytes.Equal(g.text, g.value)) {
			if g.hasFractions = true; g.decimalComma {
				g.text[point] = ','
			}
		}
		return g.addText(g.text)
	case kind == booleanCell:
		return g.addText(strconv.AppendBool(g.text[:0], string(g.value) == "1" || bytes.EqualFold(g.value, []byte("true"))))
	case kind == faultCell:
		g.faults.add(g.at)
	}
	return g.addText(g.value)
}

func (g *grid) addText(text []byte) error {
	g.add(2 * len(text))
	if g.pending = append(g.pending, text...); len(g.pending)-g.rowStart > plugin.MaxRecord {
		return rowTooLong(g.at.row)
	}
	return nil
}

func rowTooLong(row int32) error { return fmt.Errorf("row %d has over 64 MB, which is the limit", row) }

func (g *grid) add(code int) {
	if g.rowStart < 0 {
		g.pending = append(binary.LittleEndian.AppendUint32(g.pending, uint32(g.at.row)), 0, 0, 0, 0)
		g.rowStart = len(g.pending)
	}
	g.left, g.right = min(g.left, g.at.column), max(g.right, g.at.column)
	g.pending = binary.AppendUvarint(binary.AppendUvarint(g.pending, uint64(g.at.column)), uint64(code))
}

func (g *grid) notes() (notes []string) {
	for _, n := range []struct {
		tally
		text string
	}{
		{g.faults, "an error such as #N/A is kept as text"},
		{g.uncalculated, "a formula that was never calculated is kept as text; open and save the workbook to get its value"},
		{g.filled, "a cell merged over several rows gives its value to each"},
	} {
		if n.count == 1 {
			notes = append(notes, fmt.Sprintf("%s: %s", n.first, n.text))
		} else if n.count > 1 {
			notes = append(notes, fmt.Sprintf("%s and %d more: %s", n.first, n.count-1, n.text))
		}
	}
	return notes
}

func (g *grid) close() {
	if g.rows != nil {
		g.rows.Close()
	}
}
