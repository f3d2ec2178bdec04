package extractor

import (
	"errors"
	"slices"
	"strings"

	"datastash/internal/command/batch/mapping"

	"datastash/event"
	"datastash/internal/transform/jsonpath"
	"datastash/plugin/role"
)

var errNotList = errors.New("the value is not a list, so its position selects nothing")

// CompileList implements mapping.ListCompiler. Positions count from 0.
func (e treeExtractor) CompileList(path role.Path, prefixes []role.Path) (role.Query, error) {
	list := &jsonList{choose: strategy(e.strategy), takesAll: e.strategy == "take_all"}
	for _, target := range findSubscriptTargets(path, prefixes, locateJSONTarget) {
		if len(target.path) == 1 && target.path[0] == "" {
			target.path = role.Path{"$"}
		}
		query, err := treeExtractor{e.format, "take_all"}.Compile(target.path)
		if err == nil {
			list.targets = append(list.targets, target.bind(query))
		}
	}
	query, err := e.compile(path, func(compiled *jsonpath.Path) jsonResult {
		compiled.TrackParents()
		return func(doc *role.Document, matches []jsonpath.Match) (event.Value, error) {
			return list.findPositions(doc, matches, compiled.IsSingular())
		}
	})
	if err != nil {
		return nil, err
	}
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		list.args = args
		return query(doc, args[:len(path)-1])
	}, nil
}

func locateJSONTarget(prefix string) (start, end int, found bool) {
	target, found := strings.CutSuffix(strings.TrimRight(prefix, " "), "[")
	return 0, len(strings.TrimSuffix(target, ".")), found
}

// jsonList evaluates one for_list index for one worker.
type jsonList struct {
	choose   choose
	takesAll bool
	targets  []role.Query
	args     []event.Value
}

func (l *jsonList) findPositions(doc *role.Document, matches []jsonpath.Match, isSingular bool) (event.Value, error) {
	b := &doc.Batch
	if len(matches) == 0 {
		return event.Null(), nil
	}
	chosen := l.choose(b, len(matches), func(i int) event.Value { return matches[i].Value })
	count := len(chosen.Array())
	if l.takesAll || isSingular && chosen.Kind() == event.KindArray {
		return mapping.NewPositionRange(b, 0, count), nil
	}
	var targets []event.Value
	for _, query := range l.targets {
		values, _ := query(doc, l.args) // the path that holds the target reports its errors
		targets = append(targets, values.Array()...)
	}
	if slices.ContainsFunc(targets, func(target event.Value) bool { return jsonpath.IsSameArray(target, chosen) }) {
		return mapping.NewPositionRange(b, 0, count), nil
	}
	if len(targets) > 0 && !isSingular {
		indexes := jsonpath.FindElementIndexes(targets[0], matches)
		if indexes != nil {
			return newPositions(b, 0, indexes), nil
		}
	}
	if len(matches) > 1 {
		count = len(matches)
	} else if chosen.Object() != nil {
		count = len(chosen.Object().Fields)
	}
	if len(targets) > 0 && !slices.ContainsFunc(targets, func(target event.Value) bool { return isListOrEmpty(b, target) }) {
		return mapping.NewPositionRange(b, 0, count), errNotList
	}
	return mapping.NewPositionRange(b, 0, count), nil
}

// isListOrEmpty reports whether positions reach v's data, if it has any. An object whose keys count from 0 is a list.
func isListOrEmpty(b *event.Batch, v event.Value) bool {
	if v.Object() != nil {
		return len(v.Object().Fields) == 0 || v.Object().Lookup(b.Key("0")) != nil
	}
	return v.Kind() == event.KindArray || v.IsNull() || event.Equal(v, event.String(""))
}
