package xmltree

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// ParseEntities returns the entities that doctype, a <!DOCTYPE> or nothing, defines as plain text.
func ParseEntities(doctype string) (map[string]string, error) {
	var tree Tree
	err := tree.ParseXML(doctype + "<a/>")
	return tree.parser.entities, err
}

// doctype reads what follows <!DOCTYPE, and keeps the entities that are plain text.
func (p *xmlParser) doctype() {
	for depth := 1; depth > 0 && p.at < len(p.text); {
		switch c := p.text[p.at]; {
		case p.take("<!--"):
			p.until("-->")
		case p.take("<?"):
			p.until("?>")
		case p.take("<!ENTITY"):
			depth++
			p.entity()
		case c == '"' || c == '\'':
			p.quoted()
		case p.take("<"):
			depth++
		case p.take(">"):
			depth--
		default:
			p.at++
		}
	}
}

func (p *xmlParser) entity() {
	if p.skipSpace(); p.take("%") {
		return
	}
	name := p.name()
	if p.skipSpace(); p.take("SYSTEM") || p.take("PUBLIC") {
		return
	}
	if p.entities == nil {
		p.entities = map[string]string{}
	}
	if value := p.quoted(); p.entities[name] == "" && !strings.Contains(value, "<") {
		p.entities[name] = value
	}
}

// unescape replaces the references in text.
func (p *xmlParser) unescape(text string, depth int) string {
	if strings.IndexByte(text, '&') < 0 {
		return text
	}
	var out strings.Builder
	for p.err == nil {
		before, after, found := strings.Cut(text, "&")
		if out.WriteString(before); !found {
			break
		}
		name, rest, closed := strings.Cut(after, ";")
		if !closed || strings.ContainsAny(name, " \n&") {
			p.fail("an & starts no entity; write &amp;")
		}
		out.WriteString(p.reference(name, depth))
		text = rest
	}
	return out.String()
}

func (p *xmlParser) reference(name string, depth int) string {
	switch name {
	case "lt":
		return "<"
	case "gt":
		return ">"
	case "amp":
		return "&"
	case "quot":
		return `"`
	case "apos":
		return "'"
	}
	if digits, ok := strings.CutPrefix(name, "#"); ok {
		base := 10
		if digits, ok = strings.CutPrefix(digits, "x"); ok {
			base = 16
		}
		code, err := strconv.ParseUint(digits, base, 31)
		if err != nil || code == 0 || !utf8.ValidRune(rune(code)) {
			p.fail("&%.20s; is not a character", name)
		}
		return string(rune(code))
	}
	value, known := p.entities[name]
	allowance := 1 << 20
	if p.Entities != nil { // a document has any number of parts
		value, known = p.Entities[name]
		allowance = 4 << 10
	}
	if !known {
		p.fail("the entity &%.40s; is not defined as plain text inside the document", name)
	}
	if p.expanded += len(value) + 1; depth > 20 || p.expanded > allowance+10*len(p.text) {
		p.fail("entities expand to far more than the document's size")
		return ""
	}
	return p.unescape(value, depth+1)
}
