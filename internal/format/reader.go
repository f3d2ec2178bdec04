package format

import (
	"context"
	"io"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

// Reader is the layout of one table. It holds no open file, survives JSON, and
// after Scan is safe for concurrent use.
type Reader interface {
	// Describe returns nil if a restored layout is incomplete.
	Describe() *Description
	// NewCutter finds the ends of records in the content.
	NewCutter() plugin.Cutter
	// NewDecoder is called once for each worker.
	NewDecoder() Decoder
}

// ContentOpener is a Reader whose records are not the object's text as it is.
// Offsets then count bytes of that content.
type ContentOpener interface {
	OpenContent(ctx context.Context, object *storage.Object, from, to int64) (io.ReadCloser, error)
}

// Explainer is a Reader that can locate and explain what is wrong with a record.
type Explainer interface {
	// NewExplainer reads what it needs of object, and returns a function for one goroutine.
	NewExplainer(ctx context.Context, object *storage.Object) (func(record string, offset, line int64) *Diagnosis, error)
}

// Annotator is a Reader that has notes for the user once its content has been read.
type Annotator interface {
	ListNotes() []string
}

// RowCounter is a Reader whose metadata, when just opened, has the number of rows and the type of each column.
type RowCounter interface {
	CountRows() int64
}

// Replayer is a Reader with a shorter layout for decoding records that were taken out of the file.
type Replayer interface {
	ForReplay() Reader
}

// Decoder fills e from the record at e.Offset, which has its line end. It returns
// nil for an ordinary row. Fields are set unless the issue rejects or drops the record.
type Decoder func(e *event.Event, record string) *RowIssue

// Description is what is known of a table without reading its rows.
type Description struct {
	// Label names the format, and Traits say how this file uses it.
	Label  string
	Traits []string
	// Selection names the table, if the file has several.
	Selection string
	// Columns is nil if each row names its own.
	Columns []Column
	// TextCells is set if all values are text, whose types are to be inferred.
	TextCells bool
	// SuffixesKeys is set if a row's second value of one name gets a key such as name_2.
	SuffixesKeys bool
	// Delimiter separates the cells, if anything does.
	Delimiter string
	// DecimalComma and DecimalPoint are set if that mark is known.
	DecimalComma, DecimalPoint bool
	// IsEmpty is set if the file holds no table, and IsHeaderless if its columns are numbered.
	IsEmpty, IsHeaderless bool
	// Header is the mark before the header, and Start that before the first row.
	Header, Start plugin.Mark
	// SkippedCount is the number of records above Start that are neither names nor blank, such as titles.
	SkippedCount int
	// HeaderError says why the header is not to be trusted.
	HeaderError string
	// Repairs is set if malformed rows are repaired.
	Repairs bool
	LineEnd string
}

// Column is one column of a source.
type Column struct {
	// Key names its field in events, and is unique in any letter case. Name is as written.
	Key, Name string
	// Type is what the source declares, or else the zero Type. It needs typed values, not TextCells:
	// a date or a timestamp without a zone is a string in ISO 8601. A Decimal without a size is a float.
	Type schema.Type
	// Sample describes its cells in the first rows.
	Sample sniff.Column
}

// Keys returns the Key of each column.
func (d *Description) Keys() (keys []string) {
	keys = slices.Grow(keys, len(d.Columns))
	for _, column := range d.Columns {
		keys = append(keys, column.Key)
	}
	return keys
}

// NewCellFormat returns how the table writes numbers, with the dates of dateFormat.
func (d *Description) NewCellFormat(dateFormat string) (schema.Format, error) {
	f, err := schema.NewFormat(dateFormat, d.DecimalComma)
	f.SetDecimalPoint(d.DecimalPoint)
	for i := range d.Columns {
		f.DeclareType(d.Columns[i].Key, d.Columns[i].Type)
	}
	return f, err
}

// UniqueNames removes padding from names, and renames the blank, the repeated and the reserved.
func UniqueNames(names []string, reserved ...string) []string {
	trimmed := make([]string, len(names))
	for i, name := range names {
		trimmed[i] = strings.TrimSpace(name)
	}
	return schema.Unique(trimmed, reserved...)
}

// OpenContent returns the records of a table from the offset from up to the
// offset to, or to their end if to is negative.
func OpenContent(ctx context.Context, reader Reader, object *storage.Object, from, to int64) (io.ReadCloser, error) {
	if opener, ok := reader.(ContentOpener); ok {
		return opener.OpenContent(ctx, object, from, to)
	}
	return object.OpenText(ctx, from, to)
}

// ReadBlocks calls emit, in order, with the records from the mark from up to the offset to.
func ReadBlocks(ctx context.Context, reader Reader, object *storage.Object, from plugin.Mark, to int64, emit func(*Block) error) error {
	content, err := OpenContent(ctx, reader, object, from.Offset, to)
	if err != nil {
		return err
	}
	defer content.Close()
	scanner := Scanner{Cutter: reader.NewCutter(), Line: from.Line, Offset: from.Offset, LineEnd: reader.Describe().LineEnd}
	err = scanner.Scan(ctx, content, func(b *Block) error {
		if from.Unended && b.Offset == from.Offset {
			b.skipLineEnd()
		}
		return emit(b)
	})
	if err != nil {
		return err
	}
	return object.CheckUnchanged(ctx)
}

// NewBlockReader returns the pipeline.BlockReader of a table that ends at the offset end.
func NewBlockReader(reader Reader, object *storage.Object, end int64) func(context.Context, plugin.Mark, int64, func(plugin.Mark, []byte, []int32) error) error {
	return func(ctx context.Context, from plugin.Mark, to int64, emit func(plugin.Mark, []byte, []int32) error) error {
		if to < 0 {
			to = end
		}
		err := ReadBlocks(ctx, reader, object, from, to, func(b *Block) error { return emit(b.Start(), b.Bytes(), b.Ends) })
		if err != nil {
			return object.WrapError(err)
		}
		return nil
	}
}

// NewCodec returns the codec with which a pipeline decodes the blocks of a Reader.
// A record that is no row is dropped, and a malformed one is rejected with failureTag.
func NewCodec(newDecoder func() Decoder, failureTag string) *plugin.Codec {
	return &plugin.Codec{NewDecoder: func() func(*event.Event, string) {
		decode := newDecoder()
		return func(e *event.Event, record string) {
			switch issue := decode(e, record); {
			case issue == nil:
			case issue.Action == Reject:
				e.Reject(failureTag, issue)
			case issue.Action == Drop:
				e.Drop()
			}
		}
	}}
}
