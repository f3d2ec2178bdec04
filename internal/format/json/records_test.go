package json

import (
	stdjson "encoding/json"
	"strings"
	"testing"

	"datastash/internal/format"
)

func TestFindRecords(t *testing.T) {
	for _, test := range []struct{ body, path, expected string }{
		{`[{"a":1}]`, "", "."},
		{`{"id":1,"tags":["a"],"none":[]}`, "", "."},
		{`{"errors":[],"data":{"orders":[{"a":[{}]}]}}`, "", "data.orders"},
		{`{"results":[],"next":null}`, "", "results"},
		{`{"a":[{}],"b":[{}]}`, "$.b[*]", "b"},
		{`{"a":[{}],"b":[{}]}`, "", "several arrays"},
		{`{"a":[{}]}`, "b", `no key "b"`},
		{`{"a":[{}]`, "", "cut short"},
	} {
		path, err := FindRecords(test.body, test.path)
		if err == nil && path != test.expected || err != nil && !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%s with %q gave %q and %v, expected %q", test.body, test.path, path, err, test.expected)
		}
	}
}

// Padding puts each byte of the document at the end of a window once.
func TestDocumentSpansWindows(t *testing.T) {
	const windowSize, rows = 128 << 10, `{"a":"\"]\\"}, {"a":[1]}`
	document := `{"k\u0065y":12345,"r":[` + rows + `],"z":"x"}`
	for size := range len(document) {
		r := &reader{Records: "r"}
		if content := format.ExtractSample(strings.Repeat(" ", windowSize-size)+document, r.extractRows); content != rows+"," || r.skipped.Load() == nil {
			t.Fatalf("a window that ends after %d bytes gave %q", size, content)
		}
	}
}

// The walker gives as many rows as encoding/json finds in the array.
func FuzzRecords(f *testing.F) {
	f.Add(`{"x":{"q":[1]},"r":[{"a":"]\""},{"b":{"c":[]}}],"y":null}`)
	f.Fuzz(func(t *testing.T, document string) {
		r := &reader{Records: "r", Flattening: new(format.Flattening)}
		content := format.ExtractSample(document, r.extractRows)
		actual := format.DecodeSample(r, content, true)
		var members map[string]stdjson.RawMessage
		var expected []map[string]stdjson.RawMessage
		isValid := stdjson.Unmarshal([]byte(document), &members) == nil && stdjson.Unmarshal(members["r"], &expected) == nil
		isComparable := format.CheckText(document) == nil && strings.Count(document, `"r"`) == 1 && !strings.Contains(document, `\u`) && !strings.Contains(string(members["r"]), "null")
		if isValid && isComparable && len(document) < 1000 && len(actual) != len(expected) {
			t.Errorf("got %d rows, expected %d", len(actual), len(expected))
		}
	})
}
