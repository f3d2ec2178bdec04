package parquet

import "encoding/binary"

// thrift writes Thrift's compact protocol. A struct's fields must come in
// rising order, at most 15 apart.
type thrift struct {
	data []byte
	last byte // the number of the last field of the current struct
}

const (
	trueType   = 1
	falseType  = 2
	i32Type    = 5
	i64Type    = 6
	binaryType = 8
	listType   = 9
	structType = 12
)

func (t *thrift) head(id, kind byte) {
	t.data, t.last = append(t.data, (id-t.last)<<4|kind), id
}

func (t *thrift) number(n int64) { t.data = binary.AppendVarint(t.data, n) }

func (t *thrift) bytes(s string) { t.data = append(binary.AppendUvarint(t.data, uint64(len(s))), s...) }

// object writes a struct that is not a field.
func (t *thrift) object(fields func()) {
	outer := t.last
	t.last = 0
	fields()
	t.data, t.last = append(t.data, 0), outer
}

// field writes a struct.
func (t *thrift) field(id byte, fields func()) {
	t.head(id, structType)
	t.object(fields)
}

// flag writes an empty struct, which is how a union names a case.
func (t *thrift) flag(id byte) { t.field(id, func() {}) }

func (t *thrift) i32(id byte, n int64) {
	t.head(id, i32Type)
	t.number(n)
}

func (t *thrift) i64(id byte, n int64) {
	t.head(id, i64Type)
	t.number(n)
}

func (t *thrift) text(id byte, s string) {
	t.head(id, binaryType)
	t.bytes(s)
}

func (t *thrift) boolean(id byte, b bool) {
	if b {
		t.head(id, trueType)
	} else {
		t.head(id, falseType)
	}
}

// list starts a list, whose n elements the caller writes.
func (t *thrift) list(id, kind byte, n int) {
	t.head(id, listType)
	if t.data = append(t.data, byte(min(n, 15))<<4|kind); n >= 15 {
		t.data = binary.AppendUvarint(t.data, uint64(n))
	}
}
