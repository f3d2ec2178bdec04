package validate

import (
	"cmp"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// checkHeader checks the titles and the header. It reports whether there is a
// table to go on with.
func (w *worker) checkHeader(prefix string, o Options) bool {
	l := &w.Layout
	for _, title := range l.Titles {
		w.setRecord(title.Number, title.Text)
		w.checkText()
		w.found.warn(TitleRow, func() Problem {
			return problem(w.record.whole(), "this title row stands above the table").
				withHint("remove it, or tell the loader to skip it; most take the first line for the header")
		})
	}
	if l.Width == 0 {
		w.found.once(NoHeader, Error, problem(Position{Line: 1, Column: 1}, "there is no header row: the file is empty or holds no table").
			withHint("write the column names on the first line; an empty file often means that the export failed"))
		return false
	}
	first := sniff.Line{Number: l.Lines + 1, Offset: l.Offset}
	if len(l.Header) > 0 {
		first = l.Header[0]
	}
	line, _, _ := strings.Cut(prefix[first.Offset+int64(len(first.Text)):], w.Dialect.LineEnd)
	if w.firstLineEnd = w.Dialect.LineEnd; strings.HasSuffix(line, "\r") {
		w.firstLineEnd = "\r\n"
	}
	if len(w.columns) == 0 {
		w.setRecord(first.Number, "")
		w.found.once(OverLimit, Error, w.toProblem(repair.ExplainTooWide(0)))
		return false
	}
	if len(l.Header) > 0 {
		w.checkNames(o.Schema.Columns)
		return true
	}
	w.setRecord(first.Number, csv.Trim(line))
	w.checkExpectedNames(o.Schema.Columns, func(int) Position { return w.record.whole() })
	if o.Header == nil {
		w.found.once(NoHeader, Error, problem(w.record.whole(), "there is no header row: the first row looks like data").
			withHint("add a line of column names above it; or give --header if these are the names, or --no-header if none are needed"))
	}
	return true
}

func (w *worker) checkNames(expected []schema.Column) {
	l := &w.Layout
	var cells []csv.Cell
	for i, line := range l.Header {
		w.setRecord(line.Number, line.Text)
		w.checkText()
		var err error
		if cells, err = w.Splitter().Split(line.Text); err != nil {
			w.reportSyntax(cells, err.(*csv.SyntaxError))
			return
		}
		w.checkBareQuotes(cells)
		w.checkCurlyQuotes(cells)
		if i > 0 {
			w.found.warn(MultilineHeader, func() Problem {
				return problem(w.record.whole(), "this row holds names or units, and was read as more of the header").
					withHint("join the header into one row, or give --header if this row is data")
			})
		}
	}
	if len(cells) != len(w.columns) || len(l.Names) == 0 {
		return
	}
	if l.HeaderFault != "" {
		w.found.once(HeaderWidth, Error, w.diagnoseHeaderWidth(cells))
	}
	places := make([]Position, len(cells))
	seen := map[string]int{}
	for i := range w.columns {
		c := &w.columns[i]
		places[i] = w.locateCell(cells, i)
		c.Position = places[i].Column
		plain := cmp.Or(schema.Normalize(c.Header), strings.TrimSpace(c.Header))
		if earlier, repeated := seen[plain]; plain == "" {
			w.found.once(BlankHeader, Warning, problem(places[i], "column %d has no name", i+1).
				withHint("name it or remove it; the schema calls it %s", c.Name))
		} else if repeated {
			w.found.once(DuplicateHeader, Warning, problem(places[i], "column %d, %s, repeats the name of column %d", i+1, schema.Excerpt(c.Header), earlier+1).
				withHint("give each column its own name; the schema calls this one %s", c.Name))
		} else {
			seen[plain] = i
		}
	}
	w.checkExpectedNames(expected, func(i int) Position { return places[i] })
}

// checkExpectedNames holds the columns to a Table Schema, or to those of a saved reply.
func (w *worker) checkExpectedNames(expected []schema.Column, locate func(columnIndex int) Position) {
	if w.enforcement != nil {
		w.enforcement.checkColumns(w.found, w.columns, false, locate)
	} else if expected != nil {
		compareNames(w.found, Error, "the schema", expected, w.columns, locate)
	}
}

// diagnoseHeaderWidth explains a header that most rows disagree with.
func (w *worker) diagnoseHeaderWidth(cells []csv.Cell) Problem {
	l, end := &w.Layout, len(w.record.text)
	p := problem(w.record.locate(end, end), "the header has %s, but most rows have %d", diag.Plural(len(cells), "field"), l.RowWidth)
	if len(cells) < l.RowWidth {
		return p.withHint("add the missing name to the header, or quote the values that hold a %s", w.diagnoser.NameDelimiter())
	}
	p.Position = w.locateCell(cells, l.RowWidth)
	return p.withHint("remove the name that has no values, or quote a name that holds a %s", w.diagnoser.NameDelimiter())
}
