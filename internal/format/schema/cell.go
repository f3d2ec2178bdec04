package schema

import (
	"math"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/mem"
)

// Cell is one value, taken apart so that a writer can store it exactly. It
// points into the text that it was read from.
type Cell struct {
	// Type is the narrowest that holds the value. Length is not set.
	Type
	// N is 0 or 1 for a boolean, and Unix seconds for a date or timestamp. A
	// number is N × 10^Exp, unless it is Big.
	N     int64
	Exp   int32
	Nanos int32
	// Big numbers have more digits than N holds; Text has them all.
	Big bool
	// Padded says that there were spaces around a value that is not text. A
	// Null cell that is Padded had nothing else.
	Padded bool
	Text   string
}

// SetValue reads an event's value. A string stays text, unless it is exactly
// an ISO 8601 date or timestamp. Arrays and hashes are text, and the caller
// writes them; their Text is empty.
func (c *Cell) SetValue(v event.Value) {
	*c = Cell{}
	switch v.Kind() {
	case event.KindNull:
	case event.KindString:
		if c.Text = v.String(); !c.readISO(c.Text) {
			c.Kind = Text
		}
	case event.KindInt:
		c.setInt(v.Int())
	case event.KindFloat:
		c.setFloat(v.Float())
	case event.KindNumber:
		text := v.String()
		if c.Text = text; !c.readNumber(text, '.', loose) || c.Big && c.Kind == Decimal && !strings.ContainsAny(text, ".eE") {
			*c = Cell{Kind: Text, Text: text}
		}
	case event.KindBool:
		c.Kind, c.N = Boolean, v.Int()
	case event.KindTime:
		if !c.setTime(v.Time(), Timestamp, true) {
			*c = Cell{Kind: Text, Text: v.String()}
		}
	default:
		c.Kind = Text
	}
}

func (c *Cell) setInt(n int64) {
	c.Kind, c.N, c.Digits = Integer, n, countDigits(magnitude(n))
	c.Precise = c.Digits > floatDigits
}

func (c *Cell) setFloat(f float64) {
	if cents := math.Round(f * 100); math.Abs(f) < 1e12 && cents/100 == f {
		c.N, c.Exp = int64(cents), -2
		if c.N%10 == 0 {
			c.N, c.Exp = c.N/10, -1
		}
		c.Kind, c.Scale, c.Digits = Decimal, int(-c.Exp), countDigits(uint64(math.Abs(f)))
		return
	}
	var buffer [32]byte
	if !c.readNumber(mem.String(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64)), '.', loose) {
		*c = Cell{Kind: Text, Text: strconv.FormatFloat(f, 'g', -1, 64)}
	}
}

// setTime reports false for a year that SQL does not have.
func (c *Cell) setTime(t time.Time, kind Kind, zoned bool) bool {
	c.Type = Type{Kind: kind, Zoned: zoned}
	c.N, c.Nanos = t.Unix(), int32(t.Nanosecond())
	c.Scale = fractionDigits(c.Nanos)
	return c.N >= firstSecond && c.N <= lastSecond
}

// Time returns a date or timestamp, in UTC.
func (c *Cell) Time() time.Time { return time.Unix(c.N, int64(c.Nanos)).UTC() }

// AppendText writes the value in its standard form: 1234.50, true, 2024-01-31,
// 2024-01-31T10:00:00, or that with a Z.
func (c *Cell) AppendText(dst []byte) []byte {
	switch c.Kind {
	case Null:
		return dst
	case Boolean:
		return strconv.AppendBool(dst, c.N != 0)
	case Integer, Decimal:
		return c.appendNumber(dst)
	case Date:
		return c.AppendDate(dst)
	case Timestamp:
		if dst = c.AppendDateTime(dst, 'T'); c.Zoned {
			dst = append(dst, 'Z')
		}
		return dst
	}
	return append(dst, c.Text...)
}

// As turns the cell into one of a kind that is not Text, if that keeps its
// value: 5.0 becomes an integer, but 5.5 does not. Null stays null.
func (c *Cell) As(kind Kind) bool {
	switch {
	case c.Kind == kind || c.Kind == Null:
		return true
	case c.Kind == Integer && kind == Decimal, c.Kind == Date && kind == Timestamp:
	case c.Kind == Decimal && kind == Integer:
		n, ok := c.Scaled(0)
		if ok {
			c.Exp, c.Scale, c.Big = 0, 0, false
			c.setInt(n)
		}
		return ok
	case c.Kind == Timestamp && kind == Date && !c.Zoned && c.N%secondsPerDay == 0 && c.Nanos == 0:
	default:
		return false
	}
	c.Kind = kind
	return true
}
