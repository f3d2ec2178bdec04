package xmltree

import (
	"slices"
	"strings"

	"datastash/internal/storage/charset"
)

// xmlParser stands at the end of the text after the first fault, which ends every loop.
type xmlParser struct {
	*Tree
	text string
	at   int
	err  error

	tags    []openTag
	inScope []int32 // indexes into Spaces, innermost last
	// shadowed holds, for each of inScope, the earlier index of its prefix, or 0.
	shadowed      []int32
	spaceByPrefix map[string]int32 // the innermost of inScope
	entities      map[string]string
	expanded      int // bytes that entities have added
}

type openTag struct {
	name    string
	inScope int
}

// ParseXML reads a well-formed document in UTF-8.
func (t *Tree) ParseXML(text string) error {
	t.reset()
	if strings.IndexByte(text, '\r') >= 0 {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	p := &t.parser
	clear(p.spaceByPrefix)
	*p = xmlParser{Tree: t, text: charset.TrimBOM(text), tags: p.tags[:0], inScope: p.inScope[:0], shadowed: p.shadowed[:0], spaceByPrefix: p.spaceByPrefix}
	if p.skipSpace(); p.at == len(p.text) {
		return nil
	}
	for p.at < len(p.text) {
		if p.text[p.at] == '<' {
			p.markup()
		} else {
			p.characters()
		}
	}
	if len(p.tags) > 0 {
		p.fail("<%s> is never closed", p.tags[len(p.tags)-1].name)
	} else if t.Top == 0 {
		p.fail("there is no element")
	}
	t.Nodes[0].End = ID(len(t.Nodes))
	return p.err
}

func (p *xmlParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &syntaxError{strings.Count(p.text[:p.at], "\n") + 1, format, args}
	}
	p.at = len(p.text)
}

func (p *xmlParser) skipSpace() bool {
	start := p.at
	for p.at < len(p.text) && (p.text[p.at] == ' ' || p.text[p.at] == '\n' || p.text[p.at] == '\t') {
		p.at++
	}
	return p.at > start
}

func (p *xmlParser) take(token string) bool {
	found := strings.HasPrefix(p.text[p.at:], token)
	if found {
		p.at += len(token)
	}
	return found
}

// until takes the text before end, and end itself.
func (p *xmlParser) until(end string) string {
	before, _, found := strings.Cut(p.text[p.at:], end)
	if !found {
		p.fail("expected %v", end) // DescribeWithoutNames keeps a %v
		return ""
	}
	p.at += len(before) + len(end)
	return before
}

func (p *xmlParser) name() string {
	rest, n := p.text[p.at:], 0
	for ; n < len(rest); n++ {
		c := rest[n]
		if c|0x20-'a' >= 26 && c < 0x80 && c != '_' && (n == 0 || c-'0' > 9 && c != ':' && c != '-' && c != '.') {
			break
		}
	}
	if p.at += n; n == 0 {
		p.fail("expected a name")
	}
	return rest[:n]
}

func (p *xmlParser) quoted() string {
	if p.take(`"`) {
		return p.until(`"`)
	}
	if p.take(`'`) {
		return p.until(`'`)
	}
	p.fail("expected a value in quotes")
	return ""
}

func (p *xmlParser) characters() {
	if len(p.tags) == 0 {
		if !p.skipSpace() {
			p.fail("there is text outside the top element")
		}
		return
	}
	start, text := p.at, p.text[p.at:]
	if end := strings.IndexByte(text, '<'); end >= 0 {
		text = text[:end]
	}
	p.addText(p.unescape(text, 0))
	p.at = max(p.at, start+len(text))
}

func (p *xmlParser) markup() {
	switch {
	case p.take("</"):
		p.endTag()
	case p.take("<?"):
		name := p.name()
		p.skipSpace()
		if value := p.until("?>"); name != "xml" {
			p.add(Instruction, name, value)
		}
	case !p.take("<!"):
		p.at++
		p.startTag()
	case p.take("--"):
		p.add(Comment, "", p.until("-->"))
	case len(p.tags) > 0 && p.take("[CDATA["):
		p.addText(p.until("]]>"))
	case p.Top == 0 && p.take("DOCTYPE"):
		p.doctype()
	default:
		p.fail("expected a comment, CDATA or DOCTYPE after <!")
	}
}

func (p *xmlParser) startTag() {
	if len(p.tags) == 0 && p.Top != 0 {
		p.fail("there is a second top element; chunk_endswith can cut a file of several documents")
	}
	name := p.name()
	if !p.push(name) {
		p.fail("elements are nested more than 1,000 deep")
	}
	p.tags = append(p.tags, openTag{name, len(p.inScope)})
	for p.err == nil {
		spaced := p.skipSpace()
		if p.take(">") {
			p.resolve()
			return
		}
		if p.take("/>") {
			p.resolve()
			p.close()
			return
		}
		if !spaced {
			p.fail("expected > to end <%s", name)
		}
		p.attribute()
	}
}

func (p *xmlParser) attribute() {
	name := p.name()
	if p.skipSpace(); !p.take("=") {
		p.fail("expected = after the attribute %s", name)
	}
	p.skipSpace()
	value := p.attributeValue(p.quoted())
	if prefix, ok := strings.CutPrefix(name, "xmlns"); ok && (prefix == "" || prefix[0] == ':') {
		p.declare(strings.TrimPrefix(prefix, ":"), value)
		return
	}
	const mostCompared = 256 // keeps a tag's cost in step with its length
	for i := max(int(p.open)+1, len(p.Nodes)-mostCompared); i < len(p.Nodes); i++ {
		if p.Nodes[i].Name == name {
			p.fail("the attribute %s is given twice", name)
		}
	}
	p.add(Attribute, name, value)
}

func (p *xmlParser) attributeValue(value string) string {
	for i := range len(value) {
		if c := value[i]; c < ' ' || c == '&' || c == '<' {
			if strings.Contains(value, "<") {
				p.fail("an attribute holds a <; write &lt;")
			}
			return p.unescape(strings.ReplaceAll(strings.ReplaceAll(value, "\n", " "), "\t", " "), 0)
		}
	}
	return value
}

// resolve gives the open element and its attributes their namespaces.
func (p *xmlParser) resolve() {
	for i := int(p.open); i < len(p.Nodes); i++ {
		n := &p.Nodes[i]
		prefix := ""
		if colon := strings.IndexByte(n.Name, ':'); colon > 0 && colon < len(n.Name)-1 {
			prefix, n.Name = n.Name[:colon], n.Name[colon+1:]
		} else if n.Kind == Attribute {
			continue
		}
		n.Space = p.space(prefix)
	}
}

func (p *xmlParser) space(prefix string) int32 {
	space := p.spaceByPrefix[prefix]
	if space != 0 {
		return space
	}
	if prefix == "xml" {
		return 1
	} else if prefix != "" {
		return p.declare(prefix, "") // a fragment may have left its declarations behind
	}
	return 0
}

func (p *xmlParser) declare(prefix, uri string) int32 {
	space := int32(len(p.Spaces))
	p.inScope, p.Spaces = append(p.inScope, space), append(p.Spaces, Namespace{prefix, uri, p.open})
	if p.spaceByPrefix == nil {
		p.spaceByPrefix = map[string]int32{}
	}
	p.shadowed = append(p.shadowed, p.spaceByPrefix[prefix])
	p.spaceByPrefix[prefix] = space
	return space
}

func (p *xmlParser) endTag() {
	name := p.name()
	p.skipSpace()
	switch {
	case len(p.tags) == 0:
		p.fail("</%s> closes nothing", name)
	case name != p.tags[len(p.tags)-1].name || !p.take(">"):
		p.fail("expected </%s>", p.tags[len(p.tags)-1].name)
	default:
		p.close()
	}
}

func (p *xmlParser) close() {
	p.pop()
	outerCount := p.tags[len(p.tags)-1].inScope
	for i, space := range slices.Backward(p.inScope[outerCount:]) {
		p.spaceByPrefix[p.Spaces[space].Prefix] = p.shadowed[outerCount+i]
	}
	p.inScope, p.shadowed = p.inScope[:outerCount], p.shadowed[:outerCount]
	p.tags = p.tags[:len(p.tags)-1]
}
