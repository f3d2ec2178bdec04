package redact

import (
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/plugin"
)

// HasHiddenNames reports whether the config hides a field by name.
func (t *Tracker) HasHiddenNames() bool { return len(t.hidden) > 0 }

// CheckKeyCase returns an error if a key of e differs from the name of a hidden
// field only in letter case, so that its value has passed the removal or mask.
// getHidden returns the fields that are hidden on the event's way through the conditions.
func (t *Tracker) CheckKeyCase(e *event.Event, getHidden func(*event.Event) []*fieldusage.Field) error {
	if t.findCaseVariant(e, t.hidden) == nil {
		return nil
	}
	return t.findCaseVariant(e, getHidden(e))
}

// CheckUnparsed returns an error if message holds JSON with a hidden key, although
// no parser has read it, as when a condition sends only whole objects to the parser.
func (t *Tracker) CheckUnparsed(e *event.Event, getHidden func(*event.Event) []*fieldusage.Field) error {
	message, _ := e.Get(messagePath).Str()
	if e.Trace != 0 || !strings.HasPrefix(message, "{") || !t.usage.IsWritten(messagePath) || findKey(message, t.hidden) == nil {
		return nil
	}
	readsJSON := slices.ContainsFunc(t.usage.Parsers(), func(p *plugin.Parser) bool { return p.Redact != nil && covers(p.Sources, messagePath) })
	if field := findKey(message, getHidden(e)); field != nil && readsJSON {
		return fmt.Errorf("message holds the hidden key %q, but the event did not reach the filter that parses it; to pass such events on, use --on-error keep", field.Path)
	}
	return nil
}

// findKey returns a field that text has as a JSON key with a value.
func findKey(text string, fields []*fieldusage.Field) *fieldusage.Field {
	for _, field := range fields {
		_, rest, _ := strings.Cut(text, `"`+field.Names[len(field.Names)-1]+`"`)
		value, isKey := strings.CutPrefix(strings.TrimSpace(rest), ":")
		if isKey && field.Named && len(field.Names) == 1 && !strings.HasPrefix(strings.TrimSpace(value), "null") && strings.Count(text[:len(text)-len(rest)], "{") == 1 {
			return field
		}
	}
	return nil
}

func (t *Tracker) findCaseVariant(e *event.Event, hidden []*fieldusage.Field) error {
	for _, field := range hidden {
		if !field.Named {
			continue
		}
		names := findVariantNames(event.Hash(&e.Object), field.Names, false)
		if names == nil {
			continue
		}
		variant := event.PathOf(names...)
		if !t.usage.IsCreated(variant) && t.usage.IsWritten(variant) && !t.usage.IsMasked(variant) && !t.usage.IsMoveSource(variant) {
			return fmt.Errorf("the config hides %q, but the key is spelled %s, so its value would get through; name that spelling in the config too", field.Path, variant)
		}
	}
	return nil
}

// findVariantNames returns the keys of a path in v that matches names in another
// letter case, or in any case if differs is set. Otherwise it returns nil.
func findVariantNames(v event.Value, names []string, differs bool) []string {
	for _, item := range v.Array() {
		if found := findVariantNames(item, names, differs); found != nil {
			return found
		}
	}
	object := v.Object()
	if object == nil {
		return nil
	}
	for i := range object.Fields {
		f := &object.Fields[i]
		key := f.Key.String()
		if len(key) != len(names[0]) || !strings.EqualFold(key, names[0]) {
			continue
		}
		isVariant := differs || key != names[0]
		if len(names) == 1 && isVariant && !f.Value.IsNull() {
			return []string{key}
		}
		if len(names) == 1 {
			continue
		}
		if found := findVariantNames(f.Value, names[1:], isVariant); found != nil {
			return append([]string{key}, found...)
		}
	}
	return nil
}
