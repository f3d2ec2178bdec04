package libraries

import (
	"bytes"
	stdcsv "encoding/csv"
	"strconv"
	"testing"

	"github.com/xuri/excelize/v2"

	"datastash/internal/format/xlsx"
)

const sheetName = "Sheet1"

func generateWorkbook(b *testing.B, rowCount int) []byte {
	file := excelize.NewFile()
	defer file.Close()
	for i, row := range generateRows(rowCount) {
		price, err := strconv.ParseFloat(row[4], 64)
		requireNoError(b, err)
		requireNoError(b, file.SetSheetRow(sheetName, "A"+row[0], &[]any{i + 1, row[1], row[2], row[3], price}))
	}
	buffer, err := file.WriteToBuffer()
	requireNoError(b, err)
	return buffer.Bytes()
}

func BenchmarkXLSX(b *testing.B) {
	workbook := generateWorkbook(b, 10_000)
	compareResults(b, func() [][]string {
		sheet, err := xlsx.Read(b.Context(), bytes.NewReader(workbook), sheetName)
		requireNoError(b, err)
		defer sheet.Text.Close()
		rows, err := stdcsv.NewReader(sheet.Text.Reader()).ReadAll()
		requireNoError(b, err)
		return rows
	}, func() [][]string {
		file, err := excelize.OpenReader(bytes.NewReader(workbook))
		requireNoError(b, err)
		defer file.Close()
		rows, err := file.GetRows(sheetName, excelize.Options{RawCellValue: true})
		requireNoError(b, err)
		return rows
	})
}
