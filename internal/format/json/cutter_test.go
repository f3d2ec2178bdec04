package json

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// The elements of an array are cut as the standard library finds them, wherever
// the text is divided.
func FuzzValueCutter(f *testing.F) {
	f.Add(`[{"a":"]\\"}, {"b":[1,{"c":"\""}]} ,3,"x"]`, 9)
	f.Fuzz(func(t *testing.T, text string, at int) {
		var items []json.RawMessage
		if json.Unmarshal([]byte(text), &items) != nil || len(items) == 0 {
			return
		}
		text = strings.TrimLeft(strings.TrimLeft(text, whitespace)[1:], whitespace)
		whole := valueCutter{}.Cut(nil, text, true)
		early := valueCutter{}.Cut(nil, text[:uint(at)%uint(len(text))], false)
		if len(whole) != len(items) || !slices.Equal(early, whole[:len(early)]) {
			t.Fatalf("%d elements were cut at %v, and in part at %v", len(items), whole, early)
		}
	})
}
