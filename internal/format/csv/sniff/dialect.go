package sniff

import (
	"strings"

	"datastash/internal/format/csv"
	"datastash/internal/format/schema"
)

// delimiters are the candidates, each with how likely it is before any
// evidence. Those under 0.9 are common within values, and must prove themselves.
var delimiters = []struct {
	text  string
	prior float64
}{
	{",", 1}, {";", 0.99}, {"\t", 1}, {"|", 0.97}, {"||", 1}, {"\x1f", 1}, {"\x01", 1}, {"¦", 0.95},
	{" ", 0.8}, {":", 0.8}, {"#", 0.85}, {"~", 0.85}, {"^", 0.85},
}

// findDialect returns the dialect that reads the sample best, and the first
// dialectRows as it reads them.
func findDialect(s sample, o Options) (csv.Dialect, []row) {
	if o.Widths != "" {
		fixed, _ := newFixedDialect(o.Widths) // Options.Check has tried it
		return fixed, s.read(fixed, 0, dialectRows)
	}
	plain, rows := findPlainDialect(s, o)
	if refined := refineDialect(s, plain, rows, o); refined != plain {
		return refined, s.read(refined, 0, dialectRows)
	}
	return plain, rows
}

// findPlainDialect is findDialect for the usual delimiters, quotes and escapes. Of equals
// the plainest wins, and one column counts as comma-separated.
func findPlainDialect(s sample, o Options) (best csv.Dialect, bestRows []row) {
	bestScore := -1.0
	try := func(delimiter string, prior float64) {
		candidates := variants(s.text, delimiter, o)
		if len(candidates) == 1 && o.Delimiter != "" {
			best, bestRows = candidates[0], s.read(candidates[0], 0, dialectRows)
			return
		}
		for _, d := range candidates {
			rows := s.read(d, 0, dialectRows)
			if score := prior * rate(rows, d, prior < 0.9); score > bestScore+1e-9 {
				best, bestRows, bestScore = d, rows, score
			}
		}
	}
	if o.Delimiter != "" {
		try(o.Delimiter, 1)
		return best, bestRows
	}
	for _, c := range delimiters {
		if c.prior > bestScore && (c.text == "," || strings.Contains(s.text, c.text)) {
			try(c.text, c.prior)
		}
	}
	if best.Separator == "," && oneDecimalColumn(bestRows) {
		best.Separator = ";"
		bestRows = s.read(best, 0, dialectRows)
	}
	return best, bestRows
}

// variants lists the ways of quoting for which the text shows some sign.
func variants(text, delimiter string, o Options) (all []csv.Dialect) {
	quotes := []string{`"`}
	if o.Quote != nil {
		quotes[0] = *o.Quote
	} else if strings.HasPrefix(text, "'") || around(text, "'", delimiter+"'", delimiter+" '", "\n'") {
		quotes = append(quotes, "'")
	}
	for _, quote := range quotes {
		escapes := []string{""}
		if o.Escape != nil {
			escapes[0] = *o.Escape
		} else if quote != "" && strings.Contains(text, `\`+quote) || strings.Contains(text, `\`+delimiter) {
			escapes = append(escapes, `\`)
		}
		for _, escape := range escapes {
			d := csv.Dialect{Separator: delimiter, Quote: quote, Escape: escape}
			all = append(all, d)
			if delimiter != " " && quote != "" && around(text, quote, delimiter+" "+quote, quote+" "+delimiter, quote+" \n", quote+" \r", "  "+quote) {
				d.Padded = true
				all = append(all, d)
			}
		}
	}
	return all
}

// around reports whether text holds one of parts, which start or end with quote.
// Quotes are rarer than delimiters, so the search starts from them.
func around(text, quote string, parts ...string) bool {
	for from := 0; ; from += len(quote) {
		i := strings.Index(text[from:], quote)
		if i < 0 {
			return false
		}
		from += i
		for _, part := range parts {
			if strings.HasSuffix(text[:from+len(quote)], part) || strings.HasPrefix(text[from:], part) {
				return true
			}
		}
	}
}

// oneColumn scores a reading that finds no delimiter: a table must do better.
const oneColumn = 0.45

// overLimit scores a table of too many columns, which must be refused rather
// than read as one column.
const overLimit = 0.5

func mostlyTooWide(rows []row) bool {
	wide := 0
	for i := range rows {
		if rows[i].tooWide() {
			wide++
		}
	}
	return 2*wide > len(rows)
}

// rate scores a dialect from 0 to 1, by the rows that it reads.
func rate(rows []row, d csv.Dialect, doubtful bool) float64 {
	if !doubtful && mostlyTooWide(rows) {
		return overLimit
	}
	width := commonWidth(rows)
	if width == 0 || d.Quote == "'" && !usesQuotesConsistently(rows, width, d.Separator) {
		return 0
	}
	var first *row
	above, even, uneven, parted := 0, 0.0, 0.0, false
	for i := range rows {
		switch r := &rows[i]; {
		case r.blank():
			parted = first == nil
		case first == nil && r.comment() && r.width() != width:
		case r.width() == width:
			if even++; first == nil {
				first = r
			}
		case first == nil:
			above, parted = above+1, false
		case r.width() > 1 && width > 1:
			even, uneven = even+0.3, uneven+0.7
		default:
			uneven++
		}
	}
	if first == nil {
		return 0
	}
	score := even / (even + uneven) * cleanness(rows, width, d)
	switch {
	case width == 1 && d.Separator != ",":
		return score * oneColumn / 2
	case width == 1 && describe(rows[min(1, len(rows)-1):], 1)[0].Kind.typed():
		return score * 0.85
	case width == 1:
		return score * oneColumn
	case doubtful && !proven(rows, width, above):
		return score * oneColumn / 2
	case above == 0:
		return score
	case even < 2:
		return score * 0.4
	case first.typed() == 0 && (parted || evidence(first, describe(rows[1:], width), nil) > 1):
		return score * 0.93
	case first.typed() == 0:
		return score * 0.75
	}
	// What stands above the data is then a header that this dialect cannot read.
	return score * 0.6
}

// usesQuotesConsistently reports whether the rows that have width cells use quotes as
// CSV syntax, as opposed to literal characters in a few values such as 'Allo 'Allo'.
func usesQuotesConsistently(rows []row, width int, delimiter string) bool {
	quoted, filled := make([]int, width), make([]int, width)
	for i := range rows {
		if r := &rows[i]; r.width() == width {
			for c, cell := range r.cells {
				if breaks := strings.Count(cell.Text, "\n"); breaks > 0 && strings.Count(cell.Text, delimiter) == breaks*(width-1) {
					filled[c] += breaks + 1 // whole rows between two apostrophes
					continue
				}
				if cell.Quoted && strings.ContainsAny(cell.Text, ",;|\t\n") {
					return true
				}
				if cell.Quoted {
					quoted[c]++
				}
				if cell.Text != "" {
					filled[c]++
				}
			}
		}
	}
	for c := range quoted {
		if quoted[c] > 0 && 2*quoted[c] >= filled[c] {
			return true
		}
	}
	return false
}

// proven reports whether a doubtful delimiter has more to show than an even
// count: quoted cells, a column of numbers, or many rows and columns.
func proven(rows []row, width, above int) bool {
	even, quoted := 0, false
	for i := range rows {
		if r := &rows[i]; r.width() == width {
			even++
			for _, cell := range r.cells {
				quoted = quoted || cell.Quoted
			}
		}
	}
	if even < 2 || above > 0 && rows[above].typed() > 0 {
		return quoted && len(rows) == 1
	}
	for _, column := range describe(rows[1:], width) {
		if column.Kind.typed() {
			return true
		}
	}
	return quoted || width > 2 && even == len(rows) && even > 4
}

// cleanness says how little the cells look like pieces of another reading. The
// worst column counts as much as all together, or a wrong delimiter could hide
// a few bad cells among many small ones.
func cleanness(rows []row, width int, d csv.Dialect) float64 {
	sums, n := make([]float64, width), 0.0
	for i := range rows {
		if r := &rows[i]; r.width() == width && !r.blank() {
			n++
			for c, cell := range r.cells {
				sums[c] += cleanCell(cell, r.kinds[c], d)
			}
		}
	}
	mean, worst := 0.0, 1.0
	for _, sum := range sums {
		mean, worst = mean+sum/n/float64(width), min(worst, sum/n)
	}
	return (mean + worst) / 2
}

func cleanCell(cell csv.Cell, kind Kind, d csv.Dialect) float64 {
	text := strings.TrimSpace(cell.Text)
	switch {
	case kind == Empty && !cell.Quoted:
		return 0.9
	case cell.Quoted || kind.typed() || kind == Empty:
		return 1
	case cell.Text[0] != ' ' && !hasMarks(text):
		return plainText
	case text[0] == '"' || text[len(text)-1] == '"' && strings.Count(text, `"`)%2 == 1 && !isDigit(text[max(len(text)-2, 0)]):
		return 0.3
	case strings.Count(text, `"`)%2 == 1 && strings.Contains(text, ` "`):
		return 0.3
	case d.Separator != "\t" && strings.Contains(text, "\t"):
		return 0.3
	case text[0] == '\'' && text[len(text)-1] == '\'':
		return 0.6
	case tight(text, ';'):
		return 0.55
	case tight(text, ','):
		return 0.65
	case strings.Contains(text, "|") || max(strings.Count(text, "#"), strings.Count(text, "~"), strings.Count(text, "^")) > 1:
		return 0.7
	case text[0] == '\'' || text[len(text)-1] == '\'' || text[len(text)-1] == '\\':
		return 0.85
	case cell.Text[0] == ' ' || strings.ContainsAny(text, ",;"):
		return 0.9
	}
	return plainText
}

// plainText scores a cell that shows nothing for or against a dialect.
const plainText = 0.95

// hasMarks reports whether text holds a character that cleanCell looks for.
func hasMarks(text string) bool {
	for i := range len(text) {
		if isMark[text[i]] {
			return true
		}
	}
	return false
}

var isMark = [256]bool{'"': true, '\'': true, '\t': true, ';': true, ',': true, '|': true, '#': true, '~': true, '^': true, '\\': true}

// tight reports whether mark occurs with no space after it, as it would not in prose.
func tight(text string, mark byte) bool {
	for i := range len(text) {
		if text[i] == mark && (i+1 == len(text) || text[i+1] != ' ') {
			return true
		}
	}
	return false
}

// oneDecimalColumn recognises a single name above numbers such as 12,5.
func oneDecimalColumn(rows []row) bool {
	if len(rows) < 3 || rows[0].width() != 1 || rows[0].kinds[0].typed() || commonWidth(rows) != 2 {
		return false
	}
	for _, r := range rows[1:] {
		if !r.blank() && KindOf(r.Text) != Number {
			return false
		}
	}
	return true
}

// spaced reports whether a space follows the delimiters of the first row, and
// nearly all others.
func spaced(rows []row) bool {
	with, without := 0, 0
	for i := range rows {
		r := &rows[i]
		for c := 1; c < r.width(); c++ {
			if cell := r.cells[c]; strings.HasPrefix(r.Text[cell.Start:], " ") {
				with++
			} else if cell.Text != "" && !cell.Quoted {
				without++
			}
		}
		if i == 0 && (with == 0 || without > 0) {
			return false
		}
	}
	return with > 9*without
}

// decimalMarks counts the numbers that are written as 12,5 and as 12.5.
// A value such as 1,234 is no evidence.
func decimalMarks(rows []row) (commas, points int) {
	for i := range rows {
		for c, kind := range rows[i].kinds {
			text, unit := schema.CutCurrencyCode(rows[i].text(c))
			if unit != 0 {
				kind = KindOf(text)
			}
			if kind != Number {
				if mark := findMarkAfterGroups(text); mark == "," {
					commas++
				} else if mark == "." {
					points++
				}
				continue
			}
			number := bareNumber(text)
			last := strings.LastIndexAny(number, ".,")
			if last < 0 {
				continue
			}
			mark := number[last]
			if strings.IndexByte(number, mark) != last {
				mark ^= '.' ^ ',' // a mark that repeats groups thousands
			} else if digits(number) == last && last <= 3 && number[0] != '0' && len(number)-last == 4 {
				continue
			}
			if mark == ',' {
				commas++
			} else {
				points++
			}
		}
	}
	return commas, points
}
