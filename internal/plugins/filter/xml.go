package filter

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/format/xmltree"
	"datastash/internal/transform/xpath"
	"datastash/plugin"
)

type xmlOptions struct {
	Source        *event.Path                      `opt:"source,required" doc:"The field with the XML."`
	Target        *event.Path                      `opt:"target" doc:"The field for the whole document. It must be given unless store_xml is false."`
	Store         bool                             `opt:"store_xml" default:"true" doc:"Store the whole document in target."`
	XPath         plugin.Hash[string, *event.Path] `opt:"xpath" doc:"XPath 1.0 expressions, each with the field to add its results to."`
	ForceArray    bool                             `opt:"force_array" default:"true" doc:"Put even a lone child element or XPath result in an array."`
	ForceContent  bool                             `opt:"force_content" doc:"Put an element's text under content even if it has no attributes."`
	SuppressEmpty bool                             `opt:"suppress_empty" default:"true" doc:"Leave out empty elements. With false they are empty hashes."`
	Namespaces    plugin.Hash[string, string]      `opt:"namespaces" doc:"The prefixes that the XPath expressions use, with their URIs. Without it, prefixes are the document's own."`
	NoNamespaces  bool                             `opt:"remove_namespaces" doc:"Drop all prefixes and their declarations."`
	ParseOptions  string                           `opt:"parse_options" doc:"Any of strict, no_error, no_warning and nonet, parted by commas or bars. All four always hold."`
}

const xmlFailure = "_xmlparsefailure"

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "xml",
		Summary: "Turns XML into fields, whole or by XPath.",
		Details: "The target gets the top element as a hash of its attributes and its children by name, with any text under `content`. " +
			"An element that has only text is that text. XPath results are text too: an element as XML, anything else as its value.\n\n" +
			"XML that is not well formed, or is nested 500 deep or more, adds the tag `" + xmlFailure + "` and changes nothing else. " +
			"No file or URL is ever read, so an entity must be a standard one or be plain text in the DOCTYPE. A missing or blank source is left alone.",
		Example: `xml { source => "message" store_xml => false xpath => { "/order/@id" => "id" } }`,
	}, newXML)
}

type xmlFilter struct {
	xmlOptions
	tree    xmltree.Tree
	shaper  xmltree.Shaper
	queries []*xpath.Expression // as in XPath
	results []event.Value
}

func newXML(_ *plugin.Env, o xmlOptions) (plugin.Filter, error) {
	if o.Store && o.Target == nil {
		return nil, plugin.BadOption("target", "xml needs a target to store the document in").
			WithHint(`add target => "doc", or store_xml => false to use only xpath`)
	}
	for option := range strings.FieldsFuncSeq(o.ParseOptions, func(r rune) bool { return r == ',' || r == '|' || r == ' ' }) {
		if !slices.Contains([]string{"strict", "noerror", "nowarning", "nonet"}, strings.ToLower(strings.ReplaceAll(option, "_", ""))) {
			return nil, plugin.BadOption("parse_options", "the parse option %q is not supported", option).WithHint("parsing is always strict; remove it")
		}
	}
	namespaces := map[string]string{}
	for _, n := range o.Namespaces {
		namespaces[n.Key] = n.Value
	}
	f := &xmlFilter{xmlOptions: o, shaper: xmltree.Shaper{Arrays: o.ForceArray, Content: o.ForceContent, KeepEmpty: !o.SuppressEmpty}}
	var traits plugin.FilterTraits
	if o.Store {
		traits.Handles = append(traits.Handles, o.Target)
	}
	for _, x := range o.XPath {
		query, err := xpath.Compile(x.Key, xpath.Options{Namespaces: namespaces, FromRoot: true, Lax: true})
		if err != nil {
			return nil, plugin.BadOption("xpath", "%q: %v", x.Key, err)
		}
		f.queries, traits.Handles = append(f.queries, query), append(traits.Handles, x.Value)
	}
	traits.Parser = &plugin.Parser{Sources: []*event.Path{o.Source}, Target: o.Target}
	if len(o.XPath) > 0 {
		traits.Parser.Fields = traits.Handles
	}
	return plugin.WithTraits(plugin.FilterFunc(f.filter), traits), nil
}

func (f *xmlFilter) filter(e *event.Event) {
	source := firstValue(e.Get(f.Source))
	text, isText := source.Str()
	switch {
	case len(e.Get(f.Source).Array()) > 1 || !isText && !source.IsNull():
		e.Fail(xmlFailure)
	case strings.TrimSpace(text) == "":
		e.Skip()
	case !f.parse(text) || f.store(e) != nil:
		e.Fail(xmlFailure)
	}
}

func (f *xmlFilter) parse(text string) bool {
	// Each level becomes an array and a hash.
	ok := f.tree.ParseXML(text) == nil && f.tree.Top != 0 && 2*f.tree.Depth < event.MaxDepth
	if f.NoNamespaces {
		f.tree.RemoveNamespaces()
	}
	return ok
}

// texts sets results: XML for an element, and for anything else its value.
func (f *xmlFilter) texts(b *event.Batch, v xpath.Value) {
	f.results = f.results[:0]
	add := func(text string) { f.results = append(f.results, event.String(text)) }
	switch {
	case v.Kind == xpath.String:
		add(v.Text)
	case v.Kind == xpath.Boolean:
		add(strconv.FormatBool(v.Number != 0))
	case v.Kind == xpath.Number && !math.IsNaN(v.Number) && !math.IsInf(v.Number, 0):
		add(b.Text(event.Float(v.Number)))
	}
	for _, id := range v.Nodes {
		if n := &f.tree.Nodes[id]; n.Kind > xmltree.Element {
			add(n.Value)
		} else {
			add(b.Keep(f.tree.AppendXML(b.Buffer(256), id)))
		}
	}
}

func (f *xmlFilter) store(e *event.Event) error {
	found := false
	for i, query := range f.queries {
		result, err := query.Evaluate(&f.tree, nil)
		if err != nil {
			return err
		}
		if f.texts(e.Batch(), result); len(f.results) == 0 {
			continue
		}
		field, b := f.XPath[i].Value, e.Batch()
		v := b.Extend(b.Items(e.Get(field)), f.results...)
		if len(f.results) == 1 && !f.ForceArray {
			v = f.results[0]
		}
		if err := e.Set(field, v); err != nil {
			return err
		}
		found = true
	}
	if f.Store {
		return e.Set(f.Target, f.shaper.Value(e.Batch(), &f.tree))
	}
	if !found {
		e.Skip()
	}
	return nil
}
