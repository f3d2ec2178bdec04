package xlsx

import (
	"bufio"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Any sheet that loads is written as well-formed CSV whose records have one width.
func FuzzSheet(f *testing.F) {
	f.Add(`<w><sheetData><row r="2"><c r="B2" t="s"><v>0</v></c><c s="1"><f>1</f><v>0.5</v></c></row><row><c t="inlineStr"><is><t>_xD83D__xDE00_</t></is></c></row></sheetData><mergeCell ref="B2:B3"/></w>`,
		`<sst><si><r><t>a&amp;<![CDATA[b]]></t></r><!-- c --></si></sst>`, `[h]:mm "x";0`)
	f.Add(`<w><sheetData><row><c t="s"><v>0</v></c><c/><c t="b"><v>1</v></c></row><row/><row><c><v>1.5</v></c></row></sheetData></w>`,
		`<sst><si><t>a,"b"&#10;c&#13;</t></si></sst>`, `0.00`)
	f.Fuzz(func(t *testing.T, sheet, shared, format string) {
		var texts sharedTexts
		g := &grid{book: &book{styles: []style{{}, parseFormat(format)}}}
		defer g.close()
		if texts.load(&scanner{ctx: t.Context(), r: strings.NewReader(shared)}) != nil || g.load(&scanner{ctx: t.Context(), r: strings.NewReader(sheet)}) != nil {
			return
		}
		var text strings.Builder
		out := bufio.NewWriter(&text)
		if g.writeCSV(t.Context(), out, &texts) != nil {
			return
		}
		out.Flush()
		reader := csv.NewReader(strings.NewReader(text.String()))
		reader.FieldsPerRecord = int(g.right - g.left + 1)
		records, err := reader.ReadAll()
		if err != nil {
			t.Fatalf("expected CSV of %d columns, got %q: %v", reader.FieldsPerRecord, text.String(), err)
		}
		for _, record := range records {
			if strings.Join(record, "") == "" {
				t.Fatalf("a row without values is not an empty line: %q", text.String())
			}
		}
	})
}

func TestTextsSurviveAnyBufferEdge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringOf(rapid.SampledFrom([]rune("a <>&\"'\n\r\té€😀;#]"))).Draw(t, "text")
		var part strings.Builder
		part.WriteString("<sst>" + strings.Repeat(" ", bufferSize-rapid.IntRange(0, 100).Draw(t, "edge")) + `<si><t a=">">`)
		xml.EscapeText(&part, []byte(want))
		var texts sharedTexts
		if err := texts.load(&scanner{ctx: t.Context(), r: strings.NewReader(part.String() + "</t></si></sst>")}); err != nil {
			t.Fatal(err)
		}
		if got, err := texts.get(0); string(got) != want || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

// Excel stores what was typed with 17 digits.
func TestTypedNumbersComeBackAsTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", rapid.Int64Range(-1e15+1, 1e15-1).Draw(t, "digits"), rapid.IntRange(-18, 0).Draw(t, "scale")), 64)
		if got := (style{}).appendNumber(nil, strconv.AppendFloat(nil, n, 'G', 17, 64), false); string(got) != strconv.FormatFloat(n, 'f', -1, 64) {
			t.Fatalf("%v became %s", n, got)
		}
	})
}
