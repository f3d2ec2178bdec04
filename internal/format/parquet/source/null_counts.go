package source

import (
	"bufio"
	"bytes"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	metadata "github.com/parquet-go/parquet-go/format"
)

// openPages returns the pages of one leaf in the row group at groupIndex.
//
// In a version 2 page of a list of structs, pyarrow leaves the null fields out of the header's null
// count. Other readers go by the levels, but parquet-go refuses the page, so it gets a corrected copy.
func (f *parquetFile) openPages(groupIndex, leafIndex int) parquet.Pages {
	chunk, leaf := f.groups[groupIndex].ColumnChunks()[leafIndex].(*parquet.FileColumnChunk), f.leaves[leafIndex]
	if leaf.repetitionLevel == 0 {
		return chunk.Pages()
	}
	location := &chunk.File().Metadata().RowGroups[groupIndex].Columns[leafIndex].MetaData
	start := location.DataPageOffset
	if location.DictionaryPageOffset != 0 {
		start = location.DictionaryPageOffset
	}
	pages, isCorrected := correctNullCounts(io.NewSectionReader(chunk.File(), start, location.TotalCompressedSize), leaf.definitionLevel)
	if !isCorrected {
		return chunk.Pages()
	}
	location.DictionaryPageOffset, location.DataPageOffset, location.TotalCompressedSize = 0, 0, int64(len(pages))
	return chunk.PagesFrom(bytes.NewReader(pages))
}

// correctNullCounts copies a column chunk of version 2 pages, with the null counts that their levels give.
// isCorrected is false if no count changes, and for a chunk that cannot be parsed.
func correctNullCounts(chunk io.Reader, definitionLevel byte) (pages []byte, isCorrected bool) {
	var protocol thrift.CompactProtocol
	source, out := bufio.NewReader(chunk), new(bytes.Buffer)
	encoding := rle.Encoding{BitWidth: bits.Len8(definitionLevel)}
	for {
		if _, err := source.Peek(1); err != nil {
			return out.Bytes(), isCorrected && err == io.EOF
		}
		var header metadata.PageHeader
		if thrift.NewDecoder(protocol.NewReader(source)).Decode(&header) != nil || header.Type == metadata.DataPage {
			return nil, false
		}
		body, err := io.ReadAll(io.LimitReader(source, int64(header.CompressedPageSize)))
		if v2 := &header.DataPageHeaderV2.V; err == nil && header.DataPageHeaderV2.Valid {
			var levels []byte
			levels, err = encoding.DecodeLevels(nil, body[v2.RepetitionLevelsByteLength:][:v2.DefinitionLevelsByteLength])
			nullCount := v2.NumValues - int32(bytes.Count(levels[:min(len(levels), int(v2.NumValues))], []byte{definitionLevel}))
			v2.NumNulls, isCorrected = nullCount, isCorrected || nullCount != v2.NumNulls
		}
		if err != nil || thrift.NewEncoder(protocol.NewWriter(out)).Encode(&header) != nil {
			return nil, false
		}
		out.Write(body)
	}
}
