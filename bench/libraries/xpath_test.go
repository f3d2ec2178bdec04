package libraries

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/antchfx/xmlquery"
	libraryxpath "github.com/antchfx/xpath"

	"datastash/internal/format/xmltree"
	"datastash/internal/transform/xpath"
)

// evaluateXPath returns a scalar as one string, and a node set as a sorted set of
// "name=value": the library neither orders nor deduplicates the nodes of every axis.
func evaluateXPath(t testing.TB, tree *xmltree.Tree, expression string) (result []string) {
	compiled, err := xpath.Compile(expression, xpath.Options{FromRoot: true})
	requireNoError(t, err)
	value, err := compiled.Evaluate(tree, nil)
	requireNoError(t, err)
	switch value.Kind {
	case xpath.String:
		return []string{value.Text}
	case xpath.Number:
		return []string{fmt.Sprint(value.Number)}
	case xpath.Boolean:
		return []string{fmt.Sprint(value.Number != 0)}
	}
	for _, id := range value.Nodes {
		result = append(result, tree.Nodes[id].Name+"="+tree.String(id))
	}
	slices.Sort(result)
	return slices.Compact(result)
}

// evaluateWithLibrary is evaluateXPath for antchfx/xpath.
func evaluateWithLibrary(t testing.TB, root *xmlquery.Node, expression string) (result []string) {
	compiled, err := libraryxpath.Compile(expression)
	requireNoError(t, err)
	value := compiled.Evaluate(xmlquery.CreateXPathNavigator(root))
	nodes, isNodeSet := value.(*libraryxpath.NodeIterator)
	if !isNodeSet {
		return []string{fmt.Sprint(value)}
	}
	for nodes.MoveNext() {
		node := nodes.Current()
		name := node.LocalName()
		if node.NodeType() == libraryxpath.TextNode {
			name = ""
		}
		result = append(result, name+"="+node.Value())
	}
	slices.Sort(result)
	return slices.Compact(result)
}

// generateDocument returns a random tree of the elements a, b and c. Each has a
// unique id and text, so that its string value identifies it.
func generateDocument(random *rand.Rand) string {
	var text strings.Builder
	var lastID int
	var writeElement func(depth int)
	writeElement = func(depth int) {
		name := "abc"[random.IntN(3)]
		lastID++
		fmt.Fprintf(&text, `<%c id="%d" n="%d">t%d;`, name, lastID, random.IntN(4), lastID)
		for range random.IntN(5-depth) + max(0, 2-depth) {
			writeElement(depth + 1)
		}
		fmt.Fprintf(&text, `</%c>`, name)
	}
	writeElement(0)
	return text.String()
}

func listExpressions() (expressions []string) {
	axes := []string{"child", "descendant", "descendant-or-self", "self", "parent", "ancestor", "ancestor-or-self",
		"following-sibling", "preceding-sibling", "following", "preceding"}
	predicates := []string{"", "[1]", "[2]", "[last()]", "[position() < 3]", "[@n = 1]", "[@n != 2 and @id > 4]", "[@id mod 2 = 0]",
		"[b]", "[not(c)]", "[a or b]", "[count(*) > 1]", "[*/@n = 3]", "[contains(., 't1')]", "[starts-with(@id, '2')]", "[@n > 0][1]"}
	for _, start := range []string{"/*", "//a", "/*/*[2]"} {
		for _, axis := range axes {
			for _, test := range []string{"*", "b"} {
				for _, predicate := range predicates {
					// On these axes the library counts a second predicate's positions per depth, against XPath 1.0.
					if strings.HasPrefix(axis, "descendant") && strings.Contains(predicate, "][") {
						continue
					}
					expressions = append(expressions, start+"/"+axis+"::"+test+predicate)
				}
			}
		}
	}
	return append(expressions, "//a | //b/@id", "(//b)[2]", "(//c)[last()]/..", "//a/text()", "//b/@*", "//c/../@id",
		"count(//a)", "sum(//@n)", "sum(//@id) div count(//*)", "floor(sum(//@id) div 7)", "ceiling(sum(//@id) div 7)", "-count(//b) + 2 * 3",
		"name(/*/*[1])", "local-name(/*)", "string(//b/@id)", "string-length(/*)", "concat(/*/@id, '-', /*/*/@n)", "number(/*/*[2]/@id)",
		"substring(/*, 2, 5)", "substring-before(/*, ';')", "substring-after(/*/*, ';')", "translate(/*/*, 't;', 'T')",
		"normalize-space('  a   b ')", "boolean(//a/b/c)", "//a/@n = //b/@n", "//a/@id > 10", "not(//missing)")
}

func TestXPathAgreesWithLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	expressions := listExpressions()
	var comparisonCount, nonEmptyCount int
	failed := map[string]bool{}
	for range 10 {
		text := generateDocument(random)
		var tree xmltree.Tree
		requireNoError(t, tree.ParseXML(text))
		root := parseWithLibrary(t, text)
		for _, expression := range expressions {
			actual := evaluateXPath(t, &tree, expression)
			expected := evaluateWithLibrary(t, root, expression)
			if !slices.Equal(actual, expected) && !failed[expression] {
				failed[expression] = true
				t.Errorf("%s in %s:\nactual   %q\nexpected %q", expression, text, actual, expected)
			}
			comparisonCount++
			nonEmptyCount += min(len(actual), 1)
		}
	}
	if nonEmptyCount < comparisonCount/3 {
		t.Errorf("only %d of %d results are not empty", nonEmptyCount, comparisonCount)
	}
}
