package mapping

import (
	"errors"

	"datastash/event"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

// KindIndex is the role in the plugin registry.
const KindIndex plugin.Kind = "batch index"

// Index is a type of loop over the values of a placeholder. It compiles a query
// whose value is an array of them, or null for no values.
// prefixes are described at ListCompiler.
type Index func(extractor role.Extractor, path role.Path, prefixes []role.Path) (role.Query, error)

// ListCompiler is an extractor whose for_list positions depend on how they are used.
type ListCompiler interface {
	// CompileList compiles a query for an array of positions. Each of prefixes is
	// another path, up to the index's placeholder. The query's args are the values
	// of the placeholders of path, and then of each prefix.
	CompileList(path role.Path, prefixes []role.Path) (role.Query, error)
}

func init() {
	register := func(name, summary string, index Index) {
		plugin.Register(KindIndex, plugin.Doc{Name: name, Summary: summary}, func(*plugin.Env, struct{}) (Index, error) { return index, nil })
	}
	register("for_list", "Gives the positions in a list.", forList)
	register("for_object", "Gives the keys of an object.", over(keys))
	register("from_list", "Gives the distinct members of a list.", over(members))
}

func forList(extractor role.Extractor, path role.Path, prefixes []role.Path) (role.Query, error) {
	switch e := extractor.(type) {
	case ListCompiler:
		return e.CompileList(path, prefixes)
	case role.Counter:
		query, err := e.CompilePositions(path)
		if query == nil {
			return nil, err
		}
		return func(doc *role.Document, args []event.Value) (event.Value, error) {
			return query(doc, args[:len(path)-1])
		}, err
	}
	return over(positions)(extractor, path, nil)
}

// over makes an index of a function of what the path finds.
func over(values func(b *event.Batch, found event.Value) ([]event.Value, error)) Index {
	return func(extractor role.Extractor, path role.Path, _ []role.Path) (role.Query, error) {
		find, err := extractor.Compile(path)
		if find == nil {
			return nil, err
		}
		return func(doc *role.Document, args []event.Value) (event.Value, error) {
			found, err := find(doc, args[:len(path)-1])
			if err != nil {
				return event.Null(), err
			}
			all, err := values(&doc.Batch, found)
			return event.Array(all), err
		}, err
	}
}

func positions(b *event.Batch, found event.Value) ([]event.Value, error) {
	return NewPositionRange(b, 0, len(found.Array())+len(found.Fields())).Array(), nil
}

// NewPositionRange returns an array of count positions, from first on.
func NewPositionRange(b *event.Batch, first, count int) event.Value {
	positions := b.Values(count)
	for i := range count {
		positions = append(positions, event.Int(int64(first+i)))
	}
	return event.Array(positions)
}

func keys(b *event.Batch, found event.Value) ([]event.Value, error) {
	all := b.Values(len(found.Fields()))
	for _, f := range found.Fields() {
		all = append(all, event.String(f.Key.String()))
	}
	return all, nil
}

// ErrNested is from_list's complaint about a member that cannot stand in a path.
var ErrNested = errors.New("from_list met a list or an object among its values; use for_list to walk them")

func members(b *event.Batch, found event.Value) ([]event.Value, error) {
	if found.Kind() == event.KindObject {
		return keys(b, found)
	}
	all, seen := b.Values(len(found.Array())), map[string]bool{}
	for _, v := range found.Array() {
		if v.Kind() == event.KindArray || v.Kind() == event.KindObject {
			return nil, ErrNested
		}
		// Values that read the same in a path are repeats.
		if text := pycompat.StrIn(b, v); !seen[text] && !v.IsNull() {
			seen[text] = true
			all = append(all, v)
		}
	}
	return all, nil
}
