package options

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/plugin"
)

// converter sets one option's field from a value of the tree.
type converter struct {
	Decoder
	option Option
	nested bool // it is at an entry of the option's array or hash
}

func (c converter) within() converter { return converter{c.Decoder, c.option, true} }

func (c converter) wrong(v logstash.Value, want string) *diag.Problem {
	problem := diag.Errorf(v.Span, "%s must be %s", c.option.Name, want)
	c.Problems.Add(problem)
	return problem
}

func (c converter) set(field reflect.Value, v logstash.Value) {
	t := field.Type()
	switch target := field.Addr().Interface().(type) {
	case *event.Value:
		*target = Literal(v)
		return
	case *logstash.Value:
		*target = v
		return
	case **plugin.Codec:
		*target = c.Codec(v, c.Problems)
		return
	}
	switch kind := typeName(t); {
	case t.Kind() == reflect.Pointer && kind != "field" && kind != "template":
		field.Set(reflect.New(t.Elem()))
		c.set(field.Elem(), v)
	case kind == "hash":
		c.setHash(field, v)
	case kind == "array" && v.Kind == logstash.Hash && typeName(t.Elem()) == "template" && c.nested:
		c.wrong(v, "flat").WithHint(`name a field within another as "[outer][inner]"`)
	case kind == "array" && v.Kind == logstash.Hash && !slices.Contains([]string{"hash", "value"}, typeName(t.Elem())):
		c.wrong(v, "an array").WithHint(`write ["one", "two"]`)
	case kind == "array":
		field.Set(reflect.MakeSlice(t, len(items(v)), len(items(v))))
		for i, item := range items(v) {
			c.within().set(field.Index(i), item)
		}
	case v.Kind == logstash.Array && len(v.Items) == 1:
		c.set(field, v.Items[0])
	case !v.Scalar() && c.nested:
		c.Problems.Add(diag.Errorf(v.Span, "each entry of %s must be a single %s", c.option.Name, kind).
			WithHint("give each key one value, once, and put no list inside a list"))
	case !v.Scalar():
		c.wrong(v, "a single "+kind).WithHint("give one value, once")
	case len(c.option.Enum) > 0 && !slices.Contains(c.option.Enum, v.Text):
		c.wrong(v, "one of "+strings.Join(c.option.Enum, ", ")).Suggest(v.Text, c.option.Enum)
	default:
		if err := c.setScalar(field, v); err != nil {
			c.Problems.Add(diag.Errorf(v.Span, "%s: %v", c.option.Name, err))
		}
	}
}

func (c converter) setHash(field reflect.Value, v logstash.Value) {
	all, ok := Entries(v)
	if !ok {
		c.wrong(v, "a hash").WithHint(`write { "key" => "value" }, or an array of keys and values in pairs`)
		return
	}
	if field.Kind() == reflect.Struct {
		block := &logstash.Plugin{Name: c.option.Name, NameSpan: v.Span, Options: all}
		c.Decode(block, plugin.Doc{}, field.Addr().Interface())
		return
	}
	field.Set(reflect.MakeSlice(field.Type(), len(all), len(all)))
	keys := converter{Decoder: c.Decoder, option: Option{Name: c.option.Name}}
	for i, e := range all {
		keys.set(field.Index(i).Field(0), logstash.Value{Text: e.Name, Span: e.Span})
		c.within().set(field.Index(i).Field(1), e.Value)
	}
}

func (c converter) setScalar(field reflect.Value, v logstash.Value) (err error) {
	text := v.Text
	if v.Kind == logstash.Number {
		text = Literal(v).String()
	}
	switch target := field.Addr().Interface().(type) {
	case **event.Path:
		*target = event.ParsePath(text)
		c.addFields(*target)
	case **event.Template:
		*target, err = event.ParseTemplate(text)
		if err == nil {
			c.addFields((*target).Fields()...)
		}
	case *time.Duration:
		*target, err = ParseDuration(v.Text)
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	case *bool:
		if *target = text == "true"; !*target && text != "false" {
			c.wrong(v, "true or false")
		}
	default:
		if field.Kind() == reflect.String {
			field.SetString(text)
		} else {
			c.setNumber(field, v)
		}
	}
	return err
}

func (c converter) addFields(paths ...*event.Path) {
	if c.Fields != nil {
		*c.Fields = append(*c.Fields, paths...)
	}
}

func (c converter) setNumber(field reflect.Value, v logstash.Value) {
	n, _ := strconv.ParseFloat(v.Text, 64)
	least, errLeast := strconv.ParseFloat(c.option.Min, 64)
	most, errMost := strconv.ParseFloat(c.option.Max, 64)
	switch {
	case v.Kind != logstash.Number && !logstash.IsNumber(v.Text):
		c.wrong(v, "a number")
	case errLeast == nil && n < least:
		c.wrong(v, "at least "+c.option.Min)
	case errMost == nil && n > most:
		c.wrong(v, "at most "+c.option.Max)
	case field.CanFloat():
		field.SetFloat(n)
	case n != math.Trunc(n) || math.Abs(n) >= 1<<53:
		c.wrong(v, "a whole number of at most 15 digits")
	default:
		field.SetInt(int64(n))
	}
}

// Literal turns a value of the tree into an event's.
func Literal(v logstash.Value) event.Value {
	switch v.Kind {
	case logstash.Null:
		return event.Null()
	case logstash.Bool:
		return event.Bool(v.Text == "true")
	case logstash.Number:
		if n, ok := event.ParseInt(v.Text); ok {
			return n
		}
		f, _ := strconv.ParseFloat(v.Text, 64)
		return event.Float(f)
	case logstash.Array:
		values := make([]event.Value, len(v.Items))
		for i, item := range v.Items {
			values[i] = Literal(item)
		}
		return event.Array(values)
	case logstash.Hash:
		o := new(event.Object)
		for _, e := range v.Entries {
			o.Append(event.KeyOf(e.Name), Literal(e.Value))
		}
		return event.Hash(o)
	}
	return event.String(v.Text)
}

var units = map[string]time.Duration{
	"us": time.Microsecond, "usec": time.Microsecond, "micro": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"": time.Second, "s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
	"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// ParseDuration reads seconds, or a number with a unit: 250ms, 1 hour, 2w.
func ParseDuration(text string) (time.Duration, error) {
	number, name := splitUnit(text)
	unit, known := units[name]
	if !known {
		unit, known = units[strings.TrimSuffix(name, "s")]
	}
	if !known || number < 0 {
		return 0, fmt.Errorf(`%q is not a duration; write seconds, or text such as "250ms" or "1 hour"`, text)
	}
	return time.Duration(min(number*float64(unit), math.MaxInt64/2)), nil
}

// Size is a number of bytes, written as 4096, "64kb" or "1.5 GB". Units count
// in powers of 1,024.
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	number, name := splitUnit(string(text))
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), "b"), "i")
	power := slices.Index([]string{"", "k", "m", "g", "t"}, name)
	if power < 0 || number < 0 {
		return fmt.Errorf(`%q is not a size; write bytes, or text such as "64MB"`, text)
	}
	*s = Size(min(number*math.Pow(1024, float64(power)), math.MaxInt64/2))
	return nil
}

// splitUnit returns a negative number if text starts with none.
func splitUnit(text string) (number float64, unit string) {
	unit = strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	if err != nil {
		return -1, ""
	}
	return number, strings.TrimSpace(unit)
}
