package repair

import (
	"fmt"
	"slices"
	"strings"

	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

func (d *Diagnoser) diagnoseTooMany(cells []csv.Cell) format.Diagnosis {
	text, width, size := d.record, len(d.names), len(d.Dialect.Separator)
	extra := len(cells) - width
	p := d.describeWidth(newSpan(int(cells[width].Start), len(text)), len(cells))
	if cell, at := d.FindInBareCell(cells, '\r'); cell >= 0 && extra >= width-1 {
		p.Span = newSpan(at, at+1)
		return p.WithHint("a lone CR joins two rows here; save the file with one kind of line end")
	}
	best, sure := d.bestSurplus(text, cells)
	switch {
	case sure && best.dropped && best.column == width:
		p.Span = newSpan(int(cells[width].Start)-size, len(text))
		return p.WithHint("remove the trailing %s: the last field must not be followed by one", d.NameDelimiter())
	case d.Layout.HeaderFault != "" && len(cells) == d.Layout.RowWidth:
		return p.WithHint("most rows have %d, so the header may lack a name; if not, quote the value that holds a %s", len(cells), d.NameDelimiter())
	case sure && best.dropped:
		p.Span = newSpan(int(cells[best.column].Start), int(cells[best.column+extra].Start))
		return p.WithHint("there is a %s too many before %s; remove it", d.NameDelimiter(), d.names[best.column])
	case sure:
		at := int(cells[best.column+1].Start)
		p.Span = newSpan(at-size, at)
		return p.WithHint("%s", d.adviseOnQuoting(cells, best))
	case extra >= width-1 && extra <= width && width > 2:
		return p.WithHint("two rows may have run together; add the line break, or quote the values that hold a %s", d.NameDelimiter())
	}
	return p.WithHint("which field is extra cannot be known; quote the value that holds a %s, remove the extra field, or add a name to the header%s",
		d.NameDelimiter(), describeCurlyQuote(cells))
}

// adviseOnQuoting tells of a delimiter in a value that has no quotes.
func (d *Diagnoser) adviseOnQuoting(cells []csv.Cell, s surplus) string {
	name := d.names[s.column]
	if quote := FindCurlyQuote(cells[s.column]); quote != "" {
		return fmt.Sprintf("curly quotes such as %s do not protect the %s in %s; use straight ones: %s",
			quote, d.NameDelimiter(), name, d.quoted(strings.Trim(s.value, " "+curlyQuotes)))
	}
	if d.getProfiles()[s.column].kind == sniff.Number {
		return fmt.Sprintf("the unquoted %s in %s splits the number %s; write it with a decimal point and no thousands separator, or put it in quotes",
			d.NameDelimiter(), name, Printable(s.value))
	}
	effect := "splits the value"
	for i, p := range d.getProfiles() {
		if i > s.column && p.fit(cells[i].Text) == clash {
			effect = fmt.Sprintf("pushes %s into the %s column %s", schema.Excerpt(cells[i].Text), p.typeName, d.names[i])
			break
		}
	}
	return fmt.Sprintf("the unquoted %s in %s %s; put the value in quotes: %s%s", d.NameDelimiter(), name, effect, d.quoted(s.value), describeCurlyQuote(cells))
}

func describeCurlyQuote(cells []csv.Cell) string {
	for i, cell := range cells {
		if quote := FindCurlyQuote(cell); quote != "" {
			return fmt.Sprintf("; the curly quote %s in field %d is plain text", quote, i+1)
		}
	}
	return ""
}

// surplus is one explanation of a row's extra fields: they belong to the value
// of a column, or are empty ones that stand before it and can be dropped.
type surplus struct {
	column  int
	value   string
	dropped bool
}

// joined returns field first and the extra ones after it, as written.
func joined(text string, cells []csv.Cell, first, extra int, delimiter string) string {
	if next := first + extra + 1; next < len(cells) {
		text = text[:int(cells[next].Start)-len(delimiter)]
	}
	return text[cells[first].Start:]
}

// maxSurplus is the most extra fields that are searched for a culprit.
const maxSurplus = 32

func (d *Diagnoser) bestSurplus(text string, cells []csv.Cell) (surplus, bool) {
	profiles, delimiter := d.getProfiles(), d.Dialect.Separator
	extra := len(cells) - len(profiles)
	filled := func(c csv.Cell) bool { return c.Quoted || strings.TrimSpace(c.Text) != "" }
	if !slices.ContainsFunc(cells[len(profiles):], filled) && !profiles[len(profiles)-1].hasEmpty() || extra > maxSurplus {
		return surplus{column: len(profiles), dropped: true}, !slices.ContainsFunc(cells[len(profiles):], filled)
	}
	a := align(profiles, cells)
	var candidates bestCandidate[surplus]
	for i := range len(profiles) + 1 {
		// Of a run of empty fields, dropping the last ones stands for all.
		if score, ok := a.around(i, i); ok && !slices.ContainsFunc(cells[i:i+extra], filled) && (i == len(profiles) || filled(cells[i+extra])) {
			candidates.add(surplus{column: i, dropped: true}, score)
		}
		if i == len(profiles) {
			break
		}
		parts := cells[i : i+extra+1]
		score, ok := a.around(i, i+1)
		if !ok || slices.ContainsFunc(parts, func(c csv.Cell) bool { return c.Quoted || !filled(c) }) {
			continue
		}
		value := joined(text, cells, i, extra, delimiter)
		fit := profiles[i].fitJoined(value, delimiter)
		if fit == clash {
			continue
		}
		// Prose has a space after its commas, and a writer of curly quotes meant them.
		if strings.HasPrefix(parts[1].Text, " ") {
			fit += 2
		} else if profiles[i].typeName == "" && !profiles[i].hasDelimiter && slices.ContainsFunc(parts, isNumber) {
			fit--
		}
		if FindCurlyQuote(parts[0]) != "" {
			fit += 2
		}
		candidates.add(surplus{column: i, value: value}, score+fit)
	}
	return candidates.winner()
}
