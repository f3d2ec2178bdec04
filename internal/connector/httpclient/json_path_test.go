package httpclient

import (
	"testing"

	"datastash/event"
)

func FuzzJSONPath(f *testing.F) {
	document, _ := new(event.Batch).ParseJSON(`{"@odata.next":"u","a":{"b":[{"id":1},{"id":2}]},"a.b":{"c":3}}`)
	expected := map[string]string{"@odata.next": `"u"`, "$.a.b[0].id": "1", ".a.b[-1].id": "2", "a.b.c": "3", "a.b[2]": "null", "a.b[-3]": "null", "a.bc": "null"}
	for text := range expected {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParseJSONPath(text)
		value, found := path.Find(document)
		if actual := string(value.AppendJSON(nil)); expected[text] != "" && (err != nil || actual != expected[text]) || found == value.IsNull() {
			t.Errorf("%q gave %s, %v, %v", text, actual, found, err)
		}
	})
}
