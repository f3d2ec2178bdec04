package libraries

import (
	"strings"
	"testing"

	"golang.org/x/text/transform"

	"datastash/internal/storage/charset"
)

func BenchmarkCharset(b *testing.B) {
	var text strings.Builder
	for _, row := range generateRows(1000) {
		text.WriteString(strings.Join(row, ",") + "\n")
	}
	for _, name := range []string{"utf-16le", "windows-1252"} {
		b.Run(name, func(b *testing.B) {
			encoding, err := charset.Lookup(name)
			requireNoError(b, err)
			encoded, err := encoding.NewEncoder().Bytes([]byte(text.String()))
			requireNoError(b, err)
			bind := func(decoder transform.Transformer) func() []byte {
				decoded := make([]byte, 2*text.Len())
				return func() []byte {
					decoder.Reset()
					written, _, err := decoder.Transform(decoded, encoded, true)
					requireNoError(b, err)
					return decoded[:written]
				}
			}
			compareResults(b, bind(charset.NewDecoder(encoding)), bind(encoding.NewDecoder()))
		})
	}
}
