// Package options fills a plugin's option struct from a syntax tree, and
// describes that struct for the docs. Package plugin explains the tags.
package options

import (
	"encoding"
	"reflect"
	"strings"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/config/logstash"
	"datastash/plugin"
)

// Option describes one tagged field.
type Option struct {
	Name     string
	Aliases  []string
	Required bool
	Default  string
	Enum     []string
	Doc      string
	// Min and Max bound a number, unless they are empty.
	Min, Max string

	field reflect.Value
	index []int // of the field in its struct
}

// Describe lists the options of the structs that targets point to.
func Describe(targets ...any) []Option {
	var all []Option
	for _, target := range targets {
		v := reflect.ValueOf(target).Elem()
		for _, o := range declared(v.Type()) {
			o.field = v.FieldByIndex(o.index)
			all = append(all, o)
		}
	}
	return all
}

// described holds the options of each type, since every worker decodes every plugin.
var described sync.Map

func declared(t reflect.Type) (all []Option) {
	if known, ok := described.Load(t); ok {
		return known.([]Option)
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, required := strings.CutSuffix(f.Tag.Get("opt"), ",required"); name != "" {
			all = append(all, Option{
				Name: name, Aliases: list(f.Tag.Get("alias")), Required: required, Default: f.Tag.Get("default"),
				Enum: list(f.Tag.Get("enum")), Doc: f.Tag.Get("doc"),
				Min: f.Tag.Get("min"), Max: f.Tag.Get("max"), index: f.Index,
			})
		}
	}
	described.Store(t, all)
	return all
}

func list(tag string) []string { return strings.FieldsFunc(tag, func(r rune) bool { return r == ',' }) }

// Type names what the option takes.
func (o Option) Type() string { return typeName(o.field.Type()) }

// Keys describes the entries of a hash whose keys are fixed, or of each such
// hash in the option. Other options have none.
func (o Option) Keys() []Option {
	for t := o.field.Type(); ; {
		switch kind := typeName(t); {
		case kind != "hash" && kind != "array":
			return nil
		case t.Kind() == reflect.Struct:
			return Describe(reflect.New(t).Interface())
		case isHash(t):
			t = t.Elem().Field(1).Type
		default:
			t = t.Elem()
		}
	}
}

func typeName(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[*event.Path]():
		return "field"
	case reflect.TypeFor[*event.Template]():
		return "template"
	case reflect.TypeFor[event.Value](), reflect.TypeFor[logstash.Value]():
		return "value"
	case reflect.TypeFor[*plugin.Codec]():
		return "codec"
	case reflect.TypeFor[time.Duration]():
		return "duration"
	case reflect.TypeFor[Size]():
		return "size"
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return typeName(t.Elem())
	case kind == reflect.String || isText(t):
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case isHash(t) || kind == reflect.Struct:
		return "hash"
	case kind == reflect.Slice:
		return "array"
	}
	return "number"
}

func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func isHash(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && strings.HasPrefix(t.Elem().Name(), "Pair[")
}

// Switch reports whether the option is a boolean that is false unless it is
// given or has a default.
func (o Option) Switch() bool { return o.field.Kind() == reflect.Bool && !o.Required }
