package libraries

import (
	"strings"
	"testing"

	"github.com/antchfx/xmlquery"
	libraryxpath "github.com/antchfx/xpath"

	"datastash/internal/format/xmltree"
	"datastash/internal/transform/xpath"
)

func parseWithLibrary(t testing.TB, text string) *xmlquery.Node {
	root, err := xmlquery.Parse(strings.NewReader(text))
	requireNoError(t, err)
	return root
}

func BenchmarkXMLTree(b *testing.B) {
	text := generateOrderXML(20)
	var tree xmltree.Tree
	requireNoError(b, tree.ParseXML(text))
	root := parseWithLibrary(b, text)
	for _, expression := range []string{"//*", "//@*", "//text()"} {
		requireEqual(b, evaluateXPath(b, &tree, expression), evaluateWithLibrary(b, root, expression))
	}
	compareCPUTime(b, func() { requireNoError(b, tree.ParseXML(text)) }, func() { parseWithLibrary(b, text) })
}

func BenchmarkXPath(b *testing.B) {
	const expression = `//item[price > 100]/name`
	text := generateOrderXML(200)
	var tree xmltree.Tree
	requireNoError(b, tree.ParseXML(text))
	ours, err := xpath.Compile(expression, xpath.Options{FromRoot: true})
	requireNoError(b, err)
	root := parseWithLibrary(b, text)
	library := libraryxpath.MustCompile(expression)

	var ourNames, libraryNames []string
	compareResults(b, func() []string {
		tree.Serial++ // invalidates the expression's cached results
		value, err := ours.Evaluate(&tree, nil)
		requireNoError(b, err)
		ourNames = ourNames[:0]
		for _, id := range value.Nodes {
			ourNames = append(ourNames, tree.String(id))
		}
		return ourNames
	}, func() []string {
		libraryNames = libraryNames[:0]
		for nodes := library.Select(xmlquery.CreateXPathNavigator(root)); nodes.MoveNext(); {
			libraryNames = append(libraryNames, nodes.Current().Value())
		}
		return libraryNames
	})
}
