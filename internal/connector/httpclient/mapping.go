package httpclient

import (
	"errors"
	"fmt"
	"strings"

	"datastash/event"
)

// Mapping makes a value from an event. The value lives as long as the event's batch.
type Mapping func(e *event.Event) event.Value

// MappingMode selects the types of a Mapping's leaves.
type MappingMode int

const (
	// AllText makes each leaf text.
	AllText MappingMode = iota
	// TypedLiterals keeps the numbers and booleans that the mapping itself holds.
	TypedLiterals
	// TypedFields also gives a leaf that is one field reference the field's value. An object
	// omits such a leaf if the field is missing.
	TypedFields
)

// ParseMapping prepares a value whose strings hold placeholders. Keys are literal.
func ParseMapping(v event.Value, mode MappingMode) (Mapping, error) {
	switch kind := v.Kind(); {
	case kind == event.KindObject:
		return parseHash(v.Object().Fields, mode)
	case kind == event.KindArray:
		return parseArray(v.Array(), mode)
	case kind != event.KindString && mode != AllText:
		return func(*event.Event) event.Value { return v }, nil
	}
	if path := findReference(v, mode); path != nil {
		return func(e *event.Event) event.Value { return e.Get(path) }, nil
	}
	t, err := event.ParseTemplate(v.String())
	return func(e *event.Event) event.Value {
		return event.String(e.Batch().Keep(AppendText(e.Batch().Buffer(128), t, e)))
	}, err
}

// ParseMappingJSON returns the object that text holds.
func ParseMappingJSON(text string) (event.Value, error) {
	v, err := new(event.Batch).ParseJSON(text)
	if err != nil {
		return v, fmt.Errorf("it is not JSON: %w", err)
	}
	if v.Kind() != event.KindObject {
		return v, errors.New(`it must be an object, such as {"email": "%{email}"}`)
	}
	return v.Detach(), nil
}

// ListMappedFields returns the fields that the strings of v refer to.
func ListMappedFields(v event.Value) (paths []*event.Path) {
	switch v.Kind() {
	case event.KindObject:
		for _, field := range v.Fields() {
			paths = append(paths, ListMappedFields(field.Value)...)
		}
	case event.KindArray:
		for _, item := range v.Array() {
			paths = append(paths, ListMappedFields(item)...)
		}
	case event.KindString:
		if t, err := event.ParseTemplate(v.String()); err == nil {
			return t.Fields()
		}
	}
	return paths
}

// findReference returns the field whose value replaces the leaf v, or nil.
func findReference(v event.Value, mode MappingMode) *event.Path {
	text, _ := v.Str()
	if mode != TypedFields || !strings.HasPrefix(text, "%{") || strings.IndexByte(text, '}') != len(text)-1 {
		return nil
	}
	if paths := ListMappedFields(v); len(paths) == 1 {
		return paths[0]
	}
	return nil
}

func parseHash(fields []event.Field, mode MappingMode) (_ Mapping, err error) {
	parts, references := make([]Mapping, len(fields)), make([]*event.Path, len(fields))
	for i, f := range fields {
		references[i] = findReference(f.Value, mode)
		if parts[i], err = ParseMapping(f.Value, mode); err != nil {
			return nil, err
		}
	}
	return func(e *event.Event) event.Value {
		hash := e.Batch().NewObject(len(parts))
		for i, part := range parts {
			if value := part(e); !value.IsNull() || references[i] == nil || e.Find(references[i]) != nil {
				hash.Append(fields[i].Key, value)
			}
		}
		return event.Hash(hash)
	}, nil
}

func parseArray(items []event.Value, mode MappingMode) (_ Mapping, err error) {
	parts := make([]Mapping, len(items))
	for i, item := range items {
		if parts[i], err = ParseMapping(item, mode); err != nil {
			return nil, err
		}
	}
	return func(e *event.Event) event.Value {
		values := e.Batch().Values(len(parts))
		for _, part := range parts {
			values = append(values, part(e))
		}
		return event.Array(values)
	}, nil
}
