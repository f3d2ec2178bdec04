package parquet

import (
	"cmp"
	"fmt"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

// Schema is the columns of one file, with the dictionaries that its encoders share.
type Schema struct {
	// usesZstd replaces Snappy.
	usesZstd    bool
	columns     []column
	indexes     map[event.Key]int
	format      *schema.Format
	emptyIsNull bool
}

// NewSchema returns the schema for one file. fields, unless nil, names the field
// that fills each column; a row with any other field is an error. Text is parsed
// as its column's type. With a format, strings are the cells of a file, and
// empty text is null.
func NewSchema(columns []schema.Column, fields []string, format *schema.Format) *Schema {
	s := &Schema{indexes: map[event.Key]int{}, format: cmp.Or(format, new(schema.Format)), emptyIsNull: format != nil}
	for i, c := range columns {
		field := c.Name
		if fields != nil {
			field = fields[i]
		}
		to := newColumn(c, event.KeyOf(field))
		if to.physical == byteArray {
			to.dictionary = newDictionary(len(columns))
		}
		s.columns, s.indexes[to.key] = append(s.columns, to), i
	}
	return s
}

// FieldError means that a field has no column, or a value that its column cannot hold.
type FieldError struct {
	error
	Field event.Key
}

// blockEncoder converts rows to columns, on one goroutine.
type blockEncoder struct {
	Schema
	point    byte
	values   []values
	rowCount int
	packer   packer
	scratch  []byte
}

func (s *Schema) newEncoder() *blockEncoder {
	e := &blockEncoder{Schema: *s, point: s.format.Point(), values: make([]values, len(s.columns))}
	e.packer.usesZstd = s.usesZstd
	e.reset()
	return e
}

func (e *blockEncoder) reset() {
	e.rowCount = 0
	for i := range e.values {
		e.values[i].reset()
	}
}

// addRow adds a row to the block, or returns a *FieldError.
func (e *blockEncoder) addRow(fields []event.Field) error {
	n, index := e.rowCount, -1
	for i := range fields {
		f := &fields[i]
		if f.Value.IsNull() {
			index++
			continue
		}
		// Fields mostly come in the order of the columns.
		if index++; index >= len(e.columns) || e.columns[index].key != f.Key {
			var known bool
			if index, known = e.indexes[f.Key]; !known {
				return e.removeRow(f.Key, fmt.Errorf("the file has no column for the field %q", f.Key))
			}
		}
		to, out := &e.columns[index], &e.values[index]
		if text, _ := f.Value.Str(); text != "" && to.physical == byteArray {
			out.set(n, append(le.AppendUint32(out.data, uint32(len(text))), text...))
		} else if digits, scale, ok := mem.ShortNumber(text, e.point); ok && scale < len(to.factors) {
			out.set(n, le.AppendUint64(out.data, uint64(digits*to.factors[scale])))
		} else if err := e.add(to, out, f.Value, n); err != nil {
			return e.removeRow(f.Key, err)
		}
	}
	e.rowCount++
	return nil
}

func (e *blockEncoder) add(c *column, out *values, v event.Value, row int) error {
	var cell schema.Cell
	text, isText := v.Str()
	ok := true
	switch {
	case isText && text == "" && e.emptyIsNull:
	case c.physical == byteArray:
		data := v.AppendText(append(out.data, 0, 0, 0, 0))
		le.PutUint32(data[len(out.data):], uint32(len(data)-len(out.data)-4))
		out.set(row, data)
		return nil
	case isText:
		ok = e.format.ReadAs(&cell, text, c.Kind)
	default:
		cell.SetValue(v)
		ok = cell.As(c.Kind)
	}
	if !ok {
		return fmt.Errorf("%w, as the column %q needs", schema.Misfit(v.String(), c.Kind), c.Name)
	} else if cell.Kind == schema.Null {
		return nil
	}
	data, ok := c.appendCell(out.data, &cell)
	if !ok {
		return fmt.Errorf("%s does not fit the column %q unchanged", schema.Excerpt(v.String()), c.Name)
	}
	out.set(row, data)
	return nil
}

// removeRow removes the current row, whose field failed with err.
func (e *blockEncoder) removeRow(field event.Key, err error) error {
	for i := range e.values {
		e.values[i].removeRow(e.rowCount)
	}
	return &FieldError{err, field}
}

// The first byte of a block says whether it has a page of each column, or loose
// values, which are too few for that and share a page with those that follow.
// Among pages, a byte says the same of each column: codes are always loose.
const paged, loose = 0, 1

// minPageBytes is the mean size of the values for which pages are worth making.
const minPageBytes = 1 << 10

func (e *blockEncoder) countBytes() (size int) {
	for i := range e.values {
		size += len(e.values[i].data)
	}
	return size
}

// appendBlock appends the rows to dst, and starts a new block.
func (e *blockEncoder) appendBlock(dst []byte) []byte {
	defer e.reset()
	if e.countBytes() < minPageBytes*len(e.values) {
		dst = append(dst, loose)
		for i := range e.values {
			dst = e.values[i].appendLoose(dst, e.rowCount)
		}
		return dst
	}
	dst = append(dst, paged)
	for i := range e.columns {
		if to, v := &e.columns[i], &e.values[i]; to.dictionary.inUse() {
			e.scratch = to.dictionary.lookUp(v, e.scratch)
			dst = v.appendLoose(append(dst, loose), e.rowCount)
		} else {
			dst = e.packer.appendPage(append(dst, paged), to.physical, plain, v, e.rowCount)
		}
	}
	return dst
}
