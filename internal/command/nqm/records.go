package nqm

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"datastash/internal/format"

	"datastash/internal/base/mem"
	"datastash/internal/format/csv"
	"datastash/plugin"
)

const readSize = 64 << 10

// records reads a text one record at a time, and numbers them as startLine and
// endLine do.
type records struct {
	r          io.Reader
	cutter     csv.Cutter
	countBlank bool

	// text is the current record, with its line end. It is good until the next.
	text string
	// number is its own, or for a line that does not count that of the one before.
	number  int64
	counted bool
	// from and to are the places around it.
	from, to plugin.Mark

	buffer []byte
	start  int32
	ends   []int32
	// stop is why r has no more; err is the same unless that is its end.
	stop, err error
}

func (c *Config) dialect() csv.Dialect {
	return csv.Dialect{Separator: c.delimiter, Quote: `"`, Padded: c.generation != first && !strings.Contains(c.delimiter, " ")}
}

func (c *Config) records(r io.Reader) *records {
	return &records{r: r, cutter: csv.Cutter{Dialect: c.dialect()}, countBlank: c.generation == first}
}

// lineEnd is known once there has been a record.
func (r *records) lineEnd() string { return cmp.Or(r.cutter.LineEnd, "\n") }

// drained reports whether the next record has to be waited for.
func (r *records) drained() bool { return len(r.ends) == 0 }

func (r *records) next() bool {
	for r.drained() {
		if r.stop != nil {
			if r.stop != io.EOF {
				r.err = r.stop
			}
			return false
		}
		r.fill()
	}
	r.text, r.start, r.ends = mem.String(r.buffer[r.start:r.ends[0]]), r.ends[0], r.ends[1:]
	r.from = r.to
	r.to.Offset += int64(len(r.text))
	r.to.Line += int64(strings.Count(r.text, r.cutter.LineEnd))
	if r.counted = r.countBlank || strings.TrimSpace(r.text) != "" || strings.Contains(r.text, r.cutter.Separator); r.counted {
		r.number++
	}
	return true
}

// skip passes the records up to a number, and reports whether they are all there.
func (r *records) skip(number int64) bool {
	for r.number < number {
		if !r.next() {
			return false
		}
	}
	return true
}

func (r *records) fill() {
	r.buffer, r.start = r.buffer[:copy(r.buffer, r.buffer[r.start:])], 0
	held := len(r.buffer)
	if held > plugin.MaxRecord {
		r.stop = &format.TooLongError{Line: r.to.Line + 1}
		return
	}
	r.buffer = slices.Grow(r.buffer, max(held, readSize))
	// A long record is cut again only once it has grown by half.
	for r.stop == nil && (len(r.buffer) == held || held > readSize && len(r.buffer) < held+held/2) {
		var n int
		n, r.stop = r.r.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		r.buffer = r.buffer[:len(r.buffer)+n]
	}
	text, final := mem.String(r.buffer), r.stop == io.EOF
	if r.cutter.LineEnd == "" {
		if !final && !strings.ContainsAny(strings.TrimRight(text, "\r"), "\r\n") {
			return
		}
		r.cutter.LineEnd = csv.LineEnd(text)
	}
	r.ends = r.cutter.Cut(nil, text, final)
}
