package sqldb

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"time"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// Batch is rows for one table, which are committed together. It copies what it
// is given. One goroutine at a time may use it.
type Batch struct {
	// IdempotencyKey, if set, is an idempotency key: if the table has had a batch with this
	// key in the last seven days, Commit adds nothing and sets Repeated.
	IdempotencyKey string
	// Digest stands for the content that IdempotencyKey is used with. A repeat whose Digest
	// is not the first one's is also Altered, unless the first had none.
	Digest string
	// Atomic makes one rejection roll back all the rows, and leave IdempotencyKey unused.
	Atomic bool
	// Origin is for ob_file_name. Set it before Add.
	Origin string

	// Repeated, Altered and Rejections are what Commit found. Rejections are in row order.
	Repeated, Altered bool
	Rejections        []Rejection

	table *Table
	// fields are the names that the rows have; each value points to one.
	fields  []field
	indexes map[event.Key]int32
	// packed holds the rows, which take a fraction of the memory of event.Values.
	packed []byte
	ends   []int // of each row in packed
	// values is the row that was last unpacked, and arena its scratch space.
	values []value
	arena  mem.Arena
	// audit is what all rows get in the audit columns, once it is known.
	audit []event.Field

	encoding
	// checkpoint, chunk and written are for a batch whose source's progress is kept.
	checkpoint *sourceCheckpoint
	chunk      *plugin.Chunk
	written    int
	// withdrawn is set on an Atomic batch with a rejection.
	withdrawn bool
}

// Rejection is a row that the table did not take.
type Rejection struct {
	// Row counts the calls of Add from 0.
	Row    int
	Reason string
}

type value struct {
	field int32
	// isNested is set if the value is the JSON text of an array or a hash.
	isNested bool
	event.Value
}

// NewBatch returns an empty batch.
func (t *Table) NewBatch() *Batch { return &Batch{table: t, indexes: map[event.Key]int32{}} }

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.ends) }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() {
	b.IdempotencyKey, b.Atomic, b.Origin, b.Repeated, b.Rejections = "", false, "", false, nil
	b.Digest, b.Altered = "", false
	b.fields, b.packed, b.ends, b.audit = b.fields[:0], b.packed[:0], b.ends[:0], b.audit[:0]
	b.layout, b.checkpoint, b.chunk = nil, nil, nil
	clear(b.indexes)
}

// Add copies a row. Arrays and hashes are stored as JSON text.
func (b *Batch) Add(row []event.Field) {
	start := len(b.packed)
	next := b.addFields(row, 0)
	if b.table.spec.Audit {
		b.addAudit(b.unpack(b.packed[start:]), next)
	}
	b.ends, b.layout = append(b.ends, len(b.packed)), nil
}

// addFields packs each value as a header and its data. In the next field, short
// text has its length as its header, and null has 0. Other headers are longHeader and
// then the field, the kind and the length. It returns the new next field.
func (b *Batch) addFields(row []event.Field, next int32) int32 {
	packed, emptyIsNull := b.packed, b.table.spec.Format != nil
	for i := range row {
		f := &row[i]
		// Rows mostly have the same fields in the same order.
		inOrder := int(next) < len(b.fields) && b.fields[next].key == f.Key
		if !inOrder {
			next = b.fieldIndex(f.Key)
		}
		if s, _ := f.Value.Str(); inOrder && s != "" && len(s) < longHeader {
			packed = append(append(packed, byte(len(s))), s...)
		} else if inOrder && f.Value.IsNull() {
			packed = append(packed, 0)
		} else {
			packed = packLong(packed, next, f.Value, emptyIsNull)
		}
		next++
	}
	b.packed = packed
	return next
}

const longHeader = 0xFF

var le = binary.LittleEndian

func packLong(dst []byte, field int32, v event.Value, emptyIsNull bool) []byte {
	dst = append(dst, longHeader)
	start, kind := len(dst), v.Kind()
	switch dst = le.AppendUint64(dst, 0); kind {
	case event.KindNull:
	case event.KindString:
		if dst = append(dst, v.String()...); v.String() == "" && emptyIsNull {
			kind = event.KindNull
		}
	case event.KindInt, event.KindBool:
		dst = le.AppendUint64(dst, uint64(v.Int()))
	case event.KindFloat:
		dst = le.AppendUint64(dst, math.Float64bits(v.Float()))
	case event.KindTime:
		dst = le.AppendUint32(le.AppendUint64(dst, uint64(v.Time().Unix())), uint32(v.Time().Nanosecond()))
	case event.KindNumber:
		dst = v.AppendText(dst)
	default:
		dst = v.AppendText(dst)
	}
	le.PutUint64(dst[start:], uint64(field)<<36|uint64(kind)<<32|uint64(len(dst)-start-8))
	return dst
}

// unpack returns a row's values, which last until the next call.
func (b *Batch) unpack(packed []byte) []value {
	b.arena.Reset()
	values := b.values[:0]
	for field := int32(0); len(packed) > 0; field++ {
		var v value
		v, packed = unpackNext(packed, field)
		values, field = append(values, v), v.field
	}
	b.values = values
	return values
}

// unpackNext returns the first value, and the rest. field is the next in turn.
func unpackNext(packed []byte, field int32) (value, []byte) {
	switch end := 1 + int(packed[0]); packed[0] {
	case 0:
		return value{field: field}, packed[1:]
	case longHeader:
		head := le.Uint64(packed[1:])
		end = 9 + int(uint32(head))
		kind := event.Kind(head >> 32 & 15)
		return value{int32(head >> 36), kind >= event.KindArray, unpackLong(kind, packed[9:end])}, packed[end:]
	default:
		return value{field, false, event.String(mem.String(packed[1:end]))}, packed[end:]
	}
}

func unpackLong(kind event.Kind, data []byte) event.Value {
	switch kind {
	case event.KindString, event.KindArray, event.KindObject:
		return event.String(mem.String(data))
	case event.KindInt:
		return event.Int(int64(le.Uint64(data)))
	case event.KindBool:
		return event.Bool(data[0] != 0)
	case event.KindFloat:
		return event.Float(math.Float64frombits(le.Uint64(data)))
	case event.KindTime:
		return event.Time(time.Unix(int64(le.Uint64(data)), int64(le.Uint32(data[8:]))))
	case event.KindNumber:
		return event.Number(mem.String(data))
	}
	return event.Null()
}

// text returns a value's text, which lives as long as the unpacked row.
func (b *Batch) text(v event.Value) string { return b.arena.Keep(v.AppendText(b.arena.Buffer(64))) }

func (b *Batch) fieldIndex(key event.Key) int32 {
	index, ok := b.indexes[key]
	if !ok {
		index = int32(len(b.fields))
		b.indexes[key] = index
		b.fields = append(b.fields, b.table.newField(key))
	}
	return index
}

// addAudit gives a row a checksum of its values, its origin and the time.
func (b *Batch) addAudit(row []value, next int32) {
	if len(b.audit) == 0 {
		now := event.Now()
		b.audit = append(b.audit,
			event.Field{Key: event.KeyOf(schema.TransactionID)},
			event.Field{Key: event.KeyOf(schema.FileName), Value: event.String(b.Origin)},
			event.Field{Key: event.KeyOf(schema.ProcessedAt), Value: event.String(now.String())},
			event.Field{Key: event.KeyOf(schema.ModifiedDate), Value: now})
	}
	text := b.data[:0]
	for _, v := range row {
		start := len(text)
		text = v.AppendText(text)
		text = binary.AppendUvarint(text, uint64(len(text)-start))
	}
	sum := sha256.Sum256(text)
	b.data = hex.AppendEncode(text[:0], sum[:16])
	b.audit[0].Value = event.String(mem.String(b.data))
	b.addFields(b.audit, next)
}

func (b *Batch) row(i int) []byte {
	if i == 0 {
		return b.packed[:b.ends[0]]
	}
	return b.packed[b.ends[i-1]:b.ends[i]]
}
