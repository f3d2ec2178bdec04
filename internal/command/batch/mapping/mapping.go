// Package mapping turns documents into rows, as an input's map says.
//
// A map is a tree of indexes and columns. It is flattened into branches, each
// a nest of loops that gives one row for each combination of index values.
package mapping

import (
	"slices"

	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
	"datastash/internal/transform/pycompat"
	"datastash/plugin/role"
)

// Lookup is an index or a column.
type Lookup struct {
	Name string
	Path pycompat.Template
	// Span is where the path is written.
	Span diag.Span
	// Compile makes the query for one worker, as role.Extractor does. An index
	// also takes the prefixes of ListCompiler.
	Compile func(prefixes ...role.Path) (role.Query, error)
}

// Lookups is all the indexes or all the columns of a job.
type Lookups []*Lookup

// Names returns the name of each.
func (all Lookups) Names() []string {
	names := make([]string, len(all))
	for i, l := range all {
		names[i] = l.Name
	}
	return names
}

func (all Lookups) index(name string) int {
	return slices.IndexFunc(all, func(l *Lookup) bool { return l.Name == name })
}

// Map says which rows an input gives.
type Map struct {
	// Columns are those that any branch fills, in the order of a row's cells.
	Columns  Lookups
	branches []branch
}

// Lookups returns the indexes and columns that the map uses.
func (m *Map) Lookups() Lookups {
	all := m.Columns
	for _, b := range m.branches {
		all = joined(all, b.indexes)
	}
	return all
}

// branch holds indexes from the outermost in, and the columns under them.
type branch struct{ indexes, columns Lookups }

const maxBranches = 4096

// Reader reads the entries of the maps section.
type Reader struct {
	Indexes, Columns Lookups
	Problems         *diag.List
}

// Read flattens one map.
func (r Reader) Read(v logstash.Value) *Map {
	m := &Map{branches: r.list(v)}
	for i := range m.branches {
		r.resolve(&m.branches[i])
	}
	for _, column := range r.Columns {
		if slices.ContainsFunc(m.branches, func(b branch) bool { return slices.Contains(b.columns, column) }) {
			m.Columns = append(m.Columns, column)
		}
	}
	return m
}

// list crosses its items. The earlier item's branches vary slowest.
func (r Reader) list(v logstash.Value) []branch {
	branches := []branch{{}}
	for _, item := range yaml.Items(v) {
		alternatives := r.item(item)
		if len(branches)*len(alternatives) > maxBranches {
			r.Problems.Add(diag.Errorf(item.Span, "the map has more than %d branches", maxBranches))
			break
		} else if len(alternatives) == 0 {
			continue
		}
		var crossed []branch
		for _, a := range branches {
			for _, b := range alternatives {
				crossed = append(crossed, branch{joined(a.indexes, b.indexes), joined(a.columns, b.columns)})
			}
		}
		branches = crossed
	}
	return branches
}

func joined(a, b Lookups) Lookups {
	return append(slices.Clone(a), slices.DeleteFunc(slices.Clone(b), func(l *Lookup) bool { return slices.Contains(a, l) })...)
}

// item is a column, or a mapping with a branch for each index.
func (r Reader) item(v logstash.Value) (branches []branch) {
	switch v.Kind {
	case logstash.Array:
		return r.list(v)
	case logstash.Hash:
		for _, e := range v.Entries {
			i := r.Indexes.index(e.Name)
			if i < 0 {
				r.Problems.Add(diag.Warnf(e.Span, "there is no index %q, so it and all under it are ignored", e.Name).Suggest(e.Name, r.Indexes.Names()))
				continue
			}
			for _, inner := range r.list(e.Value) {
				branches = append(branches, branch{joined(r.Indexes[i:i+1], inner.indexes), inner.columns})
			}
		}
		return branches
	}
	if i := r.Columns.index(v.Text); i >= 0 {
		return []branch{{columns: r.Columns[i : i+1]}}
	}
	r.Problems.Add(diag.Warnf(v.Span, "there is no column %q, so it is ignored", v.Text).Suggest(v.Text, r.Columns.Names()))
	return nil
}

// resolve checks the placeholders, and drops the columns that can only be NULL.
func (r Reader) resolve(b *branch) {
	for i, index := range b.indexes {
		if name, found := unbound(index, b.indexes[:i]); found {
			r.Problems.Add(diag.Errorf(index.Span, "{%s} is not an index around %s in the map", name, index.Name).Suggest(name, b.indexes[:i].Names()))
		}
	}
	b.columns = slices.DeleteFunc(slices.Clone(b.columns), func(column *Lookup) bool {
		name, found := unbound(column, b.indexes)
		if found {
			r.Problems.Add(diag.Warnf(column.Span, "{%s} is not an index around %s in the map, so the column is NULL there", name, column.Name).
				Suggest(name, b.indexes.Names()))
		}
		return found
	})
}

// unbound returns a placeholder that is none of the indexes.
func unbound(l *Lookup, indexes Lookups) (string, bool) {
	for _, name := range l.Path.Names() {
		if indexes.index(name) < 0 {
			return name, true
		}
	}
	return "", false
}
