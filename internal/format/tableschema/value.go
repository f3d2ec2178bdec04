package tableschema

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

// value is a logical value. Its Kind is schema.Null if it is missing or has no type. A time is
// a timestamp on one fixed day, and a yearmonth the integer YYYYMM.
type value struct {
	schema.Cell
	// nested is set for an object, an array and NaN or an infinity, whose Kind is schema.Text.
	nested event.Value
}

func (v *value) setText(text string) {
	v.Kind, v.Text = schema.Text, text
	if !v.nested.IsNull() {
		v.nested = event.Null()
	}
}

func (v *value) setShortNumber(kind schema.Kind, digits int64, scale int) {
	v.Kind, v.N, v.Exp, v.Scale, v.Nanos, v.Big, v.Zoned = kind, digits, int32(-scale), scale, 0, false, false
}

func (v *value) setNested(nested event.Value) {
	v.Kind, v.Text, v.nested = schema.Text, "", nested
}

// countLength counts characters, items or properties.
func (v *value) countLength() int {
	if v.nested.IsNull() {
		return utf8.RuneCountInString(v.Text)
	}
	return len(v.nested.Array()) + len(v.nested.Fields())
}

// isWithin reports whether v satisfies b. NaN satisfies no bound.
func (v *value) isWithin(b *bound) bool {
	if v.Kind != schema.Text {
		return b.allowed[1+compareCells(&v.Cell, &b.cell)]
	}
	number := v.nested.Float()
	return !math.IsNaN(number) && b.allowed[1+int(math.Copysign(1, number))]
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// compareCells compares two numbers exactly, or two times. One without an offset is taken as UTC.
func compareCells(a, b *schema.Cell) int {
	const maxSmall = 1 << 32 // times any of powersOfTen, it fits 64 bits
	switch shift := int(a.Exp - b.Exp); {
	case a.Big || b.Big:
	case shift == 0 && a.N == b.N:
		return cmp.Compare(a.Nanos, b.Nanos)
	case shift == 0:
		return cmp.Compare(a.N, b.N)
	case shift > 0 && shift < len(powersOfTen) && a.N < maxSmall && a.N > -maxSmall:
		return cmp.Compare(a.N*powersOfTen[shift], b.N)
	case shift < 0 && -shift < len(powersOfTen) && b.N < maxSmall && b.N > -maxSmall:
		return cmp.Compare(a.N, b.N*powersOfTen[-shift])
	}
	if x, y := a.Float(), b.Float(); x != y { // rounding keeps the order
		return cmp.Compare(x, y)
	}
	scale := max(a.Scale, b.Scale)
	bigX, _ := a.BigScaled(scale)
	bigY, _ := b.BigScaled(scale)
	return bigX.Cmp(bigY)
}

// appendKey appends bytes that are equal for equal values, such as 1.50 and 1.5, and that are no prefix of those of the field's other values.
func (v *value) appendKey(key []byte) []byte {
	switch {
	case v.Kind == schema.Text && v.nested.IsNull():
		return append(binary.AppendUvarint(append(key, 's'), uint64(len(v.Text))), v.Text...)
	case v.Kind == schema.Text:
		return appendNestedKey(key, v.nested)
	case v.Kind == schema.Decimal:
		return appendNumberKey(key, &v.Cell)
	}
	key = binary.LittleEndian.AppendUint64(key, uint64(v.N))
	if v.Kind != schema.Timestamp {
		return key
	}
	return strconv.AppendBool(binary.LittleEndian.AppendUint32(key, uint32(v.Nanos)), v.Zoned)
}

func appendNumberKey(key []byte, c *schema.Cell) []byte {
	start := len(key) + 1
	key = c.AppendText(append(key, 'n'))
	if digits := mem.String(key[start:]); strings.Contains(digits, ".") {
		key = key[:start+len(strings.TrimSuffix(strings.TrimRight(digits, "0"), "."))]
	}
	return append(key, ';')
}

func appendNestedKey(key []byte, nested event.Value) []byte {
	var cell schema.Cell
	switch nested.Kind() {
	case event.KindArray:
		key = append(key, '[')
		for _, item := range nested.Array() {
			key = appendNestedKey(key, item)
		}
		return append(key, ']')
	case event.KindObject:
		fields := slices.Clone(nested.Fields())
		slices.SortFunc(fields, func(a, b event.Field) int { return strings.Compare(a.Key.String(), b.Key.String()) })
		key = append(key, '{')
		for _, field := range fields {
			key = appendNestedKey(event.AppendJSONString(key, field.Key.String()), field.Value)
		}
		return append(key, '}')
	case event.KindInt, event.KindFloat, event.KindNumber:
		if cell.SetValue(nested); cell.Kind.IsNumber() {
			return appendNumberKey(key, &cell)
		}
		return append(append(key, cell.Text...), ';')
	}
	return append(nested.AppendJSON(key), ';')
}

// convertValue returns v as it is delivered: numbers keep their digits, and dates are ISO 8601.
func (n *notation) convertValue(v *value, b *event.Batch) event.Value {
	switch {
	case v.Kind == schema.Null:
		return event.Null()
	case v.Kind == schema.Text && !v.nested.IsNull():
		return v.nested
	case v.Kind == schema.Text, n.fieldType == typeYearMonth:
		return event.String(v.Text)
	case v.Kind == schema.Boolean:
		return event.Bool(v.N != 0)
	case v.Kind == schema.Integer:
		return event.Int(v.N)
	case v.Zoned && n.fieldType == typeDatetime:
		return event.Time(v.Time())
	}
	text := b.Keep(v.AppendText(b.Buffer(48)))
	if v.Kind == schema.Decimal {
		return event.Number(text)
	} else if n.fieldType == typeTime {
		text = text[len(timePrefix):]
	}
	return event.String(text)
}

// stringSet is a set with a quick path for the few short values that most enums have.
type stringSet struct {
	// slots holds members at a hash of their length and their ends, unless a later one has replaced them.
	slots [64]string
	all   map[string]bool
}

func getSlot(text string) uint {
	return (uint(len(text)) + 3*uint(text[0]) + 7*uint(text[len(text)-1])) % 64
}

func (s *stringSet) add(text string) {
	if s.all == nil {
		s.all = map[string]bool{}
	}
	s.all[text] = true
	if text != "" {
		s.slots[getSlot(text)] = text
	}
}

func (s *stringSet) contains(text string) bool {
	return text != "" && s.slots[getSlot(text)] == text || s.all[text]
}
