package xlsx

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"datastash/internal/base/mem"
	"datastash/internal/format/csv"
	"datastash/plugin"
)

// rowWriter is the second pass over a sheet.
type rowWriter struct {
	*grid
	texts *sharedTexts
	csv   csv.Writer
	// spans holds, by column, the merged cell that reaches down from above.
	spans []span
	line  []byte
}

type span struct {
	lastRow int32
	cell    []byte // as CSV
}

// writeCSV writes the stored rows, all of one width, without the empty columns
// on either side.
func (g *grid) writeCSV(ctx context.Context, out *bufio.Writer, texts *sharedTexts) error {
	slices.SortFunc(g.merges, func(a, b merge) int { return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.column, b.column)) })
	w := &rowWriter{grid: g, texts: texts, spans: make([]span, g.right+1)}
	in := bufio.NewReaderSize(g.rows.Reader(), bufferSize)
	var head [8]byte
	var cells []byte
	for written := int32(0); ; {
		if _, err := io.ReadFull(in, head[:]); err == io.EOF {
			return nil
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		row, length := int32(binary.LittleEndian.Uint32(head[:])), int(binary.LittleEndian.Uint32(head[4:]))
		cells = slices.Grow(cells[:0], length)[:length]
		if _, err := io.ReadFull(in, cells); err != nil {
			return err
		}
		if filled, err := w.format(row, cells); err != nil {
			return err
		} else if !filled {
			continue
		}
		for written++; written < row; written++ {
			out.WriteByte('\n') // an error stays for Write
		}
		if _, err := out.Write(w.line); err != nil {
			return err
		}
	}
}

// format sets line, and reports whether the row has a value of its own.
func (w *rowWriter) format(row int32, cells []byte) (filled bool, err error) {
	line := w.line[:0]
	for column := w.left; column <= w.right; column++ {
		var text []byte
		if next, size := binary.Uvarint(cells); int32(next) == column {
			code, codeSize := binary.Uvarint(cells[size:])
			if cells = cells[size+codeSize:]; code%2 == 0 {
				text, cells = cells[:code/2], cells[code/2:]
			} else if text, err = w.texts.get(int(code / 2)); err != nil {
				return false, err
			}
		}
		if start := len(line); len(text) > 0 {
			line, filled = w.csv.AppendText(line, mem.String(text)), true
			w.startSpan(place{row, column}, line[start:])
		} else if s := &w.spans[column]; row <= s.lastRow {
			line = append(line, s.cell...)
		}
		if line = append(line, ','); len(line) > plugin.MaxRecord {
			return false, rowTooLong(row)
		}
	}
	line[len(line)-1] = '\n'
	w.line = line
	return filled, nil
}

// startSpan remembers a cell that is merged with those below it.
func (w *rowWriter) startSpan(at place, cell []byte) {
	for len(w.merges) > 0 {
		m := w.merges[0]
		if m.row > at.row || m.row == at.row && m.column > at.column {
			return
		}
		if w.merges = w.merges[1:]; m.place == at {
			w.spans[at.column] = span{m.lastRow, slices.Clone(cell)}
			w.filled.add(at)
		}
	}
}
