package sqlite

import (
	"encoding/binary"
	"math"
	"math/bits"

	lib "modernc.org/sqlite/lib"
)

// Record builds a row as SQLite stores it: the length of its header, a code
// for each value's type and size, then the values.
type Record struct{ codes, values []byte }

// The codes. Those between null and float are integers, and text adds twice its length.
const codeNull, codeFloat, codeText = 0, 7, 13

// codeSizes has the bytes of the value for each code up to codeFloat.
const codeSizes = "\x00\x01\x02\x03\x04\x06\x08\x08"

// AddNull adds NULL.
func (r *Record) AddNull() { r.codes = append(r.codes, codeNull) }

// AddInt adds n, in as few bytes as hold it.
func (r *Record) AddInt(n int64) {
	code := "\x01\x02\x03\x04\x05\x05\x06\x06"[bits.Len64(uint64(n^n>>63))/8]
	size := int(codeSizes[code])
	r.codes = append(r.codes, code)
	r.values = binary.BigEndian.AppendUint64(r.values, uint64(n)<<(64-8*size))[:len(r.values)+size]
}

// AddFloat adds f.
func (r *Record) AddFloat(f float64) {
	r.codes = append(r.codes, codeFloat)
	r.values = binary.BigEndian.AppendUint64(r.values, math.Float64bits(f))
}

// AddText adds s.
func (r *Record) AddText(s string) {
	if code := codeText + 2*len(s); code < 0x80 {
		r.codes = append(r.codes, byte(code))
	} else {
		r.codes = AppendVarint(r.codes, uint64(code))
	}
	r.values = append(r.values, s...)
}

// Flush appends the record to dst, and starts the next.
func (r *Record) Flush(dst []byte) []byte {
	size := len(r.codes) + 1 // The header's length counts itself.
	for size < len(r.codes)+VarintSize(uint64(size)) {
		size++
	}
	dst = append(append(AppendVarint(dst, uint64(size)), r.codes...), r.values...)
	r.Reset()
	return dst
}

// Reset discards the values.
func (r *Record) Reset() { r.codes, r.values = r.codes[:0], r.values[:0] }

// VarintSize returns the number of bytes that AppendVarint writes for n.
func VarintSize(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

// AppendVarint writes a number below 2^56, seven bits at a time, highest first.
func AppendVarint(dst []byte, n uint64) []byte {
	for shift := (bits.Len64(n|1) - 1) / 7 * 7; shift > 0; shift -= 7 {
		dst = append(dst, byte(n>>shift)|0x80)
	}
	return append(dst, byte(n)&0x7F)
}

// readVarint returns the number at an offset, and the offset after it.
func readVarint(data []byte, at int) (n, next int) {
	for ; data[at] >= 0x80; at++ {
		n = n<<7 | int(data[at]&0x7F)
	}
	return n<<7 | int(data[at]), at + 1
}

// RunRecords executes a statement that has no result, with the values of all
// records, in order, as its parameters.
func (s *Statement) RunRecords(records [][]byte) error {
	size := 0
	for _, record := range records {
		size += len(record)
	}
	data := s.db.scratch.reserve(s.db.tls, size)[:0]
	for _, record := range records {
		data = append(data, record...)
	}
	for offset, number := 0, int32(1); offset < len(data); {
		headerSize, next := readVarint(data, offset)
		offset += headerSize
		for headerEnd := offset; next < headerEnd; number++ {
			var code int
			code, next = readVarint(data, next)
			size, result := s.bindEncoded(number, code, data, offset)
			if result != lib.SQLITE_OK {
				return s.db.toError(result)
			}
			offset += size
		}
	}
	return s.execute(nil)
}

// bindEncoded binds the value at offset in data, which is the scratch buffer.
// It returns the value's size and SQLite's result code.
func (s *Statement) bindEncoded(number int32, code int, data []byte, offset int) (size int, result int32) {
	switch {
	case code >= codeText:
		size = (code - codeText) / 2
		return size, s.bindText(number, offset, size)
	case code == codeNull:
		return 0, lib.Xsqlite3_bind_null(s.db.tls, s.handle, number)
	case code == codeFloat:
		return 8, lib.Xsqlite3_bind_double(s.db.tls, s.handle, number, math.Float64frombits(binary.BigEndian.Uint64(data[offset:])))
	}
	n, size := int64(int8(data[offset])), int(codeSizes[code])
	for _, b := range data[offset+1 : offset+size] {
		n = n<<8 | int64(b)
	}
	return size, lib.Xsqlite3_bind_int64(s.db.tls, s.handle, number, n)
}
