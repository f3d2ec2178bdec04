package elasticsearch

import (
	"testing"

	"datastash/event"
)

func FuzzParseResults(f *testing.F) {
	f.Add([]byte(`{"errors":true,"items":[{"index":{"status":400,"error":{"type":"a","caused_by":{"reason":"b"}}}}]}`))
	f.Add([]byte(`{"errors":true,"items":[{"create":{"status":409,"error":"text"}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if results, _ := parseResults(body, 1); results != nil && (len(results) != 1 || results[0].String() == "") {
			t.Errorf("%s gave %v", body, results)
		}
	})
}

func FuzzIDOf(f *testing.F) {
	f.Add(`a","_index":"b,`)
	f.Fuzz(func(t *testing.T, id string) {
		member := string(event.AppendJSONString([]byte(idMember), id))
		if got := extractDocumentID([]byte(`{"index":{` + member + `,"_index":"x"}}`)); got != member {
			t.Errorf("got %s, want %s", got, member)
		}
	})
}
