package sniff

import (
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

// maxHeaderRows bounds a header in several lines.
const maxHeaderRows = 4

// evidence is positive if the row looks like names above the columns, negative
// if it looks like one of their rows, and 0 if nothing tells.
func evidence(r *row, columns []Column, body []row) int {
	names, values := 0, 0
	for c, kind := range r.kinds[:min(len(r.kinds), len(columns))] {
		switch column := columns[c].Kind; {
		case kind == Empty || kind == Missing:
		case kind == Number && isYear(r.text(c)) && !anyYear(body, c):
			if column == Number && body != nil {
				names++
			}
		case kind.typed() && kind == column:
			values += 2
		case column.typed() && (kind != KindDateTime || column == Number):
			names += 2
		case column == Code && kind == Text:
			names++
		case kind.typed() && kind != Truth:
			values++
		}
	}
	return names - values
}

func isYear(s string) bool { return len(s) == 4 && digits(s) == 4 && s >= "1800" && s < "2200" }

// anyYear reports whether many of a column's values could be years.
func anyYear(body []row, c int) bool {
	years := 0
	for i := range body {
		if c < body[i].width() && isYear(body[i].text(c)) {
			years++
		}
	}
	return 2*years > len(body)
}

// headed reports whether rows plainly begin with a header.
func headed(rows []row) bool {
	if len(rows) < 2 || rows[0].width() == 0 {
		return false
	}
	body := trimAtMovedHeader(rows[:min(len(rows), 40)])[1:]
	return evidence(&rows[0], describe(body, rows[0].width()), body) > 0
}

// trimAtMovedHeader returns the rows before one that has the cells of rows[0] in another order.
func trimAtMovedHeader(rows []row) []row {
	if rows[0].typed() > 0 {
		return rows
	}
	matcher := rows[0].newMatcher()
	for i := 2; i < len(rows); i++ {
		if matcher.isMoved(&rows[i]) {
			return rows[:i]
		}
	}
	return rows
}

// newMatcher takes the row for a header.
func (r *row) newMatcher() *HeaderMatcher {
	names := make([]string, r.width())
	for c := range names {
		names[c] = r.text(c)
	}
	return newHeaderMatcher(names)
}

// headerHeight returns how many of the table's first rows hold names.
func headerHeight(rows []row) int {
	rows = trimAtMovedHeader(rows)
	first, body := &rows[0], rows[1:]
	width := commonWidth(body)
	if width == 0 || first.width() != width {
		// Nothing lines up with the row, so it speaks for itself.
		if valuesWithin(first) {
			return 0
		}
		return 1
	}
	for index := 1; index < min(maxHeaderRows, len(rows)-1); index++ {
		if rows[index].holdsOnlyObjects() && !rows[index+1].holdsOnlyObjects() && hasDistinctNames(first) {
			return index + 1 // the ids of a survey's questions
		}
	}
	height := 1
	if len(body) > 0 && groups(first, &body[0]) && headed(body) {
		height = 2
	} else if e := evidence(first, describe(body, width), body); e < 0 || e == 0 && recurs(first, body) {
		return 0
	}
	for height < min(maxHeaderRows, len(rows)-1) && continues(rows[:height], &rows[height], rows[height+1:]) {
		height++
	}
	return height
}

// holdsOnlyObjects reports whether the row has several cells, each a JSON object.
func (r *row) holdsOnlyObjects() bool {
	return r.width() > 1 && !slices.ContainsFunc(r.cells, func(c csv.Cell) bool { return !strings.HasPrefix(c.Text, `{"`) })
}

// valuesWithin reports whether a row, even a damaged one, holds values.
func valuesWithin(r *row) bool {
	words := strings.FieldsFunc(r.Text, func(c rune) bool { return strings.ContainsRune(",;|\t\"", c) || c == ' ' && r.width() == 1 })
	values := 0
	for _, word := range words {
		if kind := KindOf(word); kind.typed() && kind != Truth && !isYear(word) {
			values++
		}
	}
	return values > 0 && 4*values >= len(words)
}

// recurs reports whether the row's texts come again in their columns, as names
// would not, unless the whole header is repeated.
func recurs(r *row, body []row) bool {
	for c := range r.cells {
		again := 0
		for i := range body {
			if b := &body[i]; r.kinds[c] != Empty && b.width() == r.width() && b.text(c) == r.text(c) && !sameCells(b, r) {
				again++
			}
		}
		if again >= 3 {
			return true
		}
	}
	return false
}

// groups reports whether r names groups of the columns that next names: some
// of its names have a gap to their right, or are written out again.
func groups(r, next *row) bool {
	if r.width() != next.width() || next.typed() > 0 && !allYears(next) || r.typed() > 0 && !allYears(r) || r.filled == 0 {
		return false
	}
	gaps, inner := 0, false
	for c := 1; c < r.width(); c++ {
		spanned := r.kinds[c] == Empty && next.kinds[c] != Empty
		if spanned || r.kinds[c] != Empty && r.text(c) == r.text(c-1) && next.text(c) != next.text(c-1) {
			gaps++
		}
		inner = inner || r.kinds[c] != Empty && (gaps > 0 || r.kinds[c-1] == Empty)
	}
	return gaps > 0 && inner && !strings.HasSuffix(r.text(0), ":") && (gaps > 1 || r.filled > 1)
}

// isCentredTitle reports whether r is one phrase above names that need no group to tell them apart.
func isCentredTitle(r, next *row) bool {
	return r.filled == 1 && len(strings.Fields(r.text(r.reach()-1))) > 1 && hasDistinctNames(next)
}

// hasDistinctNames reports whether no cell of r is blank or repeats another.
func hasDistinctNames(r *row) bool {
	seen := map[string]bool{"": true}
	for c := range r.cells {
		name := strings.ToLower(r.text(c))
		if seen[name] {
			return false
		}
		seen[name] = true
	}
	return true
}

// countNameRows returns how many of the header's rows give names. The rest
// describe the columns: a row of units, or a survey's questions and ids.
func countNameRows(header []row) int {
	last := len(header) - 1
	if last == 0 || header[last].ruler() {
		return len(header)
	}
	isDescription := func(r row) bool {
		return slices.ContainsFunc(r.cells, func(c csv.Cell) bool { return strings.HasSuffix(c.Text, "?") || strings.HasPrefix(c.Text, `{"`) })
	}
	if hasDistinctNames(&header[0]) && slices.ContainsFunc(header[1:], isDescription) {
		return 1
	}
	unitCount := 0
	for c, kind := range header[last].kinds {
		if kind > Missing && isUnit(header[last].text(c)) {
			unitCount++
		}
	}
	if 2*unitCount > header[last].filled && hasDistinctNames(&header[last-1]) && !sameCells(&header[last], &header[0]) {
		return last
	}
	return len(header)
}

func allYears(r *row) bool {
	for c, kind := range r.kinds {
		if kind.typed() && !isYear(r.text(c)) {
			return false
		}
	}
	return true
}

// continues reports whether r is one more line of the header: the same again,
// a ruler, units, or words above several columns of numbers or dates.
func continues(header []row, r *row, body []row) bool {
	if r.width() != header[0].width() || r.blank() || r.typed() > 0 {
		return false
	}
	if r.ruler() {
		return true
	}
	if header[0].newMatcher().isMoved(r) {
		return false
	}
	typed, words, units, others := 0, 0, 0, 0
	for c, column := range describe(body, r.width()) {
		if !column.Kind.typed() {
			if r.kinds[c] > Missing && !isUnit(r.text(c)) {
				others++
			}
			continue
		}
		typed++
		if r.kinds[c] == Text || r.kinds[c] == Code {
			words++
			if column.Kind == Number && isUnit(r.text(c)) {
				units++
			}
		}
	}
	if sameCells(r, &header[0]) {
		return typed > 0
	}
	// Beside a value of a text column, a few words may be remarks, as in Ann,absent,sick.
	return units > 1 || units == 1 && others == 0 && 2*units >= r.filled ||
		words > 1 && words == typed && len(body) > 1 && (others == 0 || words > 2 && !r.echoes())
}

// echoes reports whether a word fills two cells in a row, as a remark does sooner than a name.
func (r *row) echoes() bool {
	for c := 1; c < r.width(); c++ {
		if r.kinds[c] != Empty && r.text(c) == r.text(c-1) {
			return true
		}
	}
	return false
}

func isUnit(s string) bool {
	if len(s) > 2 && (s[0] == '(' && s[len(s)-1] == ')' || s[0] == '[' && s[len(s)-1] == ']') {
		return true
	}
	return bareNumber(s) == "" || strings.ContainsAny(s, "°µ²³‰") || slices.Contains(strings.Fields(units), strings.ToLower(s))
}

const units = "usd eur gbp chf jpy kg g mg t lb lbs oz km m cm mm mi ft in l ml s ms sec min h hours days years " +
	"m/s km/h mph kw kwh w v hz pa hpa bar ppm pcs units count percent pct"
