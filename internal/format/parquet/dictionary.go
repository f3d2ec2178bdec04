package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// A text column's dictionary has at most largestDictionary bytes, and all
// together allDictionaries. One of less than leastDictionary is not worth having.
const leastDictionary, largestDictionary, allDictionaries = 1 << 10, 1 << 17, 4 << 20

// codeBits holds a code in a slot, below the place of its value. In a chunk,
// unknown stands for a value that has no code yet, and that value follows it.
const codeBits, unknown = 15, 0xFFFF

// dictionary numbers the values of a text column until it is full. From there on
// the column is plain. Workers look values up, but only the writer adds them, so
// the file is the same at any number of workers.
type dictionary struct {
	// data has the values in the plain encoding, and slots is a hash table of them.
	data  []byte
	slots []atomic.Uint32
	full  atomic.Bool
	// starts, the writer's own, has the place of each value and of the next.
	starts []uint32
}

var seed = maphash.MakeSeed()

// newDictionary returns that of one of so many columns, or nil.
func newDictionary(columns int) *dictionary {
	size := min(allDictionaries/columns, largestDictionary)
	if size < leastDictionary {
		return nil
	}
	return &dictionary{data: make([]byte, size), slots: make([]atomic.Uint32, 1<<bits.Len(uint(size/16))), starts: []uint32{0}}
}

func (d *dictionary) inUse() bool { return d != nil && !d.full.Load() }

func (d *dictionary) len() int { return len(d.starts) - 1 }

// cutValue takes the first of some plain values.
func cutValue(data []byte) (value, rest []byte) {
	size := 4 + le.Uint32(data)
	return data[:size], data[size:]
}

// find returns a value's code, or unknown and the slot for it.
func (d *dictionary) find(value []byte) (uint16, *atomic.Uint32) {
	for i := maphash.Bytes(seed, value); ; i++ {
		slot := &d.slots[i&uint64(len(d.slots)-1)]
		entry := slot.Load()
		if entry == 0 {
			return unknown, slot
		}
		if other, _ := cutValue(d.data[entry>>codeBits:]); bytes.Equal(other, value) {
			return uint16(entry&(1<<codeBits-1)) - 1, nil
		}
	}
}

// lookUp replaces plain values by their codes, and returns spare room for the next call.
func (d *dictionary) lookUp(v *values, room []byte) []byte {
	coded := append(room[:0], v.data[:levelRoom]...)
	for value, rest := []byte(nil), v.data[levelRoom:]; len(rest) > 0; {
		value, rest = cutValue(rest)
		code, _ := d.find(value)
		if coded = le.AppendUint16(coded, code); code == unknown {
			coded = append(coded, value...)
		}
	}
	room, v.data = v.data, coded
	return room
}

// complete appends the codes that lookUp left, with new ones for unknown values.
// It reports false if the dictionary is full.
func (d *dictionary) complete(codes []uint16, coded []byte) ([]uint16, bool) {
	for len(coded) > 0 && d.inUse() {
		code := le.Uint16(coded)
		if coded = coded[2:]; code == unknown {
			var value []byte
			value, coded = cutValue(coded)
			code = d.add(value)
		}
		codes = append(codes, code)
	}
	return codes, d.inUse()
}

func (d *dictionary) add(value []byte) uint16 {
	code, slot := d.find(value)
	if code != unknown {
		return code
	}
	n := d.len()
	start := d.starts[n]
	if n >= len(d.slots)/2 || int(start)+len(value) > len(d.data) {
		d.full.Store(true)
		return unknown
	}
	d.starts = append(d.starts, start+uint32(copy(d.data[start:], value)))
	slot.Store(start<<codeBits | uint32(n+1))
	return uint16(n)
}

// appendPlain undoes lookUp.
func (d *dictionary) appendPlain(dst, coded []byte) []byte {
	for len(coded) > 0 {
		var value []byte
		if code := le.Uint16(coded); code == unknown {
			value, coded = cutValue(coded[2:])
		} else {
			value, coded = d.data[d.starts[code]:d.starts[code+1]], coded[2:]
		}
		dst = append(dst, value...)
	}
	return dst
}

// appendPacked writes codes as a page holds them: their width, then one run of bits.
func (d *dictionary) appendPacked(dst []byte, codes []uint16) []byte {
	width, groups := bits.Len(uint(max(d.len()-1, 1))), (len(codes)+7)/8
	if dst = append(dst, byte(width)); groups == 0 {
		return dst
	}
	dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
	end := len(dst) + groups*width
	word, filled := uint64(0), 0
	for _, code := range codes {
		word |= uint64(code) << filled
		if filled += width; filled >= 32 {
			dst, word, filled = le.AppendUint32(dst, uint32(word)), word>>32, filled-32
		}
	}
	for ; len(dst) < end; word = 0 {
		dst = le.AppendUint32(dst, uint32(word))
	}
	return dst[:end]
}
