package repair

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// LookAhead is how much text after a record a diagnosis needs.
const LookAhead = 8 << 10

// Diagnoser locates what is wrong with a malformed record, and says how to fix
// it. Unlike a Repairer, it gives its best explanation even if that is not
// certain. One goroutine owns it.
type Diagnoser struct {
	*sniff.Table
	names       []string
	getProfiles func() []profile
	// trial splits guesses at the record, and leaves the caller's cells alone.
	trial *csv.Splitter

	// record starts on line. peek returns the text after it, and whether that is all.
	record string
	line   int64
	peek   func() (rest string, isEnd bool)
}

// NewDiagnoser returns a diagnoser for rows that should have a cell for each of names.
// getSample returns some such rows. declared, if set, has the type that each column must load as.
func NewDiagnoser(table *sniff.Table, names []string, getSample func() [][]string, cellFormat *schema.Format, declared []*schema.Type) *Diagnoser {
	getProfiles := sync.OnceValue(func() []profile {
		sample := getSample()
		profiles := newProfiles(len(names), sample, table.Dialect.Separator)
		for i := range profiles {
			var stats schema.Stats
			for _, row := range sample {
				stats.Add(strings.TrimSpace(row[i]), cellFormat)
			}
			columnType, _ := stats.Likely()
			if declared != nil && declared[i] != nil {
				columnType = *declared[i]
			}
			if len(table.Layout.Columns) == len(profiles) {
				profiles[i].kind = table.Layout.Columns[i].Kind
			}
			profiles[i].setType(columnType)
		}
		return profiles
	})
	return &Diagnoser{Table: table, names: names, getProfiles: getProfiles, trial: table.Splitter()}
}

// Clone returns a diagnoser for another goroutine.
func (d *Diagnoser) Clone() *Diagnoser {
	return &Diagnoser{Table: d.Table, names: d.names, getProfiles: d.getProfiles, trial: d.Splitter()}
}

// SetRecord sets the record that the other methods explain. It has no line end,
// and starts on line. peek returns the text after it, and whether that is all.
func (d *Diagnoser) SetRecord(record string, line int64, peek func() (rest string, isEnd bool)) {
	d.record, d.line, d.peek = record, line, peek
	d.trial.Reset()
}

// Diagnose explains the record, or returns nil if it finds nothing wrong.
func (d *Diagnoser) Diagnose() *format.Diagnosis {
	cells, err := d.Splitter().Split(d.record)
	if syntaxError, ok := err.(*csv.SyntaxError); ok {
		_, explain := d.CheckSyntax(cells, syntaxError)
		return new(explain())
	}
	d.Unpad(cells)
	switch isMisread, explain := d.CheckBareQuotes(cells); {
	case isMisread, explain != nil && len(cells) == len(d.names):
		return new(explain())
	case len(cells) != len(d.names):
		return new(d.ExplainWidth(cells))
	}
	return nil
}

// ExplainWidth explains a row with too many or too few cells.
func (d *Diagnoser) ExplainWidth(cells []csv.Cell) format.Diagnosis {
	if d.Dialect.Style == csv.Fixed && len(cells) > len(d.names) {
		extra := newSpan(int(cells[len(cells)-1].Start), len(d.record))
		return newDiagnosis(extra, "the line has text after its last column").WithHint("correct the line or the widths")
	}
	if len(cells) > len(d.names) {
		return d.diagnoseTooMany(cells)
	}
	return d.diagnoseTooFew(cells)
}

func (d *Diagnoser) describeWidth(at format.Span, fieldCount int) format.Diagnosis {
	return format.Diagnosis{Span: at, Message: (&csv.WidthError{FieldCount: fieldCount, Width: len(d.names)}).Describe()}
}

func newDiagnosis(at format.Span, message string, args ...any) format.Diagnosis {
	return format.Diagnosis{Span: at, Message: fmt.Sprintf(message, args...)}
}

func newSpan(start, end int) format.Span { return format.Span{Start: start, End: end} }

// getLine returns the line of an offset in the record.
func (d *Diagnoser) getLine(offset int) int64 {
	return d.line + int64(strings.Count(d.record[:offset], d.Dialect.LineEnd))
}

// peekNextLines returns the text after the record's line end.
func (d *Diagnoser) peekNextLines() (rest string, isEnd bool) {
	rest, isEnd = d.peek()
	_, rest, _ = strings.Cut(rest, d.Dialect.LineEnd)
	return rest, isEnd
}

// FindInBareCell finds the first c in the record that is outside quoted fields.
// It returns its field, or -1 if there is none, and its offset.
func (d *Diagnoser) FindInBareCell(cells []csv.Cell, c byte) (field, offset int) {
	for ; field < len(cells); field++ {
		start := int(cells[field].Start)
		index := strings.IndexByte(d.record[start:], c)
		if index < 0 {
			break
		}
		for offset = start + index; field+1 < len(cells) && int(cells[field+1].Start) <= offset; {
			field++
		}
		if !cells[field].Quoted && offset < d.LocateCell(cells, field).End {
			return field, offset
		}
	}
	return -1, 0
}

// LocateCell returns where a cell of a whole row lies in the record, quotes included.
func (d *Diagnoser) LocateCell(cells []csv.Cell, index int) format.Span {
	if index+1 < len(cells) {
		return newSpan(int(cells[index].Start), int(cells[index+1].Start)-len(d.Dialect.Separator))
	}
	return newSpan(int(cells[index].Start), len(d.record))
}

// NameDelimiter is what to call the table's delimiter in a sentence, after "the".
func (d *Diagnoser) NameDelimiter() string { return NameDelimiter(d.Dialect.Separator) }

// NameDelimiter is what to call a delimiter in a sentence, after "the".
func NameDelimiter(delimiter string) string {
	if name := map[string]string{",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space", ":": "colon"}[delimiter]; name != "" {
		return name
	}
	return strconv.Quote(delimiter) + " delimiter"
}

// Printable shortens a file's text for a hint, and keeps its control characters away from the terminal.
func Printable(text string) string {
	const maxRunes = 70
	var out []rune
	for _, r := range text {
		if len(out) == maxRunes {
			return string(out) + "…"
		}
		if unicode.IsControl(r) {
			r = ' '
		}
		out = append(out, r)
	}
	return string(out)
}
