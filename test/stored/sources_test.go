//go:build linux

package stored_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
)

// Every source has the columns id, name and padding. Ids count from 1, and row
// N is named nN. The padding makes a few rows span several blocks and commits.

// source generates a file of one format.
type source struct {
	name     string
	generate func(t *testing.T, rowCount, paddingSize int) string
}

var sources = []source{{"csv_rows.csv", generateCSV}, {"json_rows.json", generateJSON}, {"xlsx_rows.xlsx", generateWorkbook}}

// getTableName returns the table that the source is loaded into by default.
func (s source) getTableName() string {
	name, _, _ := strings.Cut(s.name, ".")
	return name
}

// generateCSV uses a title line and a dialect that a stored job must remember.
func generateCSV(_ *testing.T, rowCount, paddingSize int) string {
	var text strings.Builder
	text.WriteString("Nightly export\n\nid;name;padding\n")
	for id := 1; id <= rowCount; id++ {
		fmt.Fprintf(&text, "%d;\"n%[1]d\";%s\n", id, strings.Repeat("x", paddingSize))
	}
	return text.String()
}

func generateJSON(_ *testing.T, rowCount, paddingSize int) string {
	var objects []string
	for id := 1; id <= rowCount; id++ {
		objects = append(objects, fmt.Sprintf(`{"id": %d, "name": "n%[1]d", "padding": %q}`, id, strings.Repeat("x", paddingSize)))
	}
	return "[\n" + strings.Join(objects, ",\n") + "\n]\n"
}

func generateWorkbook(t *testing.T, rowCount, paddingSize int) string {
	const relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	formatCell := func(text string) string { return `<c t="inlineStr"><is><t>` + text + `</t></is></c>` }
	var rows strings.Builder
	rows.WriteString("<row>" + formatCell("id") + formatCell("name") + formatCell("padding") + "</row>")
	for id := 1; id <= rowCount; id++ {
		fmt.Fprintf(&rows, "<row><c><v>%d</v></c>%s%s</row>", id, formatCell(fmt.Sprint("n", id)), formatCell(strings.Repeat("x", paddingSize)))
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, part := range []struct{ name, content string }{
		{"[Content_Types].xml", `<Types/>`},
		{"_rels/.rels", `<Relationships><Relationship Id="r1" Type="` + relationships + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
		{"xl/workbook.xml", `<workbook xmlns:r="` + relationships + `"><sheets><sheet name="Rows" sheetId="1" r:id="r1"/></sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", `<Relationships><Relationship Id="r1" Type="` + relationships + `/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`},
		{"xl/worksheets/sheet1.xml", "<worksheet><sheetData>" + rows.String() + "</sheetData></worksheet>"},
	} {
		writer, err := archive.Create(part.name)
		requireNoError(t, err)
		_, err = io.WriteString(writer, part.content)
		requireNoError(t, err)
	}
	requireNoError(t, archive.Close())
	return packed.String()
}

// createBlockingTable creates a table in which the insert of blockedID never
// returns, until the trigger named block is dropped.
func createBlockingTable(t *testing.T, table string, blockedID int) {
	t.Helper()
	queryDatabase(t, "CREATE TABLE "+table+" (id INTEGER, name TEXT)")
	queryDatabase(t, fmt.Sprintf(`CREATE TRIGGER block BEFORE INSERT ON %s WHEN new.id = %d BEGIN
		SELECT count(*) FROM (WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT n FROM endless);
		END`, table, blockedID))
}

// assertRows checks that a table has each of the rows 1 to rowCount exactly once.
func assertRows(t *testing.T, table string, rowCount int) {
	t.Helper()
	actual := queryDatabase(t, "SELECT count(*), count(DISTINCT id), min(id), max(id), sum(name = 'n' || id) FROM "+table)
	assertEqual(t, table+": "+actual, fmt.Sprintf("%s: %d|%[2]d|1|%[2]d|%[2]d", table, rowCount))
}

// assertPartialLoad checks that a table has some of rowCount rows, but not all.
func assertPartialLoad(t *testing.T, table string, rowCount int) {
	t.Helper()
	actual := queryDatabase(t, fmt.Sprintf("SELECT count(*) BETWEEN 1 AND %d FROM %s", rowCount-1, table))
	assertEqual(t, table+" is partially loaded: "+actual, table+" is partially loaded: 1")
}
