package xml

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"datastash/internal/format"
	"datastash/internal/storage"
)

func extractText(r *reader, text io.Reader) (string, error) {
	var content strings.Builder
	out := bufio.NewWriter(&content)
	err := r.extractRows(out, text)
	out.Flush()
	return content.String(), err
}

func TestRowsSpanWindows(t *testing.T) {
	row := `<r a="x>y"><!-- </r> --><r/><b>` + strings.Repeat("v", 997) + "</b></r>\n"
	rows := strings.Repeat(row, 600)
	content, err := extractText(&reader{Records: "/d/r"}, iotest.HalfReader(strings.NewReader("<d>\n"+rows+"</d>")))
	if err != nil || content != "\n"+strings.TrimSuffix(rows, "\n") {
		t.Errorf("got %d bytes and %v, expected %d bytes", len(content), err, len(rows))
	}
}

func TestDeclaredEncoding(t *testing.T) {
	document := "<?xml version='1.0' encoding='ISO-8859-1'?><d><r a='\xe9'/><r a='x'/></d>"
	object, _ := storage.NewStreamObject("a.xml", "", strings.NewReader(document))
	_, r, err := format.Open(t.Context(), object, new(format.Options))
	if err != nil {
		t.Fatal(err)
	}
	if content, err := extractText(r.(*reader), strings.NewReader(document)); err != nil || content != "<r a='é'/><r a='x'/>" {
		t.Errorf("got %q and %v", content, err)
	}
}

// The cutter finds the same rows in the content as the walker did in the document.
func FuzzDocument(f *testing.F) {
	f.Add(`<!DOCTYPE d [<!ENTITY e "v">]><d><r a='1'>&e;<![CDATA[</r>]]></r><x/><r><b>t<i/></b><b/></r></d>`)
	f.Add("<rs>\n<r a=\"1/>\n<r/><?pi <r> ?></rs>")
	f.Fuzz(func(t *testing.T, document string) {
		opened, err := open(t.Context(), storage.NewTextObject("a.xml", document), &format.Options{Format: "xml", Flatten: true})
		if err != nil {
			return
		}
		r := opened.(*reader)
		var content strings.Builder
		out := bufio.NewWriter(&content)
		w, _ := r.newWalker(strings.NewReader(document), out, r.Records)
		if w.walkDocument() != nil || out.Flush() != nil {
			return
		}
		var rowCount int64
		for element := range w.document.walk(enterAll) {
			if element.isRow {
				rowCount += element.count
			}
		}
		if ends := r.NewCutter().Cut(nil, content.String(), true); int64(len(ends)) != rowCount {
			t.Errorf("%q has %d records, expected %d", content.String(), len(ends), rowCount)
		}
		format.DecodeSample(r, content.String(), true)
	})
}
