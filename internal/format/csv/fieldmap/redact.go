package fieldmap

import (
	"slices"

	"datastash/event"
	"datastash/internal/format/csv"
)

// redact is Parser.Redact: it empties the cells of the hidden columns, and keeps all other bytes.
func (f *Filter) redact(b *event.Batch, raw string, hidden []*event.Path) (string, bool) {
	layout := f.layout
	if layout == nil {
		layout = f.eventLayout
	}
	record := csv.Trim(raw)
	cells, err := f.layout.splitRecord(&f.splitter, record)
	if err != nil || layout == nil {
		return "", false
	}
	out, copied := b.Buffer(len(raw)), 0
	for i, cell := range cells {
		path := f.columnAt(layout, i).path
		if path == nil || !slices.ContainsFunc(hidden, func(p *event.Path) bool { return p.Contains(path) || path.Contains(p) }) {
			continue
		}
		out = append(out, raw[copied:cell.Start]...)
		copied = len(record)
		if i+1 < len(cells) {
			copied = int(cells[i+1].Start) - len(f.splitter.Separator)
		}
	}
	return b.Keep(append(out, raw[copied:]...)), true
}
