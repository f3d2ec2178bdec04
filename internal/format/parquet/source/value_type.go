package source

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	metadata "github.com/parquet-go/parquet-go/format"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

var littleEndian = binary.LittleEndian

const secondsPerDay = 24 * 60 * 60

// valueType is how the values of a leaf become text.
type valueType struct {
	schema.Type
	// appendText writes a value, which is given as its bytes in the plain encoding, or as one byte for
	// a boolean. It writes nothing for NaN. It is nil if the bytes are the text.
	appendText func(dst, value []byte) []byte
	// width is the size of a value, or 0 for a byte array.
	width int
	// needsEscapes is set if the text may hold a tab, a line break or a backslash.
	needsEscapes bool
}

func selectValueType(element *metadata.SchemaElement) (valueType, error) {
	physical := element.Type.V
	width := map[metadata.Type]int{
		metadata.Boolean: 1, metadata.Int32: 4, metadata.Float: 4, metadata.Int64: 8, metadata.Double: 8,
		metadata.Int96: 12, metadata.FixedLenByteArray: int(element.TypeLength.V),
	}[physical]
	if !element.Type.Valid || width <= 0 && physical != metadata.ByteArray {
		return valueType{}, fmt.Errorf("the physical type %d with size %d is invalid", physical, width)
	}
	t := valueType{width: width}
	isInteger := physical == metadata.Int32 || physical == metadata.Int64
	switch {
	case physical == metadata.Boolean:
		t.Kind, t.appendText = schema.Boolean, func(dst, value []byte) []byte { return strconv.AppendBool(dst, value[0] != 0) }
	case isInteger:
		t.Kind, t.appendText = schema.Integer, func(dst, value []byte) []byte { return event.Int(readInteger(value)).AppendText(dst) }
	case physical == metadata.Float, physical == metadata.Double:
		t.Kind, t.appendText = schema.Decimal, appendFloat
	case physical == metadata.Int96:
		t.Kind, t.appendText = schema.Timestamp, appendInt96
	case element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval && width == 12:
		t.Kind, t.appendText = schema.Text, appendInterval
	default:
		t.Kind, t.appendText, t.needsEscapes = schema.Text, appendBinary, true
	}
	isBytes := physical == metadata.ByteArray || physical == metadata.FixedLenByteArray
	switch logical := getLogicalType(element).(type) {
	case *metadata.StringType, *metadata.EnumType, *metadata.JsonType:
		if _, isJSON := logical.(*metadata.JsonType); isBytes {
			t.appendText, t.Nested = nil, isJSON
		}
	case *metadata.NullType:
		t.Kind = schema.Null
	case *metadata.DecimalType:
		const maxScale = 1000
		if logical.Scale < 0 || logical.Scale > maxScale || !isInteger && !isBytes {
			return t, fmt.Errorf("%v is invalid for the physical type %v", logical, physical)
		}
		scale := int(logical.Scale)
		t.Type = schema.Type{Kind: schema.Decimal, Digits: max(int(logical.Precision)-scale, 1), Scale: scale}
		t.appendText, t.needsEscapes = func(dst, value []byte) []byte { return appendDecimal(dst, value, isInteger, scale) }, false
	case *metadata.UUIDType:
		if width == 16 {
			t.appendText = appendUUID
		}
	case *metadata.Float16Type:
		if width == 2 {
			t.Kind, t.appendText = schema.Decimal, appendFloat
		}
	default:
		if isInteger {
			t.annotateInteger(logical)
		}
	}
	return t, nil
}

// annotateInteger applies the logical type of an INT32 or INT64.
func (t *valueType) annotateInteger(annotation metadata.LogicalTypeValue) {
	switch logical := annotation.(type) {
	case *metadata.IntType:
		if mask := uint64(math.MaxUint64) >> (64 - 8*t.width); !logical.IsSigned {
			t.appendText = func(dst, value []byte) []byte { return strconv.AppendUint(dst, uint64(readInteger(value))&mask, 10) }
		}
	case *metadata.DateType:
		t.Kind = schema.Date
		t.appendText = func(dst, value []byte) []byte {
			if isInfinite(value) {
				return appendInfinity(dst, value)
			}
			return appendTime(dst, time.Unix(readInteger(value)*secondsPerDay, 0), schema.Type{Kind: schema.Date})
		}
	case *metadata.TimeType:
		convert := selectTimeUnit(logical.Unit)
		t.Kind = schema.Text
		t.appendText = func(dst, value []byte) []byte {
			moment := convert(readInteger(value)).UTC()
			dst = fmt.Appendf(dst, "%02d", moment.Unix()/3600) // which may be 24
			return moment.AppendFormat(dst, ":04:05.999999999")
		}
	case *metadata.TimestampType:
		convert, timestamp := selectTimeUnit(logical.Unit), schema.Type{Kind: schema.Timestamp, Zoned: logical.IsAdjustedToUTC}
		t.Type = timestamp
		t.appendText = func(dst, value []byte) []byte {
			if isInfinite(value) {
				return appendInfinity(dst, value)
			}
			return appendTime(dst, convert(readInteger(value)), timestamp)
		}
	}
}

func selectTimeUnit(unit metadata.TimeUnit) func(int64) time.Time {
	switch unit.Value.(type) {
	case *metadata.MilliSeconds:
		return time.UnixMilli
	case *metadata.MicroSeconds:
		return time.UnixMicro
	}
	return func(nanos int64) time.Time { return time.Unix(0, nanos) }
}

func readInteger(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(littleEndian.Uint32(value)))
	}
	return int64(littleEndian.Uint64(value))
}

// isInfinite reports whether value is the greatest of its size or the negative of that, which DuckDB writes for infinity.
func isInfinite(value []byte) bool {
	n := readInteger(value)
	return max(n, -n) == math.MaxInt64>>(64-8*len(value))
}

func appendInfinity(dst, value []byte) []byte {
	if readInteger(value) < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// appendTime writes ISO 8601, also for a year that SQL does not have.
func appendTime(dst []byte, moment time.Time, t schema.Type) []byte {
	var cell schema.Cell
	if cell.SetValue(event.Time(moment)); cell.Kind == schema.Timestamp {
		cell.Kind, cell.Zoned = t.Kind, t.Zoned
		return cell.AppendText(dst)
	}
	layout := "2006-01-02T15:04:05.999999999"
	if t.Kind == schema.Date {
		layout = time.DateOnly
	} else if t.Zoned {
		layout = time.RFC3339Nano
	}
	return moment.UTC().AppendFormat(dst, layout)
}

// appendInt96 writes the timestamp of Spark and Impala: nanoseconds of a day, and that Julian day.
func appendInt96(dst, value []byte) []byte {
	const julianDayOfEpoch = 2440588
	moment := time.Unix((readInteger(value[8:])-julianDayOfEpoch)*secondsPerDay, readInteger(value[:8]))
	return appendTime(dst, moment, schema.Type{Kind: schema.Timestamp})
}

// appendFloat writes the shortest digits that identify a float of 2, 4 or 8 bytes.
func appendFloat(dst, value []byte) []byte {
	var f float64
	switch len(value) {
	case 8:
		f = math.Float64frombits(littleEndian.Uint64(value))
	case 4:
		var buffer [32]byte
		digits := strconv.AppendFloat(buffer[:0], float64(math.Float32frombits(littleEndian.Uint32(value))), 'g', -1, 32)
		f, _ = strconv.ParseFloat(mem.String(digits), 64) // it was just formatted
	default:
		f = convertFloat16(littleEndian.Uint16(value))
	}
	switch {
	case math.IsNaN(f):
		return dst
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	return event.Float(f).AppendText(dst)
}

func convertFloat16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}

// appendDecimal writes all digits of a decimal. Unless isInteger, value is big-endian two's complement.
func appendDecimal(dst, value []byte, isInteger bool, scale int) []byte {
	start := len(dst)
	if isInteger {
		dst = strconv.AppendInt(dst, readInteger(value), 10)
	} else {
		dst = appendBigEndian(dst, value)
	}
	if scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

func appendBigEndian(dst, value []byte) []byte {
	for len(value) > 8 && int8(value[0]) == int8(value[1])>>7 { // sign extension
		value = value[1:]
	}
	var sign int64
	if len(value) > 0 {
		sign = int64(int8(value[0]) >> 7)
	}
	if len(value) <= 8 {
		n := sign
		for _, b := range value {
			n = n<<8 | int64(b)
		}
		return strconv.AppendInt(dst, n, 10)
	}
	n := new(big.Int).SetBytes(value)
	return n.Add(n, new(big.Int).Lsh(big.NewInt(sign), uint(8*len(value)))).Append(dst, 10)
}

// appendBinary writes bytes as Postgres does.
func appendBinary(dst, value []byte) []byte { return hex.AppendEncode(append(dst, `\x`...), value) }

func appendUUID(dst, value []byte) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:])
}

// appendInterval writes months, days and milliseconds as a duration of ISO 8601.
func appendInterval(dst, value []byte) []byte {
	millis := littleEndian.Uint32(value[8:])
	return fmt.Appendf(dst, "P%dM%dDT%d.%03dS", littleEndian.Uint32(value), littleEndian.Uint32(value[4:]), millis/1000, millis%1000)
}
