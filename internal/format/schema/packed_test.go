package schema_test

import (
	"math/rand/v2"
	"testing"

	"datastash/internal/format/schema"
)

func TestAddPackedEqualsAdd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		format := &schema.Format{DecimalComma: random.IntN(2) == 0}
		var actual, expected schema.Stats
		for range 30 {
			text := make([]byte, 1+random.IntN(9))
			for i := range text {
				text[i] = "00123456789999.,"[random.IntN(16)]
			}
			if packed := schema.Pack(string(text), format.Point()); packed != 0 {
				actual.AddPacked(packed, string(text), format)
				expected.Add(string(text), format)
			}
			if actual != expected {
				t.Fatalf("after %q, the stats are %+v, expected %+v", text, actual, expected)
			}
		}
	}
}
