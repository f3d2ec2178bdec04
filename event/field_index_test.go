package event

import (
	"fmt"
	"strings"
	"testing"
)

// formatWideObject returns the keys first to last-1, each with value, at the top level and in @metadata.
func formatWideObject(first, last, value int) string {
	var members []string
	for i := first; i < last; i++ {
		members = append(members, fmt.Sprintf(`"k%d":%d`, i, value))
	}
	return fmt.Sprintf(`{%s,"@metadata":{%[1]s}}`, strings.Join(members, ","))
}

func absorbAll(t testing.TB, b *Batch, texts ...string) *Event {
	e := b.NewEvent()
	for _, text := range texts {
		v, err := b.ParseJSON(text)
		if err != nil {
			t.Fatal(err)
		}
		e.Absorb(v.Object())
	}
	return e
}

func TestAbsorbMergesWideObjects(t *testing.T) {
	e := absorbAll(t, new(Batch), formatWideObject(0, 400, 0), formatWideObject(200, 600, 1))
	for _, object := range []*Object{&e.Object, e.Metadata()} {
		if len(object.Fields) != 600 {
			t.Fatalf("got %d fields, expected 600", len(object.Fields))
		}
		for i, f := range object.Fields {
			if f.Key.String() != fmt.Sprint("k", i) || f.Value.Int() != int64(min(i/200, 1)) {
				t.Fatalf("field %d is %s: %s", i, f.Key, f.Value)
			}
		}
	}
}

func BenchmarkAbsorbWideObjects(b *testing.B) {
	for _, keyCount := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(keyCount), func(b *testing.B) {
			text := formatWideObject(0, keyCount, 0)
			var batch Batch
			for b.Loop() {
				batch.Reset()
				absorbAll(b, &batch, text, text)
			}
		})
	}
}
