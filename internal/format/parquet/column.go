package parquet

import (
	"math"
	"math/big"

	"datastash/event"
	"datastash/internal/format/schema"
)

// physical is how the format stores a value, by its own numbers.
type physical int64

const (
	boolean    physical = 0
	int32Type  physical = 1
	int64Type  physical = 2
	double     physical = 5
	byteArray  physical = 6
	fixedBytes physical = 7
)

// longDecimalBytes holds schema.MaxDigits digits, and an int64 shortDigits.
const longDecimalBytes, shortDigits = 16, 18

type column struct {
	schema.Column
	key      event.Key
	physical physical
	// precision is the number of digits of an exact decimal.
	precision int
	// factors turn the digits of a short number into what is stored, by how many
	// follow its point. There are none unless all such numbers fit.
	factors []int64
	// dictionary is nil unless the column is text.
	dictionary *dictionary
}

func newColumn(from schema.Column, key event.Key) column {
	c := column{Column: from, key: key}
	switch digits := c.Digits + c.Scale; {
	case c.Kind == schema.Boolean:
		c.physical = boolean
	case c.Kind == schema.Date:
		c.physical = int32Type
	case c.Kind == schema.Integer || c.Kind == schema.Timestamp:
		c.physical = int64Type
	case c.Kind == schema.Decimal && digits > 0 && digits <= shortDigits:
		c.physical, c.precision = int64Type, shortDigits
	case c.Kind == schema.Decimal && !c.Precise:
		c.physical = double
	case c.Kind == schema.Decimal && digits <= schema.MaxDigits:
		c.physical, c.precision = fixedBytes, schema.MaxDigits
	default:
		c.physical, c.Kind = byteArray, schema.Text
	}
	if c.Kind == schema.Integer {
		c.factors = []int64{1}
	}
	for scale := 0; c.precision == shortDigits && c.Scale <= shortDigits-8 && scale <= c.Scale; scale++ {
		c.factors = append(c.factors, int64(math.Pow10(c.Scale-scale)))
	}
	return c
}

func (c *column) inNanos() bool { return c.Scale > 6 }

// HasSameStorage reports whether two types of one kind are stored alike, whatever SelectType makes of them.
func HasSameStorage(a, b schema.Type) bool {
	first, second := newColumn(schema.Column{Type: a}, event.Key{}), newColumn(schema.Column{Type: b}, event.Key{})
	isSameScale := a.Scale == b.Scale && (a.Kind != schema.Timestamp || a.Scale <= 6)
	return first.physical == second.physical && first.precision == second.precision && a.Nested == b.Nested && (isSameScale || first.physical == double)
}

// maxNanosSeconds bounds the Unix seconds that 64 bits hold as nanoseconds: the years 1677 to 2262.
const maxNanosSeconds = math.MaxInt64 / int64(1e9)

// SelectType returns t, or text if no timestamp unit holds the values of stats: microseconds
// hold the years 1 to 9999 but only 6 decimals, and nanoseconds too few years.
func SelectType(t schema.Type, stats *schema.Stats) schema.Type {
	if t.Kind == schema.Timestamp && t.Scale > 6 && max(stats.Seconds.Max, -stats.Seconds.Min) >= maxNanosSeconds {
		return stats.As(schema.Text)
	}
	return t
}

// appendCell writes a value of the column's kind in the plain encoding, but a
// boolean as a whole byte. It reports false if the value would change.
func (c *column) appendCell(dst []byte, v *schema.Cell) ([]byte, bool) {
	switch {
	case c.Kind == schema.Integer:
		return le.AppendUint64(dst, uint64(v.N)), true
	case c.Kind == schema.Boolean:
		return append(dst, byte(v.N)), true
	case c.Kind == schema.Date:
		return le.AppendUint32(dst, uint32(v.N/(24*60*60))), true
	case c.Kind == schema.Timestamp && c.inNanos():
		return le.AppendUint64(dst, uint64(v.N*1e9+int64(v.Nanos))), max(v.N, -v.N) < maxNanosSeconds
	case c.Kind == schema.Timestamp:
		return le.AppendUint64(dst, uint64(v.N*1e6+int64(v.Nanos/1e3))), v.Scale <= 6
	case c.physical == double:
		return le.AppendUint64(dst, math.Float64bits(v.Float())), !v.Precise
	case v.Digits > max(c.precision-c.Scale, 1):
		return dst, false
	case c.physical == int64Type:
		n, ok := v.Scaled(c.Scale)
		return le.AppendUint64(dst, uint64(n)), ok
	}
	n, ok := v.BigScaled(c.Scale)
	if n.Sign() < 0 { // two's complement
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), 8*longDecimalBytes))
	}
	return append(dst, n.FillBytes(make([]byte, longDecimalBytes))...), ok
}
