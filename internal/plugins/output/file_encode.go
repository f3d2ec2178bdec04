package output

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"datastash/event"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// A row's route is its file's path, this separator, and the header that the
// file gets if it turns out to be new.
const fileRouteSeparator = "\x00"

// fileEncoder is one worker's half of a file or csv output.
type fileEncoder struct {
	output *fileOutput
	format rowFormat
	fit    headerFit
	routes map[string]string // of this chunk and header, by the filled-in template
	filled []byte

	order  []int
	rows   []plugin.Row
	sealed bytes.Buffer
	zip    *gzip.Writer
}

func (f *fileEncoder) Encode(c *plugin.Chunk, e *event.Event) error {
	anew := f.fit.changed(e) || len(c.Rows) == 0
	if anew {
		clear(f.routes)
	}
	if anew || !f.output.Path.Static() {
		c.Route = f.route(e)
	}
	c.Data = f.format.encode(c.Data, e)
	return nil
}

func (f *fileEncoder) route(e *event.Event) string {
	f.filled = f.output.Path.Append(f.filled[:0], e)
	route, known := f.routes[string(f.filled)]
	if !known {
		filled := string(f.filled)
		route = f.output.paths.resolve(filled) + fileRouteSeparator + f.header(e)
		f.routes[filled] = route
	}
	return route
}

func (f *fileEncoder) header(first *event.Event) string {
	if f.format.header == nil {
		return ""
	}
	f.sealed.Reset()
	f.pack(func(add func([]byte)) { add(f.format.header(nil, first)) })
	return f.sealed.String()
}

// Seal brings each file's rows together, in their order, so that a file takes
// one write, and one gzip member, for each chunk. Only the End of a file's last
// row means anything afterwards.
func (f *fileEncoder) Seal(c *plugin.Chunk) {
	o := f.output
	if len(f.routes) <= 1 && !o.Gzip && !o.overwrites() {
		return
	}
	f.groupRows(c)
	f.sealed.Reset()
	for first, end := range o.runs(f.rows) {
		kept := f.order[first:end]
		if path := fileRoutePath(f.rows[first].Route); o.overwrites() && path != o.paths.failure && !o.isMissing(path) {
			kept = kept[len(kept)-1:]
		}
		f.pack(func(add func([]byte)) {
			for _, row := range kept {
				add(c.Bytes(row, row+1))
			}
		})
		for i := first; i < end; i++ {
			f.rows[i].End = f.sealed.Len()
		}
	}
	c.Data = append(c.Data[:0], f.sealed.Bytes()...)
	copy(c.Rows, f.rows)
}

// groupRows sorts the rows by file into f.rows, and their old places into f.order.
func (f *fileEncoder) groupRows(c *plugin.Chunk) {
	f.order, f.rows = f.order[:0], f.rows[:0]
	for i := range c.Rows {
		f.order = append(f.order, i)
	}
	if len(f.routes) > 1 {
		byPath := map[string][]int{}
		for i := range c.Rows {
			path := fileRoutePath(c.Rows[i].Route)
			byPath[path] = append(byPath[path], i)
		}
		f.order = f.order[:0]
		for _, path := range slices.Sorted(maps.Keys(byPath)) {
			f.order = append(f.order, byPath[path]...)
		}
	}
	for _, i := range f.order {
		f.rows = append(f.rows, c.Rows[i])
	}
}

// pack appends all that fill adds to f.sealed, as one gzip member if that is
// asked for. Writing to memory cannot fail.
func (f *fileEncoder) pack(fill func(add func([]byte))) {
	if !f.output.Gzip {
		fill(func(data []byte) { f.sealed.Write(data) })
		return
	}
	if f.zip == nil {
		f.zip = gzip.NewWriter(nil)
	}
	f.zip.Reset(&f.sealed)
	f.zip.Extra = []byte(state.GzipExtra)
	fill(func(data []byte) { _, _ = f.zip.Write(data) })
	_ = f.zip.Close()
}

func fileRoutePath(route string) string {
	path, _, _ := strings.Cut(route, fileRouteSeparator)
	return path
}
