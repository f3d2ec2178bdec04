// Package table reads delimited text as a table. It has the only CSV row loop
// outside the Logstash csv filter.
package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

// maxSampleRows bounds the rows that repairs and diagnoses go by.
const maxSampleRows = 1000

func init() {
	format.Register(format.Format{
		Name: "csv", Priority: 1000, // whatever no other format reads
		UsualExtensions: []string{".csv", ".tsv", ".tab", ".psv"},
		Detect:          func(string, string, *format.Options) bool { return true },
		New:             func() format.Reader { return new(Reader) },
		Open: func(ctx context.Context, object *storage.Object, o *format.Options) (format.Reader, error) {
			r := new(Reader)
			return r, r.Open(ctx, object, o)
		},
	})
}

// Reader is the layout of a delimited text.
type Reader struct {
	Table *sniff.Table `json:"table"`
	// HeaderChanges are sorted by offset.
	HeaderChanges []HeaderChange `json:"header_changes,omitempty"`
	// AddedNames are those of the columns that later headers add.
	AddedNames []string `json:"added_names,omitempty"`
	// DroppedOffsets are those of the totals and the notes, sorted.
	DroppedOffsets []int64 `json:"dropped_offsets,omitempty"`
	// UnverifiedTotals are the offsets of rows that seem to hold totals, below a rejected row.
	UnverifiedTotals []int64 `json:"unverified_totals,omitempty"`
	// DropsOtherTables is set if the user has chosen this table.
	DropsOtherTables bool `json:"drops_other_tables,omitempty"`
	// Repair repairs malformed rows, by comparing them with the valid ones in Sample.
	Repair bool       `json:"repair,omitempty"`
	Sample [][]string `json:"sample,omitempty"`
	// PadsRows says that Repair adds the empty cells that the writer omits at the end of a row.
	PadsRows bool `json:"pads_rows,omitempty"`
	// AllRowsValid says that every record is an ordinary row, so decoding need not check again.
	AllRowsValid bool `json:"even,omitempty"`
	// EmptyColumnCount is the number of columns at the end that have neither a name nor a value.
	EmptyColumnCount int `json:"empty_columns,omitempty"`

	Policy Policy `json:"-"`
	// Notes are for the summary of the first pass.
	Notes []format.Note `json:"-"`

	// description is set once the first pass has completed the layout.
	description *format.Description
	// hasDecoded is set if a decoder was made while isScanning. The load must then get the values that it gave.
	isScanning, hasDecoded bool
	// hasNulledEmptyText is 1 once a row decoder has read "" as null. It is no atomic.Bool, since readers are copied.
	hasNulledEmptyText uint32
}

// Policy adapts the reader to a command.
type Policy struct {
	// AnyWidth takes a row of any width, as configs that name cells by position expect.
	AnyWidth bool
	// Strict takes nothing but totals and footnotes for the table's end, and leaves
	// the check of the encoding to the caller.
	Strict bool
}

// Open detects the dialect and the header.
func (r *Reader) Open(ctx context.Context, object *storage.Object, o *format.Options) error {
	prefix, isComplete, err := object.ReadPrefix(ctx, o.IsSampleSufficient)
	if err != nil {
		return err
	}
	r.Table, r.Repair, r.Policy.Strict = sniff.Sniff(prefix, isComplete, o.Options), o.Repair, o.Strict
	r.DropsOtherTables = o.Skip != nil
	l := &r.Table.Layout
	switch gutters := r.Table.Dialect.Gutters; {
	case o.Widths != "" && l.RowWidth > strings.Count(gutters, "|"):
		return fmt.Errorf("most lines have text after the %d characters that the widths add up to; give a width for each column", len(gutters))
	case o.Strict:
		// Spaces around quotes are a dialect only in a file that has them throughout.
		r.Table.Dialect.Padded = r.Table.Dialect.Spaced
		r.Table.Dialect.StrayQuotes = false
		return nil
	case l.Width == 0:
		r.notef("", "it holds no table")
		return nil
	case slices.ContainsFunc(l.Header, func(line sniff.Line) bool { return !utf8.ValidString(line.Text) }):
		return errors.New("the header is not UTF-8; name the encoding, for example --encoding windows-1252")
	case l.Width > csv.MaxColumns:
		return fmt.Errorf("it has more than %d columns, which is the limit", csv.MaxColumns)
	}
	if len(l.Titles) > 0 {
		titles := format.Counter{Count: int64(len(l.Titles)), FirstLine: l.Titles[0].Number}
		r.notef(l.Titles[0].Text, "skipping %s", titles.Describe("title row"))
	}
	nameRows := len(l.Header) - l.DescriptionRows
	if nameRows > 1 {
		r.notef("", "the header takes lines %d to %d", l.Header[0].Number, l.Header[nameRows-1].Number)
	}
	if l.DescriptionRows > 0 {
		descriptions := format.Counter{Count: int64(l.DescriptionRows), FirstLine: l.Header[nameRows].Number}
		r.notef(l.Header[nameRows].Text, "skipping units or descriptions below the names: %s", descriptions.Describe("row"))
	}
	if l.HasRowNames {
		l.Names, l.Width, l.HeaderFault = slices.Insert(l.Names, 0, ""), l.RowWidth, ""
		r.notef("", "the header has no name for the first column, which holds row names")
	}
	if r.Repair {
		r.Sample = r.takeSample(prefix[l.Offset:], isComplete, l.RowWidth)
		r.detectOmittedCells(prefix[l.Offset:], isComplete)
		r.repairHeader()
	}
	return nil
}

func (r *Reader) notef(line, text string, args ...any) {
	note := format.Note{Text: fmt.Sprintf(text, args...)}
	if line != "" {
		note.Excerpt = schema.Excerpt(line)
	}
	r.Notes = append(r.Notes, note)
}

// takeSample returns the first rows of text that have width cells.
func (r *Reader) takeSample(text string, isComplete bool, width int) (sample [][]string) {
	const maxSampleCells = 200_000
	rows, start := r.newPlainRowReader(), int32(0)
	for _, end := range r.NewCutter().Cut(nil, text, isComplete) {
		cells, issue := rows.classify(csv.Trim(text[start:end]))
		start = end
		if issue == movedHeader || len(sample) == maxSampleRows || len(sample)*width > maxSampleCells {
			break
		}
		if len(cells) != width || issue != nil && issue.Code != format.WrongWidth {
			continue
		}
		sample = append(sample, csv.CloneTexts(cells))
	}
	return sample
}

func (r *Reader) newRepairer() *repair.Repairer {
	if !r.Repair {
		return nil
	}
	repairer := repair.New(r.Table.Dialect.Dialect, r.Table.Layout.RowWidth, r.Sample)
	repairer.PadsRows = r.PadsRows
	return repairer
}

func (r *Reader) repairHeader() {
	l := &r.Table.Layout
	if l.HeaderFault == "" {
		return
	}
	repaired, err := r.newRepairer().Header(l.Header[0].Text)
	isSplitName := func(name string) bool { return name == "" || name[0] == ' ' }
	if err != nil && len(l.Names) > l.RowWidth && !slices.ContainsFunc(l.Names, isSplitName) {
		l.HeaderFault = ""
		r.notef("", "repaired: the rows leave out the last %s, which stay empty", diag.Plural(l.Width-l.RowWidth, "column"))
		return
	}
	if err != nil {
		l.HeaderFault += "; " + err.Error()
		return
	}
	l.Names, l.Width, l.HeaderFault, l.Repeats = repaired.Cells, l.RowWidth, "", [][]string{repaired.Cells}
	r.notef("", "repaired the header on line %d: %s", l.Header[0].Number, repaired.Description)
}

// Describe implements format.Reader.
func (r *Reader) Describe() *format.Description {
	switch {
	case r.Table == nil:
		return nil
	case r.description != nil:
		return new(*r.description)
	}
	return r.buildDescription()
}

func (r *Reader) buildDescription() *format.Description {
	dialect, l := &r.Table.Dialect, &r.Table.Layout
	d := &format.Description{
		Label: "CSV", Traits: append(make([]string, 0, 4), "CSV", "delimiter "+describeMark(dialect.Separator), "quote "+describeMark(dialect.Quote)),
		Columns: r.describeColumns(), TextCells: true, Delimiter: dialect.Separator, DecimalComma: dialect.DecimalComma, DecimalPoint: dialect.DecimalPoint,
		IsEmpty: l.Width == 0 && !r.Policy.AnyWidth, IsHeaderless: len(l.Header) == 0, HeaderError: l.HeaderFault, Repairs: r.Repair,
		Start: plugin.Mark{Offset: l.Offset, Line: l.Lines}, LineEnd: dialect.LineEnd, SkippedCount: len(l.Titles) + l.DescriptionRows,
	}
	addTrait := func(holds bool, trait string) {
		if holds {
			d.Traits = append(d.Traits, trait)
		}
	}
	if dialect.Style == csv.Fixed {
		d.Label, d.Traits, d.Delimiter = "fixed-width text", []string{"fixed-width text"}, ""
	}
	addTrait(l.SepLine, "a sep= line")
	addTrait(dialect.Escape != "", "escape backslash")
	addTrait(dialect.Style == csv.Aligned, "columns aligned with spaces")
	addTrait(dialect.Style == csv.Ruled, "rule lines")
	addTrait(dialect.Style == csv.Dump, `\N for null`)
	addTrait(dialect.Formulas, `text written as ="..."`)
	addTrait(dialect.Spaced, "a space after each delimiter")
	addTrait(dialect.DecimalComma, "decimal comma")
	addTrait(d.IsHeaderless, "no header")
	if !d.IsHeaderless {
		d.Header = plugin.Mark{Offset: l.Header[0].Offset, Line: l.Header[0].Number - 1}
		d.Traits = append(d.Traits, "header on line "+strconv.FormatInt(l.Header[0].Number, 10))
	}
	return d
}

var markNames = map[string]string{"": "none", "\t": "tab", " ": "space", `"`: `'"'`, ",": `","`}

func describeMark(mark string) string {
	if name := markNames[mark]; name != "" {
		return name
	}
	return strconv.Quote(mark)
}

// getNames returns the names as written. The columns of a malformed header have none.
func (r *Reader) getNames() []string {
	l := &r.Table.Layout
	if l.HeaderFault != "" {
		return make([]string, l.RowWidth)
	}
	names := make([]string, max(l.Width, l.RowWidth)-r.EmptyColumnCount)
	copy(names, l.Names)
	return append(names, r.AddedNames...)
}

// columnKeys holds the unique form of names, as text and as keys. It is immutable.
type columnKeys struct {
	names, unique []string
	keys          []event.Key
}

// lastColumnKeys spares many files with one header the work of naming its columns.
var lastColumnKeys atomic.Pointer[columnKeys]

func getColumnKeys(names []string) *columnKeys {
	if last := lastColumnKeys.Load(); last != nil && slices.Equal(last.names, names) {
		return last
	}
	c := &columnKeys{names: names, unique: format.UniqueNames(names)}
	for _, name := range c.unique {
		c.keys = append(c.keys, event.KeyOf(name))
	}
	lastColumnKeys.Store(c)
	return c
}

func (r *Reader) getKeys() []event.Key { return getColumnKeys(r.getNames()).keys }

func (r *Reader) describeColumns() []format.Column {
	l, names := &r.Table.Layout, r.getNames()
	columns := make([]format.Column, len(names))
	for i, key := range getColumnKeys(names).unique {
		columns[i] = format.Column{Key: key, Name: names[i]}
		if l.Names == nil || l.HeaderFault != "" {
			columns[i].Name = key
		}
		if i < len(l.Columns) {
			columns[i].Sample = l.Columns[i]
		}
	}
	return columns
}

// NewCutter implements format.Reader.
func (r *Reader) NewCutter() plugin.Cutter { return r.Table.Cutter() }

// NewDecoder implements format.Reader. Each row has a field for each column, and a bare empty cell is null.
func (r *Reader) NewDecoder() format.Decoder {
	if r.isScanning {
		r.hasDecoded = true
	}
	var keys []event.Key
	rows := r.NewRowReader()
	return func(e *event.Event, record string) *format.RowIssue {
		cells, issue := rows.ReadRow(record, e.Offset)
		if issue != nil && issue.Action != format.Repaired {
			return issue
		}
		if keys == nil || len(cells) > len(keys) && r.AddedNames != nil { // the first pass may add columns
			keys = r.getKeys()
		}
		r.fillEvent(e, keys, cells, record)
		return issue
	}
}

// fillEvent gives e the cells of record under keys.
func (r *Reader) fillEvent(e *event.Event, keys []event.Key, cells []csv.Cell, record string) {
	e.Fields = slices.Grow(e.Fields, len(keys))[:len(keys)]
	for i, key := range keys {
		field := &e.Fields[i]
		field.Key = key
		if i >= len(cells) || cells[i].Text == "" {
			field.Value = event.Null()
			if i < len(cells) && cells[i].Quoted && r.keepsEmptyText(i) {
				field.Value = event.String("")
			}
			continue
		}
		text := cells[i].Text
		if _, isInRecord := mem.OffsetIn(record, text); !isInRecord { // it was unescaped
			text = e.Batch().Keep(append(e.Batch().Buffer(len(text)), text...))
		}
		field.Value = event.String(text)
	}
}

// NewRowDecoder implements format.RowDecoder.
func (r *Reader) NewRowDecoder() func(*event.Event, *format.Row) {
	var keys []event.Key
	isDoubtful, quote := !r.Table.Dialect.EmptyText, r.Table.Dialect.Quote
	isQuotedEmpty := func(cell csv.Cell) bool { return cell.Quoted && cell.Text == "" }
	return func(e *event.Event, row *format.Row) {
		if keys == nil || len(row.Cells) > len(keys) && r.AddedNames != nil {
			keys = r.getKeys()
		}
		if isDoubtful && strings.Contains(row.Record, quote) && slices.ContainsFunc(row.Cells, isQuotedEmpty) {
			isDoubtful = false
			atomic.StoreUint32(&r.hasNulledEmptyText, 1)
		}
		r.fillEvent(e, keys, row.Cells, row.Record)
	}
}

// HasFinalRowDecoding implements format.RowDecoder.
func (r *Reader) HasFinalRowDecoding() bool {
	return r.EmptyColumnCount == 0 && r.AddedNames == nil && (r.hasNulledEmptyText == 0 || !r.Table.Dialect.EmptyText)
}

// keepsEmptyText reports whether "" differs from null in the column at index.
func (r *Reader) keepsEmptyText(index int) bool {
	columns := r.Table.Layout.Columns
	return r.Table.Dialect.EmptyText && (index >= len(columns) || columns[index].Kind < sniff.Number || columns[index].Kind == sniff.Address)
}

// Delimited returns r, also for a format that embeds it.
func (r *Reader) Delimited() *Reader { return r }

// ForSingleRows returns a reader for records that have been taken out of the file.
// It has the dialect and the names, and no other text of the file.
func (r *Reader) ForSingleRows() *Reader {
	l := &r.Table.Layout
	layout := sniff.Layout{Names: l.Names, Width: l.Width, RowWidth: l.RowWidth}
	return &Reader{Table: &sniff.Table{Dialect: r.Table.Dialect, Layout: layout}, EmptyColumnCount: r.EmptyColumnCount}
}

// NewDiagnoser returns a diagnoser for rows that should have a cell for each of names. prefix
// is the start of the text. declared, if set, has the type that each column must load as.
func (r *Reader) NewDiagnoser(prefix string, isComplete bool, names []string, cellFormat *schema.Format, declared []*schema.Type) *repair.Diagnoser {
	getSample := func() [][]string { return r.takeSample(prefix[r.Table.Layout.Offset:], isComplete, len(names)) }
	return repair.NewDiagnoser(r.Table, names, getSample, cellFormat, declared)
}

// NewExplainer implements format.Explainer.
func (r *Reader) NewExplainer(ctx context.Context, object *storage.Object) (func(string, int64, int64) *format.Diagnosis, error) {
	prefix, isComplete, err := object.ReadPrefix(ctx, func(prefix string) bool { return int64(len(prefix)) >= r.Table.Layout.Offset+sniff.HeadSize })
	if err != nil {
		return nil, err
	}
	d := r.Describe()
	cellFormat, _ := d.NewCellFormat("") // only a date format can be invalid
	diagnoser := r.NewDiagnoser(prefix, isComplete, schema.Names(append(d.Keys(), make([]string, r.EmptyColumnCount)...)), &cellFormat, nil)
	return func(record string, offset, line int64) *format.Diagnosis {
		record = csv.Trim(record)
		diagnoser.SetRecord(record, line, func() (string, bool) { return peek(ctx, object, offset+int64(len(record))) })
		return diagnoser.Diagnose()
	}, nil
}

// peek returns some text from offset on, if that is cheap, and whether it is all that is left.
func peek(ctx context.Context, object *storage.Object, offset int64) (text string, isEnd bool) {
	if !object.Seekable {
		return "", false
	}
	reader, err := object.OpenText(ctx, offset, -1)
	if err != nil {
		return "", false
	}
	defer reader.Close()
	buffer := make([]byte, repair.LookAhead)
	count, _ := storage.Fill(reader, buffer) // after an error, the hint is less exact
	return string(buffer[:count]), count < len(buffer)
}
