package format

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

// Row is one record of a block. It lives until the visitor returns.
type Row struct {
	// Line is the number of its first line. Start is its offset in the block.
	Line  int64
	Start int
	// Record has its line end.
	Record string
	// Issue is nil for an ordinary row.
	Issue *RowIssue
	// A row has its Cells, in the order of the columns, or its Fields. It has both if
	// a later header has added columns.
	Cells  []csv.Cell
	Fields []event.Field
}

// IsLoaded reports whether the record is a row, as it is or after a repair.
func (r *Row) IsLoaded() bool { return r.Issue == nil || r.Issue.Action == Repaired }

// Visitor is given the rows of some of a table's blocks, in file order.
type Visitor func(block *Block, rows []Row) error

// RowScanner turns the blocks of one Scan into rows.
type RowScanner interface {
	// NewWorker returns one goroutine's function, which appends the rows of block.
	NewWorker() func(rows []Row, block *Block) ([]Row, error)
	// Finish adds notes to summary, and completes the Reader's layout.
	Finish(summary *Summary) error
}

// ScannerProvider is a Reader whose first pass does more than decode each record.
type ScannerProvider interface {
	NewRowScanner() RowScanner
}

// ShallowScanner is a RowScanner that is faster under ScanOptions.Shallow.
type ShallowScanner interface {
	// SkipNested is called before NewWorker.
	SkipNested()
}

// RowDecoder is a Reader whose rows have Cells, and that can decode those without splitting the record again.
type RowDecoder interface {
	// NewRowDecoder returns one goroutine's function that fills e from a loaded row of the Scan under way.
	NewRowDecoder() func(e *event.Event, row *Row)
	// HasFinalRowDecoding reports, after the Scan, whether a Decoder gives the same events.
	HasFinalRowDecoding() bool
}

// RowDeferrer is a RowScanner that withholds a row until it has seen all others.
type RowDeferrer interface {
	// ResolveDeferred returns that row, or nil. It is visited last, out of file order.
	ResolveDeferred() *DeferredRow
}

// DeferredRow is a row whose record starts at Offset.
type DeferredRow struct {
	Row
	Offset int64
}

// ScanOptions adjust a Scan.
type ScanOptions struct {
	// NewVisitor is called by each goroutine, before its first block.
	NewVisitor func() Visitor
	// To, if positive, is the offset at which the content ends.
	To int64
	// Content, if set, is given all the content, such as to compute a digest.
	Content io.Writer
	// SplitEvery, if it is less than 4 MB, is about how far apart the Splits are.
	SplitEvery int64
	// Progress, if set, is told the lines and bytes that have been read.
	Progress func(lineCount, byteCount int64)
	// Shallow says that the visitors do not look inside the nested values of Row.Fields, which may then be their JSON text.
	Shallow bool
	// IsOptional says that declared types suffice. The rows of a RowCounter are then not read, and Summary.To is -1.
	IsOptional bool
	// Workers and BlockSize replace the defaults. No result depends on them.
	Workers, BlockSize int
}

// Summary is the result of a Scan.
type Summary struct {
	// To is the offset after the table, and Size that after the content, if ScanOptions.Content is set.
	To, Size int64
	// IsBounded is set if ScanOptions.To has ended the content, perhaps in the middle of the table.
	IsBounded bool
	// Line is the number of lines that were read.
	Line int64
	// Splits are marks between records, a few megabytes apart.
	Splits []plugin.Mark
	// RowCount includes the RepairedCount.
	RowCount, RepairedCount, RejectedCount int64
	// Issues counts the records that are dropped or rejected.
	Issues [issueCodeCount]Counter
	Notes  []Note
}

// Note tells the user what is skipped. Source text goes only in Excerpt, which
// is not shown while a column is hidden.
type Note struct{ Text, Excerpt string }

// Notef adds a note without an excerpt.
func (s *Summary) Notef(format string, args ...any) {
	s.Notes = append(s.Notes, Note{Text: fmt.Sprintf(format, args...)})
}

// Counter counts some records, and remembers the line of the first.
type Counter struct{ Count, FirstLine int64 }

// Merge adds the records of other.
func (c *Counter) Merge(other Counter) {
	if other.Count > 0 && (c.Count == 0 || other.FirstLine < c.FirstLine) {
		c.FirstLine = other.FirstLine
	}
	c.Count += other.Count
}

// Describe gives, for example, "2 blank rows, the first on line 7".
func (c Counter) Describe(noun string) string {
	if c.Count == 1 {
		return fmt.Sprintf("1 %s, on line %d", noun, c.FirstLine)
	}
	return fmt.Sprintf("%s, the first on line %d", diag.Plural(c.Count, noun), c.FirstLine)
}

// scanBlockSize keeps a block in a core's cache, together with its rows and cells.
const scanBlockSize = 64 << 10

// DefaultWorkers is how many goroutines share a pass. More would only hold memory
// while they wait for the one reader.
func DefaultWorkers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Scan reads a table once, in parallel. The summary covers what was read, even with an error.
func Scan(ctx context.Context, reader Reader, object *storage.Object, o ScanOptions) (*Summary, error) {
	if counter, ok := reader.(RowCounter); ok && o.IsOptional && o.To == 0 {
		return &Summary{To: -1, RowCount: counter.CountRows()}, nil
	}
	description := reader.Describe()
	pass := &scanPass{ScanOptions: o, start: description.Start, rows: NewRecordScanner(reader)}
	if provider, ok := reader.(ScannerProvider); ok {
		pass.rows = provider.NewRowScanner()
	}
	if scanner, ok := pass.rows.(ShallowScanner); ok && o.Shallow {
		scanner.SkipNested()
	}
	content, err := OpenContent(ctx, reader, object, 0, cmp.Or(o.To, -1))
	if err != nil {
		return &pass.summary, err
	}
	defer content.Close()
	counted := &countingReader{r: content, copyTo: cmp.Or(o.Content, io.Discard)}
	scanner := Scanner{
		Cutter: reader.NewCutter(), Line: pass.start.Line, Offset: pass.start.Offset, LineEnd: description.LineEnd,
		Ahead: sniff.LookAhead, BlockSize: cmp.Or(o.BlockSize, scanBlockSize),
	}
	visitors := make([]func(*Block) error, cmp.Or(o.Workers, DefaultWorkers()))
	if o.Workers == 0 && object.TextSize > 0 && object.TextSize <= sniff.HeadSize {
		visitors = visitors[:1]
	}
	for i := range visitors {
		visitors[i] = pass.newWorker()
	}
	_, err = io.CopyN(io.Discard, counted, pass.start.Offset)
	if err == nil && !description.IsEmpty {
		err = scanner.Scan(ctx, counted, visitors...)
	}
	summary := &pass.summary
	summary.To, summary.Line, summary.IsBounded = scanner.Offset, scanner.Line, o.To > 0
	if deferrer, ok := pass.rows.(RowDeferrer); ok && err == nil {
		err = pass.visitDeferred(deferrer.ResolveDeferred())
	}
	if err == nil && o.Content != nil {
		_, err = io.Copy(io.Discard, counted)
		summary.Size = counted.byteCount
	}
	if err == nil {
		err = pass.finish()
	}
	if annotator, ok := reader.(Annotator); ok && err == nil {
		for _, text := range annotator.ListNotes() {
			summary.Notef("%s", text)
		}
	}
	return summary, err
}

type countingReader struct {
	r         io.Reader
	copyTo    io.Writer
	byteCount int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	count, err := c.r.Read(p)
	c.byteCount += int64(count)
	c.copyTo.Write(p[:count]) // a hash never fails
	return count, err
}

// scanPass is the state of one Scan.
type scanPass struct {
	ScanOptions
	start plugin.Mark
	rows  RowScanner

	mu      sync.Mutex
	summary Summary
}

func (p *scanPass) newWorker() func(*Block) error {
	var (
		readRows func([]Row, *Block) ([]Row, error)
		visit    Visitor
		rows     []Row
	)
	return func(b *Block) (err error) {
		if visit == nil { // made by its own goroutine, to keep it off the others' cache lines
			p.mu.Lock()
			readRows, visit = p.rows.NewWorker(), p.NewVisitor()
			p.mu.Unlock()
		}
		if rows, err = readRows(rows[:0], b); err != nil {
			return err
		}
		p.count(b, rows)
		return visit(b, rows)
	}
}

func (p *scanPass) visitDeferred(row *DeferredRow) error {
	if row == nil {
		return nil
	}
	block, rows := &Block{Text: row.Record, Line: row.Line - 1, Offset: row.Offset, data: row.Record}, []Row{row.Row}
	p.countRows(rows)
	return p.NewVisitor()(block, rows)
}

func (p *scanPass) count(b *Block, rows []Row) {
	const maxSplitEvery = 4 << 20
	p.mu.Lock()
	defer p.mu.Unlock()
	p.countRows(rows)
	s := &p.summary
	every, end := min(cmp.Or(p.SplitEvery, maxSplitEvery), maxSplitEvery), b.Offset+int64(len(b.Text))
	if b.Offset > p.start.Offset && b.Offset/every != end/every {
		s.Splits = append(s.Splits, b.Start())
	}
	if p.Progress != nil {
		p.Progress(b.Line, end)
	}
}

func (p *scanPass) countRows(rows []Row) {
	s := &p.summary
	s.RowCount += int64(len(rows))
	for i := range rows {
		switch issue := rows[i].Issue; {
		case issue == nil:
		case issue.Action == Repaired:
			s.RepairedCount++
		default:
			s.RowCount--
			s.Issues[issue.Code].Merge(Counter{1, rows[i].Line})
			if issue.Action == Reject {
				s.RejectedCount++
			}
		}
	}
}

func (p *scanPass) finish() error {
	s := &p.summary
	s.Splits = slices.DeleteFunc(s.Splits, func(m plugin.Mark) bool { return m.Offset >= s.To })
	slices.SortFunc(s.Splits, func(a, b plugin.Mark) int { return cmp.Compare(a.Offset, b.Offset) })
	err := p.rows.Finish(s)
	if invalid := s.Issues[InvalidText]; invalid.Count > 0 {
		s.Notef("the text is not UTF-8 in %s; name its encoding, for example --encoding windows-1252", invalid.Describe("row"))
	}
	return err
}

var errTooManyKeys = fmt.Errorf("the rows have more than %d different keys, which is the limit", csv.MaxColumns)

// Collect counts the values of those rows of b that are loaded.
func Collect(collector *schema.Collector, b *Block, rows []Row) error {
	for i := range rows {
		switch row := &rows[i]; {
		case !row.IsLoaded():
		case b.Numbers != nil:
			collector.AddPackedCells(row.Cells, b.Numbers[i*len(row.Cells):])
		case row.Fields == nil:
			collector.AddCells(row.Cells)
		default:
			collector.AddFields(row.Fields, b.Offset+int64(row.Start))
		}
	}
	return CheckColumnCount(collector)
}

// CheckColumnCount refuses more columns than a table may have.
func CheckColumnCount(collector *schema.Collector) error {
	if len(collector.Columns()) > csv.MaxColumns {
		return errTooManyKeys
	}
	return nil
}

// NewRecordScanner returns the RowScanner that decodes each record with reader.
func NewRecordScanner(reader Reader) RowScanner { return recordScanner{reader} }

type recordScanner struct{ reader Reader }

func (recordScanner) Finish(*Summary) error { return nil }

func (s recordScanner) NewWorker() func([]Row, *Block) ([]Row, error) {
	decode, batch := s.reader.NewDecoder(), new(event.Batch)
	return func(rows []Row, b *Block) ([]Row, error) {
		batch.Reset()
		start := 0
		for line, record := range b.Records() {
			batch.Origin.Offset = b.Offset + int64(start)
			e := batch.NewEvent()
			issue := decode(e, record)
			rows = append(rows, Row{Line: line, Start: start, Record: record, Issue: issue, Fields: e.Fields})
			start += len(record)
		}
		return rows, nil
	}
}
