package sqldb

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/base/mem"
	"datastash/internal/connector/sqlite"
	"datastash/internal/format/schema"
)

// wireFormat is the encoding in which rows are sent to a database.
type wireFormat uint8

const (
	// copyBinary and copyText are the formats of Postgres's COPY.
	copyBinary wireFormat = iota
	copyText
	// sqliteRecord is a record, and mysqlParameters a tag and data for each value.
	sqliteRecord
	mysqlParameters
)

// The tags of parameters. A number has 8 bytes; text has a length of 4.
const (
	tagNull byte = iota
	tagInt
	tagFloat
	tagText
)

func selectWireFormat(d schema.Dialect, l *layout, columns []int) wireFormat {
	switch {
	case l.isPlanned:
		return copyText
	case d == schema.SQLite:
		return sqliteRecord
	case d == schema.MySQL:
		return mysqlParameters
	case slices.ContainsFunc(columns, func(i int) bool { return l.columns[i].storage == asForeign }):
		return copyText
	}
	return copyBinary
}

var be = binary.BigEndian

// rowWriter appends rows to data.
type rowWriter struct {
	wireFormat wireFormat
	data       []byte
	record     sqlite.Record
}

func (w *rowWriter) startRow(columns int) {
	if w.wireFormat == copyBinary {
		w.data = be.AppendUint16(w.data, uint16(columns))
	}
}

func (w *rowWriter) endRow() {
	if w.wireFormat == sqliteRecord {
		w.data = w.record.Flush(w.data)
	} else if w.wireFormat == copyText && len(w.data) > 0 {
		w.data[len(w.data)-1] = '\n' // in place of the last tab
	}
}

// dropRow takes back what was written of a row.
func (w *rowWriter) dropRow(start int) {
	w.data = w.data[:start]
	w.record.Reset()
}

func (w *rowWriter) writeNull() {
	switch w.wireFormat {
	case copyBinary:
		w.data = be.AppendUint32(w.data, math.MaxUint32)
	case copyText:
		w.data = append(w.data, "\\N\t"...)
	case sqliteRecord:
		w.record.AddNull()
	case mysqlParameters:
		w.data = append(w.data, tagNull)
	}
}

func (w *rowWriter) writeText(s string) {
	switch w.wireFormat {
	case copyBinary:
		w.data = append(be.AppendUint32(w.data, uint32(len(s))), s...)
	case copyText:
		w.data = appendEscaped(w.data, s)
	case sqliteRecord:
		w.record.AddText(s)
	case mysqlParameters:
		w.data = append(be.AppendUint32(append(w.data, tagText), uint32(len(s))), s...)
	}
}

func appendEscaped(dst []byte, s string) []byte {
	for {
		i := strings.IndexAny(s, "\\\t\n\r")
		if i < 0 {
			return append(append(dst, s...), '\t')
		}
		dst = append(append(dst, s[:i]...), '\\', `\tnr`[strings.IndexByte("\\\t\n\r", s[i])])
		s = s[i+1:]
	}
}

// writeCell writes a value that fits its column.
func (w *rowWriter) writeCell(c *column, v *schema.Cell) {
	whole := v.Kind == schema.Integer || v.Kind == schema.Boolean
	float := v.Kind == schema.Decimal && c.storage != asDecimal && (c.storage == asFloat || !v.Precise)
	switch {
	case w.wireFormat == copyBinary:
		w.data = appendPostgres(w.data, c, v)
	case w.wireFormat == sqliteRecord && whole:
		w.record.AddInt(v.N)
	case w.wireFormat == sqliteRecord && float:
		w.record.AddFloat(v.Float())
	case w.wireFormat == mysqlParameters && whole:
		w.data = be.AppendUint64(append(w.data, tagInt), uint64(v.N))
	case w.wireFormat == mysqlParameters && float:
		w.data = be.AppendUint64(append(w.data, tagFloat), math.Float64bits(v.Float()))
	case v.Kind == schema.Text:
		w.writeText(v.Text)
	case v.Kind == schema.Timestamp && (w.wireFormat == mysqlParameters || w.wireFormat == sqliteRecord && !v.Zoned && !strings.Contains(v.Text, "T")):
		w.writeText(mem.String(v.AppendDateTime(make([]byte, 0, 64), ' ')))
	default:
		v.Zoned = v.Zoned || c.zoned // UTC as in the binary format, not the session's zone
		w.writeText(mem.String(v.AppendText(make([]byte, 0, 64))))
	}
}

// writeNonFinite writes text if it is an infinity, or NaN for a column of numbers.
func (w *rowWriter) writeNonFinite(c *column, text string) bool {
	f, ok := schema.ParseNonFinite(text)
	switch sign := math.Float64bits(f) >> 63; {
	case !ok || math.IsNaN(f) && c.kind().IsTime():
		return false
	case w.wireFormat == copyText:
		w.writeText(strings.Replace(strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64), "+"), "Inf", "infinity", 1))
	case c.storage == asDecimal && math.IsNaN(f):
		w.data = appendSized(w.data, 0xC000<<16, 8)
	case c.storage == asDecimal:
		w.data = appendSized(w.data, (0xD000+0x2000*sign)<<16, 8)
	case c.storage == asDate:
		w.data = appendSized(w.data, math.MaxInt32+sign, 4)
	case c.storage == asTimestamp:
		w.data = appendSized(w.data, math.MaxInt64+sign, 8)
	case c.bits == 32:
		w.data = appendSized(w.data, uint64(math.Float32bits(float32(f))), 4)
	default:
		w.data = appendSized(w.data, math.Float64bits(f), 8)
	}
	return true
}

// postgresEpoch is the year 2000, in Unix seconds.
const postgresEpoch = 946684800

// appendPostgres writes a length and a value in COPY's binary format, which
// spares the server all parsing.
func appendPostgres(dst []byte, c *column, v *schema.Cell) []byte {
	n, size := uint64(v.N), c.bits/8
	switch c.storage {
	case asDecimal:
		return appendNumeric(dst, v)
	case asBool:
		size = 1
	case asFloat:
		if n = math.Float64bits(v.Float()); size == 4 {
			n = uint64(math.Float32bits(float32(v.Float())))
		}
	case asDate:
		n, size = uint64((v.N-postgresEpoch)/(24*60*60)), 4
	case asTimestamp:
		n, size = uint64((v.N-postgresEpoch)*1e6+int64(v.Nanos/1e3)), 8
	}
	return appendSized(dst, n, size)
}

// appendSized writes size, and that many low bytes of n.
func appendSized(dst []byte, n uint64, size int) []byte {
	dst = be.AppendUint64(be.AppendUint32(dst, uint32(size)), n<<(64-8*size))
	return dst[:len(dst)-8+size]
}

// appendNumeric writes a count of digits in base 10,000, the power of the
// first, the sign, the decimals to show, and those digits.
func appendNumeric(dst []byte, v *schema.Cell) []byte {
	if n := uint64(v.N); !v.Big && n < 1e8 && v.Exp <= 0 && v.Exp >= -4 { // such as a price
		n *= [...]uint64{1e4, 1e3, 1e2, 10, 1}[-v.Exp]
		dst = be.AppendUint64(be.AppendUint32(dst, 14), 3<<48|1<<32|uint64(-v.Exp))
		return be.AppendUint16(be.AppendUint32(dst, uint32(n/1e8<<16|n/1e4%1e4)), uint16(n%1e4))
	}
	var buffer [64]byte
	text, negative := strings.CutPrefix(mem.String(v.AppendText(buffer[:0])), "-")
	whole, fraction, _ := strings.Cut(text, ".")
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	sign := uint16(0)
	if negative {
		sign = 0x4000
	}
	dst = be.AppendUint32(dst, uint32(8+2*(before+after)))
	for _, n := range [...]uint16{uint16(before + after), uint16(before - 1), sign, uint16(len(fraction))} {
		dst = be.AppendUint16(dst, n)
	}
	for start := len(whole) - 4*before; start < len(whole); start += 4 {
		dst = be.AppendUint16(dst, fourDigits(whole, start))
	}
	for start := 0; start < len(fraction); start += 4 {
		dst = be.AppendUint16(dst, fourDigits(fraction, start))
	}
	return dst
}

// fourDigits reads from start, taking what lies outside s as zeros.
func fourDigits(s string, start int) (n uint16) {
	for i := start; i < start+4; i++ {
		if n *= 10; i >= 0 && i < len(s) {
			n += uint16(s[i] - '0')
		}
	}
	return n
}
