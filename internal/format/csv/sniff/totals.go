package sniff

import (
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

// TotalsShape describes a row that may hold totals. Only its sums can prove that.
type TotalsShape struct {
	// HasLabel is set if its first or its last text says "Total".
	HasLabel bool
	// TextCount is the number of its other cells that are neither numbers nor empty.
	TextCount int
}

// FindTotalsShape reports whether a row has a totals label, or numbers without any label.
func (t *Table) FindTotalsShape(cells []csv.Cell) (shape TotalsShape, ok bool) {
	shape.HasLabel = HasTotalsLabel(cells) || len(cells) > t.Layout.RowWidth && HasTotalsLabel(cells[len(cells)-1:])
	if !shape.HasLabel {
		return shape, t.bareSums(cells)
	}
	shape.TextCount = -1
	for _, cell := range cells {
		if kind := KindOf(cell.Text); kind > Missing && kind != Number {
			shape.TextCount++
		}
	}
	return shape, true
}

// HasTotalsLabel is quick enough for every row.
func HasTotalsLabel(cells []csv.Cell) bool {
	first := cells[0].Text
	return (first == "" || startsTotals(first)) && totalsLabel(cells)
}

// trimBareSums returns rows without a first and a last one that have numbers but no first cell.
func trimBareSums(rows []row) []row {
	isBare := func(r *row) bool {
		return r.blank() || r.err == nil && r.kinds[0] == Empty && !slices.ContainsFunc(r.kinds, func(k Kind) bool { return k != Empty && k != Number })
	}
	if len(rows) > 2 && isBare(&rows[0]) {
		rows = rows[1:]
	}
	for len(rows) > 2 && rows[len(rows)-1].blank() {
		rows = rows[:len(rows)-1]
	}
	if len(rows) > 2 && isBare(&rows[len(rows)-1]) {
		rows = rows[:len(rows)-1]
	}
	return rows
}

// onlySums reports whether a row holds numbers and at most a label.
func (t *Table) onlySums(r *row) bool {
	numbers, others := 0, 0
	for _, kind := range r.kinds {
		if kind == Number {
			numbers++
		} else if kind > Missing {
			others++
		}
	}
	return others <= 1 && (numbers > 0 || r.width() == 1)
}

// bareSums reports whether a row has no label and nothing but numbers, in a
// table whose first column is otherwise always filled.
func (t *Table) bareSums(cells []csv.Cell) bool {
	if cells[0].Text != "" || len(cells) != len(t.Layout.Columns) || !t.Layout.Columns[0].Full {
		return false
	}
	return !slices.ContainsFunc(cells, func(c csv.Cell) bool { kind := KindOf(c.Text); return kind != Empty && kind != Number })
}

var totalsWords = []string{
	"total", "totals", "grand total", "subtotal", "sub-total", "sum", "overall", "summe", "zwischensumme", "sous-total", "gesamt", "gesamtsumme", "insgesamt",
	"totale", "totaal", "totalt", "suma", "somme", "total général", "итого", "всего", "合计", "总计", "合計", "합계",
}

// totalsLabel reports whether the first cell that is not empty says "Total",
// perhaps with a colon or a few words after it.
func totalsLabel(cells []csv.Cell) bool {
	text := label(cells)
	first, _, _ := strings.Cut(text, " ")
	return text != "" && (slices.Contains(totalsWords, text) || slices.Contains(totalsWords, strings.TrimRight(first, ":")) || strings.HasPrefix(text, "grand total"))
}

// label returns the first cell that is not empty, bare and in lower case, if it
// could be the label of totals.
func label(cells []csv.Cell) string {
	for i := range cells {
		if text := cells[i].Text; startsTotals(text) {
			return strings.ToLower(strings.Trim(text, " :*"))
		} else if text != "" {
			break
		}
	}
	return ""
}

// startsTotals rules out nearly all rows by their first letters.
func startsTotals(s string) bool {
	if len(s) < 3 || len(s) > 40 {
		return false
	}
	switch string([]byte{s[0] | 0x20, s[1] | 0x20, s[2] | 0x20}) {
	case "tot", "gra", "sub", "sum", "ges", "ins", "som", "ove", "zwi", "sou":
		return true
	}
	return s[0] == ' ' || s[0] == '*' || s[0] >= 0xd0 && len(s) <= 12
}
