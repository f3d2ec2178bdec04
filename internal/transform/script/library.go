package script

import (
	"encoding/base64"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	starjson "go.starlark.net/lib/json"
	starmath "go.starlark.net/lib/math"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"datastash/event"
	"datastash/internal/base/datetime"
)

// Args are the arguments of one call of a Func.
type Args struct {
	name       string
	positional starlark.Tuple
	named      []starlark.Tuple
}

// Unpack fills variables from pairs of a name and a pointer, as
// starlark.UnpackArgs does. A name that ends in ? is optional.
func (a Args) Unpack(pairs ...any) error {
	return starlark.UnpackArgs(a.name, a.positional, a.named, pairs...)
}

// Func makes a function that scripts can call.
func Func(name string, call func(Args) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		return call(Args{name, args, named})
	})
}

// newLibrary makes the names that every script has. They hold one instance's caches.
func newLibrary() starlark.StringDict {
	return starlark.StringDict{
		"math": starmath.Module,
		"time": extend(startime.Module, starlark.StringDict{
			"parse": timeParse(), "format": timeFormat(), "now": inUTC("now"), "from_timestamp": inUTC("from_timestamp"),
		}),
		"json": extend(starjson.Module, starlark.StringDict{"encode": jsonEncode()}),
		"re":   newRegexModule(),
		"base64": &starlarkstruct.Module{Name: "base64", Members: starlark.StringDict{
			"encode": Func("base64.encode", base64Encode), "decode": Func("base64.decode", base64Decode),
		}},
		"chars": Func("chars", chars),
		"round": Func("round", round),
		"sum":   Func("sum", sum),
	}
}

func extend(module *starlarkstruct.Module, more starlark.StringDict) *starlarkstruct.Module {
	members := maps.Clone(module.Members)
	maps.Copy(members, more)
	return &starlarkstruct.Module{Name: module.Name, Members: members}
}

// Cached remembers what compile makes of each text, for patterns that a script
// passes again with every event. The result is not safe for concurrent use.
func Cached[T any](compile func(string) (T, error)) func(string) (T, error) {
	known := map[string]T{}
	return func(text string) (T, error) {
		if compiled, ok := known[text]; ok {
			return compiled, nil
		}
		if len(known) >= 1000 { // they come from the data
			clear(known)
		}
		text = strings.Clone(text)
		compiled, err := compile(text)
		if err == nil {
			known[text] = compiled
		}
		return compiled, err
	}
}

// jsonEncode writes what an output would; the module's own sorts keys and takes timestamps apart.
func jsonEncode() *starlark.Builtin {
	var scratch event.Batch
	return Func("json.encode", func(args Args) (starlark.Value, error) {
		var x starlark.Value
		if err := args.Unpack("x", &x); err != nil {
			return nil, err
		}
		scratch.Reset()
		v, err := ToValue(&scratch, x)
		return starlark.String(v.AppendJSON(nil)), err
	})
}

// inUTC wraps a function of the time module, so that its result does not depend on the system's zone.
func inUTC(name string) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		v, err := starlark.Call(thread, startime.Module.Members[name], args, named)
		t, _ := v.(startime.Time)
		return startime.Time(time.Time(t).UTC()), err
	})
}

func timeParse() *starlark.Builtin {
	parsers := Cached(func(format string) (*datetime.Parser, error) {
		return datetime.NewParser(format, datetime.Options{Locale: "en"})
	})
	return Func("time.parse", func(args Args) (starlark.Value, error) {
		text, format, zoneName := "", "ISO8601", "UTC"
		if err := args.Unpack("text", &text, "format?", &format, "zone?", &zoneName); err != nil {
			return nil, err
		}
		parser, err := parsers(format)
		if err != nil {
			return nil, err
		}
		zone, err := datetime.Zone(strings.Clone(zoneName))
		if err != nil {
			return nil, err
		}
		t, ok := parser.Parse(text, zone)
		if !ok {
			return nil, fmt.Errorf("time.parse: %.40q does not fit %s", text, format)
		}
		return startime.Time(t.UTC()), nil
	})
}

func timeFormat() *starlark.Builtin {
	patterns := Cached(datetime.Joda)
	return Func("time.format", func(args Args) (starlark.Value, error) {
		var t startime.Time
		var format, zoneName string
		if err := args.Unpack("time", &t, "format", &format, "zone?", &zoneName); err != nil {
			return nil, err
		}
		if zoneName != "" {
			zone, err := datetime.Zone(zoneName)
			if err != nil {
				return nil, err
			}
			t = startime.Time(time.Time(t).In(zone))
		}
		pattern, err := patterns(format)
		if err != nil {
			return nil, err
		}
		return starlark.String(pattern.AppendLocal(nil, time.Time(t))), nil
	})
}

func base64Encode(args Args) (starlark.Value, error) {
	var text string
	err := args.Unpack("text", &text)
	return starlark.String(base64.StdEncoding.EncodeToString([]byte(text))), err
}

// base64Decode takes either alphabet, with or without padding.
func base64Decode(args Args) (starlark.Value, error) {
	var text string
	if err := args.Unpack("text", &text); err != nil {
		return nil, err
	}
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	return starlark.String(data), err
}

// chars lists the characters of a text, since Starlark indexes it by byte.
func chars(args Args) (starlark.Value, error) {
	var text string
	err := args.Unpack("text", &text)
	var all []starlark.Value
	for c := range strings.SplitSeq(text, "") {
		all = append(all, starlark.String(c))
	}
	return starlark.NewList(all), err
}

// round is Python's: an integer without digits, and halves go to the even side.
func round(args Args) (starlark.Value, error) {
	var x starlark.Value
	var digits uint8
	if err := args.Unpack("x", &x, "digits?", &digits); err != nil {
		return nil, err
	}
	switch x := x.(type) {
	case starlark.Int:
		return x, nil
	case starlark.Float:
		rounded, err := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'f', int(digits), 64), 64)
		if digits == 0 {
			return starlark.NumberToInt(starlark.Float(rounded))
		}
		return starlark.Float(rounded), err
	}
	return nil, fmt.Errorf("round: got %s, want a number", x.Type())
}

func sum(args Args) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value = starlark.MakeInt(0)
	err := args.Unpack("items", &items, "start?", &total)
	if err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		if total, err = starlark.Binary(syntax.PLUS, total, item); err != nil {
			break
		}
	}
	return total, err
}
