package extractor

import (
	"errors"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/transform/jsonpath"
	"datastash/plugin"
	"datastash/plugin/role"
)

type jsonStrategy struct {
	Strategy string `opt:"strategy" default:"take_first" enum:"take_first,take_last,take_first_not_null,take_last_not_null,take_all" doc:"Which of several matches to take."`
}

type jsonpathOptions struct {
	jsonStrategy
	charsetOption
}

func init() {
	role.RegisterExtractor(plugin.Doc{Name: "jsonpath", Summary: "Finds values in JSON."},
		func(_ *plugin.Env, o jsonpathOptions) (role.Extractor, error) {
			return treeExtractor{jsonFormat{o.Encoding}, o.Strategy}, nil
		})
}

// treeExtractor evaluates JSONPath on any format that gives a tree of values.
type treeExtractor struct {
	format   role.Format[jsonpath.Document]
	strategy string
}

// jsonResult makes a query's value of a path's matches.
type jsonResult func(doc *role.Document, matches []jsonpath.Match) (event.Value, error)

func (e treeExtractor) Compile(path role.Path) (role.Query, error) {
	var current []jsonpath.Match
	choose := strategy(e.strategy)
	getMatch := func(i int) event.Value { return current[i].Value }
	result := func(doc *role.Document, matches []jsonpath.Match) (event.Value, error) {
		current = matches
		return choose(&doc.Batch, len(matches), getMatch), nil
	}
	return e.compile(path, func(*jsonpath.Path) jsonResult { return result })
}

func (e treeExtractor) compile(path role.Path, newResult func(*jsonpath.Path) jsonResult) (role.Query, error) {
	bare := false
	compile := compiler(func(text string) (role.Query, error) {
		compiled, err := jsonpath.Compile(text)
		if err != nil {
			return nil, err
		}
		bare = bare || compiled.BareSlots
		return e.newQuery(compiled, newResult(compiled)), nil
	})
	query, err := compile.bound(path)
	if err != nil {
		return nil, err
	} else if !bare {
		return query, nil
	}
	// In a.{key}, the value is first taken for one name, then for a piece of path.
	pasted := compile.pasted(path)
	isPath := func(arg event.Value) bool { return strings.ContainsAny(arg.String(), ".[*$") }
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		v, err := query(doc, args)
		if err == nil && v.IsNull() && slices.ContainsFunc(args, isPath) {
			v, _ = pasted(doc, args) // if it is no path, it was a name that is missing
		}
		return v, err
	}, nil
}

func (e treeExtractor) newQuery(path *jsonpath.Path, result jsonResult) role.Query {
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		tree, err := role.Parsed(doc, e.format)
		if err != nil {
			return event.Null(), err
		}
		if reader, isTable := tree.Source.(*csvReader); isTable {
			doc.Cells = reader
		}
		matches, err := path.Find(tree, args)
		if err != nil {
			return event.Null(), err
		}
		return result(doc, matches)
	}
}

type jsonFormat struct{ charset payloadEncoding }

func (f jsonFormat) Parse(doc *role.Document, tree *jsonpath.Document) error {
	text, err := f.charset.decode(doc.Data)
	if tree.Reset(event.Null()); err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	root, err := doc.Batch.ParseJSON(text)
	if bad, ok := errors.AsType[*event.JSONError](err); ok {
		switch rest := text[bad.Offset:]; {
		case strings.HasPrefix(rest, "NaN"), strings.HasPrefix(rest, "Infinity"):
			root, err = doc.Batch.ParseJSON(withoutNonNumbers(text))
		case strings.HasPrefix(rest, "{") && strings.HasSuffix(strings.TrimSpace(text[:bad.Offset]), "}"):
			return errors.New(err.Error() + `; for JSON Lines, give the input chunk_endswith: "\n"`)
		}
	}
	tree.Reset(root)
	return err
}

// withoutNonNumbers rewrites the NaN and Infinity that Python writes and reads.
func withoutNonNumbers(text string) string {
	var out strings.Builder
	for i, quoted := 0, false; i < len(text); i++ {
		switch {
		case quoted && text[i] == '\\' && i+1 < len(text):
			out.WriteString(text[i : i+2])
			i++
		case !quoted && strings.HasPrefix(text[i:], "NaN"):
			out.WriteString("null")
			i += len("NaN") - 1
		case !quoted && strings.HasPrefix(text[i:], "Infinity"):
			out.WriteString("1e999999")
			i += len("Infinity") - 1
		default:
			quoted = quoted != (text[i] == '"')
			out.WriteByte(text[i])
		}
	}
	return out.String()
}
