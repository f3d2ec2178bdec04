package extractor

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	htmlcharset "golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"datastash/event"
	"datastash/internal/format/xmltree"
	"datastash/internal/storage/charset"
	"datastash/internal/transform/xpath"
	"datastash/plugin"
	"datastash/plugin/role"
)

type matchStrategy struct {
	Strategy string `opt:"strategy" default:"take_first" enum:"take_first,take_last,take_all" doc:"Which of several matches to take."`
}

type xpathOptions struct {
	HTML       bool                        `opt:"html" doc:"Read the payloads as HTML, and repair them."`
	Namespaces plugin.Hash[string, string] `opt:"namespaces" doc:"Prefixes for use in paths, each with its URI."`
	matchStrategy
	charsetOption
}

func init() {
	role.RegisterExtractor(plugin.Doc{Name: "xpath", Summary: "Finds values in XML or HTML."}, newXPath)
}

func newXPath(_ *plugin.Env, o xpathOptions) (role.Extractor, error) {
	e := xpathExtractor{format: markupFormat{o.HTML, o.Encoding}, strategy: o.Strategy, namespaces: map[string]string{}}
	for _, n := range o.Namespaces {
		if n.Key == "" || n.Key == "null" || n.Key == "~" {
			return nil, plugin.BadOption("namespaces", "XPath has no default namespace").WithHint("give it a prefix, and use that in each step")
		}
		e.namespaces[n.Key] = n.Value
	}
	return e, nil
}

type xpathExtractor struct {
	format     role.Format[xmltree.Tree]
	strategy   string
	namespaces map[string]string
}

// xpathResult makes a query's value of an expression's.
type xpathResult func(b *event.Batch, tree *xmltree.Tree, v xpath.Value) event.Value

func (e xpathExtractor) Compile(path role.Path) (role.Query, error) {
	var tree *xmltree.Tree
	var nodes []xmltree.ID
	choose, match := strategy(e.strategy), func(i int) event.Value { return event.String(tree.String(nodes[i])) }
	return e.compile(path, func(b *event.Batch, t *xmltree.Tree, v xpath.Value) event.Value {
		switch v.Kind {
		case xpath.String:
			return event.String(v.Text)
		case xpath.Number:
			return event.Float(v.Number)
		case xpath.Boolean:
			return event.Bool(v.Number != 0)
		}
		tree, nodes = t, v.Nodes
		return choose(b, len(nodes), match)
	})
}

func (e xpathExtractor) compile(path role.Path, result xpathResult) (role.Query, error) {
	var bare []int
	compile := compiler(func(text string) (role.Query, error) {
		expression, err := xpath.Compile(text, xpath.Options{Namespaces: e.namespaces})
		if err == nil && bare == nil {
			bare = expression.BareSlots
		}
		return func(doc *role.Document, args []event.Value) (event.Value, error) {
			tree, err := role.Parsed(doc, e.format)
			if err != nil || tree.Top == 0 {
				return event.Null(), err
			}
			v, err := expression.Evaluate(tree, args)
			return result(&doc.Batch, tree, v), err
		}, err
	})
	query, err := compile.bound(path)
	if err != nil {
		// Batchout runs on with a bad expression, whose values are all NULL.
		return func(*role.Document, []event.Value) (event.Value, error) { return event.Null(), err }, err
	} else if bare == nil {
		return query, nil
	}
	// Outside quotes, a value that is no number is a piece of the expression.
	pasted := compile.pasted(path)
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		if slices.ContainsFunc(bare, func(n int) bool { return !isWhole(args[n]) }) {
			return pasted(doc, args)
		}
		return query(doc, args)
	}, nil
}

func isWhole(v event.Value) bool {
	if text, ok := v.Str(); ok {
		_, ok = event.ParseInt(text)
		return ok
	}
	return true
}

type markupFormat struct {
	html    bool
	charset payloadEncoding
}

var xmlEncoding = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)`)
})

func (f markupFormat) Parse(doc *role.Document, tree *xmltree.Tree) (err error) {
	if f.charset.encoding == nil {
		if f.charset.encoding, err = f.findDeclaredEncoding(doc.Data[:min(len(doc.Data), 2048)]); err != nil {
			return err
		}
	}
	text, err := f.charset.decode(doc.Data)
	if err != nil {
		return err
	} else if f.html {
		return tree.ParseHTML(text)
	}
	return tree.ParseXML(text)
}

// findDeclaredEncoding returns the encoding that the meta tag or XML declaration
// in prefix names, or nil for UTF-8. A declaration that is readable as ASCII is
// not in UTF-16, whatever it says.
func (f markupFormat) findDeclaredEncoding(prefix string) (encoding.Encoding, error) {
	if f.html {
		enc, name, _ := htmlcharset.DetermineEncoding([]byte(prefix), "")
		// charmap.Windows1252 itself is only the default for an undeclared encoding.
		if enc == charmap.Windows1252 || strings.HasPrefix(name, "utf") {
			return nil, nil
		}
		return enc, nil
	}
	declaration, _, _ := strings.Cut(prefix, ">")
	if strings.Contains(declaration, "UTF") || strings.Contains(declaration, "utf") {
		return nil, nil
	}
	if match := xmlEncoding().FindStringSubmatch(declaration); match != nil {
		return charset.Lookup(match[1])
	}
	return nil, nil
}
