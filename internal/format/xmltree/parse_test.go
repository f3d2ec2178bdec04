package xmltree

import (
	"encoding/xml"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"datastash/event"
)

// plainText returns the text within the elements, as encoding/xml reads it, and whether there is one top element.
func plainText(document string) (text string, ok bool) {
	decoder, depth, tops := xml.NewDecoder(strings.NewReader(document)), 0, 0
	for {
		token, err := decoder.Token()
		switch token := token.(type) {
		case nil:
			return text, err == io.EOF && tops == 1
		case xml.StartElement:
			if depth++; depth == 1 {
				tops++
			}
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth > 0 {
				text += string(token)
			} else if strings.TrimSpace(string(token)) != "" {
				return "", false
			}
		}
	}
}

func TestAgreesWithEncodingXML(t *testing.T) {
	pieces := []string{"<a>", "</a>", "<a>", "</a >", "<b k='>' l = \"&lt;\"/>", "x", "é", "\r\n", "&amp;", "&#x41;", "&#65;", "&no;", "&", "<",
		"<!-- <a> -->", "<![CDATA[<&]]>", "<?pi x?>", "<b k>", "<1/>", "</b>"}
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	var d Tree
	for range 20000 {
		document := "<r>"
		for range random.IntN(6) {
			document += pieces[random.IntN(len(pieces))]
		}
		document += "</r>"
		want, wantOK := plainText(document)
		if ok := d.ParseXML(document) == nil; ok != wantOK || ok && d.String(0) != want {
			t.Fatalf("%q: accepted %v; encoding/xml: %v with %q", document, ok, wantOK, want)
		} else if ok {
			accepted++
		}
	}
	if accepted < 2000 {
		t.Errorf("only %d documents were well formed", accepted)
	}
}

func TestDepthIsLimited(t *testing.T) {
	for depth, want := range map[int]bool{1000: true, 100_000: false} {
		if got := new(Tree).ParseXML(strings.Repeat("<a>", depth)+strings.Repeat("</a>", depth)) == nil; got != want {
			t.Errorf("%d deep: accepted %v", depth, got)
		}
	}
}

func TestWideElement(t *testing.T) {
	var children strings.Builder
	for i := range 200 {
		fmt.Fprintf(&children, "<c%d>%d</c%[1]d>", i%100, i)
	}
	var d Tree
	d.ParseXML("<a>" + children.String() + "</a>")
	for i, f := range new(Shaper).Value(new(event.Batch), &d).Object().Fields {
		if want := fmt.Sprintf(`["%d","%d"]`, i, i+100); f.Value.String() != want {
			t.Fatalf("%s: got %s, want %s", f.Key, f.Value, want)
		}
	}
}

// FuzzParse checks that a document, once written out, reads as the same document.
func FuzzParse(f *testing.F) {
	f.Add(`<!DOCTYPE a [<!ENTITY e "]>">]><s:a xmlns:s="u" k='"'>x<b/><b>&lt;</b><!--c--></s:a>`)
	f.Fuzz(func(t *testing.T, document string) {
		var first, second Tree
		if first.ParseXML(document) != nil || first.Top == 0 {
			return
		}
		new(Shaper).Value(new(event.Batch), &first)
		if written := string(first.AppendXML(nil, 0)); second.ParseXML(written) != nil || second.String(0) != first.String(0) {
			t.Errorf("%q was written as %q", document, written)
		}
	})
}

func TestEntities(t *testing.T) {
	bomb := `<!ENTITY a0 "xxxxxxxxxx">`
	for i := range 9 {
		bomb += fmt.Sprintf(`<!ENTITY a%d "%s">`, i+1, strings.Repeat(fmt.Sprintf("&a%d;", i), 10))
	}
	for document, want := range map[string]string{
		`<!DOCTYPE r [<!ENTITY a "x&b;"><!ENTITY b "&#233;">]><r>&a;</r>`: "xé",
		`<!DOCTYPE r [<!ENTITY a SYSTEM "a.txt">]><r>&a;</r>`:             "is not defined as plain text",
		`<!DOCTYPE r [<!ENTITY a "&a;">]><r>&a;</r>`:                      "far more than the document's size",
		`<!DOCTYPE r [` + bomb + `]><r>&a9;</r>`:                          "far more than the document's size",
	} {
		var tree Tree
		if err := tree.ParseXML(document); err == nil && tree.String(0) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", document, err, want)
		}
	}
}

func TestHTMLIsRepaired(t *testing.T) {
	for page, want := range map[string]string{
		`<TITLE>t</title><p>a<br>b<p CLASS=x>c&nbsp;`:    "<html><head><title>t</title></head><body><p>a<br/>b</p><p class=\"x\">c\u00a0</p></body></html>",
		`<table><tr><td>1<td>2<tr><td><b>3</table></i>x`: `<html><body><table><tr><td>1</td><td>2</td></tr><tr><td><b>3</b></td></tr></table>x</body></html>`,
		`<ul><li>a<ul><li>b</ul><li>c</ul>`:              `<html><body><ul><li>a<ul><li>b</li></ul></li><li>c</li></ul></body></html>`,
	} {
		var tree Tree
		if err := tree.ParseHTML(page); err != nil || string(tree.AppendXML(nil, 0)) != want {
			t.Errorf("%s: got %s, %v", page, tree.AppendXML(nil, 0), err)
		}
	}
}

// FuzzHTML checks that any page gives a tree whose nodes nest.
func FuzzHTML(f *testing.F) {
	f.Add(`<!doctype html><head><script>a<b</script></head>x<table><td></body><p/></table>`)
	f.Fuzz(func(t *testing.T, page string) {
		var tree Tree
		if tree.ParseHTML(page) != nil {
			return
		}
		for id, n := range tree.Nodes[1:] {
			if n.End <= ID(id+1) || n.End > tree.Nodes[n.Parent].End {
				t.Fatalf("node %d of %q is outside its parent", id+1, page)
			}
		}
	})
}
