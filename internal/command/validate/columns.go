package validate

import (
	"slices"
	"strings"

	"datastash/internal/format"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// class sorts values as finely as the warnings need: by schema.Kind, or as
// one of these.
type class uint8

const (
	zonedClass = class(schema.Text) + 1 + iota
	paddedClass
	spelledClass
	spacesClass
	classes
)

// sample is a value that a warning may have to point at.
type sample struct {
	Position
	text string
}

// tally sums up a column. Which of its values are the odd ones is known only
// at the end, so it keeps the first few of every class.
type tally struct {
	*schema.Stats
	format *schema.Format
	// spaced, zoned and spelled trail the counts in Stats, to show when one moves.
	spaced, zoned, spelled int64
	samples                [classes][]sample
	inference              tableschema.Inference
}

func (t *tally) merge(other *tally, room int) {
	t.spaced, t.zoned, t.spelled = t.Blank+t.Padded, t.Zoned, t.Spelled.Count()
	t.inference.Merge(&other.inference)
	for c := range t.samples {
		t.samples[c] = firstOf(append(t.samples[c], other.samples[c]...), room, func(s sample) Position { return s.Position })
	}
}

// tallyRow counts the cells of row. numbers is nil, or starts with the row's part of format.Block.Numbers.
func (w *worker) tallyRow(row *format.Row, numbers []schema.Packed) {
	cells := row.Cells
	room, tallies := w.perColumn(), w.tallies[:len(cells)]
	for i := range cells {
		t := &tallies[i]
		var kind schema.Kind
		switch text := cells[i].Text; {
		case i < len(numbers) && numbers[i] != 0:
			kind = t.AddPacked(numbers[i], text, t.format)
		case t.Counts[schema.Text]-t.spelled >= int64(room) && t.AddWord(text, t.format):
			continue
		default:
			kind = t.Add(text, t.format)
		}
		if t.Counts[kind] <= int64(room) || t.Blank+t.Padded != t.spaced || kind.IsTime() || t.Spelled.Count() > 0 {
			w.sample(row, i, kind, room)
		}
	}
}

func (w *worker) sample(row *format.Row, i int, kind schema.Kind, room int) {
	t, cells := &w.tallies[i], row.Cells
	keep := func(c class) {
		if text := cells[i].Text; len(t.samples[c]) < room && !w.noSamples {
			if w.record.line != row.Line {
				w.setRow(row)
			}
			t.samples[c] = append(t.samples[c], sample{w.locateCell(cells, i), strings.Clone(text[:min(len(text), 64)])})
		}
	}
	switch {
	case t.Spelled.Count() != t.spelled:
		keep(spelledClass)
	case t.Zoned != t.zoned:
		keep(zonedClass)
	case kind != schema.Null:
		keep(class(kind))
	}
	switch {
	case t.Blank+t.Padded == t.spaced:
	case kind == schema.Null:
		keep(spacesClass)
	default:
		keep(paddedClass)
	}
	t.spaced, t.zoned, t.spelled = t.Blank+t.Padded, t.Zoned, t.Spelled.Count()
}

// checkColumns warns of the values that stand out from their columns.
func (w *worker) checkColumns() {
	isInSchema := map[int]bool{}
	for _, index := range w.fieldColumns {
		isInSchema[index] = true
	}
	for i := range w.tallies {
		t, name := &w.tallies[i], w.columns[i].Name
		t.Settle()
		textCount := t.Counts[schema.Text]
		t.SettleValues()
		likely, misfits := t.Likely()
		if likely.Kind == schema.Text || likely.Kind == schema.Null || isInSchema[i] {
			continue
		}
		warn := func(kind Kind, count int64, samples []sample, describe func(sample) Problem) {
			if count == 0 {
				return
			}
			g := w.found.group(groupKey{kind, Warning, name})
			g.count, w.needsSamples = count, true
			for _, s := range samples {
				g.listed = append(g.listed, describe(s))
			}
		}
		warn(PaddedValue, t.Padded, t.samples[paddedClass], func(s sample) Problem {
			return problem(s.Position, "%s is padded with spaces in the %s column %s", schema.Excerpt(s.text), likely, name).
				withHint("trim it: spaces are part of a value, and strict loaders refuse them around %s", likely.Kind.WithArticle())
		})
		if w.expected != nil && w.expected[i] != nil {
			continue // the schema has judged each value
		}
		warn(SpacesOnly, t.Blank, t.samples[spacesClass], func(s sample) Problem { return onlySpaces(s.Position, likely.String(), name) })
		warn(TypeMismatch, textCount-t.Counts[schema.Text], t.samples[schema.Text], func(s sample) Problem {
			return describeNotation(s.Position, s.text, likely.String(), name)
		})
		// More than a few make a column of text, with nothing wrong in it.
		if misfits == 1 && t.Values() > 2 || 5*misfits <= t.Values() {
			warn(TypeMismatch, misfits, t.misfits(likely, w.perColumn()), func(s sample) Problem {
				return problem(s.Position, "%s does not fit the %s column %s", schema.Excerpt(s.text), likely, name).
					withHint("%s; until then the whole column is text", adviseOnMisfit(s.text, likely, &w.format))
			})
		}
	}
}

func whyText(sample sniff.Column) string {
	switch {
	case sample.Kind == sniff.KindDateTime && schema.ResemblesDate(sample.Example):
		return "like dates or times, but their spelling leaves doubt; --date-format names their format"
	case sample.Kind == sniff.Number:
		return "like numbers, but with leading zeros, symbols or digits that a number would lose"
	}
	return ""
}

// describeNotation warns of a null marker, or of a number that is not written plainly.
func describeNotation(at Position, text, typeName, column string) Problem {
	meaning, fix := "a number", "write it with a leading minus and no digit groups"
	if schema.IsNullMarker(text) {
		meaning, fix = "null", "leave the field empty"
	}
	return problem(at, "%s is read as %s in the %s column %s", schema.Excerpt(text), meaning, typeName, column).
		withHint("`datastash import` reads it so too; for a strict loader, %s", fix)
}

func onlySpaces(at Position, typeName, column string) Problem {
	return problem(at, "a value of only spaces is not null, and will not load into the %s column %s", typeName, column).
		withHint("remove the spaces to make it null, or write a value")
}

// misfits returns the first samples that are not of the likely type.
func (t *tally) misfits(likely schema.Type, room int) (all []sample) {
	for c := class(schema.Boolean); c <= zonedClass; c++ {
		of := schema.Type{Kind: schema.Kind(c)}
		if c == zonedClass {
			of = schema.Type{Kind: schema.Timestamp, Zoned: true}
		}
		if schema.Common(likely, of).Kind == schema.Text && (t.DigitDates == 0 || !of.Kind.IsNumber()) {
			all = slices.Concat(all, t.samples[c])
		}
	}
	if t.Spelled.Count() > 0 || !likely.Kind.IsTime() || likely.Zoned {
		all = slices.Concat(all, t.samples[spelledClass])
	}
	return firstOf(all, room, func(s sample) Position { return s.Position })
}

// adviseOnMisfit says how to make text a value of a type.
func adviseOnMisfit(text string, want schema.Type, cellFormat *schema.Format) string {
	var c schema.Cell
	switch looks := sniff.KindOf(text); {
	case looks == sniff.Missing:
		return "leave the field empty to mean null"
	case strings.HasPrefix(text, repair.CurlyPrefix):
		return "remove the curly quotes, which are plain text"
	case want.Kind.IsNumber() && cellFormat.ReadAs(&c, text, schema.Decimal):
		return "if it is a number and not a code, write it without leading zeros or a plus sign"
	case want.Kind.IsNumber() && looks == sniff.Number:
		return "write the bare number, with the column's decimal mark and no currency, unit or thousands separator"
	case want.Kind.IsTime() && cellFormat.ReadAs(&c, text, schema.Timestamp) && c.Zoned != want.Zoned:
		return "give a time zone offset in all of the column's values, or in none"
	case want.Kind.IsTime() && looks == sniff.KindDateTime:
		return "write a day that exists as 2024-01-31, or name the column's format with --date-format"
	}
	return "correct it to " + want.Kind.WithArticle() + ", or leave the field empty"
}
