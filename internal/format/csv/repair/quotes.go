package repair

import (
	"strings"
	"unicode/utf8"

	"datastash/internal/base/diag"
	"datastash/internal/format"
	"datastash/internal/format/csv"
)

// The quotes that word processors put in the place of straight ones. All start
// with CurlyPrefix in UTF-8.
const (
	curlyQuotes = "“”„‘’"
	CurlyPrefix = "\xe2\x80"
)

// CheckSyntax classifies why the record cannot be split: as TooManyColumns,
// UnclosedQuote or TextAfterQuote. cells are those before the error.
func (d *Diagnoser) CheckSyntax(cells []csv.Cell, e *csv.SyntaxError) (cause csv.Fault, explain func() format.Diagnosis) {
	text, dialect := d.record, &d.Dialect
	if e.Fault == csv.TooManyColumns {
		return e.Fault, func() format.Diagnosis { return ExplainTooWide(e.Offset) }
	}
	opening := d.openingQuote(cells)
	// What seems to close the field may be the quote that opens a later one.
	if e.Fault == csv.UnclosedQuote || strings.HasSuffix(text[opening:e.Offset], dialect.Separator) && strings.Count(text[opening:], dialect.Quote)%2 == 1 {
		return csv.UnclosedQuote, func() format.Diagnosis { return d.diagnoseUnclosed(opening, e.Cell) }
	}
	return csv.TextAfterQuote, func() format.Diagnosis { return d.diagnoseTextAfterQuote(opening, e.Offset, e.Cell) }
}

// ExplainTooWide explains a row that passes the limit on columns at offset.
func ExplainTooWide(offset int) format.Diagnosis {
	return newDiagnosis(newSpan(offset, offset), "the row has more than 20,000 fields, which is the limit").
		WithHint("see that the rows end in line breaks, or split the table")
}

// openingQuote returns the offset of the quote that opens the field after cells.
func (d *Diagnoser) openingQuote(cells []csv.Cell) int {
	text, dialect := d.record, &d.Dialect
	from := 0
	if len(cells) > 0 {
		// Quotes and escapes make a cell longer than its text, never shorter.
		last := cells[len(cells)-1]
		from = int(last.Start) + len(last.Text)
		if last.Quoted {
			from += (2 + strings.Count(last.Text, dialect.Quote)) * len(dialect.Quote)
		}
		from = min(from, len(text))
		from += max(strings.Index(text[from:], dialect.Separator), 0)
	}
	return from + max(strings.Index(text[from:], dialect.Quote), 0)
}

// trySplit splits a guess at what the record should have been. It returns nil if
// that is malformed too.
func (d *Diagnoser) trySplit(guess string) []csv.Cell {
	cells, err := d.trial.Split(guess)
	if err != nil {
		return nil
	}
	return cells
}

func (d *Diagnoser) diagnoseUnclosed(opening, field int) format.Diagnosis {
	text, quote := d.record, d.Dialect.Quote
	inside := opening + len(quote)
	p := newDiagnosis(newSpan(opening, inside), "the quote that opens field %d is never closed", field+1)
	if lines, fields := d.closesBelow(); lines > 0 {
		p.FollowingLines = lines
		return p.WithHint("a quote in line %d would close it, but the row then has %s, not %d; fix those, or close this quote here",
			d.getLine(opening)+lines, diag.Plural(fields, "field"), len(d.names))
	}
	if strings.ContainsAny(text[inside:], "”“") {
		return p.WithHint("a curly quote follows it, which is plain text; replace that with a straight %s", quote)
	}
	if strings.HasSuffix(text, quote+quote) && len(text) > inside+len(quote) {
		return p.WithHint("two quotes in a row stand for one in the value; add a third to close it, or remove one")
	}
	without := text[:opening] + text[inside:]
	cells := d.trySplit(without)
	extra := len(cells) - len(d.names)
	switch {
	case extra == 0 && field < len(cells):
		return p.WithHint("remove it, or close it: %s", d.quoted(cells[field].Text))
	case extra > 0:
		best, sure := d.bestSurplus(without, cells)
		if sure && best.column != field && !best.dropped {
			return p.WithHint("close or remove it; either way, the %s in %s also needs quotes: %s",
				d.NameDelimiter(), d.names[best.column], d.quoted(best.value))
		}
		if field < len(d.names) {
			return p.WithHint("close it where the value ends, likely so: %s", d.quoted(joined(without, cells, field, extra, d.Dialect.Separator)))
		}
	}
	return p.WithHint("close it where the value ends, or remove it")
}

// closesBelow looks for a value with line breaks in a row of the wrong width,
// which the cutter takes for an unclosed quote. It returns how many more lines
// that row has, if any, and its fields.
func (d *Diagnoser) closesBelow() (lines int64, fields int) {
	rest, whole := d.peekNextLines()
	next, _, _ := strings.Cut(rest, d.Dialect.LineEnd)
	if len(d.trySplit(csv.Trim(next))) == len(d.names) && !strings.Contains(next, d.Dialect.Quote) {
		return 0, 0
	}
	text, anyWidth := d.record+d.Dialect.LineEnd+rest, d.Cutter()
	anyWidth.Width = 0
	if ends := anyWidth.Cut(nil, text, whole); len(ends) > 0 {
		row := csv.Trim(text[:ends[0]])
		if fields = len(d.trySplit(row)); fields > 0 && fields != len(d.names) {
			return int64(strings.Count(row, d.Dialect.LineEnd)), fields
		}
	}
	return 0, 0
}

func (d *Diagnoser) diagnoseTextAfterQuote(opening, closing, field int) format.Diagnosis {
	text, dialect := d.record, &d.Dialect
	after := closing + len(dialect.Quote)
	p := newDiagnosis(newSpan(closing, after), "a stray quote ends field %d too early: text follows it", field+1)
	switch rest := strings.TrimLeft(text[after:], " \t"); {
	case rest == "" || strings.HasPrefix(rest, dialect.Separator):
		return newDiagnosis(newSpan(after, len(text)-len(rest)), "a space follows the closing quote of field %d", field+1).
			WithHint("remove the space, or move it inside the quotes")
	case strings.HasSuffix(text[:closing], `\`):
		return p.WithHint(`a backslash does not escape it here; write %s%s for a quote inside quotes`, dialect.Quote, dialect.Quote)
	case len(d.trySplit(text[:after]+dialect.Separator+rest)) == len(d.names):
		return p.WithHint("the %s after it is missing; add it", d.NameDelimiter())
	}
	// The value most likely ends at the next quote that ends a field.
	n := strings.Index(text[after:]+dialect.Separator, dialect.Quote+dialect.Separator)
	if n < 0 || opening >= closing {
		return p.WithHint("put the whole value in quotes and write each quote inside it twice, or remove the quotes")
	}
	value := strings.ReplaceAll(text[opening+len(dialect.Quote):after+n], dialect.Quote+dialect.Quote, dialect.Quote)
	return p.WithHint("remove it, or write each quote inside quotes twice: %s", d.quoted(value))
}

// quoted writes a value as a field, for a hint.
func (d *Diagnoser) quoted(value string) string {
	quote := d.Dialect.Quote
	if quote == "" {
		quote = `"`
	}
	return quote + strings.ReplaceAll(Printable(value), quote, quote+quote) + quote
}

// CheckBareQuotes finds a double quote in a field that is not quoted; without one,
// explain is nil. isMisread says that the quote was meant to open the field, so that
// the row's fields are not what they seem.
func (d *Diagnoser) CheckBareQuotes(cells []csv.Cell) (isMisread bool, explain func() format.Diagnosis) {
	text := d.record
	i, at := d.FindInBareCell(cells, '"')
	if i < 0 || d.Dialect.Quote != `"` || d.Dialect.Escape != "" && strings.HasSuffix(text[:at], d.Dialect.Escape) {
		return false, nil
	}
	if len(cells) < len(d.names) && d.otherDelimiter(cells) >= 0 {
		return false, nil // with that delimiter, the quote is in its place
	}
	value := cells[i].Text
	spaced := strings.TrimSpace(text[cells[i].Start:at]) == ""
	fused := len(cells) != len(d.names) && len(d.trySplit(text[:at]+d.Dialect.Separator+text[at:])) == len(d.names)
	return spaced || fused, func() format.Diagnosis {
		p := newDiagnosis(newSpan(at, at+1), "there is a stray quote in field %d, which does not start with one", i+1)
		body, ends := strings.CutSuffix(value, `"`)
		switch {
		case spaced:
			return p.WithHint("the space before it makes it plain text; remove that space")
		case fused:
			return p.WithHint("the %s before it is missing; add it", d.NameDelimiter())
		case ends && !strings.Contains(body, `"`) && strings.TrimRight(body, "0123456789") == body:
			return p.WithHint("its opening quote is missing; add that, or remove this one")
		}
		return p.WithHint("put the value in quotes, and write its own quotes twice: %s", d.quoted(value))
	}
}

// FindCurlyQuote returns the curly quote that a field starts with, if any.
func FindCurlyQuote(cell csv.Cell) string {
	text := strings.TrimLeft(cell.Text, " ")
	if r, size := utf8.DecodeRuneInString(text); !cell.Quoted && r != '’' && strings.ContainsRune(curlyQuotes, r) {
		return text[:size]
	}
	return ""
}
