package event

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// The vector code runs only where there is room, so a full buffer is its twin.
func TestPlainCopiesAgreeWithTheSlowWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "é", strings.Repeat("x", 15), strings.Repeat("y", 31), `"`, `\`, "\n", "\x00", ",", "=", "+", "-", "@", "\x7f"}
	text := func() (s string) {
		for range random.IntN(4) {
			s += pieces[random.IntN(1+random.IntN(len(pieces)))]
		}
		return s
	}
	for range 50_000 {
		var o Object
		var cells []Value
		var want []byte
		for range 1 + random.IntN(5) {
			key, v := text(), String(text())
			if random.IntN(8) == 0 {
				v = Int(7)
			}
			o.Append(KeyOf(key), v)
			cells, want = append(cells, v), v.AppendJSON(append(AppendJSONString(append(want, ','), key), ':'))
		}
		memory := []byte(strings.Repeat("#", 700))
		room := memory[:0:random.IntN(600)]
		if got := o.AppendJSON(room); string(got) != "{"+string(want[1:])+"}" {
			t.Fatalf("got %s, want %s", got, want)
		}
		got, done := AppendPlainCells(room, cells, ',')
		want = nil
		for _, cell := range cells[:done] {
			s, _ := cell.Str()
			if want = append(append(want, s...), ','); s == "" || strings.ContainsAny(s, "\",\n\x00") || strings.ContainsAny(s[:1], "=+-@") {
				t.Fatalf("%q was taken for plain", s)
			}
		}
		if string(got) != string(want) || strings.Trim(string(memory[cap(room):]), "#") != "" {
			t.Fatalf("got %q, want %q; beyond the room: %q", got, want, memory[cap(room):])
		}
	}
}

func TestLowerASCIIAgreesWithStrings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"A", "Zz", "@[`{", strings.Repeat("Xy", 15), strings.Repeat("Q", 300), "\x00\x7f", "É"}
	var b Batch
	for range 20_000 {
		b.Reset()
		var values []*Value
		var texts []string
		for range random.IntN(40) {
			var s string
			for range 1 + random.IntN(3) {
				s += pieces[random.IntN(1+random.IntN(len(pieces)))]
			}
			values, texts = append(values, new(String(s))), append(texts, s)
		}
		done := b.LowerASCII(append(values, nil))
		for i, want := range texts {
			if i < done {
				want = strings.ToLower(want)
			}
			if got, _ := values[i].Str(); got != want {
				t.Fatalf("value %d, with %d done, is %q, not %q", i, done, got, want)
			}
		}
	}
}

func TestAppendInt(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for i := range int64(200_000) {
		for _, n := range []int64{i - 10, 1e8 - i + 10, random.Int64N(1e8)} {
			if got := string(appendInt([]byte("x"), n)); got != "x"+strconv.FormatInt(n, 10) {
				t.Fatalf("%d gives %s", n, got)
			}
		}
	}
}
