// Package parquet writes Parquet files of a known, flat schema.
//
// Each block of rows becomes one compressed page per column, on the
// worker that read it. The Writer collects the pages into row groups, and keeps
// the dictionaries of text columns.
//
// parquet-go encodes in parallel only whole row groups, which are far larger
// than the blocks that workers get.
// BenchmarkParquet in bench/libraries compares the two.
package parquet

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/storage"
)

const magic = "PAR1"

// A row group is held in memory until it has this many bytes or rows.
const maxGroupBytes, maxGroupRows = 16 << 20, 1 << 20

var le = binary.LittleEndian

// Writer writes a file that appears at Commit, or not at all.
type Writer struct {
	*Schema
	// encoder holds the rows of WriteRow until they fill a block.
	encoder *blockEncoder

	file   storage.AtomicWriter
	out    *bufio.Writer
	offset int64
	// data holds the next row group's pages as they came, and pending sorts them by column.
	data    []byte
	pending []pages
	rows    int64
	// loose holds the last chunks, if their values are in no page yet.
	loose     []looseChunk
	looseSize int
	// The writer's scratch space.
	packer  packer
	values  values
	codes   []uint16
	scratch []byte
	// groups has the footer's description of each row group so far.
	groups    [][]byte
	totalRows int64
}

// Create starts a file at location. Unless overwrite is set, an existing file is
// an error that matches fs.ErrExist.
func Create(ctx context.Context, location string, overwrite bool, s *Schema) (*Writer, error) {
	file, err := storage.Create(ctx, location, overwrite)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		Schema: s, encoder: s.newEncoder(), packer: packer{usesZstd: s.usesZstd}, file: file, out: bufio.NewWriterSize(file, 128<<10),
		data: make([]byte, 0, maxGroupBytes+1<<20), pending: make([]pages, len(s.columns)),
	}
	return w, w.write([]byte(magic))
}

// FindUnusedPath returns the first of a.parquet, a-2.parquet and so on that does not
// exist, for the path a.parquet. It starts at firstNumber, and also returns the number.
func FindUnusedPath(path string, firstNumber int) (unused string, number int) {
	extension := filepath.Ext(path)
	for number = firstNumber; ; number++ {
		unused = path
		if number > 1 {
			unused = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), number, extension)
		}
		if _, err := os.Lstat(unused); err != nil {
			return unused, number
		}
	}
}

func (w *Writer) write(data []byte) error {
	w.offset += int64(len(data))
	_, err := w.out.Write(data)
	return err
}

// WriteRow adds a row. After a *FieldError the row is left out, and the Writer can go on.
func (w *Writer) WriteRow(fields []event.Field) error {
	const maxBlockRows, maxBlockBytes = 8192, 4 << 20
	if err := w.encoder.addRow(fields); err != nil {
		return err
	}
	if w.encoder.rowCount < maxBlockRows && w.encoder.countBytes() < maxBlockBytes {
		return nil
	}
	return w.flushRows()
}

func (w *Writer) flushRows() error {
	rowCount := w.encoder.rowCount
	if rowCount == 0 {
		return nil
	}
	return w.writeBlock(w.encoder.appendBlock(nil), rowCount)
}

// writeBlock adds the result of appendBlock to the row group.
func (w *Writer) writeBlock(block []byte, rowCount int) error {
	if data := block[1:]; block[0] == loose {
		w.loose, w.looseSize = append(w.loose, looseChunk{slices.Clone(data), rowCount}), w.looseSize+len(data)
		if w.looseSize >= max(2<<20, minPageBytes*len(w.columns)) {
			w.pageLoose()
		}
	} else {
		w.pageLoose()
		w.addPages(looseChunk{data, rowCount})
	}
	w.rows += int64(rowCount)
	if len(w.data)+w.looseSize < maxGroupBytes && w.rows < maxGroupRows {
		return nil
	}
	return w.endGroup()
}

// addPages takes a chunk that has a page or the codes of each column.
func (w *Writer) addPages(c looseChunk) {
	for i := range w.columns {
		kind, at := c.data[0], len(w.data)
		if c.data = c.data[1:]; kind == loose {
			w.values.reset()
			w.values.addLoose(&c, 0)
			w.pageCodes(i, c.rows)
		} else {
			var page []byte
			page, c.data = cutPage(c.data)
			w.data = append(w.data, page...)
			w.pending[i].add(w.data, at)
		}
	}
}

// pageLoose makes a page of each column's loose values.
func (w *Writer) pageLoose() {
	for i := 0; i < len(w.columns) && len(w.loose) > 0; i++ {
		w.values.reset()
		rows := 0
		for j := range w.loose {
			w.values.addLoose(&w.loose[j], rows)
			rows += w.loose[j].rows
		}
		if d := w.columns[i].dictionary; d.inUse() {
			w.scratch = d.lookUp(&w.values, w.scratch)
			w.pageCodes(i, rows)
		} else {
			w.pageValues(i, plain, rows)
		}
	}
	w.loose, w.looseSize = nil, 0
}

// pageCodes makes a page of a column from the codes in w.values.
func (w *Writer) pageCodes(column, rows int) {
	d, v := w.columns[column].dictionary, &w.values
	codes, fits := d.complete(w.codes[:0], v.data[levelRoom:])
	if w.codes = codes; fits {
		v.data, w.pending[column].coded = d.appendPacked(v.data[:levelRoom], codes), true
		w.pageValues(column, byDictionary, rows)
	} else {
		w.scratch, v.data = v.data, d.appendPlain(append(w.scratch[:0], v.data[:levelRoom]...), v.data[levelRoom:])
		w.pageValues(column, plain, rows)
	}
}

func (w *Writer) pageValues(column int, encoding int64, rows int) {
	at := len(w.data)
	w.data = w.packer.appendPage(w.data, w.columns[column].physical, encoding, &w.values, rows)
	w.pending[column].add(w.data, at)
}

func (w *Writer) endGroup() error {
	if w.rows == 0 {
		return nil
	}
	w.pageLoose()
	for i := range w.pending {
		if p, at := &w.pending[i], len(w.data); p.coded { // The dictionary goes first.
			w.data = w.packer.appendDictionary(w.data, w.columns[i].dictionary)
			p.add(w.data, at)
			last := len(p.spans) - 1
			p.spans = slices.Insert(p.spans[:last], 0, p.spans[last])
		}
	}
	w.describeGroup()
	for i, p := range w.pending {
		for _, span := range p.spans {
			if err := w.write(w.data[span[0]:span[1]]); err != nil {
				return err
			}
		}
		w.pending[i] = pages{spans: p.spans[:0]}
	}
	w.totalRows += w.rows
	w.data, w.rows = w.data[:0], 0
	return nil
}

// Commit writes the footer and publishes the file.
func (w *Writer) Commit() error {
	if err := w.flushRows(); err != nil {
		return err
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	size := 0
	for _, part := range w.footer() {
		size += len(part)
		w.out.Write(part) // an error stays for Flush
	}
	w.out.Write(append(le.AppendUint32(nil, uint32(size)), magic...))
	if err := w.out.Flush(); err != nil {
		return err
	}
	return w.file.Commit()
}

// Close discards the file, unless it has been committed.
func (w *Writer) Close() error { return w.file.Close() }
