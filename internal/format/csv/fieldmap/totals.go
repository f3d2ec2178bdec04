package fieldmap

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"datastash/internal/config/headerfilter"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/csv/table"
	"datastash/internal/storage"
)

// nonDataRow is a totals row or a note that the table reader drops.
type nonDataRow struct {
	sniff.Line
	isTotals bool
	// isFooter is set if only such rows and blank ones follow it.
	isFooter bool
}

func (r *nonDataRow) describe(line int64) string {
	if r.isTotals {
		return fmt.Sprintf("line %d holds the totals of the rows above it, and is dropped", line)
	}
	return fmt.Sprintf("line %d is a note below the table, and is dropped", line)
}

// scanNonData returns the totals and notes of a table, and the number of lines that it has read.
func (s *Spec) scanNonData(ctx context.Context, reader *table.Reader, object *storage.Object) (found []nonDataRow, lineCount int64, err error) {
	var lastRowLine int64
	visit := func(b *format.Block, rows []format.Row) error {
		for _, row := range rows {
			isDropped := row.Issue != nil && row.Issue.Action == format.Drop
			switch {
			case !isDropped:
				lastRowLine = max(lastRowLine, row.Line)
			case row.Issue.Code == format.TotalsRow, row.Issue.Code == format.FooterRow && s.Ragged != "keep":
				line := sniff.Line{Number: row.Line, Offset: b.Offset + int64(row.Start), Text: strings.Clone(csv.Trim(row.Record))}
				found = append(found, nonDataRow{Line: line, isTotals: row.Issue.Code == format.TotalsRow})
			}
		}
		return nil
	}
	summary, err := format.Scan(ctx, reader, object, format.ScanOptions{Workers: 1, NewVisitor: func() format.Visitor { return visit }})
	for i := range found {
		found[i].isFooter = found[i].Number > lastRowLine
	}
	return found, summary.Line, err
}

// skipNonData skips the sample's totals and notes. Those below the sample are left to a footerFinder.
func (h *head) skipNonData(layout *Layout, sniffed *sniff.Table) {
	layout.MayBeTotals = newTotalsTest(sniffed)
	isComplete := len(h.titles)+len(h.rows) < headerfilter.SampleRows
	layout.Footer = &footerFinder{spec: h.Spec, path: h.file, table: sniffed, lastSampleLine: h.rows[len(h.rows)-1].Line}
	mayBeNonData := func(row headerfilter.Row) bool { return mayHoldTotals(sniffed, row.Text) }
	if !slices.ContainsFunc(h.rows[1:], mayBeNonData) && !(isComplete && mayEndTable(sniffed, h.rows[len(h.rows)-1].Text)) {
		return
	}
	found, _, _ := h.scanNonData(context.Background(), &table.Reader{Table: sniffed}, storage.NewTextObject(h.file, h.text)) // text in memory cannot fail
	for _, nonData := range found {
		// The end of an incomplete sample is not that of the table.
		if index := h.findRow(nonData.Line); index > 0 && (isComplete || nonData.isTotals && !nonData.isFooter) {
			layout.dropRow(h.rows[index])
			layout.Warnings = append(layout.Warnings, nonData.describe(h.rows[index].Line))
		}
	}
}

// dropRow skips row, and counts it as dropped.
func (l *Layout) dropRow(row headerfilter.Row) {
	l.Skip, l.Dropped = append(l.Skip, row.Offset), append(l.Dropped, row.Offset)
}

// mayHoldTotals tests the first cell of record alone.
func mayHoldTotals(t *sniff.Table, record string) bool {
	first, _, _ := strings.Cut(record, t.Dialect.Separator)
	first = strings.Trim(first, t.Dialect.Quote)
	return record != "" && (first == "" || sniff.HasTotalsLabel([]csv.Cell{{Text: first}}))
}

// findEnd returns how t ends at record, if nothing follows that.
func findEnd(t *sniff.Table, record string, isAfterBlank bool) sniff.RowKind {
	cells, err := t.Splitter().Split(record)
	if err != nil || !t.MayEnd(cells, isAfterBlank) {
		return sniff.Data
	}
	return t.Ending(record+"\n", true, isAfterBlank).RowKind
}

// mayEndTable reports whether record has the form of totals or of a note.
func mayEndTable(t *sniff.Table, record string) bool { return findEnd(t, record, true) != sniff.Data }

// newTotalsTest returns a headerfilter.Layout.MayBeTotals for t.
func newTotalsTest(t *sniff.Table) func(record string) bool {
	return func(record string) bool { return mayHoldTotals(t, record) && findEnd(t, record, false) == sniff.Totals }
}

// footerFinder implements headerfilter.Footer. It reads the file once more, but only
// if a record has the form of a footer, so that other files pay nothing for the sums.
type footerFinder struct {
	spec  *Spec
	path  string
	table *sniff.Table
	// lastSampleLine is the last line that skipNonData has examined.
	lastSampleLine int64

	mu sync.Mutex
	// found is the result of a scan of lineCount lines.
	found     []nonDataRow
	lineCount int64
}

func (f *footerFinder) MayEnd(record string) bool { return mayEndTable(f.table, record) }

func (f *footerFinder) Find(line int64, record string) (warning string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Doubling keeps the time for a growing file in step with its length.
	if line > 2*f.lineCount {
		f.lineCount = line
		f.scanFile()
	}
	index := slices.IndexFunc(f.found, func(row nonDataRow) bool { return row.isFooter && row.Number == line && row.Text == record })
	if index < 0 {
		return ""
	}
	warning = f.found[index].describe(line)
	if missed := slices.IndexFunc(f.found, func(row nonDataRow) bool { return !row.isFooter && row.Number >= f.lastSampleLine }); missed >= 0 {
		warning += fmt.Sprintf("; the subtotals from line %d on are read as data, but codec => table drops them", f.found[missed].Number)
	}
	return warning
}

// scanFile sets found. The rows of a source that cannot be read again remain data.
func (f *footerFinder) scanFile() {
	if info, err := os.Stat(f.path); err != nil || !info.Mode().IsRegular() {
		return
	}
	ctx, reader := context.Background(), new(table.Reader)
	object, err := storage.OpenObject(ctx, f.path, "", storage.Options{})
	if err != nil {
		return
	}
	defer object.Close()
	options := format.Options{Delimiter: f.table.Dialect.Separator, Quote: &f.table.Dialect.Quote, Header: new(true)}
	if reader.Open(ctx, object, &options) != nil {
		return
	}
	if found, lineCount, err := f.spec.scanNonData(ctx, reader, object); err == nil {
		f.found, f.lineCount = found, max(lineCount, f.lineCount)
	}
}
