package parquet

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/klauspost/compress/s2"
)

// The format's numbers for encodings.
const plain, runLength, byDictionary = 0, 3, 8

// levelRoom is left free before a column's values. It is enough to say that
// none is null, so that such a page is compressed where it lies.
const levelRoom = 16

// summary is what the footer says of some pages. In a chunk, each page comes
// after its summary.
type summary struct {
	size, plainSize, nulls int64
	// least is above greatest unless there are integers.
	least, greatest int64
}

func (s *summary) numbers() [5]*int64 {
	return [...]*int64{&s.size, &s.plainSize, &s.nulls, &s.least, &s.greatest}
}

// pages is one column of a row group.
type pages struct {
	summary
	// spans say where they lie in the group's data.
	spans [][2]int
	// coded says that some need the dictionary.
	coded bool
}

// cutPage takes the first page of a chunk, with its summary.
func cutPage(data []byte) (page, rest []byte) {
	size := 8*len(new(summary).numbers()) + int(le.Uint64(data))
	return data[:size], data[size:]
}

// add takes the page whose summary is at an offset of data.
func (p *pages) add(data []byte, at int) {
	var s summary
	for _, n := range s.numbers() {
		*n, at = int64(le.Uint64(data[at:])), at+8
	}
	if p.size > 0 {
		s.least, s.greatest = min(s.least, p.least), max(s.greatest, p.greatest)
	}
	p.summary = summary{p.size + s.size, p.plainSize + s.plainSize, p.nulls + s.nulls, s.least, s.greatest}
	p.spans = append(p.spans, [2]int{at, at + int(s.size)})
}

// packer holds the scratch space for making pages.
type packer struct {
	levels, packed []byte
	header         thrift
	usesZstd       bool
}

func (p *packer) appendPage(dst []byte, kind physical, encoding int64, v *values, rows int) []byte {
	var s summary
	v.reach(rows)
	for _, g := range v.gaps {
		s.nulls += int64(g.to - g.from)
	}
	s.least, s.greatest = span(kind, v.data[levelRoom:])
	if kind == boolean {
		v.data = v.data[:levelRoom+packBits(v.data[levelRoom:])]
	}
	var body []byte
	if p.levels = appendLevels(p.levels[:0], v.gaps, rows); len(p.levels) <= levelRoom {
		body = v.data[levelRoom-len(p.levels):]
		copy(body, p.levels)
	} else {
		p.levels = append(p.levels, v.data[levelRoom:]...)
		body = p.levels
	}
	const dataPage = 0
	return p.appendBody(dst, s, dataPage, body, func(h *thrift) {
		h.field(5, func() {
			h.i32(1, int64(rows))
			h.i32(2, encoding)
			h.i32(3, runLength)
			h.i32(4, runLength)
		})
	})
}

func (p *packer) appendDictionary(dst []byte, d *dictionary) []byte {
	const dictionaryPage = 2
	return p.appendBody(dst, summary{least: math.MaxInt64, greatest: math.MinInt64}, dictionaryPage, d.data[:d.starts[d.len()]], func(h *thrift) {
		h.field(7, func() {
			h.i32(1, int64(d.len()))
			h.i32(2, plain)
		})
	})
}

var getZstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true), zstd.WithLowerEncoderMem(true)) // the options are valid
	return encoder
})

// appendBody compresses a page of some kind, whose own header describe writes.
func (p *packer) appendBody(dst []byte, s summary, kind int64, body []byte, describe func(*thrift)) []byte {
	if p.usesZstd {
		p.packed = getZstdEncoder().EncodeAll(body, p.packed[:0])
	} else {
		p.packed = slices.Grow(p.packed[:0], s2.MaxEncodedLen(len(body)))
		p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], body)
	}

	h := &p.header
	h.data = h.data[:0]
	h.object(func() {
		h.i32(1, kind)
		h.i32(2, int64(len(body)))
		h.i32(3, int64(len(p.packed)))
		describe(h)
	})
	s.size, s.plainSize = int64(len(h.data)+len(p.packed)), int64(len(h.data)+len(body))
	for _, n := range s.numbers() {
		dst = le.AppendUint64(dst, uint64(*n))
	}
	return append(append(dst, h.data...), p.packed...)
}

// appendLevels says which rows have a value: in runs if those are few, and
// otherwise with a bit each.
func appendLevels(dst []byte, gaps []gap, rows int) []byte {
	dst = append(dst, 0, 0, 0, 0)
	if size := (rows + 7) / 8; 4*len(gaps) < size {
		at := int32(0)
		run := func(to int32, level byte) {
			if to > at {
				dst, at = append(binary.AppendUvarint(dst, uint64(to-at)<<1), level), to
			}
		}
		for _, g := range gaps {
			run(g.from, 1)
			run(g.to, 0)
		}
		run(int32(rows), 1)
	} else {
		dst = binary.AppendUvarint(dst, uint64(size)<<1|1)
		start := len(dst)
		for range size {
			dst = append(dst, 0xFF)
		}
		for _, g := range gaps {
			for row := g.from; row < g.to; row++ {
				dst[start+int(row/8)] &^= 1 << (row % 8)
			}
		}
	}
	le.PutUint32(dst, uint32(len(dst)-4))
	return dst
}

// packBits turns bytes of 0 and 1 into bits, in place, and returns their size.
func packBits(flags []byte) int {
	for i, flag := range flags {
		flags[i] = 0
		flags[i/8] |= flag << (i % 8)
	}
	return (len(flags) + 7) / 8
}

// span finds the range of integers, by which readers skip row groups.
func span(kind physical, data []byte) (least, greatest int64) {
	least, greatest = math.MaxInt64, math.MinInt64
	for ; kind == int64Type && len(data) >= 8; data = data[8:] {
		n := int64(le.Uint64(data))
		least, greatest = min(least, n), max(greatest, n)
	}
	for ; kind == int32Type && len(data) >= 4; data = data[4:] {
		n := int64(int32(le.Uint32(data)))
		least, greatest = min(least, n), max(greatest, n)
	}
	return least, greatest
}
