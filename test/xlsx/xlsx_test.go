package xlsx_test

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type parts = map[string]string

func links(pairs ...string) string {
	text := "<Relationships>"
	for i := 0; i < len(pairs); i += 2 {
		text += fmt.Sprintf(`<Relationship Id="r%d" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s" Target="%s"/>`, i/2+1, pairs[i], pairs[i+1])
	}
	return text + "</Relationships>"
}

func sheet(rows string) string { return "<worksheet><sheetData>" + rows + "</sheetData></worksheet>" }

func description(settings, sheets string) string {
	return `<workbook xmlns:r="urn:r">` + settings + "<sheets>" + sheets + "</sheets></workbook>"
}

const oneSheet = `<sheet name="Data" r:id="r1"/>`

func pack(files parts) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for name, text := range files {
		w, _ := archive.Create(name)
		io.WriteString(w, text)
	}
	archive.Close()
	return out.String()
}

// workbook packs a sheet's rows, with changes to the other parts.
func workbook(rows string, changes parts) string {
	files := parts{
		"_rels/.rels":                links("officeDocument", "xl/workbook.xml"),
		"xl/workbook.xml":            description("", oneSheet),
		"xl/_rels/workbook.xml.rels": links("worksheet", "one.xml", "worksheet", "/xl/two.xml", "worksheet", "three.xml", "sharedStrings", "texts.xml", "styles", "styles.xml"),
		"xl/one.xml":                 sheet(rows),
		"xl/texts.xml":               "<sst/>",
		"xl/styles.xml":              "<styleSheet/>",
	}
	maps.Copy(files, changes)
	return pack(files)
}

// row has a text cell for each value that is not markup or empty.
func row(values ...string) string {
	text := "<row>"
	for _, v := range values {
		switch {
		case v == "":
			text += "<c/>"
		case v[0] == '<':
			text += v
		default:
			text += `<c t="inlineStr"><is><t>` + v + "</t></is></c>"
		}
	}
	return text + "</row>"
}

func number(text string) string { return "<c><v>" + text + "</v></c>" }

func run(t *testing.T, book string, args ...string) clitest.Result {
	return clitest.Run(t, t.TempDir(), book, append([]string{"import", "-", "--to", "-"}, args...)...)
}

func expect(t *testing.T, got clitest.Result, rows string, notes ...string) {
	t.Helper()
	if got.Status != 0 || strings.TrimSpace(got.Stdout) != rows {
		t.Errorf("got status %d and\n%s%swant\n%s", got.Status, got.Stdout, got.Stderr, rows)
	}
	for _, note := range notes {
		if !strings.Contains(got.Stderr, note) {
			t.Errorf("%q is missing from\n%s", note, got.Stderr)
		}
	}
}

func TestCells(t *testing.T) {
	texts := `<sst><si><t>plain</t></si><si/><si><r><rPr><b/></rPr><t xml:space="preserve">two </t></r><r><t>runs</t></r></si>` +
		`<si><t>東京</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh></si><si><t>a_x000D_&#10;b_x005F_x0041_ &lt;&amp;&#x20AC;</t></si></sst>`
	for cell, want := range map[string]string{
		`<c t="s"><v>0</v></c>`: `"plain"`,
		`<c t="s"><v>1</v></c>`: `null`,
		`<c t="s"><v>2</v></c>`: `"two runs"`,
		`<c t="s"><v>3</v></c>`: `"東京"`,
		`<c t="s"><v>4</v></c>`: `"a\r\nb_x0041_ <&€"`,
		`<x:c t='inlineStr' xmlns:x="a>b"><x:is><!-- <t>no</t> --><x:t><![CDATA[<a>,"b"]]></x:t></x:is></x:c>`: `"<a>,\"b\""`,
		`<c t="inlineStr"><is><t>007</t></is></c>`:                                                             `"007"`,
		`<c t="b"><v>1</v></c>`:                      `true`,
		`<c t="b"><v>0</v></c>`:                      `false`,
		`<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`:      `"#DIV/0!"`,
		`<c t="d"><v>2024-01-31T10:00:00</v></c>`:    `"2024-01-31T10:00:00"`,
		`<c><f>A1+1</f><v>3</v></c>`:                 `3`,
		`<c><f t="shared" si="0"/><v>0</v></c>`:      `0`,
		`<c t="str"><f>"a"&amp;"b"</f><v>ab</v></c>`: `"ab"`,
		`<c t="str"><f>""</f><v></v></c>`:            `null`,
		`<c><f>A1+1</f><v/></c>`:                     `"=A1+1"`,
		`<c s="0"/>`:                                 `null`,
		number("0.30000000000000004"):                `0.3`,
		number("4.3499999999999996"):                 `4.35`,
		number("-1.1000000000000001E-2"):             `-0.011`,
		number("99.999999999999986"):                 `100`,
		number("3.1415926535897931"):                 `3.141592653589793`,
		number("12.0"):                               `12`,
		number("1.23456789012345E+17"):               `123456789012345000`,
		number("9007199254740993"):                   `9007199254740993`,
	} {
		book := workbook(row("id", "v")+row(number("1"), cell), parts{"xl/texts.xml": texts})
		expect(t, run(t, book, "--header"), `{"id":1,"v":`+want+"}")
	}
}

func TestFormats(t *testing.T) {
	for _, c := range []struct{ format, value, want, in1904 string }{
		{"14", "45322", `"2024-01-31"`, `"2028-02-01"`},
		{"14", "1", `"1900-01-01"`, `"1904-01-02"`},
		{"14", "60", `60`, `"1904-03-01"`},
		{"14", "61", `"1900-03-01"`, ""},
		{"14", "-1", `"1899-12-29"`, ""},
		{"14", "45322.75", `"2024-01-31T18:00:00"`, ""},
		{"14", "20240131", `20240131`, ""},
		{"22", "45322.999999999993", `"2024-02-01T00:00:00"`, ""},
		{"20", "0.39583333333333331", `"09:30:00"`, `"09:30:00"`},
		{"46", "1.5", `"36:00:00"`, ""},
		{"31", "45322", `"2024-01-31"`, ""},
		{"9", "0.15", `0.15`, ""},
		{`[$-407]d\.\ mmmm\ yyyy;@`, "45322", `"2024-01-31"`, ""},
		{"mmm", "45322", `"2024-01-31"`, ""},
		{"yyyy-mm-dd hh:mm:ss.000", "45322.500001423614", `"2024-01-31T12:00:00.123"`, ""},
		{"[mm]:ss", "0.0625", `"01:30:00"`, ""},
		{"0.0 &quot;days&quot;", "2.5", `2.5`, ""},
		{`[Red]#,##0.00\ [$DM]`, "1234.5", `1234.5`, ""},
		{"0.00E+00", "1234.5", `1234.5`, ""},
		{"General", "45322", `45322`, ""},
		{"00000", "2134", `"02134"`, ""},
	} {
		styles := `<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="` + c.format + `"/></cellXfs></styleSheet>`
		if len(c.format) > 2 {
			styles = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="` + c.format + `"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`
		}
		for settings, want := range map[string]string{"": c.want, `<workbookPr date1904="1"/>`: c.in1904} {
			if want != "" {
				book := workbook(row("v")+row(`<c s="1"><v>`+c.value+"</v></c>"), parts{"xl/styles.xml": styles, "xl/workbook.xml": description(settings, oneSheet)})
				expect(t, run(t, book, "--header"), `{"v":`+want+"}")
			}
		}
	}
}

func TestPlaceholderResultsAreNotValues(t *testing.T) {
	recalculated := parts{"xl/workbook.xml": description(`<calcPr fullCalcOnLoad="1"/>`, oneSheet)}
	zero := row("v") + row("<c><f>1+1</f><v>0</v></c>")
	expect(t, run(t, workbook(zero, recalculated), "--header"), `{"v":"=1+1"}`, "A2: a formula that was never calculated")
	expect(t, run(t, workbook(zero+row("<c><f>1+2</f><v>3</v></c>"), recalculated), "--header"), "{\"v\":0}\n{\"v\":3}")
}

func TestFlagsForCSVDoNotBendNumbers(t *testing.T) {
	expect(t, run(t, workbook(row("v")+row(number("1.234")), nil), "--decimal", ",", "--delimiter", "."), `{"v":1.234}`)
}

func TestLayout(t *testing.T) {
	book := workbook(row("", "Stock list")+row()+row("", "item", "note", "count")+
		row("", "nuts", "", number("2"))+`<row r="7"><c r="B7" t="str"><v>bolts</v></c><c r="D7"><v>3</v></c><c r="Z7" s="0"/></row>`+
		row("", "pins", "a;b;c")+row("", "Total", "", "<c><f>SUM(D4:D8)</f><v>5</v></c>"), nil)
	expect(t, run(t, book), `{"item":"nuts","note":null,"count":2}
{"item":"bolts","note":null,"count":3}
{"item":"pins","note":"a;b;c","count":null}`, "title row", "header on line 3", "totals")
}

// The workbook was written by openpyxl, with a merged title, header and regions.
func TestWorkbookOfAnotherProgram(t *testing.T) {
	book := clitest.Read(t, "testdata", "openpyxl.xlsx")
	got := run(t, book, "--type", "Sales Q1=decimal", "--type", "Sales Q2=decimal", "--type", "Costs Q1=decimal", "--type", "Costs Q2=decimal")
	if rows := strings.Split(got.Stdout, "\n"); len(rows) != 6 || rows[2] != `{"Region":"North","Sales Q1":75.8,"Sales Q2":76.8,"Costs Q1":77.8,"Costs Q2":78.8}` {
		t.Errorf("got %+v", got)
	}
	expect(t, run(t, book, "--sheet", "types"),
		`{"id":1,"day":"2024-01-31","at":"2024-01-31T10:00:01","t":"09:30:00","dur":"36:00:00","ok":true,"x":0.3,"s":" a,\"b\"\nc & <d>"}
{"id":2,"day":"1900-01-01","at":"2024-02-01T00:00:00","t":"00:00:00","dur":"00:01:00","ok":false,"x":0.0000001,"s":"007"}`)
}

func threeSheets() string {
	return workbook(row("n")+row(number("1")), parts{
		"xl/workbook.xml": description("", `<sheet name="Lookup" state="hidden" r:id="r1"/><sheet name="Cover" r:id="r2"/><sheet name="2024" r:id="r3"/>`),
		"xl/two.xml":      sheet(""),
		"xl/three.xml":    sheet(row("n") + row(number("3"))),
	})
}

func TestChoiceOfSheet(t *testing.T) {
	expect(t, run(t, threeSheets()), `{"n":3}`, `--sheet chooses among "Lookup" (hidden), "Cover", "2024"`)
	for name, want := range map[string]string{"lookup": "1", "1": "1", "2024": "3", "3": "3"} {
		expect(t, run(t, threeSheets(), "--sheet", name), `{"n":`+want+"}")
	}
}

func TestEachSheetIsLoadedOnce(t *testing.T) {
	dir := t.TempDir()
	clitest.Write(t, dir, "book.xlsx", threeSheets())
	for _, step := range [][2]string{{"1", "1 written"}, {"3", "1 written"}, {"Lookup", "already in the table"}} {
		got := clitest.Run(t, dir, "", "import", "book.xlsx", "--to", "out.db", "--sheet", step[0])
		if got.Status != 0 || !strings.Contains(got.Stderr, step[1]) {
			t.Errorf("sheet %s: %+v", step[0], got)
		}
	}
}

func TestRefusals(t *testing.T) {
	good, old := workbook(row("a")+row("b"), nil), "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"+strings.Repeat("\x00", 1016)
	for _, c := range []struct{ book, sheet, want string }{
		{old, "", "old Excel workbook (.xls)"},
		{old + strings.Join(strings.Split("EncryptedPackage", ""), "\x00") + "\x00", "", "encrypted"},
		{good[:len(good)/2], "", "cut short"},
		{pack(parts{"a.csv": "a,b"}), "", "zip archive, not a workbook"},
		{pack(parts{"content.xml": ""}), "", ".ods"},
		{pack(parts{"_rels/.rels": links("officeDocument", "xl/workbook.bin")}), "", ".xlsb"},
		{"a,b\n1,2\n", "Data", "not an .xlsx workbook"},
		{good, "Dtaa", `no sheet "Dtaa"`},
		{good, "2", `the sheets are "Data"`},
		{threeSheets(), "Cover", `sheet "Cover" is empty`},
		{workbook("", parts{"xl/one.xml": "<worksheet><sheetData>" + row("a") + row("b")}), "", "cut short"},
		{workbook(row("a")+row(`<c t="s"><v>5</v></c>`), nil), "", "text that is missing"},
		{workbook(row("a")+`<row r="1"/>`, nil), "", "out of order"},
	} {
		if got := run(t, c.book, "--sheet", c.sheet); got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("want %q, got %+v", c.want, got)
		}
	}
}

func TestMoreTextsThanStayInMemory(t *testing.T) {
	const n = 20_000
	text := func(i int) string { return fmt.Sprint("text ", i, strings.Repeat("x", 1500*(i%2)+400)) }
	var texts, rows, want strings.Builder
	for i := range n {
		fmt.Fprintf(&texts, "<si><t>%s</t></si>", text(i))
		fmt.Fprintf(&rows, `<row><c t="s"><v>%d</v></c></row>`, i*7919%n)
		fmt.Fprintf(&want, "{\"v\":%q}\n", text(i*7919%n))
	}
	got := run(t, workbook(row("v")+rows.String(), parts{"xl/texts.xml": "<sst>" + texts.String() + "</sst>"}), "--header")
	if got.Stdout != want.String() {
		t.Errorf("the texts differ: %s", got.Stderr)
	}
}

func TestValidate(t *testing.T) {
	book := workbook(row("id", "id")+row(number("1"), number("1.5")), nil)
	if got := clitest.Run(t, t.TempDir(), book, "validate", "-"); got.Status != 1 || !strings.Contains(got.Stdout, "--sheet 1") {
		t.Errorf("got %+v", got)
	}
	got := clitest.Run(t, t.TempDir(), book, "validate", "-", "--sheet", "1")
	if got.Status != 0 || !strings.Contains(got.Stdout, "repeats the name") || !strings.Contains(got.Stdout, "DOUBLE PRECISION") {
		t.Errorf("got %+v", got)
	}
}
