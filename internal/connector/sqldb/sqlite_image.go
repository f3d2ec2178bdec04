package sqldb

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/connector/sqlite"
)

// SQLite copies rows from one table to a like one without decoding them, which
// takes a third of the time of binding each value. So large loads are laid out
// as a small database in memory (https://sqlite.org/fileformat2.html), which is
// attached and inserted from. If the tables differ, as by an index or a
// trigger, SQLite inserts the same rows the ordinary way.

const (
	imageName = "_datastash_rows"
	imagePage = 1 << 15
	// imageLimit keeps all leaves under one root.
	imageLimit = 32 << 20

	interiorPage, leafPage = 5, 13
)

// imageSize returns the bytes that are enough for an image of the rows, or 0
// if they are better or only loaded by binding.
func imageSize(to *target, rows [][]byte) (size int) {
	columns := to.layout.columns
	if len(to.layout.key) > 0 || len(to.columns) != len(columns) || !slices.IsSorted(to.columns) || len(columns) > 1000 {
		return 0
	}
	for _, c := range columns {
		// Our values are already what these types would make of them.
		if !slices.Contains([]string{"TEXT", "INTEGER", "REAL", "BOOLEAN", "DATE", "TIMESTAMP"}, c.declared) {
			return 0
		}
	}
	for _, row := range rows {
		if size += len(row) + cellOverhead; len(row) > imagePage/2 {
			return 0
		}
	}
	// There must be two leaves, though a cell may take half of what was counted.
	if size < 3*imagePage || size > imageLimit {
		return 0
	}
	return 2*size + 6*imagePage
}

// cellOverhead is the most that a cell and its pointer take beyond its row.
const cellOverhead = 9

// loadImage may be called once in a transaction.
func (s *sqliteConn) loadImage(ctx context.Context, to *target, rows [][]byte, size int) error {
	if err := execAll(ctx, s, "ATTACH ':memory:' AS "+imageName); err != nil {
		return err
	}
	s.attached = true
	if err := s.db.Deserialize(imageName, size, func(image []byte) int { return writeImage(image, to.layout.columns, rows) }); err != nil {
		return err
	}
	// Mapping lets it read the pages in place.
	return execAll(ctx, s, "PRAGMA "+imageName+".mmap_size = "+strconv.Itoa(4*imageLimit),
		"INSERT"+selectConflictClause(to.layout, " OR ABORT")+" INTO main."+to.table.name+" SELECT * FROM "+imageName+"."+imageName)
}

// detach lets go of the image of the last transaction.
func (s *sqliteConn) detach(ctx context.Context) error {
	if !s.attached {
		return nil
	}
	s.attached = false
	return execAll(ctx, s, "DETACH "+imageName)
}

// writeImage lays out the schema on page 1, the table's root on page 2 and its
// leaves, at least two, after them. It returns the size.
func writeImage(image []byte, columns []column, rows [][]byte) int {
	root, leaf, pages := newPage(image, 2, interiorPage), newPage(image, 3, leafPage), 3
	for id, row := range rows {
		if !leaf.addRecord(row, id+1) {
			cell := sqlite.AppendVarint(be.AppendUint32(make([]byte, 0, 16), uint32(pages)), uint64(id))
			copy(root.add(len(cell)), cell)
			pages++
			leaf = newPage(image, pages, leafPage)
			leaf.addRecord(row, id+1)
		}
	}
	be.PutUint32(root.data[8:], uint32(pages)) // the last child

	definitions := make([]string, len(columns))
	for i, c := range columns {
		definitions[i] = "c" + strconv.Itoa(i) + " " + c.declared
	}
	var r sqlite.Record
	for _, text := range []string{"table", imageName, imageName} {
		r.AddText(text)
	}
	r.AddInt(2)
	r.AddText("CREATE TABLE " + imageName + " (" + strings.Join(definitions, ",") + ")")
	first := newPage(image, 1, leafPage)
	first.addRecord(r.Flush(nil), 1)

	clear(image[:fileHeader])
	copy(image, "SQLite format 3\x00")
	be.PutUint16(image[16:], imagePage)
	copy(image[18:], []byte{1, 1, 0, 64, 32, 32}) // versions, and the only fractions allowed
	be.PutUint32(image[44:], 4)                   // the schema's format
	be.PutUint32(image[56:], 1)                   // UTF-8
	return pages * imagePage
}

const fileHeader = 100

// page is one of a B-tree: a header, then pointers to the cells, which fill it
// from the end.
type page struct {
	data, header  []byte
	pointer, cell int
}

func newPage(image []byte, number int, kind byte) page {
	p := page{data: image[(number-1)*imagePage:][:imagePage], cell: imagePage}
	if number == 1 {
		p.pointer = fileHeader
	}
	if p.header = p.data[p.pointer:][:8]; kind == interiorPage {
		p.pointer += 4
	}
	clear(p.header)
	p.header[0], p.pointer = kind, p.pointer+8
	return p
}

// add returns size bytes for a cell, or nil if the page is full.
func (p *page) add(size int) []byte {
	if size = max(size, 4); p.pointer+2+size > p.cell {
		return nil
	}
	p.cell -= size
	be.PutUint16(p.data[p.pointer:], uint16(p.cell))
	p.pointer += 2
	be.PutUint16(p.header[3:], be.Uint16(p.header[3:])+1)
	be.PutUint16(p.header[5:], uint16(p.cell))
	return p.data[p.cell:][:size]
}

func (p *page) addRecord(record []byte, id int) bool {
	size := uint64(len(record))
	cell := p.add(sqlite.VarintSize(size) + sqlite.VarintSize(uint64(id)) + len(record))
	if cell != nil {
		_ = append(sqlite.AppendVarint(sqlite.AppendVarint(cell[:0], size), uint64(id)), record...)
	}
	return cell != nil
}
