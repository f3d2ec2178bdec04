package xml

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/xmltree"
)

// walker streams through a document, checks the nesting of all but its rows, and copies those.
type walker struct {
	*format.Window
	// target selects the rows, and is empty if there are none. See outline.matches.
	target  string
	content *bufio.Writer

	document outline
	open     []openElement
	// outlineCount counts the outlines below document, and elementCount the elements outside rows.
	outlineCount, elementCount int
	doctype                    string
}

type openElement struct {
	*outline
	serial int
	line   int64
}

// maxOutlines bounds the distinct paths outside the rows.
const maxOutlines = 50_000

var errTruncated = errors.New("the XML was cut short")

func (w *walker) walkDocument() error {
	w.open = []openElement{{outline: &w.document}}
	for w.Text != "" || w.Extend() {
		var err error
		if w.Text[0] == '<' {
			err = w.walkMarkup()
		} else {
			err = w.walkText()
		}
		if err != nil {
			return err
		}
	}
	if w.Err != io.EOF {
		return w.Err
	}
	if last := w.open[len(w.open)-1]; len(w.open) > 1 {
		return fmt.Errorf("%w: <%s> on line %d is never closed", errTruncated, last.name, last.line)
	}
	return nil
}

func (w *walker) newSyntaxError(text string, args ...any) error {
	return fmt.Errorf("invalid XML on line %d: %s", w.Line+1, fmt.Sprintf(text, args...))
}

// newEndError describes the end of the text within the construct that the window starts with.
func (w *walker) newEndError(construct string) error {
	if _, isTooLong := errors.AsType[*format.TooLongError](w.Err); isTooLong {
		return fmt.Errorf("%s on line %d is never closed, or is over the size limit of a row: %w", construct, w.Line+1, w.Err)
	} else if w.Err != io.EOF {
		return w.Err
	}
	return fmt.Errorf("%w: %s on line %d is never closed", errTruncated, construct, w.Line+1)
}

func (w *walker) walkText() error {
	if w.Skip(len(w.Text) - len(skipSpace(w.Text))); w.Text == "" || w.Text[0] == '<' {
		return nil
	}
	if len(w.open) == 1 {
		return w.newSyntaxError("there is text outside the top element")
	}
	w.open[len(w.open)-1].hasText = true
	text, _, _ := strings.Cut(w.Text, "<")
	w.Skip(len(text))
	return nil
}

func (w *walker) walkMarkup() error {
	kind, size := measureMarkup(w.Text)
	for size == 0 {
		if !w.Extend() {
			return w.newEndError("the tag")
		}
		kind, size = measureMarkup(w.Text)
	}
	parent := w.open[len(w.open)-1]
	switch kind {
	case startTag, emptyTag:
		return w.walkStartTag(parent, kind, size)
	case endTag:
		if name := getTagName(w.Text); len(w.open) == 1 {
			return w.newSyntaxError("</%.40s> closes nothing", name)
		} else if name != parent.name {
			return w.newSyntaxError("expected </%s> for the element on line %d", parent.name, parent.line)
		}
		w.open = w.open[:len(w.open)-1]
	case characterData:
		parent.hasText = true
	case doctype:
		w.doctype = strings.Clone(w.Text[:size])
	}
	w.Skip(size)
	return nil
}

func (w *walker) walkStartTag(parent openElement, kind markupKind, size int) error {
	name := getTagName(w.Text)
	element := parent.childByName[name]
	if element == nil {
		if w.outlineCount++; w.outlineCount > maxOutlines || len(w.open) > event.MaxDepth {
			return w.newSyntaxError("it has over %d kinds of element or %d levels outside the rows, which is the limit", maxOutlines, event.MaxDepth)
		}
		element = parent.addChild(name)
		element.isRow = element.matches(w.target)
	}
	element.isRepeated = element.isRepeated || element.count > 0 && element.lastParentSerial == parent.serial
	element.lastParentSerial = parent.serial
	element.count++
	if element.isRow {
		return w.copyRow(element)
	}
	element.hasAttributes = element.hasAttributes || hasDataAttribute(w.Text[:size])
	if w.elementCount++; kind == startTag {
		w.open = append(w.open, openElement{element, w.elementCount, w.Line + 1})
	}
	w.Skip(size)
	return nil
}

// hasDataAttribute reports whether tag has an attribute that is not about namespaces or schemas.
func hasDataAttribute(tag string) bool {
	for word := range strings.FieldsSeq(tag) {
		if name, _, isAttribute := strings.Cut(word, "="); isAttribute && xmltree.IsDataAttribute(name) {
			return true
		}
	}
	return false
}

func (w *walker) copyRow(row *outline) error {
	size := measureElement(w.Text)
	for size == 0 {
		if !w.Extend() {
			return w.newEndError("<" + row.name + ">")
		}
		size = measureElement(w.Text)
	}
	return w.Copy(w.content, size)
}
