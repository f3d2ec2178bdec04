package grok

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/base/diag"
	"datastash/internal/base/regex"
)

// maxExpansion bounds the size of a pattern with its definitions written out.
const maxExpansion = 1 << 20

// expander writes out a pattern's references.
type expander struct {
	library *Library
	unnamed bool
	out     []byte
	open    []string // the definitions being written, outermost first
	origins []origin
	// inline has the definitions that references have given so far.
	inline map[string]string
}

// origin says where the output from some offset on was written.
type origin struct {
	start      int
	definition string // empty for the pattern itself
	text       string
	offset     int
}

// groupMark starts the name of a group that stands for a reference. It lets a
// field start with a digit, and tells field:type from a group with that name.
const groupMark = "%"

func (x *expander) expand(text string) error {
	within := ""
	if len(x.open) > 0 {
		within = x.open[len(x.open)-1]
	}
	for pos := 0; ; {
		start, end := nextReference(text, pos)
		x.origins = append(x.origins, origin{len(x.out), within, text, pos})
		x.out = append(x.out, text[pos:start]...)
		if start == end {
			return nil
		}
		if err := x.reference(text[start+len("%{"):end-len("}")], within); err != nil {
			return err
		}
		pos = end
	}
}

// reference writes the group for the text between a reference's braces.
func (x *expander) reference(text, within string) error {
	name, field, rest := splitReference(text)
	if definition, isInline := strings.CutPrefix(rest, "="); isInline && definition != "" {
		x.inline[name] = definition
	}
	definition, known := x.inline[name]
	if !known {
		definition, known = x.library.Lookup(name)
	}
	switch {
	case !known:
		closest, _ := diag.Closest(name, x.library.Names())
		if _, ok := x.library.Lookup(strings.ToUpper(name)); ok {
			closest = strings.ToUpper(name)
		}
		return &UndefinedError{name, within, closest}
	case slices.Contains(x.open, name):
		return fmt.Errorf("the pattern %s is defined in terms of itself: %s uses %[1]s", name, strings.Join(x.open, " uses "))
	case len(x.out) > maxExpansion:
		return errors.New("the pattern is larger than 1 MB once its definitions are written out")
	case field == "" && x.unnamed:
		field = name
	}
	if field == "" {
		x.out = append(x.out, "(?:"...)
	} else {
		x.out = append(x.out, "(?<"+groupMark+field+">"...)
	}
	x.open = append(x.open, name)
	err := x.expand(definition)
	x.open, x.out = x.open[:len(x.open)-1], append(x.out, ')')
	return err
}

// nextReference finds the first %{...} from pos on. Without one, both offsets
// are the end of the text.
func nextReference(text string, pos int) (start, end int) {
	for {
		i := strings.Index(text[pos:], "%{")
		if i < 0 {
			return len(text), len(text)
		}
		start, pos = pos+i, pos+i+len("%{")
		name, _, rest := splitReference(text[pos:])
		if length := measureRest(rest); isName(name) && length >= 0 {
			return start, len(text) - len(rest) + length + len("}")
		}
	}
}

// splitReference cuts NAME, NAME:field or NAME:field:type from the start of text. As in
// Logstash, the field ends at a space or punctuation, but here not between square brackets.
func splitReference(text string) (name, field, rest string) {
	rest = strings.TrimLeft(text, digits+letters)
	name = text[:len(text)-len(rest)]
	text, hasField := strings.CutPrefix(rest, ":")
	if !hasField {
		return name, "", rest
	}
	isBracketed := false
	end := strings.IndexFunc(text, func(r rune) bool {
		isBracketed = r == '[' || isBracketed && r != ']'
		return strings.ContainsRune("{}>", r) || !isBracketed && r < utf8.RuneSelf && !strings.ContainsRune(digits+letters+"@]:.-", r)
	})
	if end < 0 {
		end = len(text)
	}
	return name, text[:end], text[end:]
}

// measureRest returns the offset of the brace that closes a reference, or -1.
// An inline definition, which starts with "=", may hold escaped and balanced braces.
func measureRest(rest string) int {
	if !strings.HasPrefix(rest, "=") {
		return strings.IndexByte(rest, '}')
	}
	depth := 0
	for i := 0; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

const digits, letters = "0123456789", "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// isName reports whether s can name a definition. Digits alone are a repeat count.
func isName(s string) bool {
	return strings.Trim(s, digits) != "" && strings.Trim(s, digits+letters) == ""
}

// locate restates a fault of the expansion in terms of the text that the user wrote.
func (x *expander) locate(err *regex.SyntaxError) error {
	// A stray bracket pairs with one of ours, and the fault then shows elsewhere.
	for _, o := range x.origins {
		if _, own := x.library.defined[o.definition]; o.offset > 0 || !own && o.definition != "" {
			continue
		}
		_, alone := regex.Compile(blankReferences(o.text))
		if syntax, ok := errors.AsType[*regex.SyntaxError](alone); ok && !strings.Contains(o.text, `\k`) {
			return o.blame(syntax.Offset, syntax.Problem)
		}
	}
	o := x.origins[0]
	for _, later := range x.origins {
		if later.start <= err.Offset {
			o = later
		}
	}
	return o.blame(min(o.offset+err.Offset-o.start, len(o.text)), err.Problem)
}

func (o origin) blame(offset int, problem string) error {
	err := &regex.SyntaxError{Pattern: o.text, Offset: offset, Problem: problem}
	if o.definition != "" {
		return fmt.Errorf("in the definition of %s: %w", o.definition, err)
	}
	return err
}

// blankReferences puts plain letters in the place of each reference.
func blankReferences(text string) string {
	out := []byte(text)
	for start, end := nextReference(text, 0); start < end; start, end = nextReference(text, end) {
		copy(out[start:], strings.Repeat("x", end-start))
	}
	return string(out)
}
