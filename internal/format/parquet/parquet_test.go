package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"datastash/event"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func infer(rows [][]string) (columns []schema.Column) {
	for i := range rows[0] {
		var s schema.Stats
		for _, row := range rows {
			s.Add(row[i], new(schema.Format))
		}
		columns = append(columns, s.Column("c"+strconv.Itoa(i)))
	}
	return columns
}

// write makes a file in chunks of 1,000, 3 and 5 rows in turn, and counts the rows refused.
func write(t testing.TB, columns []schema.Column, rows [][]string) (path string, refused int) {
	path = filepath.Join(t.TempDir(), "out.parquet")
	o, ctx := New(path, false, columns, nil, new(schema.Format)), context.Background()
	must(t, o.Open(ctx))
	defer o.Close()
	encoder := o.Encoder()
	var e event.Event
	for i := 0; len(rows) > 0; i++ {
		c, part := new(plugin.Chunk), rows[:min([]int{1000, 3, 5}[i%3], len(rows))]
		rows = rows[len(part):]
		for _, row := range part {
			e.Fields = e.Fields[:0]
			for i, cell := range row {
				e.Append(o.schema.columns[i].key, event.String(cell))
			}
			if encoder.Encode(c, &e) != nil {
				refused++
			} else {
				c.Rows = append(c.Rows, plugin.Row{})
			}
		}
		encoder.(plugin.Sealer).Seal(c)
		if len(c.Rows) > 0 {
			must(t, o.Write(ctx, &plugin.Delivery{Chunks: []*plugin.Chunk{c}}))
		}
	}
	must(t, o.Finish(ctx))
	return path, refused
}

// read uses another implementation of the format.
func read(t *testing.T, path string) (file *library.File, lines []string) {
	data, err := os.ReadFile(path)
	must(t, err)
	file, err = library.OpenFile(strings.NewReader(string(data)), int64(len(data)))
	must(t, err)
	for reader, rows := library.NewReader(file), make([]library.Row, 512); !errors.Is(err, io.EOF); {
		var n int
		if n, err = reader.ReadRows(rows); !errors.Is(err, io.EOF) {
			must(t, err)
		}
		for _, row := range rows[:n] {
			var cells []string
			for _, v := range row {
				if v.Kind() == library.FixedLenByteArray {
					cells = append(cells, new(big.Int).SetBytes(v.Bytes()).Text(16))
				} else {
					cells = append(cells, v.String())
				}
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
	}
	return file, lines
}

func TestEveryType(t *testing.T) {
	rows := [][]string{
		{"007", "-5", "1.5", "1e-30", "-0.00000000000000000001", "true", "1969-12-31", "1970-01-01 00:00:01.5", "1970-01-01T01:00:00.000000001+01:00", ""},
		{"", "", "", "", "", "", "", "", "", ""},
		{"é", "7", "-0.25", "2.5", "0.12345678901234567891", "false", "1970-01-03", "1970-01-01", "1970-01-01T00:00:01Z", ""},
	}
	path, refused := write(t, infer(rows), append([][]string{{"", "1", "0.001"}, {"a", "1.5"}}, rows...))
	file, lines := read(t, path)
	want := []string{
		"007|-5|150|1e-30|ffffffffffffffffffffffffffffffff|true|-1|1500000|1|<null>",
		strings.Repeat("<null>|", 9) + "<null>",
		"é|7|-25|2.5|ab54a98ceb1f0ad3|false|2|0|1000000000|<null>",
	}
	if refused != 2 || !slices.Equal(lines, want) {
		t.Errorf("%d refused; got %q", refused, lines)
	}
	var types []string
	for _, f := range file.Schema().Fields() {
		types = append(types, f.Type().String())
	}
	if got := strings.Join(types, " "); got != "STRING INT64 DECIMAL(18,2) DOUBLE DECIMAL(38,20) BOOLEAN DATE "+
		"TIMESTAMP(isAdjustedToUTC=false,unit=MICROS) TIMESTAMP(isAdjustedToUTC=true,unit=NANOS) STRING" {
		t.Error(got)
	}
}

func TestRowGroups(t *testing.T) {
	rows := make([][]string, maxGroupRows+1500)
	for i := range rows {
		rows[i] = []string{strconv.Itoa(i - 5), [...]string{"true", "", "false"}[i%3]}
	}
	path, _ := write(t, infer(rows), rows)
	file, lines := read(t, path)
	for i, row := range rows {
		if strings.TrimSuffix(lines[i], "<null>") != row[0]+"|"+row[1] {
			t.Fatalf("row %d is %s", i, lines[i])
		}
	}
	groups := file.RowGroups()
	least, greatest, _ := groups[0].ColumnChunks()[0].(*library.FileColumnChunk).Bounds()
	if len(groups) != 2 || least.Int64() != -5 || greatest.Int64() != groups[0].NumRows()-6 {
		t.Errorf("%d groups; the first runs from %v to %v", len(groups), least, greatest)
	}
}

func TestNoRows(t *testing.T) {
	path, _ := write(t, infer([][]string{make([]string, 20)}), nil)
	if file, lines := read(t, path); len(file.Schema().Fields()) != 20 || lines != nil {
		t.Error(file.Schema(), lines)
	}
}

func TestDictionaries(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	rows, want := make([][]string, 40_000), []string{}
	for i := range rows {
		some := func(n int) string { return fmt.Sprint("v", random.IntN(n)) }
		// The last three fill their dictionaries: at once, by number, and by one long value.
		rows[i] = []string{"same", some(3), some(5000), [...]string{"", some(300)}[i/2500%2], "", some(1 << 40), some(1 + i), some(9)}
		if i == 30_000 {
			rows[i][7] = strings.Repeat("x", largestDictionary)
		}
		cells := slices.Clone(rows[i])
		cells[3], cells[4] = cmp.Or(cells[3], "<null>"), "<null>"
		want = append(want, strings.Join(cells, "|"))
	}
	path, _ := write(t, infer(rows), rows)
	file, lines := read(t, path)
	if !slices.Equal(lines, want) {
		t.Errorf("got %d rows unlike the %d written", len(lines), len(want))
	}
	if size := file.Metadata().RowGroups[0].Columns[1].MetaData.TotalCompressedSize; size > int64(len(rows)/3) {
		t.Errorf("three values take %d bytes in %d rows", size, len(rows))
	}
}

func BenchmarkWrite(b *testing.B) {
	rows := make([][]string, 100_000)
	for i := range rows {
		rows[i] = []string{fmt.Sprint("SK-", i*7919), "Steel Cotton Kettle", fmt.Sprintf("%.2f", float64(i)/7), strconv.Itoa(i)}
	}
	columns := infer(rows)
	for b.Loop() {
		write(b, columns, rows)
	}
}

func TestNullsAnywhere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	rows, want := make([][]string, 5000), []string{}
	for i := range rows {
		for _, share := range []float64{0, 0.001, 0.05, 0.5, 0.999, 1} {
			cell := ""
			if random.Float64() < share {
				cell = strconv.Itoa(i)
			}
			rows[i] = append(rows[i], cell)
		}
	}
	columns := infer(rows)
	for i, row := range rows {
		if i%700 == 0 {
			row[5] = "refused"
			continue
		}
		cells := slices.Clone(row)
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "<null>")
		}
		want = append(want, strings.Join(cells, "|"))
	}
	path, _ := write(t, columns, rows)
	if _, lines := read(t, path); !slices.Equal(lines, want) {
		t.Errorf("got %d rows unlike the %d written", len(lines), len(want))
	}
}
