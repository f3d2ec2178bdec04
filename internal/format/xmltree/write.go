package xmltree

import "strings"

// AppendXML writes a node as markup.
func (t *Tree) AppendXML(dst []byte, id ID) []byte {
	n := &t.Nodes[id]
	switch n.Kind {
	case Text:
		return appendEscaped(dst, n.Value, "&<>\r")
	case Comment:
		return append(append(append(dst, "<!--"...), n.Value...), "-->"...)
	case Instruction:
		return append(dst, "<?"+n.Name+" "+n.Value+"?>"...)
	case Root:
		return t.appendChildren(dst, id)
	}
	name := t.FullName(id)
	dst = append(append(dst, '<'), name...)
	for name, value := range t.attributes(id) {
		dst = append(append(append(dst, ' '), name...), `="`...)
		dst = append(appendEscaped(dst, value, "&<\"\r\n\t"), '"')
	}
	if t.firstChild(id) == n.End {
		return append(dst, "/>"...)
	}
	dst = t.appendChildren(append(dst, '>'), id)
	return append(append(append(dst, "</"...), name...), '>')
}

func (t *Tree) appendChildren(dst []byte, id ID) []byte {
	for child := t.firstChild(id); child < t.Nodes[id].End; child = t.Nodes[child].End {
		dst = t.AppendXML(dst, child)
	}
	return dst
}

var escapes = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\r': "&#13;", '\n': "&#10;", '\t': "&#9;"}

func appendEscaped(dst []byte, s, special string) []byte {
	for i := strings.IndexAny(s, special); i >= 0; i = strings.IndexAny(s, special) {
		dst, s = append(append(dst, s[:i]...), escapes[s[i]]...), s[i+1:]
	}
	return append(dst, s...)
}
