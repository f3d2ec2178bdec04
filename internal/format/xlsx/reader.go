package xlsx

import (
	"context"
	"io"
	"strconv"

	"datastash/internal/format"
	"datastash/internal/format/csv/table"
	"datastash/internal/storage"
)

func init() {
	format.Register(format.Format{
		Name: "xlsx", Content: "a spreadsheet or a zip archive", Extensions: []string{".xlsx", ".xlsm"},
		Detect: func(_, magic string, o *format.Options) bool { return MayBe(magic) || o.Sheet != "" },
		Open:   open,
		New:    func() format.Reader { return new(Reader) },
	})
}

// Reader reads the CSV text of one sheet.
type Reader struct {
	table.Reader
	Sheet string `json:"sheet"`
	// IsCover is set if the sheet holds remarks instead of a table.
	IsCover bool `json:"-"`
}

func open(ctx context.Context, object *storage.Object, o *format.Options) (format.Reader, error) {
	sheet, err := readSheet(ctx, object, o.Sheet, o.Decimal == ",")
	if err != nil {
		return nil, err
	}
	object.ReplaceText(sheet.Text)
	options := AdaptOptions(*o)
	r := &Reader{Sheet: sheet.Name, IsCover: sheet.isCover()}
	for _, note := range sheet.Notes {
		r.Notes = append(r.Notes, format.Note{Text: note})
	}
	// Without number cells that have a point, the text cells show the mark.
	if o.Decimal == "," || !sheet.hasFractions {
		options.Decimal = o.Decimal
	}
	if err := r.Open(ctx, object, &options); err != nil {
		return r, err
	}
	r.Table.Dialect.DecimalPoint = !r.Table.Dialect.DecimalComma
	return r, nil
}

// AdaptOptions returns the options that read the CSV text of a Sheet.
func AdaptOptions(o format.Options) format.Options {
	o.Delimiter, o.Quote, o.Escape, o.Decimal = ",", new(`"`), new(""), "."
	o.Format, o.Sheet, o.Encoding = "", "", ""
	return o
}

func readSheet(ctx context.Context, object *storage.Object, name string, decimalComma bool) (*Sheet, error) {
	raw, err := object.OpenRaw(ctx)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	return readWithMark(ctx, raw, name, decimalComma)
}

// Describe implements format.Reader.
func (r *Reader) Describe() *format.Description {
	d := r.Reader.Describe()
	if d != nil {
		const dialectTraitCount = 3
		d.Label, d.Selection, d.Delimiter = "Excel workbook", r.Sheet, ""
		d.Traits = append([]string{"sheet " + strconv.Quote(r.Sheet)}, d.Traits[dialectTraitCount:]...)
	}
	return d
}

// OpenContent implements format.ContentOpener. It reads the sheet again for an object that was restored.
func (r *Reader) OpenContent(ctx context.Context, object *storage.Object, from, to int64) (io.ReadCloser, error) {
	if object.IsConverted() {
		return object.OpenText(ctx, from, to)
	}
	sheet, err := readSheet(ctx, object, r.Sheet, r.Table.Dialect.DecimalComma)
	if err != nil {
		return nil, err
	}
	if to < 0 {
		to = sheet.Text.Size
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(sheet.Text.Reader(), from, to-from), sheet.Text}, nil
}

// NewExplainer replaces that of table.Reader: a workbook's rows are never malformed.
func (r *Reader) NewExplainer(context.Context, *storage.Object) (func(string, int64, int64) *format.Diagnosis, error) {
	return func(string, int64, int64) *format.Diagnosis { return nil }, nil
}
