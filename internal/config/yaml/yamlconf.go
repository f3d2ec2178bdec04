// Package yaml reads YAML 1.1 into the tree that package options decodes.
package yaml

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
)

// maxValues bounds a config with its aliases expanded.
const maxValues = 1 << 20

type reader struct {
	file     *diag.File
	problems *diag.List
	lines    []int // the offset of each line
	values   int
	tooLarge bool
}

// Read parses a file, and reports whether the tree can be used.
func Read(file *diag.File, problems *diag.List) (logstash.Value, bool) {
	r := reader{file: file, problems: problems, lines: []int{0}}
	for i := range len(file.Text) {
		if file.Text[i] == '\n' {
			r.lines = append(r.lines, i+1)
		}
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(file.Text))
	if err := decoder.Decode(&document); err != nil && err != io.EOF {
		problems.Add(cmp.Or(file.NotUTF8(), r.syntaxError(err)))
		return logstash.Value{}, false
	}
	if len(document.Content) == 0 {
		return logstash.Value{Kind: logstash.Null}, true
	}
	r.warnOfMore(decoder)
	root := r.value(document.Content[0], 0)
	if r.tooLarge {
		problems.Add(diag.Errorf(root.Span, "the config is too large or too deep once its aliases are expanded").
			WithHint("nesting is limited to 1,000 levels; look for an alias inside its own anchor"))
	}
	return root, !r.tooLarge
}

// warnOfMore points at a further document that is not empty.
func (r *reader) warnOfMore(decoder *yaml.Decoder) {
	for {
		var next yaml.Node
		if decoder.Decode(&next) != nil {
			return
		}
		if len(next.Content) > 0 && next.Content[0].ShortTag() != "!!null" {
			r.problems.Add(&diag.Problem{
				Span: r.span(next.Line, next.Column, len("---")), Warning: true,
				Message: "a second YAML document starts here, and is ignored", Hint: "remove this line to have the rest read",
			})
			return
		}
	}
}

func (r *reader) syntaxError(err error) *diag.Problem {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return diag.Errorf(r.span(1, 1, 0), "%v", err)
	}
	problem := diag.Errorf(r.span(bad.Mark.Line, bad.Mark.Column, 1), "this is not valid YAML: %s", bad.Message)
	if bad.ContextMsg != "" && bad.ContextMark.Line != bad.Mark.Line {
		problem.Message += ", " + bad.ContextMsg + " from line " + strconv.Itoa(bad.ContextMark.Line)
	}
	// Such a space is text to YAML, so the fault may show only in a later line.
	if before, _, found := strings.CutLast(r.file.Text[:problem.Span.End], "\u00a0"); found {
		return problem.WithHint("line %d has a no-break space, as pasted from a web page; type a plain one instead", 1+strings.Count(before, "\n"))
	}
	return problem.WithHint("indent with spaces, and put quotes around text that holds { } [ ] or a colon")
}

// span takes a line and a column in characters, both from 1.
func (r *reader) span(line, column, length int) diag.Span {
	start := r.lines[min(max(line, 1), len(r.lines))-1]
	for ; column > 1 && start < len(r.file.Text); column-- {
		_, size := utf8.DecodeRuneInString(r.file.Text[start:])
		start += size
	}
	return diag.Span{File: r.file, Start: start, End: min(start+length, len(r.file.Text))}
}

func (r *reader) value(n *yaml.Node, depth int) logstash.Value {
	if r.values++; r.tooLarge || r.values > maxValues || depth > event.MaxDepth {
		r.tooLarge = true
		return logstash.Value{Kind: logstash.Null}
	}
	if n.Kind == yaml.AliasNode {
		return r.value(n.Alias, depth+1)
	}
	v := logstash.Value{Text: n.Value, Span: r.span(n.Line, n.Column, len(n.Value))}
	switch {
	case n.Kind == yaml.MappingNode:
		v.Kind, v.Entries = logstash.Hash, r.entries(n, depth+1)
	case n.Kind == yaml.SequenceNode:
		v.Kind = logstash.Array
		for _, item := range n.Content {
			v.Items = append(v.Items, r.value(item, depth+1))
		}
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		v.Span = r.span(n.Line, n.Column, len(n.Value)+2)
	case n.Style == 0 || n.Style == yaml.TaggedStyle && n.Tag != "!!str":
		v.Kind = kindOf(n.Value)
	}
	return v
}

// entries puts merged keys first, and lets written ones replace them in place.
func (r *reader) entries(n *yaml.Node, depth int) (all []logstash.Entry) {
	var written []logstash.Entry
	given := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := r.value(pair[0], depth), r.value(pair[1], depth)
		switch {
		case pair[0].Value == "<<" && pair[0].Style == 0:
			for _, merged := range slices.Backward(Items(value)) {
				if merged.Kind != logstash.Hash && !r.tooLarge {
					r.problems.Add(diag.Errorf(key.Span, "<< merges only mappings"))
				}
				all = Overlay(all, merged.Entries...)
			}
		case key.Kind == logstash.Hash || key.Kind == logstash.Array:
			r.problems.Add(diag.Errorf(key.Span, "a key must be a name").WithHint("put quotes around text that starts with { or ["))
		default:
			if given[key.Text] {
				r.problems.Add(&diag.Problem{Span: key.Span, Warning: true, Message: strconv.Quote(key.Text) + " is given twice, and only the last one counts"})
			}
			given[key.Text] = true
			written = append(written, logstash.Entry{Name: key.Text, Span: key.Span, Value: value})
		}
	}
	return Overlay(all, written...)
}

// kindOf types a plain scalar. Its text stays as written, so that a password
// of 007 or a column named "no" is not changed; Typed normalises it.
func kindOf(text string) logstash.Kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return logstash.Null
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON",
		"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return logstash.Bool
	}
	if _, ok := number(text); ok {
		return logstash.Number
	}
	return logstash.String
}

// number returns a YAML 1.1 number in plain decimal.
func number(text string) (string, bool) {
	if text[0] == '_' {
		return "", false
	}
	text = strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	_, ok := event.ParseFloat(text)
	return text, ok && strings.Contains(text, ".")
}

// Typed returns a copy of v with its booleans and numbers in plain form.
func Typed(v logstash.Value) logstash.Value {
	return MapScalars(v, func(v logstash.Value) logstash.Value {
		switch v.Kind {
		case logstash.Bool:
			v.Text = strconv.FormatBool(slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(v.Text)))
		case logstash.Number:
			v.Text, _ = number(v.Text)
		}
		return v
	})
}

// AsWritten returns a copy of v in which each scalar is text.
func AsWritten(v logstash.Value) logstash.Value {
	return MapScalars(v, func(v logstash.Value) logstash.Value { return logstash.Value{Text: v.Text, Span: v.Span} })
}

// MapScalars returns a copy of v with each scalar changed.
func MapScalars(v logstash.Value, change func(logstash.Value) logstash.Value) logstash.Value {
	if v.Kind != logstash.Array && v.Kind != logstash.Hash {
		return change(v)
	}
	v.Items, v.Entries = slices.Clone(v.Items), slices.Clone(v.Entries)
	for i := range v.Items {
		v.Items[i] = MapScalars(v.Items[i], change)
	}
	for i := range v.Entries {
		v.Entries[i].Value = MapScalars(v.Entries[i].Value, change)
	}
	return v
}

// Items sees any value as a list: null has no item, a scalar or mapping one.
func Items(v logstash.Value) []logstash.Value {
	if v.Kind == logstash.Array || v.Kind == logstash.Null {
		return v.Items
	}
	return []logstash.Value{v}
}

// Find returns the entry of a name.
func Find(entries []logstash.Entry, name string) (logstash.Entry, bool) {
	for _, e := range entries {
		if e.Name == name {
			return e, true
		}
	}
	return logstash.Entry{}, false
}

// Overlay adds entries to base, replacing in place those of the same name.
func Overlay(base []logstash.Entry, entries ...logstash.Entry) []logstash.Entry {
	places := map[string]int{}
	for i, e := range slices.Backward(base) {
		places[e.Name] = i
	}
	for _, e := range entries {
		if i, ok := places[e.Name]; ok {
			base[i] = e
		} else {
			places[e.Name], base = len(base), append(base, e)
		}
	}
	return base
}
