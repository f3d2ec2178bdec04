// Package validate checks a table file in one parallel pass, infers its schema,
// and says of each problem where it is, what likely caused it and how to fix it.
//
// A report depends on the file and the options alone, never on the number of
// workers or the size of blocks. Memory does not grow with the file.
package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"

	"datastash/internal/base/keyset"
	"datastash/internal/format"
	_ "datastash/internal/format/all" // registers the formats
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/csv/table"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
	"datastash/internal/storage"
)

const utf8Name = "UTF-8"

// file is what all workers know of a delimited file. They do not change it.
type file struct {
	*sniff.Table
	encoding string
	format   schema.Format
	// columns have no types yet. Every row must have one field for each.
	columns []Column
	// expected has the type that each column must load as, if there is a schema.
	expected []*schema.Type
	// enforcement is set if there is a Table Schema. fieldColumns has the index of each of its fields' columns, or -1.
	enforcement  *enforcement
	fieldColumns []int
	// keyFields lists the fields that are in a key, and inferredColumns the columns that need inference.
	keyFields, inferredColumns []int
	infersNotations            bool
	diagnoser                  *repair.Diagnoser
	// firstLineEnd ends the table's first line.
	firstLineEnd string
	repeats      int
	// noSamples says that values are counted, but their positions are not kept.
	noSamples bool
}

// Check reads the decompressed bytes of a file to their end. Whatever is wrong
// with the file is in the report; an error means bad options, or that ctx ended.
func Check(ctx context.Context, name string, r io.Reader, o Options) (*Report, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	check := checkStream
	if s := o.Schema.TableSchema; s != nil {
		if o.enforcement = (&enforcement{schema: s}); len(s.Keys) > 0 {
			check = checkStreamWithKeys
		}
	}
	report, err := check(ctx, name, r, o)
	switch unsupported, isUnsupported := errors.AsType[*format.UnsupportedError](err); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isUnsupported:
		return stopped(name, NotCSV, problem(Position{Line: 1, Column: 1}, "this is %s, not CSV", unsupported.Content).withHint("%s", unsupported.Hint)), nil
	case err != nil:
		return Failed(name, fmt.Errorf("cannot read %s: %w", name, err)), nil
	}
	return report, nil
}

// checkStreamWithKeys is checkStream, which it calls a second time if keys repeat.
func checkStreamWithKeys(ctx context.Context, name string, r io.Reader, o Options) (*Report, error) {
	if o.Reopen == nil {
		spool, err := storage.Spool(r)
		if err != nil {
			return nil, err
		}
		defer spool.Close()
		r, o.Reopen = spool.Reader(), func() (io.ReadCloser, error) { return io.NopCloser(spool.Reader()), nil }
	}
	o.enforcement.keys = &keyset.Set{MaxFileSize: o.MaxKeyFileSize}
	defer o.enforcement.keys.Close()
	report, err := checkStream(ctx, name, r, o)
	if err != nil {
		return nil, err
	}
	if hasDuplicates, err := o.enforcement.findDuplicates(cmp.Or(o.Repeats, DefaultRepeats)); !hasDuplicates || err != nil {
		return report, err
	}
	reopened, err := o.Reopen()
	if err != nil {
		return nil, err
	}
	defer reopened.Close()
	return checkStream(ctx, name, reopened, o)
}

func checkStream(ctx context.Context, name string, r io.Reader, o Options) (*Report, error) {
	object, err := storage.NewStreamObject(name, o.Encoding, r)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	o.Strict = true
	detected, err := format.Detect(ctx, object, &o.Options)
	if err != nil {
		return nil, err
	}
	// Whoever expects CSV must not hear that an error reply in JSON is valid.
	isNamed := slices.Contains(detected.Extensions, strings.ToLower(path.Ext(storage.TrimCompressionExt(object.Name))))
	if isExpected := detected.Extensions == nil || o.Format == detected.Name || o.Format == "" && (o.Sheet != "" || o.Records != "" || isNamed && !o.OnlyCSV); !isExpected {
		hint := fmt.Sprintf("`datastash validate --format %s` checks its table, and `datastash import FILE --to out.csv` converts it", detected.Name)
		if detected.Name == "xlsx" {
			hint = "--sheet 1 checks the table on its first sheet, and `datastash import FILE --to out.csv` converts it"
		}
		return nil, &format.UnsupportedError{Content: detected.Content, Hint: hint}
	}
	reader, err := detected.Open(ctx, object, &o.Options)
	if err != nil {
		return nil, err
	}
	if o.enforcement != nil {
		o.enforcement.source = tableschema.NewSource(detected.Name, reader.Describe(), o.Nulls)
	}
	delimited, isDelimited := reader.(interface{ Delimited() *table.Reader })
	if !isDelimited {
		return checkRecords(ctx, reader, object, o)
	}
	for _, note := range delimited.Delimited().Notes {
		if isSecondPass := o.enforcement != nil && o.enforcement.duplicates != nil; !isSecondPass {
			slog.Info(note.Text, "file", object.Name)
		}
	}
	return checkDelimited(ctx, delimited.Delimited(), object, o)
}

func checkDelimited(ctx context.Context, reader *table.Reader, object *storage.Object, o Options) (*Report, error) {
	prefix, isComplete, err := object.ReadPrefix(ctx, o.IsSampleSufficient)
	if err != nil {
		return nil, err
	}
	f := newFile(reader.Table, object.Charset, o)
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.Name
	}
	f.diagnoser = reader.NewDiagnoser(prefix, isComplete, names, &f.format, f.expected)
	// In a small file, taking samples would be most of the work, so it is left to
	// a second pass for the files that need them.
	for f.noSamples = isComplete && o.enforcement == nil; ; f.noSamples = false {
		total := newWorker(f)
		if total.checkHeader(prefix, o) {
			pass := *reader
			total.checkRows(ctx, &pass, object, o)
		}
		if !f.noSamples || !total.needsSamples {
			return total.report(object.Name), nil
		}
	}
}

// Failed is the report on a file that cannot be read at all.
func Failed(name string, err error) *Report { return stopped(name, Unreadable, unreadable(0, err)) }

func unreadable(line int64, err error) Problem {
	return problem(Position{Line: line, Column: int(min(line, 1))}, "%v", err).
		withHint("check the name, or get a whole copy of the file")
}

func stopped(name string, kind Kind, p Problem) *Report {
	report, found := newReport(name, utf8Name, sniff.Dialect{Dialect: csv.Standard}, nil), newFindings(1)
	found.once(kind, Error, p)
	found.addTo(report)
	return report
}

func newFile(layout *sniff.Table, encodingName string, o Options) *file {
	f := &file{Table: layout, encoding: encodingName, repeats: cmp.Or(o.Repeats, DefaultRepeats), enforcement: o.enforcement, infersNotations: o.InfersNotations}
	f.format, _ = schema.NewFormat(o.DateFormat, f.Dialect.DecimalComma) // Options.Check has tried it
	if f.Layout.Width <= csv.MaxColumns {
		headers := make([]string, f.Layout.Width)
		copy(headers, f.Layout.Names)
		names := slices.Clone(headers)
		// A file without a header has the schema's columns, by position.
		if len(f.Layout.Names) == 0 {
			copy(names, o.Schema.listNames())
		}
		for i, name := range schema.Names(names, schema.AuditNames()...) {
			f.columns = append(f.columns, Column{Name: name, Header: headers[i]})
		}
	}
	f.expected = expectedTypes(f.columns, o.Schema.Columns)
	if f.enforcement != nil {
		f.mapFields()
	}
	return f
}

// perColumn is how many problems of a kind are listed for one column. It
// shrinks in wide tables, to keep the report's size bounded.
func (f *file) perColumn() int {
	if len(f.columns) <= listedGroups {
		return f.repeats
	}
	return max(f.repeats/(len(f.columns)/listedGroups), 1)
}

// checkRows checks the text below the header, and gathers the results in w.
func (w *worker) checkRows(ctx context.Context, reader *table.Reader, object *storage.Object, o Options) {
	var workers []*worker
	summary, err := format.Scan(ctx, reader, object, format.ScanOptions{Workers: o.workers, BlockSize: o.blockSize, NewVisitor: func() format.Visitor {
		workers = append(workers, newWorker(w.file))
		return workers[len(workers)-1].visit
	}})
	for _, other := range workers {
		w.merge(other)
		w.checkers = append(w.checkers, other.checker)
	}
	w.found.addScanError(summary, err)
	w.ignoreTrailingBlankLines()
	w.checkColumns()
}

// addScanError reports why a pass has not reached the file's end, if err is set.
func (f *findings) addScanError(summary *format.Summary, err error) {
	if tooLong, ok := errors.AsType[*format.TooLongError](err); ok {
		f.once(OverLimit, Error, problem(Position{Line: tooLong.Line, Column: 1}, "%v", err).
			withHint("the rest of the file was not checked; see that its rows end in line breaks"))
	} else if err != nil {
		f.once(Unreadable, Error, unreadable(summary.Line+1, err))
	}
}

func (w *worker) report(name string) *Report {
	for i := range w.columns {
		c, stats := &w.columns[i], w.tallies[i].Stats
		c.Column, c.Nulls = stats.Column(c.Name), stats.Counts[schema.Null]
		c.inference = w.tallies[i].inference
		if likely, _ := stats.Likely(); likely.Kind == schema.Text && len(w.Layout.Columns) == len(w.columns) {
			c.Note = whyText(w.Layout.Columns[i])
		}
	}
	if w.enforcement != nil {
		w.enforcement.finish(w.found, w.columns, func(index int) *schema.Stats { return w.tallies[index].Stats }, w.checkers)
	}
	r := newReport(name, w.encoding, w.Dialect, w.columns)
	r.Rows = w.rows
	r.Layout = Layout{LineEnd: w.firstLineEnd, DecimalComma: w.Dialect.DecimalComma, SepLine: w.Layout.SepLine, TitleRows: len(w.Layout.Titles)}
	if w.Dialect.Style == csv.Fixed {
		r.Layout.Format = "fixed-width text"
	}
	if header := w.Layout.Header; len(header) > 0 {
		r.Layout.HeaderLine = header[len(header)-1].Number
	}
	w.found.addTo(r)
	return r
}
