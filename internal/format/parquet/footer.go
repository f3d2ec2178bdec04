package parquet

import (
	"slices"

	"datastash/internal/format/schema"
)

// The numbers of fields and constants here are those of parquet.thrift.

// describeGroup adds a RowGroup for the pending pages, which go at w.offset.
func (w *Writer) describeGroup() {
	t, offset, plainSize := new(thrift), w.offset, int64(0)
	t.object(func() {
		t.list(1, structType, len(w.columns))
		for i, p := range w.pending {
			t.object(func() { // ColumnChunk
				t.i64(2, 0)
				t.field(3, func() { w.columns[i].describePages(t, p, w.rows, offset, w.usesZstd) })
			})
			offset, plainSize = offset+p.size, plainSize+p.plainSize
		}
		t.i64(2, plainSize)
		t.i64(3, w.rows)
		t.i64(5, w.offset)
		t.i64(6, offset-w.offset)
	})
	w.groups = append(w.groups, slices.Clone(t.data))
}

// describePages writes a ColumnMetaData.
func (c *column) describePages(t *thrift, s pages, rows, offset int64, usesZstd bool) {
	const snappyCodec, zstdCodec = 1, 6
	codec := snappyCodec
	if usesZstd {
		codec = zstdCodec
	}
	t.i32(1, int64(c.physical))
	encodings := []int64{plain, runLength}
	if s.coded {
		encodings = append(encodings, byDictionary)
	}
	t.list(2, i32Type, len(encodings))
	for _, encoding := range encodings {
		t.number(encoding)
	}
	t.list(3, binaryType, 1)
	t.bytes(c.Name)
	t.i32(4, int64(codec))
	t.i64(5, rows)
	t.i64(6, s.plainSize)
	t.i64(7, s.size)
	if dictionary := s.spans[0]; s.coded {
		t.i64(9, offset+int64(dictionary[1]-dictionary[0]))
		t.i64(11, offset)
	} else {
		t.i64(9, offset)
	}
	t.field(12, func() { // Statistics
		t.i64(3, s.nulls)
		if width := 8; s.least <= s.greatest {
			if c.physical == int32Type {
				width = 4
			}
			t.text(5, string(le.AppendUint64(nil, uint64(s.greatest))[:width]))
			t.text(6, string(le.AppendUint64(nil, uint64(s.least))[:width]))
		}
	})
}

// footer returns the FileMetaData, in parts.
func (w *Writer) footer() (parts [][]byte) {
	t := new(thrift)
	t.object(func() {
		t.i32(1, 1) // the format's version
		t.list(2, structType, 1+len(w.columns))
		t.object(func() {
			t.text(4, "schema")
			t.i32(5, int64(len(w.columns)))
		})
		for _, c := range w.columns {
			t.object(func() { c.describe(t) })
		}
		t.i64(3, w.totalRows)
		t.list(4, structType, len(w.groups))
		parts, t.data = append([][]byte{t.data}, w.groups...), nil
		t.text(6, "datastash version 1")
		t.list(7, structType, len(w.columns))
		for range w.columns {
			t.object(func() { t.flag(1) }) // Statistics are in the type's own order.
		}
	})
	return append(parts, t.data)
}

// describe writes a SchemaElement, with its type both as a ConvertedType (6),
// for old readers, and as a LogicalType (10).
func (c *column) describe(t *thrift) {
	const optional = 1
	const utf8, decimal, date, utcMicros = 0, 5, 6, 10
	t.i32(1, int64(c.physical))
	if c.physical == fixedBytes {
		t.i32(2, longDecimalBytes)
	}
	t.i32(3, optional)
	t.text(4, c.Name)
	switch {
	case c.Kind == schema.Text:
		t.i32(6, utf8)
		t.field(10, func() { t.flag(1) })
	case c.Kind == schema.Date:
		t.i32(6, date)
		t.field(10, func() { t.flag(6) })
	case c.precision > 0:
		t.i32(6, decimal)
		t.i32(7, int64(c.Scale))
		t.i32(8, int64(c.precision))
		t.field(10, func() {
			t.field(5, func() {
				t.i32(1, int64(c.Scale))
				t.i32(2, int64(c.precision))
			})
		})
	case c.Kind == schema.Timestamp:
		unit := byte(2) // microseconds
		if c.inNanos() {
			unit = 3
		} else if c.Zoned {
			t.i32(6, utcMicros)
		}
		t.field(10, func() {
			t.field(8, func() {
				t.boolean(1, c.Zoned)
				t.field(2, func() { t.flag(unit) })
			})
		})
	}
}
