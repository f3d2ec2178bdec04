package ingest

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"datastash/event"
)

// Whatever Into accepts has as many rows as encoding/json finds objects.
func FuzzInto(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, "[{},\n{\"a\":[{}]}]", "{}\r\n\n[{},{}]\n", "{}{}", "{}\n\u00a0\n{}", "\n\n{\n", "[1]", "\uFEFF{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := 0
		_, rows, err := Into("t")(new(event.Batch), []byte(text))
		if err != nil || rows(func([]event.Field) { got++ }) != nil {
			return
		}
		want := 0
		for decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))); ; {
			var value json.RawMessage
			if err := decoder.Decode(&value); err == io.EOF {
				break
			} else if err != nil {
				t.Fatalf("%q was accepted: %v", text, err)
			}
			items := []json.RawMessage{value}
			json.Unmarshal(value, &items) // which leaves an object alone
			want += len(items)
		}
		if got != want {
			t.Errorf("%q has %d rows, not %d", text, want, got)
		}
	})
}
