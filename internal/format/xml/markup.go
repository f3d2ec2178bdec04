package xml

import "strings"

// markupKind is the type of a construct that starts with <.
type markupKind uint8

const (
	startTag markupKind = iota
	emptyTag
	endTag
	characterData
	doctype
	// otherMarkup is a comment or a processing instruction.
	otherMarkup
)

// measureMarkup returns the kind and the size of the markup that text starts with. size is 0 if text ends within it.
func measureMarkup(text string) (kind markupKind, size int) {
	measureUntil := func(start int, closer string) int {
		if index := strings.Index(text[start:], closer); index >= 0 {
			return start + index + len(closer)
		}
		return 0
	}
	switch {
	case strings.HasPrefix(text, "</"):
		return endTag, measureUntil(2, ">")
	case strings.HasPrefix(text, "<?"):
		return otherMarkup, measureUntil(2, "?>")
	case strings.HasPrefix(text, "<!--"):
		return otherMarkup, measureUntil(4, "-->")
	case strings.HasPrefix(text, "<![CDATA["):
		return characterData, measureUntil(9, "]]>")
	case strings.HasPrefix(text, "<!"):
		return doctype, measureDoctype(text)
	}
	var quote byte
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '<': // no attribute may hold one, so a lost quote harms only its own tag
			if before := strings.TrimRight(text[:i], whitespace); strings.HasSuffix(before, "/>") {
				return emptyTag, len(before)
			}
			return startTag, i
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '>' && text[i-1] == '/':
			return emptyTag, i + 1
		case c == '>':
			return startTag, i + 1
		}
	}
	return startTag, 0
}

func skipSpace(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

func measureDoctype(text string) int {
	for i, depth := 0, 0; i < len(text); i++ {
		closer := ""
		switch c := text[i]; {
		case strings.HasPrefix(text[i:], "<!--"):
			closer = "-->"
		case c == '"' || c == '\'':
			closer = text[i : i+1]
		case c == '<':
			depth++
		case c == '>':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		if closer != "" {
			index := strings.Index(text[i+1:], closer)
			if index < 0 {
				return 0
			}
			i += index + len(closer)
		}
	}
	return 0
}

var endsName = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, '/': true, '>': true, '<': true}

// getTagName returns the name in the tag that text starts with.
func getTagName(text string) string {
	text = strings.TrimPrefix(text[1:], "/")
	for i := range len(text) {
		if endsName[text[i]] {
			return text[:i]
		}
	}
	return text
}

// measureElement returns the size of the element that text starts with, or 0 if text ends within it.
// It matches only the tags of that element's name, so that other malformed markup harms only this element.
func measureElement(text string) int {
	name := getTagName(text)
	for offset, depth := 0, 0; ; {
		index := strings.IndexByte(text[offset:], '<')
		if offset += index; index < 0 || offset+1 == len(text) {
			return 0
		}
		rest := text[offset:]
		if c := rest[1]; c != '!' && c != '?' && !hasTagName(rest, name) {
			offset++
			continue
		}
		kind, size := measureMarkup(rest)
		switch {
		case size == 0:
			return 0
		case kind == startTag:
			depth++
		case kind == endTag:
			depth--
		}
		if offset += size; depth <= 0 {
			return offset
		}
	}
}

func hasTagName(tag, name string) bool {
	rest, hasPrefix := strings.CutPrefix(strings.TrimPrefix(tag[1:], "/"), name)
	return hasPrefix && (rest == "" || endsName[rest[0]])
}

// elementCutter cuts elements that follow one another. A record takes with it the white space after its element.
type elementCutter struct{}

func (elementCutter) Cut(ends []int32, text string, final bool) []int32 {
	start := 0
	for start < len(text) {
		rest := skipSpace(text[start:])
		if !strings.HasPrefix(rest, "<") {
			break
		}
		size := measureElement(rest)
		next := len(text) - len(skipSpace(rest[size:]))
		if size == 0 || next == len(text) {
			break
		}
		ends, start = append(ends, int32(next)), next
	}
	if final && start < len(text) {
		ends = append(ends, int32(len(text)))
	}
	return ends
}
