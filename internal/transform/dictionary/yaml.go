package dictionary

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"datastash/event"
)

type yamlReader struct {
	anchors map[*yaml.Node]*event.Value // nil while one is still being read
	numbers *event.Batch
}

func parseYAML(text string) ([]Entry, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	root := document.Content[0]
	if root.ShortTag() == "!!null" {
		return nil, nil
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: write each entry as key: value", root.Line)
	}
	return yamlReader{map[*yaml.Node]*event.Value{}, new(event.Batch)}.entries(root)
}

// entries takes keys as they are written, so that 007 and NO match as text.
// Those merged in with << come first, and so give way.
func (r yamlReader) entries(mapping *yaml.Node) ([]Entry, error) {
	var merged, own []Entry
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be text; put it in quotes", key.Line)
		}
		v, err := r.value(mapping.Content[i+1])
		if err != nil {
			return nil, err
		}
		if key.ShortTag() != "!!merge" {
			own = append(own, Entry{key.Value, v})
			continue
		}
		for _, hash := range slices.Backward(append(v.Array(), v)) {
			merged = appendFields(merged, hash.Fields())
		}
	}
	return append(merged, own...), nil
}

func (r yamlReader) value(node *yaml.Node) (event.Value, error) {
	if node.Kind == yaml.AliasNode {
		known, seen := r.anchors[node.Alias]
		if !seen {
			return r.value(node.Alias)
		} else if known == nil {
			return event.Null(), fmt.Errorf("line %d: *%s refers to itself", node.Line, node.Value)
		}
		return *known, nil
	}
	if node.Anchor == "" {
		return r.read(node)
	}
	r.anchors[node] = nil
	v, err := r.read(node)
	r.anchors[node] = &v
	return v, err
}

func (r yamlReader) read(node *yaml.Node) (v event.Value, err error) {
	switch node.Kind {
	case yaml.MappingNode:
		entries, err := r.entries(node)
		hash := new(event.Object)
		for _, entry := range entries {
			hash.Put(event.KeyOf(entry.Key), entry.Value)
		}
		return event.Hash(hash), err
	case yaml.SequenceNode:
		items := make([]event.Value, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = r.value(node.Content[i])
		}
		return event.Array(items), err
	}
	return r.scalar(node), nil
}

// scalar types only what JSON would: 01234 and 0x1F stay text.
func (r yamlReader) scalar(node *yaml.Node) event.Value {
	switch node.ShortTag() {
	case "!!null":
		return event.Null()
	case "!!bool":
		return event.Bool(strings.EqualFold(node.Value, "true"))
	case "!!int", "!!float":
		if n, err := r.numbers.ParseJSON(node.Value); err == nil {
			return n
		}
	}
	return event.String(node.Value)
}
