package validate

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/schema"
)

// worker checks some of a file's blocks. Merged, workers hold the whole verdict.
type worker struct {
	*file
	diagnoser *repair.Diagnoser
	collector *schema.Collector
	// checker is nil without a Table Schema, and row is the one that it checks.
	checker *rowChecker
	row     *format.Row
	// checkers are those of the merged workers.
	checkers []*rowChecker
	batch    event.Batch

	found   *findings
	tallies []tally
	rows    int64
	// lastRow is the last line that is part of a row; lastBlank, the last blank one.
	lastRow, lastBlank int64
	// needsSamples says that a warning points at values.
	needsSamples bool

	// record is the one at hand, which ends at the offset recordEnd of block. The
	// block is empty for the records above the data.
	record    record
	block     *format.Block
	recordEnd int
	peek      func() (string, bool)
}

func newWorker(f *file) *worker {
	w := &worker{
		file: f, diagnoser: f.diagnoser.Clone(), block: new(format.Block), record: record{lineEnd: f.Dialect.LineEnd},
		found: newFindings(f.repeats), tallies: make([]tally, len(f.columns)),
	}
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.Name
	}
	w.collector = schema.NewCollector(&f.format, true, names)
	for i := range w.tallies {
		w.tallies[i].Stats = &w.collector.Columns()[i].Stats
		w.tallies[i].format = f.format.ForColumn(cmp.Or(f.columns[i].Header, f.columns[i].Name))
	}
	w.peek = func() (string, bool) { return w.block.Ahead(w.recordEnd) }
	if f.enforcement != nil {
		w.checker = f.enforcement.newRowChecker(w.found, f.perColumn(), func(fieldIndex int) Position {
			w.setRow(w.row)
			return w.locateCell(w.row.Cells, w.fieldColumns[fieldIndex])
		})
		w.checker.Batch = &w.batch
	}
	return w
}

// setRecord makes text, which starts on line and has no line end, the record at hand.
func (w *worker) setRecord(line int64, text string) {
	w.record.set(line, text)
	w.diagnoser.SetRecord(text, line, w.peek)
}

// setRow makes row, which is of the current block, the record at hand.
func (w *worker) setRow(row *format.Row) {
	w.setRecord(row.Line, csv.Trim(row.Record))
	w.recordEnd = row.Start + len(w.record.text)
}

func (w *worker) toProblem(d format.Diagnosis) Problem {
	p := Problem{Position: w.record.locate(d.Start, d.End), Message: d.Message, Hint: d.Hint}
	if d.FollowingLines > 0 {
		p.through = p.Line + d.FollowingLines
	}
	return p
}

func (w *worker) merge(other *worker) {
	w.found.merge(other.found, func(key groupKey) int {
		if key.field != "" {
			return w.perColumn()
		}
		return w.repeats
	})
	w.collector.Merge(other.collector)
	for i := range w.tallies {
		w.tallies[i].merge(&other.tallies[i], w.perColumn())
	}
	w.rows += other.rows
	w.lastRow, w.lastBlank = max(w.lastRow, other.lastRow), max(w.lastBlank, other.lastBlank)
}

// blockFlags are the rare things that a block holds somewhere. One fast look
// at the block spares most rows the search for them.
type blockFlags struct{ badText, quotes, curlyQuotes, lineEnds bool }

func (w *worker) suspect(text string) blockFlags {
	return blockFlags{
		badText:     w.badText(text) >= 0,
		quotes:      w.Dialect.Quote == `"` && strings.Contains(text, `"`),
		curlyQuotes: strings.Contains(text, repair.CurlyPrefix),
		lineEnds:    w.firstLineEnd != "\n" || strings.Contains(text, "\r"),
	}
}

func (w *worker) visit(b *format.Block, rows []format.Row) error {
	w.block = b
	w.batch.Reset()
	suspect := w.suspect(b.Text)
	suspect.quotes = suspect.quotes && !b.Tidy
	lastRow, afterFooter := new(format.Row), false
	isOrdinary := suspect == blockFlags{} && w.expected == nil && !w.infersNotations
	runStart := 0 // of the ordinary rows that are still to be held to the Table Schema
	for i := range rows {
		row := &rows[i]
		if isOrdinary && row.Issue == nil && len(row.Cells) == len(w.columns) {
			w.rows++
			lastRow, afterFooter = row, false
			if w.checker == nil {
				w.tallyRow(row, b.Numbers[min(i*len(row.Cells), len(b.Numbers)):])
			}
			continue
		}
		w.checkTableSchema(rows[runStart:i], b.Numbers[min(runStart*len(w.columns), len(b.Numbers)):])
		runStart = i + 1
		w.setRow(row)
		if suspect.badText {
			w.checkText()
		}
		if afterFooter = row.Issue != nil && (w.checkFooter(row.Issue) || afterFooter && row.Issue == format.Blank); afterFooter {
			continue
		}
		if suspect.lineEnds && (row.Issue == nil || row.Issue.Code != format.Malformed) {
			w.checkLineEnd(row.Record, row.Cells)
		}
		if row.Issue == format.Blank && w.checkBlankLine(row.Cells) {
			continue
		}
		lastRow = row
		if row.Issue == nil || !w.checkIssue(row) {
			w.checkRow(rows[i:i+1], suspect)
		}
	}
	w.checkTableSchema(rows[runStart:], b.Numbers[min(runStart*len(w.columns), len(b.Numbers)):])
	w.lastRow = max(w.lastRow, lastRow.Line+int64(strings.Count(csv.Trim(lastRow.Record), w.Dialect.LineEnd)))
	return nil
}

// checkFooter reports whether the record lies below the table.
func (w *worker) checkFooter(issue *format.RowIssue) bool {
	switch issue.Code {
	case format.TotalsRow:
		w.found.once(TotalsRow, Warning, problem(w.record.whole(), "this row holds totals, not data").
			withHint("remove it before loading, or every sum will be doubled; it is left out of the schema"))
	case format.DrawnLine:
	case format.FooterRow:
		w.found.once(FooterRow, Warning, problem(w.record.whole(), "this note stands below the table").
			withHint("remove it before loading; it is left out of the schema"))
	default:
		return false
	}
	return true
}

// checkIssue reports whether the row's issue leaves nothing more to check.
func (w *worker) checkIssue(row *format.Row) bool {
	switch issue := row.Issue; {
	case issue.Code == format.Malformed:
		w.rows++
		w.reportSyntax(row.Cells, issue.Cause.(*csv.SyntaxError))
	case issue.Code == format.UnmappedHeader:
		w.rows++
		w.found.fail(MalformedRecord, func() Problem {
			return problem(w.record.whole(), "%v", issue).withHint("move the rows below that header to a file of their own")
		})
	case issue.Code == format.RepeatedHeader:
		w.found.warn(RepeatedHeader, func() Problem {
			return problem(w.record.whole(), "the header comes again").
				withHint("files were probably joined whole; remove this line, or a loader will take it for data")
		})
	case issue.Code == format.BlankRow && len(row.Cells) == len(w.columns) && len(row.Cells) > 1:
		w.found.warn(EmptyRow, func() Problem {
			return problem(w.record.whole(), "every field of this row is empty").
				withHint("remove it, or it will load as a row of nulls; spreadsheets save such rows where cells were cleared")
		})
	default:
		return false
	}
	return true
}

// checkRow checks the one element of rows.
func (w *worker) checkRow(rows []format.Row, suspect blockFlags) {
	row := &rows[0]
	cells := row.Cells
	w.rows++
	if suspect.curlyQuotes {
		w.checkCurlyQuotes(cells)
	}
	if suspect.quotes && w.checkBareQuotes(cells) {
		return
	}
	if len(cells) == len(w.columns) {
		if w.checker != nil {
			w.checkTableSchema(rows, nil)
			return
		}
		w.tallyRow(row, nil)
		w.checkLoad(cells)
		for i := 0; w.infersNotations && i < len(cells); i++ {
			w.tallies[i].inference.Add(event.String(cells[i].Text), true, w.tallies[i].format, &w.batch)
		}
		return
	}
	kind := TooFewFields
	if len(cells) > len(w.columns) {
		kind = TooManyFields
	}
	w.found.fail(kind, func() Problem { return w.toProblem(w.diagnoser.ExplainWidth(cells)) })
}

var syntaxKinds = map[csv.Fault]Kind{csv.TooManyColumns: OverLimit, csv.UnclosedQuote: UnclosedQuote, csv.TextAfterQuote: StrayQuote}

// reportSyntax explains why the record cannot be split. cells are those before the error.
func (w *worker) reportSyntax(cells []csv.Cell, err *csv.SyntaxError) {
	cause, explain := w.diagnoser.CheckSyntax(cells, err)
	w.found.fail(syntaxKinds[cause], func() Problem { return w.toProblem(explain()) })
}

// checkBareQuotes reports whether a stray quote makes the row's fields other than they seem.
func (w *worker) checkBareQuotes(cells []csv.Cell) bool {
	isMisread, explain := w.diagnoser.CheckBareQuotes(cells)
	if explain != nil {
		w.found.fail(StrayQuote, func() Problem { return w.toProblem(explain()) })
	}
	return isMisread
}

func (w *worker) checkCurlyQuotes(cells []csv.Cell) {
	for i, cell := range cells {
		if quote := repair.FindCurlyQuote(cell); quote != "" {
			w.found.warn(CurlyQuote, func() Problem {
				at := int(cell.Start) + strings.Index(w.record.text[cell.Start:], quote)
				return problem(w.record.locate(at, at+len(quote)), "field %d starts with the curly quote %s (%U), which is plain text", i+1, quote, []rune(quote)[0]).
					withHint(`if it is meant to quote the value, write a straight " at both ends; otherwise remove it, or it stays in the value`)
			})
			return
		}
	}
}

// checkBlankLine reports whether a row without values is a blank line.
func (w *worker) checkBlankLine(cells []csv.Cell) bool {
	if len(cells) > 1 && w.Dialect.Separator != " " || len(w.columns) == 1 && w.record.text != "" {
		return false
	}
	w.lastBlank = w.record.line
	w.found.fail(BlankLine, func() Problem {
		p := problem(w.record.whole(), "there is a blank line inside the table")
		rest, whole := w.peek()
		_, rest, _ = strings.Cut(rest, w.Dialect.LineEnd)
		switch {
		case len(w.columns) == 1:
			return p.withHint(`remove it, or write "" if it stands for an empty value`)
		case w.Ending(rest, whole, true).Second:
			return p.withHint("another table seems to start below; move it to a file of its own")
		}
		return p.withHint("remove it; loaders take it for a row with one empty field, or stop at it")
	})
	return true
}

// ignoreTrailingBlankLines takes back the blank lines that turn out to be below the table.
func (w *worker) ignoreTrailingBlankLines() {
	lastRow := max(w.lastRow, w.Layout.Lines)
	if w.lastBlank > lastRow {
		g := w.found.group(groupKey{kind: BlankLine, severity: Error})
		g.count -= w.lastBlank - lastRow
		g.listed = slices.DeleteFunc(g.listed, func(p Problem) bool { return p.Line > lastRow })
	}
}

// badText returns the offset of the first character that is not text, or -1.
func (w *worker) badText(text string) int {
	// A decoder has already put U+FFFD in the place of bytes it did not know.
	decoded := w.encoding != utf8Name
	if strings.IndexByte(text, 0) < 0 && (decoded && !strings.Contains(text, "\ufffd") || !decoded && mem.ValidUTF8(text)) {
		return -1
	}
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && (decoded || !strings.HasPrefix(text[i:], "\ufffd")) {
			return i
		}
	}
	return -1
}

func (w *worker) checkText() {
	i := w.badText(w.record.text)
	if i < 0 {
		return
	}
	w.found.fail(InvalidText, func() Problem {
		at, b := w.record.locate(i, i+1), w.record.text[i]
		switch {
		case b == 0:
			return problem(at, "the text holds a NUL byte").
				withHint("remove it, since databases refuse it in text; a run of them means a damaged or binary file")
		case w.encoding != utf8Name:
			return problem(at, "these bytes are not valid %s", w.encoding).
				withHint("name the file's real encoding with --encoding, or export it again as UTF-8")
		}
		return problem(at, "byte 0x%02X is not valid UTF-8", b).
			withHint("save the file as UTF-8, or name its encoding, for example --encoding windows-1252")
	})
}

var lineEndNames = map[string]string{"\n": "LF", "\r\n": "CRLF", "\r": "CR"}

func (w *worker) checkLineEnd(raw string, cells []csv.Cell) {
	text := w.record.text
	end, at := raw[len(text):], len(text)
	other := "\r"
	if w.Dialect.LineEnd == "\r" {
		other = "\n"
	}
	if field, i := w.diagnoser.FindInBareCell(cells, other[0]); field >= 0 {
		end, at = other, i
	}
	if end == "" || end == w.firstLineEnd {
		return
	}
	w.found.warn(MixedLineEnds, func() Problem {
		return problem(w.record.locate(at, min(at+1, len(text))), "line ends are mixed: %s here, but %s on the table's first line", lineEndNames[end], lineEndNames[w.firstLineEnd]).
			withHint("save the file with one kind of line end; some loaders keep a CR as part of the value")
	})
}

func (w *worker) locateCell(cells []csv.Cell, index int) Position {
	span := w.diagnoser.LocateCell(cells, index)
	return w.record.locate(span.Start, span.End)
}
