package libraries

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	libraryparquet "github.com/parquet-go/parquet-go"

	"datastash/event"
	"datastash/internal/format/parquet"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

const rowsPerChunk = 2000

type product struct {
	ID       int64   `parquet:"id,optional"`
	SKU      string  `parquet:"sku,optional"`
	Name     string  `parquet:"name,optional,dict"`
	Category string  `parquet:"category,optional,dict"`
	Price    float64 `parquet:"price,optional"`
}

var productColumns = []schema.Column{
	{Name: "id", Type: schema.Type{Kind: schema.Integer}},
	{Name: "sku", Type: schema.Type{Kind: schema.Text}},
	{Name: "name", Type: schema.Type{Kind: schema.Text}},
	{Name: "category", Type: schema.Type{Kind: schema.Text}},
	{Name: "price", Type: schema.Type{Kind: schema.Decimal}},
}

// Both writers convert text cells to typed columns, compress with Snappy and sync the file.
func BenchmarkParquet(b *testing.B) {
	rows := generateRows(200_000)
	ourPath := filepath.Join(b.TempDir(), "datastash.parquet")
	libraryPath := filepath.Join(b.TempDir(), "library.parquet")
	ours := func() { writeParquet(b, ourPath, rows) }
	library := func() { writeParquetWithLibrary(b, libraryPath, rows) }
	ours()
	library()
	requireEqual(b, readProducts(b, ourPath), readProducts(b, libraryPath))
	compareCPUTime(b, ours, library)
}

func readProducts(b *testing.B, path string) []product {
	products, err := libraryparquet.ReadFile[product](path)
	requireNoError(b, err)
	return products
}

func writeParquet(b *testing.B, path string, rows [][]string) {
	output := parquet.New(path, true, productColumns, nil, new(schema.Format))
	requireNoError(b, output.Open(b.Context()))
	defer output.Close()
	encoder := output.Encoder()
	var e event.Event
	for _, column := range productColumns {
		e.Append(event.KeyOf(column.Name), event.Null())
	}
	chunk := new(plugin.Chunk)
	for chunkRows := range slices.Chunk(rows, rowsPerChunk) {
		*chunk = plugin.Chunk{Data: chunk.Data[:0], Rows: chunk.Rows[:0]} // recycled, as in a pipeline
		for _, row := range chunkRows {
			for i, cell := range row {
				e.Fields[i].Value = event.String(cell)
			}
			if err := encoder.Encode(chunk, &e); err != nil {
				b.Fatal(err)
			}
			chunk.Rows = append(chunk.Rows, plugin.Row{})
		}
		encoder.(plugin.Sealer).Seal(chunk)
		requireNoError(b, output.Write(b.Context(), &plugin.Delivery{Chunks: []*plugin.Chunk{chunk}}))
	}
	requireNoError(b, output.Finish(b.Context()))
}

func writeParquetWithLibrary(b *testing.B, path string, rows [][]string) {
	file, err := os.Create(path)
	requireNoError(b, err)
	defer file.Close()
	writer := libraryparquet.NewGenericWriter[product](file, libraryparquet.Compression(&libraryparquet.Snappy))
	var products []product
	for chunkRows := range slices.Chunk(rows, rowsPerChunk) {
		products = products[:0]
		for _, row := range chunkRows {
			id, idErr := strconv.ParseInt(row[0], 10, 64)
			price, priceErr := strconv.ParseFloat(row[4], 64)
			if idErr != nil || priceErr != nil {
				b.Fatal(idErr, priceErr)
			}
			products = append(products, product{id, row[1], row[2], row[3], price})
		}
		_, err := writer.Write(products)
		requireNoError(b, err)
	}
	requireNoError(b, writer.Close())
	requireNoError(b, file.Sync())
}
