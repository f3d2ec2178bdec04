package script

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"datastash/event"
	"datastash/internal/transform/script"
	"datastash/plugin"
)

// option is one that a script declares.
type option struct {
	name, doc string
	// fallback is nil if the option must be given.
	fallback *event.Value
	choices  []event.Value
}

// declaration is what option() returns to the script.
type declaration struct {
	*starlarkstruct.Struct
	option
}

func newOption(args script.Args) (starlark.Value, error) {
	var o option
	var fallback starlark.Value
	var choices starlark.Sequence = starlark.Tuple{}
	if err := args.Unpack("doc?", &o.doc, "default?", &fallback, "choices?", &choices); err != nil {
		return nil, err
	}
	b := new(event.Batch)
	all, err := script.ToValue(b, choices)
	if o.choices = all.Array(); err == nil && fallback != nil {
		o.fallback = new(event.Value)
		*o.fallback, err = script.ToValue(b, fallback)
	}
	return declaration{starlarkstruct.FromStringDict(starlark.String("option"), nil), o}, err
}

type declared []option

func declare(dict *starlark.Dict) (all declared, err error) {
	for key, value := range dict.Entries() {
		name, _ := starlark.AsString(key)
		d, ok := value.(declaration)
		if !ok || name == "" || name == "type" || name == "from_env" || strings.Contains(name, ",") {
			return nil, fmt.Errorf("options must map each name, other than type and from_env, to an option(...); see %v", key)
		}
		d.name = name
		all = append(all, d.option)
	}
	return all, nil
}

// structType is an option struct, so that the decoder of the built-in types
// checks these too.
func (all declared) structType() reflect.Type {
	var fields []reflect.StructField
	for i, o := range all {
		if o.fallback == nil {
			o.name += ",required"
		}
		tag := reflect.StructTag(fmt.Sprintf("opt:%q doc:%q", o.name, o.doc))
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("O", i), Type: reflect.TypeFor[event.Value](), Tag: tag})
	}
	return reflect.StructOf(fields)
}

// arguments takes a pointer to a filled structType.
func (all declared) arguments(given any) (named []starlark.Tuple, err error) {
	for i, o := range all {
		v, err := o.settle(reflect.ValueOf(given).Elem().Field(i).Interface().(event.Value))
		if err != nil {
			return nil, err
		}
		value := script.FromValue(v)
		value.Freeze()
		named = append(named, starlark.Tuple{starlark.String(o.name), value})
	}
	return named, nil
}

// settle also reads text, which is all that from_env gives, as the default or a
// choice is typed.
func (o option) settle(v event.Value) (event.Value, error) {
	if v.IsNull() && o.fallback != nil {
		return *o.fallback, nil
	}
	if i := slices.IndexFunc(o.choices, func(c event.Value) bool { return event.Equal(c, v) || c.String() == v.String() }); i >= 0 {
		return o.choices[i], nil
	} else if len(o.choices) > 0 {
		return v, plugin.BadOption(o.name, "%s must be one of %s", o.name, event.Array(o.choices))
	}
	if text, isText := v.Str(); isText && o.fallback != nil && (o.fallback.IsNumber() || o.fallback.Kind() == event.KindBool) {
		typed, err := new(event.Batch).ParseJSON(strings.ToLower(text))
		if err != nil || typed.Kind() != o.fallback.Kind() && !(typed.IsNumber() && o.fallback.IsNumber()) {
			return v, plugin.BadOption(o.name, "%s must be %s", o.name, o.fallback.Kind())
		}
		return typed, nil
	}
	return v, nil
}
