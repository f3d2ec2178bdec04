// Package source reads a Parquet file as a table, with parquet-go.
//
// Its content is a line of the column names, and then a line for each row in the text format of
// Postgres: tabs between the cells, \N for null, and JSON for nested values. So a line number is a
// row number, and a rejected row is readable.
package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/parquet-go/parquet-go"

	"datastash/internal/base/diag"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

const magic, encryptedMagic = "PAR1", "PARE"

func init() {
	format.Register(format.Format{
		Name: "parquet", Content: "a Parquet file", Extensions: []string{".parquet", ".pq"}, Priority: -1,
		Detect: detect, Open: open,
		New: func() format.Reader { return new(reader) },
	})
}

// detect does not take a text that starts with the letters of magic, such as a header PAR1,PAR2.
func detect(location, prefix string, o *format.Options) bool {
	hasMagic := strings.HasPrefix(prefix, magic) || strings.HasPrefix(prefix, encryptedMagic)
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }
	isNamed := strings.HasSuffix(strings.ToLower(location), ".parquet")
	return hasMagic && (isNamed || strings.ContainsFunc(prefix, isControl)) && (o.Format == "" || isNamed)
}

// reader is the layout of a Parquet file.
type reader struct {
	Columns []column `json:"columns"`
	Flatten bool     `json:"flatten,omitempty"`
	// GroupEnds has the content offset after each of the first row groups, as far as they have been read.
	GroupEnds []int64 `json:"group_ends,omitempty"`

	rowCount       int64
	ignoresOptions bool
	// mu guards GroupEnds and nanCount, which is that of those row groups.
	mu       sync.Mutex
	nanCount int64
}

// column is a column of the table: a field of the file or, with Flatten, of a struct.
type column struct {
	Name string      `json:"name"`
	Type schema.Type `json:"type"`
}

func open(ctx context.Context, object *storage.Object, o *format.Options) (format.Reader, error) {
	if o.Sheet != "" {
		return nil, errors.New("it is a Parquet file, which has no sheets; remove --sheet")
	}
	r := &reader{Flatten: o.Flatten, ignoresOptions: o.Repair || o.Options != (sniff.Options{})}
	file, err := r.openFile(ctx, object)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	object.Charset = "UTF-8"
	if len(file.columns) > csv.MaxColumns {
		return nil, fmt.Errorf("it has more than %d columns, which is the limit", csv.MaxColumns)
	}
	for _, c := range file.columns {
		r.Columns = append(r.Columns, column{strings.ToValidUTF8(c.columnName, "\uFFFD"), c.getType()})
	}
	for _, group := range file.groups {
		r.rowCount += group.NumRows()
	}
	return r, nil
}

// parquetFile is an open file.
type parquetFile struct {
	io.Closer
	groups  []parquet.RowGroup
	columns []*node
	leaves  []*node
}

func (r *reader) openFile(ctx context.Context, object *storage.Object) (*parquetFile, error) {
	data, err := object.OpenRandomAccess(ctx)
	if err != nil {
		return nil, err
	}
	file := &parquetFile{Closer: data}
	if err = checkMagic(data.SectionReader); err == nil {
		if err = catchPanic(func() error { return file.readFooter(data.SectionReader, r.Flatten) }); err != nil {
			err = fmt.Errorf("its Parquet footer is corrupt (%w); get another copy of the file", err)
		}
	}
	if err != nil {
		data.Close()
		return nil, err
	}
	return file, nil
}

func checkMagic(data *io.SectionReader) error {
	var start, end [len(magic)]byte
	data.ReadAt(start[:], 0) // a short read fails the comparisons
	data.ReadAt(end[:], max(data.Size()-int64(len(end)), 0))
	switch {
	case string(start[:]) == encryptedMagic:
		return errors.New("it is an encrypted Parquet file; decrypt it first")
	case string(start[:]) != magic:
		return errors.New("it is not a Parquet file, since it does not start with PAR1")
	case string(end[:]) != magic:
		return errors.New("its Parquet footer is missing, so the file is truncated or still being written; get a whole copy")
	}
	return nil
}

func (f *parquetFile) readFooter(data *io.SectionReader, flatten bool) error {
	file, err := parquet.OpenFile(data, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	builder := treeBuilder{elements: file.Metadata().Schema}
	root, err := builder.buildNode(nil)
	if err != nil {
		return err
	}
	f.groups, f.columns, f.leaves = file.RowGroups(), root.listColumns("", flatten), builder.leaves
	var rowCount int64
	for i, group := range f.groups {
		if group.NumRows() < 0 || len(group.ColumnChunks()) != len(f.leaves) {
			return fmt.Errorf("row group %d does not match the schema", i+1)
		}
		rowCount += group.NumRows()
	}
	if rowCount < file.NumRows() {
		return fmt.Errorf("it states %d rows, but its row groups have %d", file.NumRows(), rowCount)
	}
	return nil
}

// catchPanic returns the panic that corrupt data may cause in parquet-go as an error.
func catchPanic(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%v", value)
		}
	}()
	return run()
}

func (r *reader) listNames() (names []string) {
	for _, c := range r.Columns {
		names = append(names, c.Name)
	}
	return names
}

// formatHeader returns the first line of the content, by which other names give another digest.
func (r *reader) formatHeader() string { return fmt.Sprintf("%q\n", r.listNames()) }

func (r *reader) Describe() *format.Description {
	d := &format.Description{Label: "Parquet", Start: plugin.Mark{Offset: int64(len(r.formatHeader()))}, IsEmpty: len(r.Columns) == 0}
	for i, key := range format.UniqueNames(r.listNames()) {
		d.Columns = append(d.Columns, format.Column{Key: key, Name: r.Columns[i].Name, Type: r.Columns[i].Type})
	}
	return d
}

// CountRows implements format.RowCounter.
func (r *reader) CountRows() int64 { return r.rowCount }

// ForReplay implements format.Replayer.
func (r *reader) ForReplay() format.Reader { return &reader{Columns: r.Columns} }

func (r *reader) NewCutter() plugin.Cutter { return plugin.LineCutter("\n") }

// OpenContent implements format.ContentOpener. It skips the row groups that are known to end before from.
func (r *reader) OpenContent(ctx context.Context, object *storage.Object, from, to int64) (io.ReadCloser, error) {
	file, err := r.openFile(ctx, object)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var start int64
	firstGroup, _ := slices.BinarySearch(r.GroupEnds, from+1)
	if firstGroup > 0 {
		start = r.GroupEnds[firstGroup-1]
	}
	return format.GenerateContent(from-start, max(to-start, -1), func(out *bufio.Writer) error {
		defer file.Close()
		offset := start
		if firstGroup == 0 {
			size, _ := out.WriteString(r.formatHeader()) // an error stays for the next write
			offset = int64(size)
		}
		return file.writeGroups(ctx, out, firstGroup, func(index int, size, nanCount int64) {
			offset += size
			r.addGroup(index, offset, nanCount)
		})
	}), nil
}

func (r *reader) addGroup(index int, end, nanCount int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index == len(r.GroupEnds) {
		r.GroupEnds = append(r.GroupEnds, end)
		r.nanCount += nanCount
	}
}

// ListNotes implements format.Annotator.
func (r *reader) ListNotes() (notes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ignoresOptions {
		notes = append(notes, "it is Parquet, so --repair and the flags for CSV do not apply to it")
	}
	if r.nanCount > 0 {
		notes = append(notes, fmt.Sprintf("reading %s as null", diag.Plural(r.nanCount, "NaN value")))
	}
	return notes
}
