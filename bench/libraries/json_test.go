package libraries

import (
	"encoding/json/v2"
	"testing"

	"github.com/ohler55/ojg/jp"

	"datastash/event"
	"datastash/internal/transform/jsonpath"
)

func unmarshalJSON(b *testing.B, text []byte) (value any) {
	requireNoError(b, json.Unmarshal(text, &value))
	return value
}

func BenchmarkJSON(b *testing.B) {
	text := generateOrderJSON(20)
	data := []byte(text)
	var batch event.Batch
	parse := func() event.Value {
		batch.Reset()
		value, err := batch.ParseJSON(text)
		requireNoError(b, err)
		return value
	}
	requireEqual(b, unmarshalJSON(b, parse().AppendJSON(nil)), unmarshalJSON(b, data))
	compareCPUTime(b, func() { parse() }, func() { unmarshalJSON(b, data) })
}

func BenchmarkJSONPath(b *testing.B) {
	const expression = `$.items[?(@.price > 100)].sku`
	text := generateOrderJSON(200)
	var batch event.Batch
	ourRoot, err := batch.ParseJSON(text)
	requireNoError(b, err)
	ourPath, err := jsonpath.Compile(expression)
	requireNoError(b, err)
	libraryRoot := unmarshalJSON(b, []byte(text))
	libraryPath := jp.MustParseString(expression)

	var document jsonpath.Document
	var ourSKUs, librarySKUs []string
	compareResults(b, func() []string {
		document.Reset(ourRoot) // invalidates the path's cached results
		matches, err := ourPath.Find(&document, nil)
		requireNoError(b, err)
		ourSKUs = ourSKUs[:0]
		for _, match := range matches {
			sku, _ := match.Value.Str()
			ourSKUs = append(ourSKUs, sku)
		}
		return ourSKUs
	}, func() []string {
		librarySKUs = librarySKUs[:0]
		for _, match := range libraryPath.Get(libraryRoot) {
			librarySKUs = append(librarySKUs, match.(string))
		}
		return librarySKUs
	})
}
