// Package column holds the types of column and processor, and the steps from a path to a
// cell: extract, process, cast.
package column

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

// Kind is the role in the plugin registry.
const Kind plugin.Kind = "batch column"

// Cast turns a value that is not null into a cell: null, text, an integer or a
// float. Its errors do not quote the value.
type Cast func(b *event.Batch, v event.Value) (event.Value, error)

func init() {
	register := func(name, summary string, cast Cast) {
		plugin.Register(Kind, plugin.Doc{Name: name, Summary: summary}, func(*plugin.Env, struct{}) (Cast, error) { return cast, nil })
	}
	register("string", "Text.", toString)
	register("integer", "A whole number of up to 64 bits.", toInteger)
	register("float", "A floating-point number.", toFloat)
	register("boolean", "1 or 0.", toBoolean)
}

// Query adds processors and a cast to an extractor's query. With an error, its
// value is the one that was extracted.
func Query(extract role.Query, processors []role.Processor, cast Cast) role.Query {
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		doc.Cells = nil
		found, err := extract(doc, args)
		v := found
		for i := 0; i < len(processors) && err == nil && !v.IsNull(); i++ {
			v, err = processors[i](&doc.Batch, v)
		}
		if err == nil && !v.IsNull() {
			v, err = castCell(doc, cast, found, v)
		}
		if err != nil {
			return found, err
		}
		return v, nil
	}
}

// castCell casts v, which the processors have made of found. A table's cell that
// they have not changed may be a null marker, or a number in the table's notation.
func castCell(doc *role.Document, cast Cast, found, v event.Value) (event.Value, error) {
	result, err := cast(&doc.Batch, v)
	if doc.Cells == nil || err == nil && !(result.IsNumber() && doc.Cells.HasDecimalComma()) {
		return result, err
	}
	cell, isText := found.Str()
	if text, _ := v.Str(); !isText || strings.TrimSpace(text) != strings.TrimSpace(cell) || err == nil && !strings.ContainsAny(cell, ".,") {
		return result, err
	}
	switch normal, ok := doc.Cells.Normalize(cell); {
	case !ok:
		return result, err
	case normal.IsNull():
		return normal, nil
	default:
		return cast(&doc.Batch, normal)
	}
}

var (
	errInteger = errors.New("the value is not an integer")
	errRange   = errors.New("the value does not fit in 64 bits; make the column a string")
	errFloat   = errors.New("the value is not a number")
)

func toString(b *event.Batch, v event.Value) (event.Value, error) {
	return event.String(pycompat.StrIn(b, v)), nil
}

func toInteger(_ *event.Batch, v event.Value) (event.Value, error) {
	if text, ok := v.Str(); ok {
		if v, ok = event.ParseInt(trimZeroFraction(numeral(text))); !ok {
			return v, errInteger
		}
	}
	switch v.Kind() {
	case event.KindInt, event.KindBool:
		return event.Int(v.Int()), nil
	case event.KindFloat, event.KindNumber:
		if f := v.Float(); math.Abs(f) < 1<<63 {
			return event.Int(int64(f)), nil
		} else if !math.IsNaN(f) {
			return v, errRange
		}
	}
	return v, errInteger
}

// trimZeroFraction makes 12 of 12.0. It leaves 12.000, whose point may group thousands.
func trimZeroFraction(text string) string {
	whole, fraction, _ := strings.Cut(text, ".")
	if fraction == "" || strings.Trim(fraction, "0") != "" || len(fraction) == 3 && len(strings.TrimPrefix(whole, "-")) <= 3 && whole != "0" {
		return text
	}
	return whole
}

func toFloat(_ *event.Batch, v event.Value) (event.Value, error) {
	f, ok := v.Float(), v.IsNumber() || v.Kind() == event.KindBool
	if text, isText := v.Str(); isText {
		f, ok = parseFloat(text)
	}
	if !ok {
		return v, errFloat
	} else if math.IsNaN(f) {
		return event.Null(), nil
	}
	return event.Float(f), nil
}

func parseFloat(text string) (float64, bool) {
	text = numeral(text)
	if f, ok := event.ParseFloat(text); ok {
		return f, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && (math.IsInf(f, 0) || math.IsNaN(f))
}

// numeral removes the spaces around a number, and each _ between two digits.
func numeral(text string) string {
	text = strings.TrimSpace(text)
	for i := range len(text) {
		if text[i] == '_' && (i == 0 || i == len(text)-1 || text[i-1]-'0' > 9 || text[i+1]-'0' > 9) {
			return text
		}
	}
	return strings.ReplaceAll(text, "_", "")
}

func toBoolean(_ *event.Batch, v event.Value) (event.Value, error) {
	var truth bool
	switch v.Kind() {
	case event.KindString:
		switch text := strings.ToLower(strings.TrimSpace(v.String())); text {
		case "", "false", "f", "no", "n", "off":
		default:
			f, isNumber := event.ParseFloat(text)
			truth = !isNumber || f != 0
		}
	case event.KindArray:
		truth = len(v.Array()) > 0
	case event.KindObject:
		truth = len(v.Object().Fields) > 0
	default:
		truth = v.Float() != 0
	}
	if truth {
		return event.Int(1), nil
	}
	return event.Int(0), nil
}
