package filter

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"datastash/event"
	"datastash/internal/transform/script"
)

// scriptEvent is an event as a script sees it, for the length of one call.
type scriptEvent struct {
	e                   *event.Event // nil once the call is over
	filter              *scriptFilter
	cancelled, returned bool
}

var errScriptEventGone = errors.New("this event has moved on; keep event.to_hash() instead")

var scriptMethods = map[string]func(*scriptEvent, script.Args) (starlark.Value, error){
	"get": (*scriptEvent).get, "set": (*scriptEvent).set, "remove": (*scriptEvent).remove,
	"tag": (*scriptEvent).tag, "sprintf": (*scriptEvent).sprintf, "to_hash": (*scriptEvent).toHash,
	"cancel": (*scriptEvent).cancel, "clone": (*scriptEvent).clone,
}

func (h *scriptEvent) Type() string          { return "event" }
func (h *scriptEvent) Freeze()               {}
func (h *scriptEvent) Truth() starlark.Bool  { return true }
func (h *scriptEvent) Hash() (uint32, error) { return 0, errors.New("unhashable type: event") }
func (h *scriptEvent) AttrNames() []string   { return slices.Sorted(maps.Keys(scriptMethods)) }

func (h *scriptEvent) String() string {
	if h.e == nil {
		return "<event>"
	}
	return string(h.e.AppendJSON(nil))
}

func (h *scriptEvent) Attr(name string) (starlark.Value, error) {
	method := scriptMethods[name]
	if method == nil {
		return nil, nil
	}
	return script.Func(name, func(args script.Args) (starlark.Value, error) {
		if h.e == nil {
			return nil, errScriptEventGone
		}
		return method(h, args)
	}), nil
}

// Get is event[field] and `field in event`. The result is frozen, because
// event["a"]["b"] = 1 would change a copy, and so silently do nothing.
func (h *scriptEvent) Get(field starlark.Value) (v starlark.Value, found bool, err error) {
	path, err := h.path(field)
	if err != nil {
		return nil, false, err
	}
	if v = h.read(path); v != nil {
		v.Freeze()
	}
	return v, v != nil, nil
}

// SetKey is event[field] = v.
func (h *scriptEvent) SetKey(field, v starlark.Value) error {
	path, err := h.path(field)
	if err != nil {
		return err
	}
	value, err := script.ToValue(h.e.Batch(), v)
	if err != nil {
		return err
	}
	return h.e.Set(path, value)
}

func (h *scriptEvent) path(field starlark.Value) (*event.Path, error) {
	name, ok := field.(starlark.String)
	switch {
	case h.e == nil:
		return nil, errScriptEventGone
	case !ok || !utf8.ValidString(string(name)):
		return nil, fmt.Errorf("%v is not the name of a field", field)
	}
	return h.e.Batch().Path(string(name)), nil
}

// read returns nil for a missing field.
func (h *scriptEvent) read(path *event.Path) starlark.Value {
	if v := h.e.Find(path); v != nil {
		return h.export(*v)
	}
	return nil
}

func (h *scriptEvent) export(v event.Value) starlark.Value {
	if h.filter.stateful {
		v = v.Detach()
	}
	return script.FromValue(v)
}

func (h *scriptEvent) get(args script.Args) (starlark.Value, error) {
	v, _, err := h.lookup(args)
	return v, err
}

func (h *scriptEvent) remove(args script.Args) (starlark.Value, error) {
	v, path, err := h.lookup(args)
	if err == nil {
		h.e.Remove(path)
	}
	return v, err
}

func (h *scriptEvent) lookup(args script.Args) (starlark.Value, *event.Path, error) {
	var field, fallback starlark.Value = nil, starlark.None
	if err := args.Unpack("field", &field, "default?", &fallback); err != nil {
		return nil, nil, err
	}
	path, err := h.path(field)
	if err != nil {
		return nil, nil, err
	}
	if v := h.read(path); v != nil {
		return v, path, nil
	}
	return fallback, path, nil
}

func (h *scriptEvent) set(args script.Args) (starlark.Value, error) {
	var field, v starlark.Value
	if err := args.Unpack("field", &field, "value", &v); err != nil {
		return nil, err
	}
	return starlark.None, h.SetKey(field, v)
}

func (h *scriptEvent) tag(args script.Args) (starlark.Value, error) {
	var tag string
	err := args.Unpack("tag", &tag)
	if err == nil && !h.e.HasTag(tag) {
		h.e.AddTag(strings.ToValidUTF8(tag, "\uFFFD"))
	}
	return starlark.None, err
}

func (h *scriptEvent) sprintf(args script.Args) (starlark.Value, error) {
	var text string
	if err := args.Unpack("template", &text); err != nil {
		return nil, err
	}
	template, err := h.filter.templates(text)
	if err != nil {
		return nil, err
	}
	return starlark.String(template.Append(nil, h.e)), nil
}

func (h *scriptEvent) toHash(args script.Args) (starlark.Value, error) {
	return h.export(event.Hash(&h.e.Object)), args.Unpack()
}

func (h *scriptEvent) cancel(args script.Args) (starlark.Value, error) {
	h.cancelled = true
	return starlark.None, args.Unpack()
}

func (h *scriptEvent) clone(args script.Args) (starlark.Value, error) {
	clone := &scriptEvent{e: h.e.Fork(), filter: h.filter}
	h.filter.events = append(h.filter.events, clone)
	return clone, args.Unpack()
}
