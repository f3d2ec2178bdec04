package mapping

import (
	"errors"
	"fmt"
	"slices"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/transform/pycompat"
	"datastash/plugin/role"
)

// Rows collects cells, row after row, in memory of its own.
type Rows struct {
	Cells []event.Value
	text  mem.Arena
}

// Reset ends the life of the cells.
func (r *Rows) Reset() {
	r.Cells = r.Cells[:0]
	r.text.Reset()
}

// Expander applies a Map on one worker.
type Expander struct {
	nests  []nest
	row    []event.Value
	values []event.Value // the current value of each index

	doc  *role.Document
	rows *Rows
	// fresh is how many of the outermost levels have their columns in row.
	fresh  int
	faults map[string]bool // those already recorded for the document
}

// nest is a compiled branch. levels[n] holds the columns that depend on the
// first n indexes, so each is extracted only when one of those changes.
type nest struct {
	indexes []query
	levels  [][]query
}

type query struct {
	*Lookup
	run    role.Query
	fields []pycompat.Field
	loops  []int // the index behind each placeholder
	args   []event.Value
	cell   int
}

// Expander compiles the map's paths.
func (m *Map) Expander() *Expander {
	e := &Expander{row: make([]event.Value, len(m.Columns)), faults: map[string]bool{}}
	for _, b := range m.branches {
		n := nest{levels: make([][]query, len(b.indexes)+1)}
		for depth, l := range b.indexes {
			n.indexes = append(n.indexes, b.compile(l, b.findPrefixes(depth)...))
		}
		for _, l := range b.columns {
			q := b.compile(l)
			q.cell = slices.Index(m.Columns, l)
			level := slices.Max(append(q.loops, -1)) + 1
			n.levels[level] = append(n.levels[level], q)
		}
		e.nests = append(e.nests, n)
		e.values = append(e.values, make([]event.Value, len(b.indexes))...)
	}
	return e
}

func (b branch) compile(l *Lookup, prefixes ...pycompat.Template) query {
	q := query{Lookup: l, fields: slices.Clone(l.Path.Fields)}
	var paths []role.Path
	for _, prefix := range prefixes {
		paths = append(paths, prefix.Text)
		q.fields = append(q.fields, prefix.Fields...)
	}
	q.args = make([]event.Value, len(q.fields))
	q.run, _ = l.Compile(paths...) // its error was reported at load
	for _, field := range q.fields {
		q.loops = append(q.loops, b.indexes.index(field.Name))
	}
	return q
}

// findPrefixes returns the paths that use the index at depth, each cut before that
// placeholder. It skips those that first need the value of an inner index.
func (b branch) findPrefixes(depth int) (prefixes []pycompat.Template) {
	for _, l := range slices.Concat(b.indexes[depth+1:], b.columns) {
		end := slices.IndexFunc(l.Path.Fields, func(f pycompat.Field) bool { return b.indexes.index(f.Name) >= depth })
		if end >= 0 && l.Path.Fields[end].Name == b.indexes[depth].Name {
			prefixes = append(prefixes, pycompat.Template{Text: l.Path.Text[:end+1], Fields: l.Path.Fields[:end]})
		}
	}
	return prefixes
}

// Expand adds a document's rows, less those that are all NULL. What cannot be
// extracted or cast goes to the document's faults.
func (e *Expander) Expand(doc *role.Document, rows *Rows) error {
	e.doc, e.rows = doc, rows
	clear(e.faults)
	for i := range e.nests {
		clear(e.row)
		e.fresh = 0
		if err := e.loop(&e.nests[i], 0); err != nil {
			return err
		}
	}
	return nil
}

func (e *Expander) loop(n *nest, depth int) error {
	if depth == len(n.indexes) {
		e.emit(n)
		return nil
	}
	q := &n.indexes[depth]
	values, err := e.evaluate(q)
	if errors.Is(err, ErrNested) {
		return fmt.Errorf("index %s: %w", q.Name, err)
	} else if err != nil {
		e.fault("index", q, event.Null(), err)
	}
	for _, v := range values.Array() {
		e.values[depth], e.fresh = v, min(e.fresh, depth+1)
		if err := e.loop(n, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (e *Expander) emit(n *nest) {
	for ; e.fresh < len(n.levels); e.fresh++ {
		for i := range n.levels[e.fresh] {
			q := &n.levels[e.fresh][i]
			v, err := e.evaluate(q)
			if err != nil {
				e.fault("column", q, v, err)
				v = event.Null()
			} else if text, ok := v.Str(); ok {
				v = event.String(e.rows.text.Copy(text))
			}
			e.row[q.cell] = v
		}
	}
	if slices.ContainsFunc(e.row, func(v event.Value) bool { return !v.IsNull() }) {
		e.rows.Cells = append(e.rows.Cells, e.row...)
	}
}

func (e *Expander) evaluate(q *query) (event.Value, error) {
	for i, loop := range q.loops {
		v, field := e.values[loop], q.fields[i]
		if !field.Plain() || v.Kind() != event.KindInt && v.Kind() != event.KindString {
			text, err := field.Format(v)
			if err != nil {
				return event.Null(), err
			}
			v = event.String(text)
		}
		q.args[i] = v
	}
	return q.run(e.doc, q.args)
}

// fault records a failure once, though several branches may meet it.
func (e *Expander) fault(kind string, q *query, found event.Value, err error) {
	if errors.Is(err, role.ErrUnreadable) {
		return
	}
	reason := fmt.Sprintf("%s %s at %s: %v", kind, q.Name, role.Path(q.Path.Text).Fill(q.args[:len(q.Path.Fields)]), err)
	if !e.faults[reason] {
		e.faults[reason] = true
		fault := role.Fault{Reason: reason, Raw: string(pycompat.AppendStr(nil, found))}
		if cell, isText := found.Str(); isText && e.doc.Cells != nil {
			fault.LinesBefore = e.doc.Cells.CountLinesBefore(cell)
		}
		e.doc.Faults = append(e.doc.Faults, fault)
	}
}
