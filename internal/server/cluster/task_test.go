package cluster

import (
	"bytes"
	"testing"

	"github.com/klauspost/compress/snappy"
)

// A shard that is accepted has all that a worker relies on, and is stored again without change.
func FuzzDecodeTask(f *testing.F) {
	for _, seed := range []string{
		`{"version":1,"shard":2,"job":{"parts":[{"source":"/a.csv","format":"csv","table":{},"to":9}],"columns":[{"type":{"kind":"date"}}]}}`,
		`{"version":1,"job":{"parts":[{"format":"jsonl","spelled":{"0":1}}],"destination":{"to":"a.db"}}}`,
		`{"version":1,"job":{"parts":[{"format":"csv"}]}}`, `{"version":1,"job":{"parts":[null]}}`,
		`{"version":1,"shard":-1,"job":{"parts":[{}]}}`, `{"version":2}`, `null`, "\xff\xff\xff\xff\x0f",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, message := range [][]byte{data, snappy.Encode(nil, data)} {
			got, err := decodeTask(message)
			if err != nil {
				continue
			}
			if got.Version != version || got.Shard < 0 || len(got.Job.Parts) == 0 {
				t.Fatalf("%q was accepted", data)
			}
			for _, p := range got.Job.Parts {
				if p.Reader.Describe() == nil {
					t.Fatalf("%q was accepted with no table", data)
				}
			}
			stored, err := got.encode()
			if err != nil {
				t.Fatalf("%q cannot be stored: %v", data, err)
			}
			again, err := decodeTask(stored)
			if restored, _ := again.encode(); err != nil || !bytes.Equal(restored, stored) {
				t.Fatalf("%q changes when it is stored: %v", data, err)
			}
		}
	})
}
