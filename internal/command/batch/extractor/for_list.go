package extractor

import (
	"strings"

	"datastash/event"
	"datastash/internal/transform/placeholder"
	"datastash/plugin/role"
)

// subscriptTarget is the expression to which another path applies a for_list
// index: /r/o in /r/o[{i}]/id. It shows whether the index's own path names a list
// or the list's elements, which one match cannot show.
type subscriptTarget struct {
	path role.Path
	// firstArg is the index of its first placeholder's value in the query's args.
	firstArg int
}

// findSubscriptTargets returns the targets of prefixes, which are those of
// mapping.ListCompiler. locate returns the bounds of a target in a prefix's text.
func findSubscriptTargets(path role.Path, prefixes []role.Path, locate func(prefix string) (start, end int, found bool)) (targets []subscriptTarget) {
	argCount := len(path) - 1
	seen := map[string]bool{}
	for _, prefix := range prefixes {
		text := strings.Join(prefix, placeholder.Mark)
		start, end, found := locate(text)
		// A NUL in the path itself would count as a placeholder.
		if found && !seen[text[start:end]] && strings.Count(text, placeholder.Mark) == len(prefix)-1 {
			target := subscriptTarget{strings.Split(text[start:end], placeholder.Mark), argCount + strings.Count(text[:start], placeholder.Mark)}
			seen[text[start:end]] = len(target.path) == 1
			targets = append(targets, target)
		}
		argCount += len(prefix) - 1
	}
	return targets
}

// bind makes a query of the target's path take the args of the index's query.
func (t subscriptTarget) bind(query role.Query) role.Query {
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		return query(doc, args[t.firstArg:][:len(t.path)-1])
	}
}

// newPositions returns first plus each of indexes.
func newPositions(b *event.Batch, first int, indexes []int) event.Value {
	positions := b.Values(len(indexes))
	for _, index := range indexes {
		positions = append(positions, event.Int(int64(first+index)))
	}
	return event.Array(positions)
}
