package xmltree

import (
	"errors"
	"strings"

	"golang.org/x/net/html"
)

// htmlBuilder repairs a page much as libxml2 does, and not as a browser does:
// it supplies html, head and body, but no tbody, and it moves nothing.
type htmlBuilder struct {
	*Tree
	sawBody bool
}

// ParseHTML reads a page in UTF-8, however it is written.
func (t *Tree) ParseHTML(text string) error {
	t.reset()
	b := htmlBuilder{Tree: t}
	for tokens := html.NewTokenizer(strings.NewReader(text)); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			b.text(token.Data)
		case html.CommentToken:
			t.add(Comment, "", token.Data)
		case html.EndTagToken:
			b.end(token.Data)
		case html.StartTagToken, html.SelfClosingTagToken:
			if token.Type == html.SelfClosingTagToken || among(token.Data, "noscript noframes") {
				tokens.NextIsNotRawText()
			}
			if !b.start(token) {
				return errors.New("invalid HTML: elements are nested more than 1,000 deep")
			}
		}
	}
	for t.depth > 0 {
		t.pop()
	}
	t.Nodes[0].End = ID(len(t.Nodes))
	return nil
}

func among(name, list string) bool {
	for word := range strings.SplitSeq(list, " ") {
		if word == name {
			return true
		}
	}
	return false
}

func (b *htmlBuilder) current() string { return b.Nodes[b.open].Name }

func (b *htmlBuilder) text(text string) {
	if b.depth < 2 || b.current() == "head" {
		if strings.TrimSpace(text) == "" {
			return
		}
		b.supply("p")
	}
	b.addText(text)
}

// supply opens the elements that must enclose one of this name.
func (b *htmlBuilder) supply(name string) {
	if b.depth == 0 && name != "html" {
		b.push("html")
	}
	inHead := among(name, "title meta link base script style") || name == "noscript" && b.current() == "head"
	if b.current() == "head" && !inHead {
		b.pop()
	}
	switch {
	case b.depth != 1 || among(name, "html head body frameset"):
	case inHead && !b.sawBody:
		b.push("head")
	default:
		b.sawBody = true
		b.push("body")
	}
}

func (b *htmlBuilder) start(tag html.Token) bool {
	name := tag.Data
	if name == "html" && b.depth > 0 || name == "head" && b.depth > 1 || name == "body" && b.sawBody {
		return true
	}
	for among(name, closedBy(b.current())) {
		b.pop()
	}
	b.supply(name)
	b.sawBody = b.sawBody || name == "body"
	if !b.push(name) {
		return false
	}
	for _, a := range tag.Attr {
		b.add(Attribute, a.Key, a.Val)
	}
	if tag.Type == html.SelfClosingTagToken && b.depth > 2 ||
		among(name, "area base basefont br col embed frame hr img input link meta param source track wbr") {
		b.pop()
	}
	return true
}

// closedBy lists the start tags that end an open element.
func closedBy(open string) string {
	switch open {
	case "p":
		return "address blockquote caption center col colgroup dd dir div dl dt fieldset form h1 h2 h3 h4 h5 h6 hr li menu ol p pre table tbody td tfoot th tr ul"
	case "h1", "h2", "h3", "h4", "h5", "h6":
		return "fieldset form li p table"
	case "a":
		return "a fieldset table td th"
	case "b", "i", "u":
		return "center p td th"
	case "font":
		return "center td th"
	case "span":
		return "td th"
	case "big", "small", "s", "strike", "tt":
		return "p"
	case "li":
		return "li"
	case "dt", "dd":
		return "dd dt"
	case "option":
		return "optgroup option"
	case "td", "th":
		return "tbody td tfoot th tr"
	case "tr":
		return "tbody tfoot tr"
	case "thead", "tbody", "tfoot":
		return "tbody tfoot"
	case "caption", "colgroup":
		return "colgroup tbody tfoot thead tr"
	}
	return ""
}

// end closes an element, unless one that weighs more is open inside it.
func (b *htmlBuilder) end(name string) {
	if name == "body" || name == "html" {
		return
	}
	for id := b.open; id > 0 && weight(b.Nodes[id].Name) <= weight(name); id = b.Nodes[id].Parent {
		if b.Nodes[id].Name == name {
			for b.open >= id {
				b.pop()
			}
			return
		}
	}
}

func weight(name string) int {
	switch name {
	case "div":
		return 1
	case "td", "th":
		return 2
	case "tr":
		return 3
	case "thead", "tbody", "tfoot":
		return 4
	case "table":
		return 5
	case "head", "body", "html":
		return 6
	}
	return 0
}
