package libraries

import (
	stdcsv "encoding/csv"
	"io"
	"strings"
	"testing"

	"datastash/internal/format/csv"
)

func BenchmarkCSV(b *testing.B) {
	rows := generateRows(2000)
	var buffer strings.Builder
	requireNoError(b, stdcsv.NewWriter(&buffer).WriteAll(rows))
	text := buffer.String()

	cutter := csv.Cutter{Dialect: csv.Standard}
	splitter := csv.Splitter{Dialect: csv.Standard}
	var ends []int32
	var ourCells, libraryCells []string
	compareResults(b, func() []string {
		splitter.Reset()
		ourCells = ourCells[:0]
		ends = cutter.Cut(ends[:0], text, true)
		var start int32
		for _, end := range ends {
			cells, err := splitter.Split(csv.Trim(text[start:end]))
			if err != nil {
				b.Fatal(err)
			}
			for _, cell := range cells {
				ourCells = append(ourCells, cell.Text)
			}
			start = end
		}
		return ourCells
	}, func() []string {
		libraryCells = libraryCells[:0]
		reader := stdcsv.NewReader(strings.NewReader(text))
		reader.ReuseRecord = true
		for {
			cells, err := reader.Read()
			if err == io.EOF {
				return libraryCells
			} else if err != nil {
				b.Fatal(err)
			}
			libraryCells = append(libraryCells, cells...)
		}
	})
}
