package filter

import (
	"math"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
	"datastash/internal/transform/rubycompat"
)

// mutateConversion gives the new form of a value that is not null, an array or
// a hash. It reports false if there is none.
type mutateConversion func(b *event.Batch, v event.Value) (event.Value, bool)

func (m *mutate) convert(field *event.Path, typeName string) {
	plain, european := mutateNotation{group: ',', point: '.'}, mutateNotation{group: '.', point: ','}
	conversion := map[string]mutateConversion{
		"integer": plain.integer, "integer_eu": european.integer,
		"float": plain.float, "float_eu": european.float,
		"string": mutateToString, "boolean": mutateToBoolean,
	}[typeName]
	if key, _ := field.Key(); key == event.TimestampKey {
		m.present(field, func(e *event.Event, v *event.Value) error {
			converted, _ := conversion(e.Batch(), *v)
			return e.Set(field, converted) // refuses all but a timestamp
		})
		return
	}
	m.column(field, func(b *event.Batch, events []*event.Event, values []*event.Value) {
		toString, toInteger, toFloat := typeName == "string", typeName == "integer", typeName == "float"
		for i, v := range values {
			if v == nil {
				continue
			}
			// The usual cases are spared the calls below.
			if s, isText := v.Str(); isText && toString {
				continue
			} else if n, scale, ok := mem.ShortNumber(s, '.'); ok && toFloat {
				*v = event.Float(float64(n) / math.Pow10(scale))
			} else if ok && toInteger && scale == 0 {
				*v = event.Int(n)
			} else if !conversion.apply(b, v) {
				events[i].Warn(m.tag)
			}
		}
	})
}

// apply converts what it can, and reports whether that was everything.
func (c mutateConversion) apply(b *event.Batch, v *event.Value) bool {
	switch v.Kind() {
	case event.KindNull, event.KindObject:
		return true
	case event.KindArray:
		all := true
		for i := range v.Array() {
			all = c.apply(b, &v.Array()[i]) && all
		}
		return all
	}
	converted, ok := c(b, *v)
	if ok {
		*v = converted
	}
	return ok
}

func mutateToString(b *event.Batch, v event.Value) (event.Value, bool) {
	return event.String(b.Text(v)), true
}

func mutateToBoolean(b *event.Batch, v event.Value) (event.Value, bool) {
	if s := b.Text(v); len(s) <= len("false") {
		switch string(rubycompat.AppendLower(b.Buffer(64), s)) {
		case "true", "t", "yes", "y", "1", "1.0":
			return event.Bool(true), true
		case "false", "f", "no", "n", "0", "0.0", "":
			return event.Bool(false), true
		}
	}
	return v, true
}

// mutateNotation is how numbers are written: 1,234.5 or 1.234,5.
type mutateNotation struct{ group, point byte }

func (n mutateNotation) integer(b *event.Batch, v event.Value) (event.Value, bool) {
	switch v.Kind() {
	case event.KindString:
		s, _ := v.Str()
		if whole, ok := event.ParseInt(s); ok {
			return whole, true
		}
		if s = rubycompat.Trim(s); s == "" {
			return event.Null(), true
		}
		if v, ok := wholeNumber(n.plain(b, s)); ok || !b.Table {
			return v, ok
		}
		return n.convertCell(b, s, wholeNumber)
	case event.KindFloat:
		if f := v.Float(); math.Abs(f) < 1<<53 {
			return event.Int(int64(f)), true
		}
		return wholeNumber(b.Text(v))
	case event.KindNumber:
		return wholeNumber(b.Text(v))
	case event.KindTime:
		return event.Int(v.Time().Unix()), true
	}
	return event.Int(v.Int()), true // an integer, or a boolean as 1 or 0
}

func (n mutateNotation) float(b *event.Batch, v event.Value) (event.Value, bool) {
	switch v.Kind() {
	case event.KindString:
		s, _ := v.Str()
		if n.point == '.' {
			if f, ok := event.ParseFloat(s); ok {
				return event.Float(f), true
			}
		}
		if s = rubycompat.Trim(s); s == "" {
			return event.Null(), true
		}
		f, ok := event.ParseFloat(n.plain(b, s))
		if ok || !b.Table {
			return event.Float(f), ok
		}
		return n.convertCell(b, s, parseFloatValue)
	case event.KindTime:
		return event.Float(float64(v.Time().UnixMicro()) / 1e6), true
	}
	f := v.Float()
	return event.Float(f), !math.IsInf(f, 0)
}

// convertCell reads the signs and digit groups of a table's cells, as an import does.
func (n mutateNotation) convertCell(b *event.Batch, s string, parse func(string) (event.Value, bool)) (event.Value, bool) {
	var cell schema.Cell
	format := schema.Format{DecimalComma: n.point == ',', DecimalPoint: n.point == '.'}
	if !format.ReadNumber(&cell, s) {
		return event.Null(), false
	}
	return parse(b.Keep(cell.AppendText(b.Buffer(32))))
}

func parseFloatValue(s string) (event.Value, bool) {
	f, ok := event.ParseFloat(s)
	return event.Float(f), ok
}

// plain rewrites s as 1234.5. If its groups are not thousands, as in 4,50 or
// 0,125, the result is empty.
func (n mutateNotation) plain(b *event.Batch, s string) string {
	out := b.Buffer(len(s))
	if s[0] == '-' || s[0] == '+' {
		out, s = append(out, s[0]), s[1:]
	}
	first := leadingDigits(s)
	out, s = append(out, first...), s[len(first):]
	for s != "" && s[0] == n.group {
		if first == "" || len(first) > 3 || first[0] == '0' || len(leadingDigits(s[1:])) != 3 {
			return ""
		}
		out, s = append(out, s[1:4]...), s[4:]
	}
	if strings.IndexByte(s, n.group) >= 0 {
		return ""
	}
	if s != "" && s[0] == n.point {
		out, s = append(out, '.'), s[1:]
	}
	return b.Keep(append(out, s...))
}

func leadingDigits(s string) string {
	n := 0
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return s[:n]
}

// wholeNumber reads a decimal number and cuts off its fraction. It moves the
// point in the text, because a float would change the digits of a long number.
func wholeNumber(s string) (event.Value, bool) {
	if whole, ok := event.ParseInt(s); ok {
		return whole, true
	}
	f, ok := event.ParseFloat(s)
	if !ok || f > -0.5 && f < 0.5 {
		return event.Int(0), ok
	}
	shift := 0
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		shift, _ = strconv.Atoi(s[i+1:]) // it is small, since f is neither tiny nor infinite
		s = s[:i]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	switch {
	case shift > 0:
		whole += (fraction + strings.Repeat("0", shift))[:shift]
	case shift < 0:
		whole = whole[:max(len(whole)+shift, 0)]
	}
	if n, ok := event.ParseInt(whole); ok {
		return n, true
	}
	return event.Int(0), true // no digit was before the point
}
