package nqm

import (
	"fmt"
	"strings"
	"sync/atomic"
	"unicode"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	csvtable "datastash/internal/format/csv/table"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// table is how a source's cells become fields.
type table struct {
	// columns are in the order of their cells.
	columns []column
	// width is how many cells a row is expected to have.
	width int
	// wordy counts the words in number fields.
	wordy tally
}

// tally counts oddities on all workers, and keeps an example.
type tally struct {
	count   atomic.Int64
	example string
}

func (t *tally) add(c *Config, example string) {
	if t.count.Add(1) == 1 {
		t.example = c.quoteExcerpt(example)
	}
}

// quoteExcerpt returns source text as a message may show it.
func (c *Config) quoteExcerpt(text string) string {
	if c.OmitExcerpts {
		return "[redacted]"
	}
	return schema.Excerpt(text)
}

// Notes say what was odd about the rows that have been read.
func (t *table) Notes() (notes []string) {
	if n := t.wordy.count.Load(); n > 0 {
		notes = append(notes, fmt.Sprintf("null stands for %d of the cells of number fields, which held text such as %s", n, t.wordy.example))
	}
	return notes
}

// inferAgain leaves the types open that the config does not give.
func (j *Job) inferAgain() {
	for i := 0; j.schema == nil && i < len(j.columns); i++ {
		j.columns[i].kind = otherField
	}
}

func (c *Config) trim(cells []csv.Cell) {
	for i := range cells {
		if cell := &cells[i]; !cell.Quoted && c.generation != first {
			cell.Text = strings.TrimSpace(cell.Text)
		}
	}
}

// filled counts the cells up to the last that is not blank.
func filled(cells []csv.Cell) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1].Text) == "" {
		n--
	}
	return n
}

// mappedReader reads the config's columns as a table of text cells.
type mappedReader struct {
	*Job
	from plugin.Mark
}

func (r *mappedReader) Describe() *format.Description {
	d := &format.Description{Label: "CSV", TextCells: true, Delimiter: r.delimiter, Start: r.from, LineEnd: r.lineEnd}
	for _, key := range format.UniqueNames(r.getNames()) {
		d.Columns = append(d.Columns, format.Column{Key: key, Name: key})
	}
	return d
}

func (r *mappedReader) NewCutter() plugin.Cutter { return r.newTable().NewCutter() }

func (r *mappedReader) NewDecoder() format.Decoder {
	return r.newDecoder(format.UniqueNames(r.getNames()), func(_ *column, text string) event.Value {
		if text == "" {
			return event.Null()
		}
		return event.String(text)
	})
}

func (j *Job) getNames() (names []string) {
	for _, c := range j.columns {
		names = append(names, c.name)
	}
	return names
}

// newTable returns the source's layout, of which nothing is detected.
func (j *Job) newTable() *csvtable.Reader {
	return &csvtable.Reader{Table: &sniff.Table{Dialect: sniff.Dialect{Dialect: j.dialect(), LineEnd: j.lineEnd}}, Policy: csvtable.Policy{AnyWidth: true}}
}

// newDecoder makes one worker's decoder, which adds a field for each column that
// the row reaches. For a number field, toValue gets a JSON number, or "" for null.
func (j *Job) newDecoder(names []string, toValue func(c *column, text string) event.Value) format.Decoder {
	rows, keys := j.newTable().NewRowReader(), make([]event.Key, len(names))
	for i, name := range names {
		keys[i] = event.KeyOf(name)
	}
	return func(e *event.Event, record string) *format.RowIssue {
		record = strings.TrimRight(record, "\r\n")
		cells, issue := rows.ReadRow(record, e.Offset)
		if issue != nil {
			return issue
		}
		if filled(cells) > j.width {
			return &format.RowIssue{Code: format.WrongWidth, Cause: &csv.WidthError{FieldCount: len(cells), Width: j.width}}
		}
		j.trim(cells)
		for i := 0; i < len(j.columns) && j.columns[i].cell < len(cells); i++ {
			c, b := &j.columns[i], e.Batch()
			text := cells[c.cell].Text
			if c.kind == numberField {
				var err error
				if text, err = j.readNumber(b, c, strings.TrimSpace(text)); err != nil {
					return &format.RowIssue{Code: format.InvalidValue, Cause: err}
				}
			} else if cells[c.cell].Quoted && strings.IndexByte(text, '"') >= 0 { // it lives in the splitter
				text = b.Keep(append(b.Buffer(len(text)), text...))
			}
			e.Append(keys[i], toValue(c, text))
		}
		return nil
	}
}

// readNumber takes a word such as n/a for null, but nothing that has a digit.
func (j *Job) readNumber(b *event.Batch, c *column, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if c.inferred && !isPlainNumber(text) && !isGrouped(text) {
		return "", fmt.Errorf("the first rows made %s a number, which %s is not; give a schema, or raise inferSchemaCount", c.name, j.quoteExcerpt(text))
	}
	if number, ok := appendNumber(b.Buffer(len(text)+1), text); ok {
		return b.Keep(number), nil
	}
	if strings.ContainsFunc(text, unicode.IsDigit) {
		return "", fmt.Errorf("the field %s is a number, which %s is not; write it as in 1200.5 or 1,200.5", c.name, j.quoteExcerpt(text))
	}
	j.wordy.add(j.Config, text)
	return "", nil
}
