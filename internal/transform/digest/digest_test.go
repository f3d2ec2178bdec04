package digest

import (
	"encoding/hex"
	"testing"
)

func TestHexIsThatOfTheLibrary(t *testing.T) {
	var sum []byte
	for i := range 1100 {
		if got, want := string(AppendHex(nil, sum)), hex.EncodeToString(sum); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		sum = append(sum, byte(i+i/256))
	}
}
