package redact

import (
	"bytes"
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/base/mem"
)

// jsonRedactor finds the byte ranges of hidden values in JSON text.
type jsonRedactor struct {
	input        bytes.Buffer
	decoder      jsontext.Decoder
	replacements []replacement
	name         []byte
}

var jsonRedactors = sync.Pool{New: func() any { return new(jsonRedactor) }}

// JSON returns a Parser.Redact for JSON that is read into target, which may be
// nil. A hidden string becomes "" and any other value null. Keys match in any
// letter case and in every element of an array; all other bytes stay.
func JSON(target *event.Path) func(*event.Batch, string, []*event.Path) (string, bool) {
	depth := 0
	if target != nil {
		depth = len(target.Names())
	}
	return func(b *event.Batch, raw string, hidden []*event.Path) (string, bool) {
		var patterns [][]string
		for _, path := range hidden {
			if target == nil || target.Contains(path) {
				patterns = append(patterns, path.Names()[depth:])
			} else if path.Contains(target) {
				patterns = append(patterns, nil)
			}
		}
		r := jsonRedactors.Get().(*jsonRedactor)
		defer jsonRedactors.Put(r)
		r.input = *bytes.NewBuffer(mem.Bytes(raw)) // the decoder reads a Buffer without copying it
		r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		r.replacements = r.replacements[:0]
		if r.readValue(patterns) != nil {
			return "", false
		}
		return applyReplacements(b, raw, r.replacements), true
	}
}

// Forwarded is a Parser.Redact for raw text that another pipeline has parsed. It
// reads a JSON object by its keys; in any other text the values are found by their text.
func Forwarded(b *event.Batch, raw string, hidden []*event.Path) (string, bool) {
	if !strings.HasPrefix(raw, "{") {
		return "", false
	}
	return JSON(nil)(b, raw, hidden)
}

// readValue reads the next value. patterns are the hidden paths relative to it.
func (r *jsonRedactor) readValue(patterns [][]string) error {
	kind := r.decoder.PeekKind()
	for _, pattern := range patterns {
		if len(pattern) == 0 {
			return r.hideValue(kind)
		}
	}
	if len(patterns) == 0 || kind != '{' && kind != '[' {
		return r.decoder.SkipValue()
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	for r.decoder.PeekKind() != '}' && r.decoder.PeekKind() != ']' {
		nested, err := r.descend(kind, patterns)
		if err != nil {
			return err
		}
		if err := r.readValue(nested); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

// descend returns the patterns for the next member of an object or array, and reads a member's name.
func (r *jsonRedactor) descend(kind jsontext.Kind, patterns [][]string) (nested [][]string, err error) {
	if kind == '[' {
		for _, pattern := range patterns {
			if _, err := strconv.Atoi(pattern[0]); err == nil {
				pattern = pattern[1:]
			}
			nested = append(nested, pattern)
		}
		return nested, nil
	}
	quoted, err := r.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	r.name, _ = jsontext.AppendUnquote(r.name[:0], quoted) // invalid UTF-8 is replaced, as in the parser
	for _, pattern := range patterns {
		if strings.EqualFold(pattern[0], mem.String(r.name)) {
			nested = append(nested, pattern[1:])
		}
	}
	return nested, nil
}

func (r *jsonRedactor) hideValue(kind jsontext.Kind) error {
	value, err := r.decoder.ReadValue()
	end, empty := int(r.decoder.InputOffset()), "null"
	if kind == '"' {
		empty = `""`
	}
	r.replacements = append(r.replacements, replacement{end - len(value), end, empty})
	return err
}
