package extractor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"unsafe"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/config/options"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/csv/table"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/internal/transform/jsonpath"
	"datastash/plugin"
	"datastash/plugin/role"
)

type csvOptions struct {
	Delimiter options.Delimiter `opt:"delimiter" doc:"What parts the cells. By default it is detected, or without a header is a comma."`
	Header    *bool             `opt:"header" doc:"Whether each payload starts with a header. By default it does, unless columns is given."`
	Columns   []string          `opt:"columns" doc:"Names for the cells, by position. With neither these nor a header, a row is a list."`
	jsonStrategy
	charsetOption
}

func init() {
	role.RegisterExtractor(plugin.Doc{Name: "csv", Summary: "Finds values in CSV, which it sees as a JSON list of rows."}, newCSV)
}

func newCSV(_ *plugin.Env, o csvOptions) (role.Extractor, error) {
	if strings.ContainsAny(string(o.Delimiter), "\"\r\n") {
		return nil, plugin.BadOption("delimiter", "delimiter must not be a quote or a line break")
	}
	layout := csvFormat{
		delimiter: string(o.Delimiter),
		header:    o.Header == nil && o.Columns == nil || o.Header != nil && *o.Header,
		columns:   strings.Join(o.Columns, "\x00"),
		charset:   o.Encoding,
	}
	return treeExtractor{layout, o.Strategy}, nil
}

type csvFormat struct {
	delimiter string
	header    bool
	columns   string // joined, so that formats can be compared
	charset   payloadEncoding
}

// Parse rejects each row that is malformed or of the wrong width.
func (f csvFormat) Parse(doc *role.Document, tree *jsonpath.Document) error {
	text, err := f.charset.decode(doc.Data)
	if err != nil {
		return err
	}
	object := storage.NewTextObject("", text)
	reader, err := f.open(object, text)
	if err != nil {
		return err
	}
	r := csvReader{doc: doc, text: text, spelt: map[string]int{}, copiedCells: map[*byte]int64{}, columnFormats: map[int]*schema.Format{}}
	r.format = schema.Format{DecimalComma: reader.Table.Dialect.DecimalComma, DecimalPoint: reader.Table.Dialect.DecimalPoint}
	names := reader.Table.Layout.Names
	if f.columns != "" {
		names = strings.Split(f.columns, "\x00")
	}
	for _, name := range schema.Unique(names) {
		r.keys = append(r.keys, doc.Batch.Key(name))
	}
	r.minWidth = cmp.Or(reader.Table.Layout.RowWidth, len(r.keys))
	summary, err := format.Scan(context.Background(), reader, object, format.ScanOptions{Workers: 1, NewVisitor: func() format.Visitor { return r.addRows }})
	if err != nil {
		return err
	}
	footer := summary.Issues[format.TotalsRow]
	if footer.Merge(summary.Issues[format.FooterRow]); footer.Count > 0 {
		slog.Info("csv extractor: skipping totals or notes below the table: " + footer.Describe("row"))
	}
	tree.Reset(event.Array(r.rows))
	tree.Missing, tree.Source = r.missing, &r
	return nil
}

// open looks for a header below any title. Without a header, all is data.
func (f csvFormat) open(object *storage.Object, text string) (*table.Reader, error) {
	reader := &table.Reader{Policy: table.Policy{AnyWidth: !f.header || f.columns != ""}}
	if !f.header {
		dialect := csv.Dialect{Separator: cmp.Or(f.delimiter, ","), Quote: `"`}
		reader.Table = &sniff.Table{Dialect: sniff.Dialect{Dialect: dialect, LineEnd: csv.LineEnd(text[:min(len(text), sniff.HeadSize)])}}
		return reader, nil
	}
	if err := reader.Open(context.Background(), object, &format.Options{Delimiter: f.delimiter, Header: &f.header}); err != nil {
		return nil, err
	}
	if cause := reader.Table.Layout.HeaderFault; cause != "" {
		return nil, fmt.Errorf("the header cannot be used: %s", cause)
	}
	return reader, nil
}

// csvReader collects the rows of one payload, whose decoded text is text.
type csvReader struct {
	doc  *role.Document
	text string
	keys []event.Key
	// minWidth is less than len(keys) if only the header ends in empty cells.
	minWidth int
	rows     []event.Value
	lastLine int64
	// spelt holds the index of each name that a path spells another way, or -1.
	spelt map[string]int

	// positions has that of each of rows, and copiedCells the line of each cell that is no part of text.
	positions     []rowPosition
	copiedCells   map[*byte]int64
	format        schema.Format
	columnFormats map[int]*schema.Format
}

// missing finds a column in any letter case and punctuation.
func (r *csvReader) missing(row *event.Object, name string) (event.Value, error) {
	place, known := r.spelt[name]
	if !known {
		normal := schema.Normalize(name)
		place = slices.IndexFunc(r.keys, func(k event.Key) bool { return normal != "" && schema.Normalize(k.String()) == normal })
		r.spelt[strings.Clone(name)] = place
	}
	if place < 0 {
		return event.Null(), fmt.Errorf("the table has no column %q; it has %.40q", name, r.keys[:min(len(r.keys), 20)])
	}
	return row.GetAt(place, r.keys[place]), nil
}

func (r *csvReader) addRows(b *format.Block, rows []format.Row) error {
	for _, row := range rows {
		cells, cause := row.Cells, error(row.Issue)
		for _, added := range row.Fields[min(len(r.keys), len(row.Fields)):] {
			r.keys = append(r.keys, added.Key)
		}
		for r.keys != nil && len(cells) > len(r.keys) && cells[len(cells)-1].Null() {
			cells = cells[:len(cells)-1]
		}
		switch {
		case row.Issue != nil && row.Issue.Action == format.Drop:
			continue
		case row.Issue != nil:
		case r.keys != nil && (len(cells) > len(r.keys) || len(cells) < min(r.minWidth, len(r.keys))):
			cause = &csv.WidthError{FieldCount: len(cells), Width: len(r.keys)}
		default:
			index, position := len(r.rows), rowPosition{int(b.Offset) + row.Start, row.Line}
			if row.Line < r.lastLine { // the first row was deferred
				index, position.offset = 0, 0
			}
			r.rows, r.lastLine = slices.Insert(r.rows, index, r.newRow(b, cells, row.Line)), row.Line
			r.positions = slices.Insert(r.positions, index, position)
			continue
		}
		r.doc.Faults = append(r.doc.Faults, role.Fault{LinesBefore: row.Line - 1, Reason: cause.Error(), Raw: strings.Clone(csv.Trim(row.Record))})
	}
	return nil
}

// newRow returns a hash, or a list if the columns have no names.
func (r *csvReader) newRow(b *format.Block, cells []csv.Cell, line int64) event.Value {
	toValue := func(index int) event.Value {
		if index >= len(cells) || cells[index].Text == "" {
			return event.Null()
		}
		text := cells[index].Text
		if offset, isInBlock := mem.OffsetIn(b.Text, text); isInBlock { // the block's buffer is reused
			return event.String(r.text[int(b.Offset)+offset:][:len(text)])
		}
		text = strings.Clone(text)
		r.copiedCells[unsafe.StringData(text)] = line
		return event.String(text)
	}
	if r.keys == nil {
		items := r.doc.Batch.Values(len(cells))
		for i := range cells {
			items = append(items, toValue(i))
		}
		return event.Array(items)
	}
	o := r.doc.Batch.NewObject(len(r.keys))
	for i, key := range r.keys {
		o.Append(key, toValue(i))
	}
	return event.Hash(o)
}
