package source

import (
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// In a cell, each of specialBytes is written as a backslash and the byte at its index in escapeLetters.
const specialBytes, escapeLetters = "\t\n\r\\", `tnr\`

func appendEscaped(dst, text []byte) []byte {
	for _, c := range text {
		if c <= '\r' || c == '\\' {
			if index := strings.IndexByte(specialBytes, c); index >= 0 {
				dst, c = append(dst, '\\'), escapeLetters[index]
			}
		}
		dst = append(dst, c)
	}
	return dst
}

func unescape(b *event.Batch, cell string) string {
	text := b.Buffer(len(cell))
	for {
		before, after, _ := strings.Cut(cell, `\`)
		if text = append(text, before...); after == "" {
			return b.Keep(text)
		}
		c := after[0]
		if index := strings.IndexByte(escapeLetters, c); index >= 0 {
			c = specialBytes[index]
		}
		text, cell = append(text, c), after[1:]
	}
}

var (
	invalidText = &format.RowIssue{Code: format.Malformed, Cause: errors.New("a string of the row is not valid UTF-8")}
	wrongWidth  = &format.RowIssue{Code: format.WrongWidth, Cause: errors.New("the row does not have one cell for each column")}
)

func (r *reader) NewDecoder() format.Decoder {
	var keys []event.Key
	for _, name := range format.UniqueNames(r.listNames()) {
		keys = append(keys, event.KeyOf(name))
	}
	return func(e *event.Event, record string) *format.RowIssue {
		if !mem.ValidUTF8(record) {
			return invalidText
		}
		record = strings.TrimSuffix(record, "\n")
		fields := slices.Grow(e.Fields, len(keys))[:len(keys)]
		// mask has a bit for each tab and backslash not yet passed in the 64 bytes from base.
		base, mask := 0, mem.Match(record, '\t', '\\')
		start := 0
		for i, key := range keys {
			if start > len(record) {
				return wrongWidth
			}
			end, hasEscapes := len(record), false
			for base < len(record) {
				if mask == 0 {
					base += 64
					mask = mem.Match(record[min(base, len(record)):], '\t', '\\')
					continue
				}
				index := base + bits.TrailingZeros64(mask)
				mask &= mask - 1
				if record[index] == '\t' {
					end = index
					break
				}
				hasEscapes = true
			}
			cell, t := record[start:end], &r.Columns[i].Type
			start = end + 1
			if hasEscapes && cell == nullCell {
				fields[i] = event.Field{Key: key}
				continue
			} else if hasEscapes {
				cell = unescape(e.Batch(), cell)
			}
			if t.Kind == schema.Text && !t.Nested {
				fields[i] = event.Field{Key: key, Value: event.String(cell)}
			} else {
				fields[i] = event.Field{Key: key, Value: parseCell(e.Batch(), cell, t)}
			}
		}
		if start <= len(record) {
			return wrongWidth
		}
		e.Fields = fields
		return nil
	}
}

var isoFormat schema.Format

// parseCell returns the value of a cell of the type t. One that the type lacks, such as infinity, stays text.
func parseCell(b *event.Batch, cell string, t *schema.Type) event.Value {
	if t.Kind.IsNumber() {
		isFloat := t.Kind == schema.Decimal && t.Digits == 0
		switch digits, scale, isShort := mem.ShortNumber(cell, '.'); {
		case isShort && isFloat:
			return event.Float(float64(digits) / powersOfTen[scale])
		case isShort && scale == 0:
			return event.Int(digits)
		case isShort:
			return event.Number(cell)
		case isFloat:
			if f, isFinite := event.ParseFloat(cell); isFinite {
				return event.Float(f)
			}
		default:
			if n, isInteger := event.ParseInt(cell); isInteger {
				return n
			} else if _, isDecimal := event.ParseFloat(cell); isDecimal {
				return event.Number(cell)
			}
		}
	} else if t.Kind == schema.Boolean {
		if value, err := strconv.ParseBool(cell); err == nil {
			return event.Bool(value)
		}
	} else if t.Nested {
		if value, err := b.ParseJSON(cell); err == nil {
			return value
		}
	} else if t.Zoned {
		if value, err := isoFormat.Coerce(b, cell, *t); err == nil {
			return value
		}
	}
	return event.String(cell)
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}
