package format

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv"
)

func TestScanIgnoresBlockSizeAndWorkers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "bc", ",", ",", "\n", "\r\n", `"`, `"x` + "\n" + `y"`}
	for range 300 {
		var builder strings.Builder
		for range random.IntN(80) {
			builder.WriteString(pieces[random.IntN(len(pieces))])
		}
		text, cutter := builder.String(), csv.Cutter{Dialect: csv.Standard, Width: random.IntN(3)}
		want, start := map[int64]string{}, int32(0)
		for _, end := range cutter.Cut(nil, text, true) {
			want[int64(strings.Count(text[:start], "\n")+1)] = text[start:end]
			start = end
		}
		var mu sync.Mutex
		got := map[int64]string{}
		visit := func(b *Block) error {
			mu.Lock()
			defer mu.Unlock()
			for line, record := range b.Records() {
				got[line] = strings.Clone(record)
			}
			return nil
		}
		s := Scanner{Cutter: &cutter, BlockSize: 1 + random.IntN(40)}
		if err := s.Scan(t.Context(), strings.NewReader(text), visit, visit, visit); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q: got %v, %v, want %v", text, got, err, want)
		}
	}
}

func TestScanReportsATextThatIsCutShort(t *testing.T) {
	s := Scanner{Cutter: &csv.Cutter{Dialect: csv.Standard}}
	r := io.MultiReader(strings.NewReader("a,b\n1,"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := s.Scan(t.Context(), r, func(*Block) error { return nil }); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Error(err)
	}
}

func TestScanReturnsAPanicAsAnError(t *testing.T) {
	visit := func(*Block) error { panic("a bug") }
	s := Scanner{Cutter: &csv.Cutter{Dialect: csv.Standard}, BlockSize: 4}
	err := s.Scan(t.Context(), strings.NewReader(strings.Repeat("a,b\n", 100)), visit, visit, visit)
	recovered, ok := errors.AsType[*diag.PanicError](err)
	if !ok || recovered.Value != "a bug" {
		t.Errorf("Scan returned %v, expected the panic", err)
	}
}
