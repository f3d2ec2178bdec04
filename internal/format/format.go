// Package format reads tables. Every command reads through it, so that one file
// gives the same rows and the same rejects everywhere.
//
// A Format is registered once, and opens a Reader for a storage.Object. Scan makes
// the first, parallel pass that finds the table's extent and visits its rows.
// ReadBlocks then cuts any range into blocks, which workers decode.
package format

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
)

// Format is one way of writing a table.
type Format struct {
	// Name is the value of --format, and is stored with import jobs.
	Name string
	// Content names a file of it in a sentence.
	Content string
	// Extensions are those of its files, with their dot; nil means any.
	Extensions []string
	// UsualExtensions mark its files in a directory or an archive, if Extensions is nil.
	UsualExtensions []string
	// Priority orders detection, from the lowest on. A format below TextPriority
	// is known by its magic bytes, whatever Options.Format says.
	Priority int
	// HasRecordPaths is set if it takes Options.Records.
	HasRecordPaths bool
	// Detect reports whether a file is of this format. prefix is the start of its
	// text or, below TextPriority, its magic bytes.
	Detect func(location, prefix string, o *Options) bool
	// Open reads only metadata, such as the dialect and the header.
	Open func(ctx context.Context, object *storage.Object, o *Options) (Reader, error)
	// New returns an empty Reader, into which a stored layout is decoded.
	New func() Reader
}

// TextPriority is the lowest priority of a text format.
const TextPriority = 100

var formats []*Format

// Register adds a format. Call it from an init function.
func Register(f Format) {
	formats = append(formats, &f)
	slices.SortStableFunc(formats, func(a, b *Format) int { return a.Priority - b.Priority })
}

// Lookup returns the format called name, or nil.
func Lookup(name string) *Format {
	if index := slices.IndexFunc(formats, func(f *Format) bool { return f.Name == name }); index >= 0 {
		return formats[index]
	}
	return nil
}

// ListNames joins the names of all formats for a message.
func ListNames() string {
	var names []string
	for _, f := range formats {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// Options say how to read a table. The zero Options detect all but the
// encoding, which is UTF-8 unless a BOM says otherwise.
type Options struct {
	sniff.Options
	Encoding string `json:"encoding,omitempty"`
	// DateFormat is as schema.NewFormat takes it.
	DateFormat string `json:"date_format,omitempty"`
	// Nulls are the texts that are null in every column.
	Nulls []string `json:"nulls,omitempty"`
	// Sheet picks a workbook's sheet; the default is its first.
	Sheet string `json:"sheet,omitempty"`
	// Records is the path of the rows in a JSON or XML document, or WholeDocument.
	Records string `json:"records,omitempty"`
	// Flatten gives each nested key a column.
	Flatten bool `json:"flatten,omitempty"`
	// Format, if set, is taken instead of what the text looks like.
	Format string `json:"format,omitempty"`
	Repair bool   `json:"repair,omitempty"`
	// Strict reads as loaders without tolerance do, for validation.
	Strict bool `json:"-"`
}

// Check finds the mistakes that show without reading anything.
func (o *Options) Check() error {
	if o.Format != "" && Lookup(o.Format) == nil {
		return fmt.Errorf("--format must be one of %s", ListNames())
	}
	if o.Widths != "" && (o.Repair || o.Records != "" || o.Sheet != "" || o.Format != "" && o.Format != "csv") {
		return errors.New("--widths reads text, and cannot be combined with --repair, --records, --sheet or another --format")
	}
	_, errCharset := charset.Lookup(o.Encoding)
	_, errDates := schema.NewFormat(o.DateFormat, false)
	return cmp.Or(o.Options.Check(), errCharset, errDates)
}

// Open detects the format of object, and opens it.
func Open(ctx context.Context, object *storage.Object, o *Options) (*Format, Reader, error) {
	f, err := Detect(ctx, object, o)
	if err != nil {
		return nil, nil, err
	}
	reader, err := f.Open(ctx, object, o)
	return f, reader, err
}

// Restore returns the Reader whose layout, which is the Reader as JSON, was stored.
func Restore(name string, layout []byte) (Reader, error) {
	f := Lookup(name)
	if f == nil {
		return nil, fmt.Errorf("this program does not read the format %q", name)
	}
	reader := f.New()
	if err := json.Unmarshal(layout, reader); err != nil {
		return nil, err
	}
	if reader.Describe() == nil {
		return nil, errors.New("the stored layout is incomplete")
	}
	return reader, nil
}
