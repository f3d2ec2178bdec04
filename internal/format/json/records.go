package json

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/format"
)

// usualRowKeys name the arrays that hold the rows even when they are empty.
var usualRowKeys = []string{"data", "entries", "hits", "items", "records", "results", "rows", "value"}

// FindRecords returns the --records value for a JSON body: path if that is given, and else the
// path of the body's only array of objects. It is "." if the body is itself the array, or one row.
// It is an error if the body lacks path or, without one, has several arrays of objects.
func FindRecords(body, path string) (string, error) {
	if path = normalizePath(path); path == format.WholeDocument {
		return path, nil
	}
	w := &walker{Window: format.NewTextWindow(body), target: path, content: bufio.NewWriter(io.Discard)}
	if err := w.walkDocuments(); err != nil || path != "" {
		return path, err
	}
	return w.selectRecords()
}

// normalizePath accepts the spellings of jq and JSONPath, such as .data.orders[] and $.data.orders[*].
func normalizePath(path string) string {
	if path == "" {
		return ""
	}
	if path == "$" || strings.HasPrefix(path, "$.") || strings.HasPrefix(path, "$[") {
		path = path[1:]
	}
	path = strings.NewReplacer("[*]", "", "[]", "").Replace(path)
	return cmp.Or(strings.TrimPrefix(path, "."), format.WholeDocument)
}

// detectRecords returns the path of the rows in the document that starts with prefix, or "." if it wraps none.
func detectRecords(prefix string) (string, error) {
	w := &walker{Window: format.NewTextWindow(prefix)}
	if err := w.walkDocuments(); err != nil && !errors.Is(err, errTruncated) {
		return format.WholeDocument, nil // the decoder locates the error
	}
	return w.selectRecords()
}

// walker streams through JSON documents, and copies the rows at a path. It does not parse the rows,
// so that a malformed one is rejected alone; encoding/json/jsontext would stop there.
type walker struct {
	*format.Window
	// target is the path of the rows, or empty if there is none. isDetected is set unless the user gave it.
	target     string
	isDetected bool
	content    *bufio.Writer

	isFound       bool
	documentCount int
	// arrays are the paths of the arrays of objects, and emptyArrays those of the empty ones with usualRowKeys.
	// skipped are those of the values beside the target.
	arrays, emptyArrays, skipped format.NameList
	// path is that of the current value, with a dot before each key.
	path []byte
}

var errTruncated = errors.New("the JSON document is never closed, so the text was cut short")

// selectRecords returns the path of the only array of objects in the only document, or else ".".
func (w *walker) selectRecords() (string, error) {
	switch {
	case w.documentCount != 1:
	case len(w.arrays) > 1:
		return "", format.NewAmbiguousRecordsError("arrays of objects", w.arrays)
	case len(w.arrays) == 1:
		return cmp.Or(w.arrays[0], format.WholeDocument), nil
	case len(w.emptyArrays) > 0:
		return w.emptyArrays[0], nil
	}
	return format.WholeDocument, nil
}

func (w *walker) walkDocuments() error {
	for w.peekByte() != 0 || w.Text != "" {
		if w.documentCount++; w.documentCount > 1 && w.isDetected {
			return fmt.Errorf("line %d: a second JSON document starts; give --records %s for the rows of each, or --records . for a row for each", w.Line+1, w.target)
		}
		if err := w.walkValue(0); err != nil {
			return err
		}
	}
	switch {
	case w.Err != io.EOF:
		return w.Err
	case w.isDetected && len(w.arrays) > 1:
		return format.NewAmbiguousRecordsError("arrays of objects", w.arrays)
	case w.target == "" || w.isFound:
		return nil
	case len(w.arrays) == 0:
		return fmt.Errorf("--records: it has no key %q, and no array of objects", w.target)
	}
	return fmt.Errorf("--records: it has no key %q; its arrays of objects are %v", w.target, w.arrays)
}

// peekByte skips white space, and returns the next byte, or 0 at the end.
func (w *walker) peekByte() byte {
	for {
		if w.Skip(len(w.Text) - len(strings.TrimLeft(w.Text, whitespace))); w.Text != "" {
			return w.Text[0]
		} else if !w.Extend() {
			return 0
		}
	}
}

func (w *walker) takeByte(c byte) bool {
	isNext := w.peekByte() == c
	if isNext {
		w.Skip(1)
	}
	return isNext
}

func (w *walker) newSyntaxError(expected string) error {
	switch {
	case w.Text != "":
		return fmt.Errorf("invalid JSON on line %d: expected %s", w.Line+1, expected)
	case w.Err == io.EOF:
		return errTruncated
	}
	return w.Err
}

func (w *walker) getPath() string { return string(w.path[min(1, len(w.path)):]) }

func (w *walker) walkValue(depth int) error {
	if depth > event.MaxDepth {
		return w.newSyntaxError("nesting of at most 1,000 levels")
	}
	path := w.getPath()
	isTarget := depth > 0 && path == w.target && path != ""
	isAboveTarget := w.target != "" && (len(w.path) == 0 || strings.HasPrefix(w.target, path+"."))
	switch c := w.peekByte(); {
	case isTarget:
		w.isFound = true
		return w.copyRows()
	case c == '{':
		return w.walkMembers('}', func() error { return w.walkMember(depth, isAboveTarget) })
	case c == '[' && isAboveTarget && !w.isDetected:
		return w.walkMembers(']', func() error { return w.walkValue(depth + 1) })
	case c == '[':
		w.Skip(1)
		if next := w.peekByte(); next == '{' {
			w.arrays.Add(path)
		} else if next == ']' && slices.Contains(usualRowKeys, strings.ToLower(path[strings.LastIndexByte(path, '.')+1:])) {
			w.emptyArrays.Add(path)
		}
		return w.passContainer(']', false)
	}
	_, err := w.takeScalar()
	return err
}

// walkMembers calls walkMember for each member of the object or array that ends in closer.
func (w *walker) walkMembers(closer byte, walkMember func() error) error {
	w.Skip(1)
	for isFirst := true; !w.takeByte(closer); isFirst = false {
		if !isFirst && !w.takeByte(',') {
			return w.newSyntaxError(", or " + string(closer))
		}
		if err := walkMember(); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) walkMember(depth int, isAboveTarget bool) error {
	if w.peekByte() != '"' {
		return w.newSyntaxError("a key in quotes")
	}
	quoted, err := w.takeScalar()
	if err != nil {
		return err
	}
	key := quoted[1 : len(quoted)-1]
	if strings.Contains(key, `\`) {
		unescaped, _ := new(event.Batch).ParseJSON(quoted) // an invalid key gives null, which names no path
		key = unescaped.String()
	}
	parentSize := len(w.path)
	w.path = append(append(w.path, '.'), key...)
	defer func() { w.path = w.path[:parentSize] }()
	if path := w.getPath(); isAboveTarget && !strings.HasPrefix(w.target+".", path+".") {
		w.skipped.Add(path)
	}
	if !w.takeByte(':') {
		return w.newSyntaxError(":")
	}
	return w.walkValue(depth + 1)
}

// takeScalar returns the text of a string, a number or a word, which is valid until the next read.
func (w *walker) takeScalar() (string, error) {
	size := measureScalar(w.Text)
	for size < 0 && w.Extend() {
		size = measureScalar(w.Text)
	}
	if size < 0 {
		w.Skip(len(w.Text))
	}
	if size <= 0 {
		return "", w.newSyntaxError("a value")
	}
	text := w.Text[:size]
	w.Skip(size)
	return text, nil
}

// measureScalar returns the size of the scalar that text starts with: 0 if there is none, and -1 if it may go on.
func measureScalar(text string) int {
	if !strings.HasPrefix(text, `"`) {
		return strings.IndexAny(text, whitespace+`,:"[]{}`)
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '\n':
			return 0
		case '"':
			return i + 1
		}
	}
	return -1
}

// copyRows copies the elements of an array, or one object.
func (w *walker) copyRows() error {
	switch w.peekByte() {
	case '[':
		w.arrays.Add(w.target)
		if w.Skip(1); w.takeByte(']') {
			return nil
		}
		return w.passContainer(']', true)
	case '{':
		if err := w.Copy(w.content, 1); err != nil {
			return err
		}
		return w.passContainer('}', true)
	}
	line := w.Line + 1
	scalar, err := w.takeScalar()
	if err == nil && scalar != "null" {
		err = fmt.Errorf("--records: the value of %q on line %d is neither an array nor an object", w.target, line)
	}
	return err
}

var isStructural = [256]bool{'"': true, '\\': true, '\n': true, '{': true, '}': true, '[': true, ']': true}

// passContainer skips or copies the rest of an open object or array, which ends in closer.
func (w *walker) passContainer(closer byte, copies bool) error {
	pass := func(size int) error {
		if copies {
			return w.Copy(w.content, size)
		}
		w.Skip(size)
		return nil
	}
	depth, isInString := 1, false
	for i := 0; ; {
		text := w.Text
		for ; i < len(text); i++ {
			switch c := text[i]; {
			case !isStructural[c]:
			case isInString && c == '\\':
				i++
			case c == '"' || c == '\n': // as in valueCutter, a string cannot span lines
				isInString = !isInString && c == '"'
			case isInString:
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				if depth--; depth > 0 {
					continue
				}
				if c == '}' && closer == '}' {
					return pass(i + 1)
				} else if err := pass(i); err != nil {
					return err
				} else if !w.takeByte(closer) {
					return w.newSyntaxError(string(closer))
				} else if copies {
					return w.content.WriteByte(',')
				}
				return nil
			}
		}
		i -= len(text) // 1 if the text ends in the backslash of an escape
		if err := pass(len(text)); err != nil {
			return err
		} else if !w.Extend() {
			return w.newSyntaxError(string(closer))
		}
	}
}
