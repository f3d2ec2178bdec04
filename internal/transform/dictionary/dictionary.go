// Package dictionary looks text up in tables that come from a config or from a
// YAML, JSON or CSV file.
package dictionary

import (
	"fmt"
	"strings"

	"datastash/event"
	"datastash/internal/base/regex"
)

// Entry is a key and its translation.
type Entry struct {
	Key   string
	Value event.Value
}

// Mode is how keys match.
type Mode int

// The modes.
const (
	Exact     Mode = iota // the whole text
	Regex                 // anywhere in the text; the first key that does wins
	Substring             // each is replaced throughout the text, in one pass
)

// Dictionary does not change, so it is safe for concurrent use.
type Dictionary struct {
	mode     Mode
	entries  []Entry
	places   map[string]int
	patterns []*regex.Regexp
	replacer *strings.Replacer
}

// New makes a dictionary. A repeated key keeps its first place and its last value.
func New(mode Mode, entries []Entry) (*Dictionary, error) {
	d := &Dictionary{mode: mode, places: make(map[string]int, len(entries))}
	for _, entry := range entries {
		if i, known := d.places[entry.Key]; known {
			d.entries[i] = entry
		} else {
			d.places[entry.Key], d.entries = len(d.entries), append(d.entries, entry)
		}
	}
	var replacements []string
	for _, entry := range d.entries {
		switch {
		case mode == Regex:
			re, err := regex.Compile(entry.Key)
			if err != nil {
				return nil, fmt.Errorf("the key %q: %w", entry.Key, err)
			}
			d.patterns = append(d.patterns, re)
		case mode == Substring && entry.Key != "":
			replacements = append(replacements, entry.Key, entry.Value.String())
		}
	}
	d.replacer = strings.NewReplacer(replacements...)
	return d, nil
}

// Lookup returns the translation of s as a value of the batch's own. The only
// error is a regular expression's timeout.
func (d *Dictionary) Lookup(b *event.Batch, s string) (v event.Value, found bool, err error) {
	switch d.mode {
	case Exact:
		if i, ok := d.places[s]; ok {
			return b.Clone(d.entries[i].Value), true, nil
		}
	case Regex:
		for i, re := range d.patterns {
			if found, err = re.Match(s); found || err != nil {
				return b.Clone(d.entries[i].Value), found, err
			}
		}
	case Substring:
		if replaced := d.replacer.Replace(s); replaced != s {
			return event.String(replaced), true, nil
		}
	}
	return event.Null(), false, nil
}
