package filter

import (
	"math/big"
	"testing"

	"datastash/event"
)

func FuzzWholeNumber(f *testing.F) {
	for _, s := range []string{"1e3", "-.5", "0.99999999999999999999", "9007199254740993.7", "-12.5E-1", "1.5e30", "0e999999999999", "+.05e2", "1e", "."} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, ok := wholeNumber(s)
		approximate, isFloat := event.ParseFloat(s)
		if _, isInt := event.ParseInt(s); ok != (isFloat || isInt) {
			t.Fatalf("%q: read is %v", s, ok)
		}
		want := new(big.Int)
		if exact := new(big.Rat); approximate != 0 && isFloat {
			exact.SetString(s)
			want.Quo(exact.Num(), exact.Denom())
		}
		if isFloat && got.String() != want.String() {
			t.Errorf("%q: got %s, want %s", s, got, want)
		}
	})
}
