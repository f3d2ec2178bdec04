package filter

import (
	"fmt"
	"slices"

	"datastash/internal/transform/script"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/base/regex"
)

// stringEdit returns the new form of a text, which may live in the batch.
type stringEdit func(b *event.Batch, s string) string

// appendingEdit makes an edit of a function from package text.
func appendingEdit(appendEdited func(dst []byte, s string) []byte) stringEdit {
	return func(b *event.Batch, s string) string { return b.Keep(appendEdited(b.Buffer(len(s)+mem.Slack), s)) }
}

// apply edits a text, or each text in an array.
func (edit stringEdit) apply(b *event.Batch, v *event.Value) {
	if s, ok := v.Str(); ok {
		*v = event.String(edit(b, s))
		return
	}
	items := v.Array()
	for i := range items {
		if s, ok := items[i].Str(); ok {
			items[i] = event.String(edit(b, s))
		}
	}
}

// applyDeeply edits each text in v, within arrays and hashes too.
func (edit stringEdit) applyDeeply(b *event.Batch, v *event.Value) {
	switch v.Kind() {
	case event.KindString:
		edit.apply(b, v)
	case event.KindArray:
		for i := range v.Array() {
			edit.applyDeeply(b, &v.Array()[i])
		}
	case event.KindObject:
		edit.applyToFields(b, v.Object())
	}
}

func (edit stringEdit) applyToFields(b *event.Batch, o *event.Object) {
	for i := range o.Fields {
		edit.applyDeeply(b, &o.Fields[i].Value)
	}
}

// samePath reports whether two references, however written, name one field.
func samePath(a, b *event.Path) bool { return slices.Equal(a.Names(), b.Names()) }

// regexTemplate is a regular expression that may hold %{} placeholders. It
// belongs to one worker.
type regexTemplate struct {
	template      *event.Template
	fixed         *regex.Regexp
	compileFilled func(pattern string) (*regex.Regexp, error)
}

func newRegexTemplate(pattern string) (t *regexTemplate, err error) {
	t = &regexTemplate{compileFilled: script.Cached(regex.Compile)}
	if t.template, err = event.ParseTemplate(pattern); err == nil && t.template.Static() {
		t.fixed, err = regex.Compile(pattern)
	}
	return t, err
}

// compile's error does not quote the pattern, which holds the event's text.
func (t *regexTemplate) compile(e *event.Event) (*regex.Regexp, error) {
	if t.fixed != nil {
		return t.fixed, nil
	}
	re, err := t.compileFilled(t.template.Text(e))
	if err != nil {
		return nil, fmt.Errorf("%q is not a regular expression once it is filled in", t.template)
	}
	return re, nil
}
