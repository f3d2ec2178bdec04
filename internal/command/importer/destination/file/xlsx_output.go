package file

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/command/importer/destination"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

const (
	sheetName = "Sheet1"
	// maxExcelDigits is how many significant digits a number cell holds.
	maxExcelDigits = 15
)

var errTooManyRows = fmt.Errorf("a sheet holds at most %d rows below its header; write a .csv or .parquet file, or select fewer rows with --where", excelize.TotalRows-1)

// xlsxOutput writes a workbook with one sheet, which appears whole or not at all.
type xlsxOutput struct {
	options *destination.Options
	names   []string
	// kinds says how each column is written. One that a cell could hold only rounded is Text.
	kinds []schema.Kind

	file     storage.AtomicWriter
	book     *excelize.File
	sheet    *excelize.StreamWriter
	styles   map[schema.Kind]int
	rowCount int
	batch    event.Batch
}

func newXLSXTarget(o *destination.Options, t *destination.Table) (*destination.Target, error) {
	output := &xlsxOutput{options: o, names: append(t.Names(), o.ReservedNames()...)}
	if len(output.names) > excelize.MaxColumns {
		return nil, fmt.Errorf("a sheet holds at most %d columns, and the source has %d", excelize.MaxColumns, len(output.names))
	}
	for _, column := range t.Columns {
		if column.Stats.Values() >= excelize.TotalRows && !t.MayDropRows {
			return nil, errTooManyRows
		}
		output.kinds = append(output.kinds, selectCellKind(&column))
	}
	for range o.ReservedNames() {
		output.kinds = append(output.kinds, schema.Text)
	}
	return &destination.Target{Typed: true, Output: output}, nil
}

// selectCellKind returns Text for times that Excel lacks: with a zone, finer than milliseconds, or before its leap day of 1900.
func selectCellKind(column *destination.Column) schema.Kind {
	firstSecond := time.Date(1900, time.March, 1, 0, 0, 0, 0, time.UTC).Unix()
	if t := column.Type; t.Kind.IsTime() && (t.Zoned || t.Scale > 3 || column.Stats.Seconds.Min < firstSecond) {
		return schema.Text
	}
	return column.Type.Kind
}

func (o *xlsxOutput) Open(ctx context.Context) (err error) {
	if o.file, err = storage.Create(ctx, o.options.To, o.options.Force); err != nil {
		return err
	}
	o.book, o.styles = excelize.NewFile(), map[schema.Kind]int{}
	for _, kind := range []schema.Kind{schema.Integer, schema.Date, schema.Timestamp} {
		numberFormat := map[schema.Kind]string{schema.Integer: "0", schema.Date: "yyyy-mm-dd", schema.Timestamp: "yyyy-mm-dd hh:mm:ss"}[kind]
		if o.styles[kind], err = o.book.NewStyle(&excelize.Style{CustomNumFmt: &numberFormat}); err != nil {
			return err
		}
	}
	if o.sheet, err = o.book.NewStreamWriter(sheetName); err != nil {
		return err
	}
	const columnWidth = 20 // a narrower timestamp shows as ####
	header := make([]any, len(o.names))
	for i, name := range o.names {
		header[i] = name
	}
	return errors.Join(o.sheet.SetColWidth(1, len(o.names), columnWidth), o.addRow(header))
}

func (o *xlsxOutput) addRow(cells []any) error {
	if o.rowCount++; o.rowCount > excelize.TotalRows {
		return errTooManyRows
	}
	return o.sheet.SetRow(fmt.Sprint("A", o.rowCount), cells)
}

// Encoder writes each row as a JSON array of texts and nulls.
func (o *xlsxOutput) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		separator := byte('[')
		for _, field := range e.Fields {
			c.Data, separator = append(c.Data, separator), ','
			if field.Value.IsNull() {
				c.Data = append(c.Data, "null"...)
				continue
			}
			text := e.Batch().Text(field.Value)
			if err := checkCellText(text); err != nil {
				return fmt.Errorf("column %s: %w", field.Key, err)
			}
			c.Data = event.AppendJSONString(c.Data, text)
		}
		c.Data = append(c.Data, ']')
		return nil
	})
}

// checkCellText refuses what excelize would cut or replace.
func checkCellText(text string) error {
	if len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars {
		return fmt.Errorf("a cell of a workbook holds at most %d characters", excelize.TotalCellChars)
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r == 0xFFFE || r == 0xFFFF }) {
		return errors.New("a cell of a workbook cannot hold a control character")
	}
	return nil
}

func (o *xlsxOutput) Write(_ context.Context, d *plugin.Delivery) error {
	cells := make([]any, len(o.names))
	for _, c := range d.Chunks {
		o.batch.Reset()
		for i := range c.Rows {
			row, err := o.batch.ParseJSON(mem.String(c.Bytes(i, i+1)))
			if err != nil {
				return err
			}
			for index, value := range row.Array() {
				cells[index] = o.newCell(value, o.kinds[index])
			}
			if err := o.addRow(cells); err != nil {
				return err
			}
		}
	}
	return nil
}

// newCell returns what excelize takes for value. Text, which is never a formula, includes the numbers that Excel would round.
func (o *xlsxOutput) newCell(value event.Value, kind schema.Kind) any {
	text, isText := value.Str()
	if !isText {
		return nil
	}
	var cell schema.Cell
	switch {
	case kind == schema.Text || kind == schema.Null || !new(schema.Format).ReadAs(&cell, text, kind):
	case kind == schema.Boolean:
		return cell.N != 0
	case kind.IsTime():
		return excelize.Cell{StyleID: o.styles[kind], Value: cell.Time()}
	case !cell.Big && len(strings.Trim(strconv.FormatInt(cell.N, 10), "-0")) <= maxExcelDigits && (kind == schema.Decimal || len(text) <= maxExcelDigits):
		return excelize.Cell{StyleID: o.styles[kind], Value: cell.Float()}
	}
	return text
}

func (o *xlsxOutput) HasStagedRows() bool { return true }

func (o *xlsxOutput) Finish(context.Context) error {
	if err := o.sheet.Flush(); err != nil {
		return err
	}
	if err := o.book.Write(o.file); err != nil {
		return err
	}
	return o.file.Commit()
}

func (o *xlsxOutput) Close() (err error) {
	if o.book != nil {
		err = o.book.Close()
	}
	if o.file != nil {
		err = errors.Join(err, o.file.Close())
	}
	return err
}
