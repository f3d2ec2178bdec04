package repair

import (
	"strings"

	"datastash/internal/format"
	"datastash/internal/format/csv"
)

func (d *Diagnoser) diagnoseTooFew(cells []csv.Cell) format.Diagnosis {
	text, width := d.record, len(d.names)
	p := d.describeWidth(newSpan(len(text), len(text)), len(cells))
	if d.Layout.HeaderFault != "" && len(cells) == d.Layout.RowWidth {
		return p.WithHint("most rows have %d, so the header may have a name too many; if not, add the missing fields", len(cells))
	}
	if len(cells) == 1 && cells[0].Quoted && len(d.trySplit(cells[0].Text)) == width {
		p.Span = newSpan(0, len(d.Dialect.Quote))
		return p.WithHint("the whole row is in quotes, as when a spreadsheet opens it into one column; remove the outer quotes")
	}
	if strings.HasPrefix(text, "#") && len(cells) == 1 {
		p.Span = newSpan(0, len(d.record))
		return p.WithHint("CSV has no comments; remove the line")
	}
	if d.continuesOnNextLine(cells) {
		p.FollowingLines = 1
		return p.WithHint("the row seems to go on in line %d; join the lines, or put the value that holds the line break in quotes", d.getLine(len(text))+1)
	}
	if at := d.otherDelimiter(cells); at >= 0 {
		p.Span = newSpan(at, at+1)
		return p.WithHint("this row has a %s where the others have a %s; replace it", NameDelimiter(text[at:at+1]), d.NameDelimiter())
	}
	best, sure := d.bestGap(cells)
	switch after, isEnd := d.peek(); {
	case sure && best.fused:
		p.Span = d.LocateCell(cells, best.column)
		return p.WithHint("the %s between %s and %s seems to be missing; add it", d.NameDelimiter(), d.names[best.column], d.names[best.column+1])
	case sure && best.column < len(cells):
		p.Span = d.LocateCell(cells, best.column)
		return p.WithHint("%s seems to be missing before this value; write it, or just its %s if it is empty", d.describeRange(best.column, width-len(cells)), d.NameDelimiter())
	case isEnd && after == "":
		return p.WithHint("the file ends within this row, so it may have been cut short; get a whole copy, or add %s", d.describeRange(len(cells), width-len(cells)))
	case sure:
		return p.WithHint("the row stops before %s; write it, or just its %s if it is empty", d.describeRange(best.column, width-len(cells)), d.NameDelimiter())
	}
	return p.WithHint("which field is missing cannot be known; add it, and keep the %s even for an empty one", d.NameDelimiter())
}

// otherDelimiter returns the offset of another delimiter that would give a
// short row the right width, alone or with the file's own, or else -1.
func (d *Diagnoser) otherDelimiter(cells []csv.Cell) int {
	text, width := d.record, len(d.names)
	for _, other := range []string{";", "\t", "|", ",", " "} {
		field, at := d.FindInBareCell(cells, other[0])
		if field < 0 || other == " " && width <= 2 {
			continue
		}
		d.trial.Separator = other
		alone := len(d.trySplit(text)) == width
		d.trial.Separator = d.Dialect.Separator
		if alone || other != " " && len(d.trySplit(strings.ReplaceAll(text, other, d.Dialect.Separator))) == width {
			return at
		}
	}
	return -1
}

func (d *Diagnoser) describeRange(first, n int) string {
	if n == 1 {
		return d.names[first]
	}
	return d.names[first] + " to " + d.names[first+n-1]
}

// continuesOnNextLine reports whether the record and the next line make one valid row.
func (d *Diagnoser) continuesOnNextLine(cells []csv.Cell) bool {
	rest, _ := d.peekNextLines()
	next, _, _ := strings.Cut(rest, d.Dialect.LineEnd)
	if next = csv.Trim(next); next == "" || next == d.record {
		return false
	}
	both := d.trySplit(d.record + " " + next)
	if len(both) != len(d.names) || len(cells) == 1 {
		return false
	}
	_, possible := align(d.getProfiles(), both).around(0, 0)
	return possible
}

// gap is one explanation of a row's missing fields: they start at a column, or
// that column's field has fused with the next.
type gap struct {
	column int
	fused  bool
}

// maxFused is the longest field that is searched for two values.
const maxFused = 64

func (d *Diagnoser) bestGap(cells []csv.Cell) (gap, bool) {
	profiles := d.getProfiles()
	missing := len(profiles) - len(cells)
	a := align(profiles, cells)
	var candidates bestCandidate[gap]
	for i := range len(cells) + 1 {
		if score, ok := a.around(i, i+missing); ok {
			candidates.add(gap{column: i}, score)
		}
		if i == len(cells) || missing > 1 || len(cells[i].Text) > maxFused {
			continue
		}
		score, ok := a.around(i, i+2)
		text, left, right := cells[i].Text, &profiles[i], &profiles[i+1]
		// A field that passes for one value is not taken for two.
		if !ok || left.shapes[getShape(text, shapeWords)] || right.shapes[getShape(text, shapeWords)] {
			continue
		}
		var cuts bestCandidate[int]
		for n := range text {
			if l, r := left.fit(text[:n]), right.fit(text[n:]); n > 0 && l > 0 && r > 0 {
				cuts.add(n, l+r)
			}
		}
		if cuts.count > 0 {
			candidates.add(gap{i, true}, score+cuts.top-1)
		}
	}
	return candidates.winner()
}
