// Package json reads a table of JSON objects: one on each line, the elements of an
// array, which a document may wrap, or values that follow one another.
package json

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/storage"
	"datastash/plugin"
)

const whitespace = " \t\r\n"

var extensions = []string{".json", ".jsonl", ".ndjson"}

func init() {
	for name, isLines := range map[string]bool{"json": false, "jsonl": true} {
		format.Register(format.Format{
			Name: name, Content: "JSON", Extensions: extensions, Priority: format.TextPriority, HasRecordPaths: true,
			Detect: func(location, prefix string, o *format.Options) bool { return detect(location, prefix, o) == name },
			New:    func() format.Reader { return &reader{isLines: isLines} },
			Open: func(ctx context.Context, object *storage.Object, o *format.Options) (format.Reader, error) {
				return open(ctx, object, o, isLines)
			},
		})
	}
}

// detect returns the name of the format, by the text or, if that is in doubt, by the extension.
func detect(location, prefix string, o *format.Options) string {
	text := strings.TrimLeft(prefix, whitespace)
	inside := strings.TrimLeft(text[min(1, len(text)):], whitespace)
	extension := getExtension(location)
	isNamed := slices.Contains(extensions, extension)
	switch {
	case (o.Delimiter != "" || o.Widths != "") && !isNamed:
	case strings.HasPrefix(text, "[") && (extension == ".json" || strings.HasPrefix(inside, "{") || strings.TrimRight(inside, whitespace) == "]"):
		return "json"
	case strings.HasPrefix(text, "{") && (isNamed || strings.HasPrefix(inside, `"`) || strings.HasPrefix(inside, "}")):
		// One object on each line is JSON Lines, even if the first is malformed.
		first, rest, _ := strings.Cut(text, "\n")
		endsLine := strings.HasSuffix(strings.TrimRight(first, whitespace), "}") && !strings.HasPrefix(rest, " ") || strings.HasPrefix(rest, "{")
		if endsLine && !strings.Contains(first, "}\r{") {
			return "jsonl"
		}
		return "json"
	case isNamed:
		return "jsonl"
	}
	return ""
}

// layout is what decoding needs besides the format's name.
type layout struct {
	// Records is the path of the rows in a document that wraps them. IsDetected is set unless the user gave it.
	Records    string             `json:"records,omitempty"`
	IsDetected bool               `json:"detected,omitempty"`
	Flattening *format.Flattening `json:"flattening,omitempty"`
}

type reader struct {
	layout
	isLines, isArray bool
	ignoresOptions   bool
	start            plugin.Mark
	// isShallow is set in the copy that a first pass decodes with, under ScanOptions.Shallow.
	isShallow bool
	// nanCount counts the NaN that have been read as null.
	nanCount atomic.Int64
	// skipped has the keys beside Records, after a pass that reaches the end.
	skipped atomic.Pointer[format.NameList]
}

func open(ctx context.Context, object *storage.Object, o *format.Options, isLines bool) (format.Reader, error) {
	prefix, isComplete, err := object.ReadPrefix(ctx, o.IsSampleSufficient)
	if err != nil {
		return nil, err
	}
	text, records := strings.TrimLeft(prefix, whitespace), normalizePath(o.Records)
	r := &reader{isLines: isLines, ignoresOptions: o.Repair || o.Options != (sniff.Options{})}
	if records == "" && mayWrapRows(object.Location, text, o, isLines) {
		if records, err = detectRecords(prefix); err != nil {
			return nil, err
		}
	}
	content := prefix
	if records != "" && records != format.WholeDocument {
		r.Records, r.IsDetected, object.Seekable = records, o.Records == "", false
		const maxSampleSize = 1 << 20
		content = format.ExtractSample(prefix[:min(len(prefix), maxSampleSize)], r.extractRows)
		r.start = format.FindStart(content)
	} else if r.isArray = !isLines && strings.HasPrefix(text, "["); r.isArray {
		before := prefix[:len(prefix)-len(strings.TrimLeft(text[1:], whitespace))]
		r.start = plugin.Mark{Offset: int64(len(before)), Line: int64(strings.Count(before, "\n"))}
	}
	if o.Flatten {
		r.Flattening = format.NewFlattening(format.DecodeSample(r, content[r.start.Offset:], isComplete), "")
		r.nanCount.Store(0)
	}
	return r, nil
}

// mayWrapRows reports whether text may be one object. A file that is named as JSON Lines
// is not, so that its rows stay the same on a day with one of them.
func mayWrapRows(location, text string, o *format.Options, isLines bool) bool {
	if extension := getExtension(location); o.Format == "jsonl" || o.Format == "" && (extension == ".jsonl" || extension == ".ndjson") {
		return false
	}
	_, rest, _ := strings.Cut(text, "\n")
	hasSecondRow := isLines && strings.HasPrefix(rest, "{") && !endsInOpenArray(text[:len(text)-len(rest)])
	return strings.HasPrefix(text, "{") && !hasSecondRow
}

// endsInOpenArray reports whether the next line would be an element of an array.
func endsInOpenArray(line string) bool {
	line = strings.TrimRight(line, whitespace)
	return strings.HasSuffix(line, "[") || strings.HasSuffix(line, "},")
}

func getExtension(location string) string {
	return strings.ToLower(path.Ext(storage.TrimCompressionExt(location)))
}

// hasLines reports whether each line of the content is a record.
func (r *reader) hasLines() bool { return r.isLines && r.Records == "" }

func (r *reader) Describe() *format.Description {
	d := &format.Description{Label: "JSON", Start: r.start, SuffixesKeys: r.Flattening != nil}
	switch {
	case r.hasLines():
		d.Label, d.Start = "JSON Lines", plugin.Mark{}
	case r.Records != "":
		d.Traits = []string{"JSON", "rows at " + r.Records}
	}
	return d
}

// OpenContent implements format.ContentOpener.
func (r *reader) OpenContent(ctx context.Context, object *storage.Object, from, to int64) (io.ReadCloser, error) {
	if r.Records == "" {
		return object.OpenText(ctx, from, to)
	}
	return format.ExtractContent(ctx, object, from, to, r.extractRows)
}

func (r *reader) extractRows(content *bufio.Writer, text io.Reader) error {
	w := &walker{Window: format.NewWindow(text), target: r.Records, isDetected: r.IsDetected, content: content}
	err := w.walkDocuments()
	if err == nil {
		r.skipped.Store(new(w.skipped))
	}
	return err
}

// ListNotes implements format.Annotator.
func (r *reader) ListNotes() []string {
	if skipped := r.skipped.Load(); skipped != nil && len(*skipped) > 0 {
		return []string{fmt.Sprintf("skipping the keys outside the rows: %v; --records . would make the document one row", *skipped)}
	}
	return nil
}

func (r *reader) NewCutter() plugin.Cutter {
	if r.hasLines() {
		return &csv.Cutter{Separator: ","}
	}
	return valueCutter{}
}

func (r *reader) NewDecoder() format.Decoder { return r.Flattening.Wrap(r.decode) }

// TrimElement returns a record of the format json without the comma or the bracket that follows its value.
func TrimElement(record string) string {
	if record = strings.Trim(record, whitespace); !strings.HasPrefix(record, "[") {
		record = strings.TrimSuffix(record, "]")
	}
	return strings.TrimRight(record, whitespace+",")
}

func (r *reader) decode(e *event.Event, record string) *format.RowIssue {
	if issue := format.CheckText(record); issue != nil {
		return issue
	}
	record = strings.Trim(record, whitespace)
	if !r.hasLines() {
		record = TrimElement(record)
	}
	if record == "" {
		return format.Blank
	}
	v, err := r.parseRecord(e.Batch(), record)
	if err == nil && v.Object() == nil {
		err = fmt.Errorf("the row is %s, not an object", v.Kind())
	}
	if err != nil {
		return &format.RowIssue{Code: format.Malformed, Cause: err}
	}
	e.Fields = append(e.Fields, v.Object().Fields...)
	return nil
}

func (r *reader) NewRowScanner() format.RowScanner { return &rowScanner{reader: r} }

// rowScanner also looks at the first and the last record.
type rowScanner struct {
	*reader
	mu       sync.Mutex
	isClosed bool
	// firstError is that of the first record.
	firstError string
}

// SkipNested implements format.ShallowScanner.
func (s *rowScanner) SkipNested() {
	if s.Flattening == nil {
		s.reader = &reader{layout: s.layout, isLines: s.isLines, isArray: s.isArray, ignoresOptions: s.ignoresOptions, start: s.start, isShallow: true}
	}
}

func (s *rowScanner) NewWorker() func([]format.Row, *format.Block) ([]format.Row, error) {
	readRows := format.NewRecordScanner(s.reader).NewWorker()
	return func(rows []format.Row, b *format.Block) ([]format.Row, error) {
		rows, err := readRows(rows, b)
		if index := slices.IndexFunc(rows, func(row format.Row) bool { return format.IsReject(&event.Object{Fields: row.Fields}) }); index >= 0 {
			return nil, fmt.Errorf("line %d: %w", rows[index].Line, format.ErrRejectsFile)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if b.Offset == s.start.Offset {
			s.examineFirst(rows)
		}
		s.isClosed = s.isClosed || b.Last && strings.HasSuffix(strings.TrimRight(b.Text, whitespace), "]")
		return rows, err
	}
}

func (s *rowScanner) examineFirst(rows []format.Row) {
	index := slices.IndexFunc(rows, func(row format.Row) bool { return row.Issue != format.Blank })
	if index < 0 {
		return
	}
	if row := &rows[index]; row.Issue != nil && row.Issue.Code == format.Malformed {
		s.firstError = fmt.Sprintf("line %d: %v", row.Line, row.Issue)
	}
}

func (s *rowScanner) Finish(summary *format.Summary) error {
	if s.isArray && !s.isClosed && !summary.IsBounded {
		return errors.New("the JSON array is never closed, so the text was cut short")
	}
	if s.ignoresOptions {
		summary.Notef("it is JSON, so --repair and the flags for CSV do not apply to it")
	}
	if count := s.nanCount.Swap(0); count > 0 {
		summary.Notef("reading %s as null", diag.Plural(count, "NaN value"))
	}
	if summary.RowCount == 0 && s.firstError != "" {
		summary.Notef("%s", s.firstError)
	}
	return nil
}
