package tableschema

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"datastash/internal/base/diag"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/schema"
)

// FuzzCheck holds that any schema that parses survives JSON, and then gives a cell the same verdict.
func FuzzCheck(f *testing.F) {
	f.Add(`{"fields": [{"name": "a", "type": "number", "groupChar": ".", "decimalChar": ",", "bareNumber": false, "constraints": {"minimum": 1e30}}]}`, "€1.234,5")
	f.Add(`{"fields": [{"name": "\ud83d\ude00", "type": "time", "format": "%H%z", "constraints": {"enum": ["10Z"]}}]}`, "10+01")
	f.Add("fields:\n- {name: a, type: list, itemType: datetime}\n- {name: b, type: string, constraints: {enum: [NO, 007]}}\n", "NO")
	f.Add(`{"fields": [{"name": "a", "type": "geojson"}, {"name": "b", "type": "object", "constraints": {"enum": [{"x": 1}]}}]}`, `{"x": 1.0}`)
	f.Fuzz(func(t *testing.T, descriptor, cell string) {
		parsed, err := Parse(&diag.File{Text: descriptor})
		if err != nil {
			_ = err.Error() // its spans must lie in the text
			return
		}
		var restored Schema
		data, err := json.Marshal(parsed)
		if err == nil {
			err = json.Unmarshal(data, &restored)
		}
		if err != nil {
			t.Fatal(err)
		}
		first, second := parsed.NewChecker(Source{}), restored.NewChecker(Source{})
		for i := range parsed.Fields {
			rule := first.CheckText(i, cell)
			if other := second.CheckText(i, cell); other != rule {
				t.Fatalf("%q after JSON, and %q before", other, rule)
			}
			if rule != "" {
				first.Describe(i, rule, true)
			} else if text := first.GetValue(i).AppendJSON(nil); !json.Valid(text) {
				t.Fatalf("the value %s is not JSON", text)
			}
		}
	})
}

func TestFastPathsAgreeWithCheckText(t *testing.T) {
	parsed, err := Parse(&diag.File{Text: `fields:
- {name: a, type: string, constraints: {pattern: '^[^a-]\d{2}.$'}}
- {name: b, type: string, constraints: {pattern: '\.a{2}?1'}}
- {name: c, type: string, constraints: {enum: [a1a, a0a, "1"]}}
- {name: d, type: integer, constraints: {exclusiveMaximum: 101}}
- {name: e, type: number, constraints: {minimum: 0.11, maximum: 1e1}}
- {name: f, type: number, groupChar: ".", decimalChar: ","}
- {name: g, type: any, constraints: {required: true}}`})
	if err != nil {
		t.Fatal(err)
	}
	checker := parsed.NewChecker(Source{})
	random, symbols := rand.New(rand.NewPCG(1, 2)), []string{"0", "1", "1", ".", "a", "-", "\n", "é"}
	for range 20000 {
		text := ""
		for range random.IntN(5) {
			text += symbols[random.IntN(len(symbols))]
		}
		for index := range parsed.Fields {
			var actual Rule
			rows := []format.Row{{Cells: []csv.Cell{{Text: text}}}}
			checker.CheckColumn(index, rows, 0, []schema.Packed{schema.Pack(text, '.')}, func(_ *format.Row, _ int, rule Rule) { actual = rule })
			if expected := checker.CheckText(index, text); actual != expected {
				t.Fatalf("field %d, %q: %q, expected %q", index, text, actual, expected)
			}
		}
	}
}
