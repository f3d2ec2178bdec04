package filter

import (
	"datastash/event"
	"datastash/plugin"
)

// forker makes forks that share the arrays and hashes that no later filter edits.
// A copy for each fork would take memory in the square of the record's size.
type forker struct {
	env *plugin.Env
	// edited are the fields that the caller sets in each fork.
	edited []*event.Path
	root   forkNode
}

// forkNode caches what is known of one field.
type forkNode struct {
	path     *event.Path
	isShared bool
	children map[event.Key]*forkNode
}

func (f *forker) fork(e *event.Event) *event.Event {
	return e.ForkWith(func(field event.Field) event.Value { return f.copyValue(e.Batch(), &f.root, field) })
}

func (f *forker) copyValue(b *event.Batch, parent *forkNode, field event.Field) event.Value {
	if field.Value.Kind() < event.KindArray {
		return field.Value
	}
	node, object := f.findChild(parent, field.Key), field.Value.Object()
	switch {
	case node.isShared:
		return field.Value
	case object == nil:
		return b.Clone(field.Value)
	}
	copied := b.NewObject(len(object.Fields))
	for _, child := range object.Fields {
		copied.Append(child.Key, f.copyValue(b, node, child))
	}
	return event.Hash(copied)
}

func (f *forker) findChild(parent *forkNode, key event.Key) *forkNode {
	node := parent.children[key]
	if node != nil {
		return node
	}
	if parent.children == nil || len(parent.children) > 1<<12 {
		parent.children = map[event.Key]*forkNode{}
	}
	node = &forkNode{path: event.PathOf(key.String()).Under(parent.path)}
	node.isShared = f.isImmutable(node.path)
	for _, edited := range f.edited {
		node.isShared = node.isShared && (!node.path.Contains(edited) || edited.Contains(node.path))
	}
	parent.children[key] = node
	return node
}

func (f *forker) isImmutable(path *event.Path) bool {
	return f.env.IsImmutable != nil && f.env.IsImmutable(path)
}
