package batch_test

import (
	"fmt"
	"testing"
)

// forListJob joins the values of v. The column outer makes surplus positions visible.
const forListJob = `
extractors: {e: {%s}}
inputs: {d: {type: const, data: [%q]}}
indexes: {i: {type: for_list, path: %q}, j: {type: for_list, path: %q}}
columns: {outer: {type: string, path: %q}, v: {type: string, path: %q}}
maps: {d: [outer, {i: [%s]}]}
selectors: {s: {type: sql, columns: [v], query: "select coalesce(group_concat(coalesce(v, 'NULL'), '|'), 'none') from d"}}
outputs: {o: {type: csv, path: out.csv}}
tasks: {r: {type: reader, inputs: [d]}, w: {type: writer, selector: s, outputs: [o]}}
`

type forListCase struct {
	name, document, indexPath, innerPath, columnPath, expected string
	status                                                     int
}

func runForListCases(t *testing.T, extractor, outerPath string, cases []forListCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			innerPath, innerMap := outerPath, "v"
			if c.innerPath != "" {
				innerPath, innerMap = c.innerPath, "{j: [v]}"
			}
			config := fmt.Sprintf(forListJob, extractor, c.document, c.indexPath, innerPath, outerPath, c.columnPath, innerMap)
			out, _ := runJob(t, config, "-n 1", c.status)
			same(t, out, "v "+c.expected)
		})
	}
}

func TestForListWithXPath(t *testing.T) {
	const (
		one   = `<r><o k="x"><id>a</id><n/></o></r>`
		three = `<r><o k="x"><id>a</id><n/></o><o k="y"><id>b</id><n/></o><o k="x"><id>c</id><n/></o></r>`
	)
	runForListCases(t, "type: xpath", "name(/*)", []forListCase{
		{name: "several elements", document: three, indexPath: "/r/o", columnPath: "/r/o[{i}]/id", expected: "a|b|c"},
		{name: "one element", document: one, indexPath: "/r/o", columnPath: "/r/o[{i}]/id", expected: "a"},
		{name: "no element", document: "<r/>", indexPath: "/r/o", columnPath: "/r/o[{i}]/id", expected: "none"},
		{name: "one element without children", document: `<r><o k="x"/></r>`, indexPath: "/r/o", columnPath: "/r/o[{i}]/@k", expected: "x"},
		{name: "different path in a function", document: one, indexPath: "//o", columnPath: `concat("[", o[position() = {i}]/id)`, expected: "[a"},
		{name: "grouped elements", document: one, indexPath: "//o", columnPath: "(//o)[{i}]/id", expected: "a"},
		{name: "grouped descendants", document: one, indexPath: "//o", columnPath: "(//o/id)[{i}]", expected: "a"},
		{name: "attribute", document: one, indexPath: "/r/o/@k", columnPath: "/r/o[{i}]/id", expected: "a"},
		{name: "predicate in the index", document: three, indexPath: `/r/o[@k="x"]`, columnPath: "/r/o[{i}]/id", expected: "a|c"},
		{name: "predicate in both", document: three, indexPath: `/r/o[@k="x"]`, columnPath: `/r/o[@k="x"][{i}]/id`, expected: "a|c"},
		{name: "position only", document: three, indexPath: "/r/o", columnPath: `"{i}"`, expected: "1|2|3"},
		{name: "container", document: three, indexPath: "/r", columnPath: "/r/o[{i}]/id", expected: "a|b|c"},
		{name: "empty container", document: "<r/>", indexPath: "/r", columnPath: "/r/o[{i}]/id", expected: "none"},
		{name: "first of several containers", document: "<r><l><o>a</o><o>b</o><o>c</o></l><l/></r>", indexPath: "//l", columnPath: "//l/o[{i}]", expected: "a|b|c"},
		{name: "nested", document: `<r><o><l k="a"/></o><o><l k="b"/><l k="c"/></o></r>`, indexPath: "/r/o", innerPath: "/r/o[{i}]/l", columnPath: "/r/o[{i}]/l[{j}]/@k", expected: "a|b|c"},
	})
}

func TestForListWithJSONPath(t *testing.T) {
	const (
		one   = `{"t":1,"o":[{"id":"a","n":1}]}`
		three = `{"t":1,"o":[{"id":"a","n":1},{"id":"b","n":2},{"id":"c","n":1}]}`
	)
	runForListCases(t, "type: jsonpath", "t", []forListCase{
		{name: "list", document: three, indexPath: "o", columnPath: "o[{i}].id", expected: "a|b|c"},
		{name: "several elements", document: three, indexPath: "o[*]", columnPath: "o[{i}].id", expected: "a|b|c"},
		{name: "one element", document: one, indexPath: "$.o[*]", columnPath: "o[{i}].id", expected: "a"},
		{name: "no element", document: `{"t":1,"o":[]}`, indexPath: "o[*]", columnPath: "o[{i}].id", expected: "none"},
		{name: "one member", document: one, indexPath: "o[*].id", columnPath: "o[{i}].id", expected: "a"},
		{name: "one element that is a list", document: `{"t":1,"o":[["a","b"]]}`, indexPath: "o[*]", columnPath: "o[{i}][0]", expected: "a"},
		{name: "equal scalars", document: `{"t":1,"o":["a","a","b"]}`, indexPath: "o[*]", columnPath: "o[{i}]", expected: "a|a|b"},
		{name: "filter", document: three, indexPath: "o[?(@.n == 1)]", columnPath: "o[{i}].id", expected: "a|c"},
		{name: "slice", document: three, indexPath: "o[1:]", columnPath: "o[{i}].id", expected: "b|c"},
		{name: "list among descendants", document: three, indexPath: "$..o", columnPath: "$..o[{i}].id", expected: "a|b|c"},
		{name: "top-level list", document: `["a","b"]`, indexPath: "$[*]", columnPath: "[{i}]", expected: "a|b"},
		{name: "nested", document: `{"t":1,"o":[{"l":["a"]},{"l":["b","c"]}]}`, indexPath: "o[*]", innerPath: "o[{i}].l[*]", columnPath: "o[{i}].l[{j}]", expected: "a|b|c"},
		{name: "object with positions as keys", document: `{"t":1,"o":{"0":"a","1":"b"}}`, indexPath: "o", columnPath: "o[{i}]", expected: "a|b"},
		{name: "object in place of a list", document: `{"t":1,"o":{"id":"a"}}`, indexPath: "o", columnPath: "o[{i}].id", expected: "NULL", status: 3},
	})
}
