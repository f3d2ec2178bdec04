package transform

import (
	"encoding/base64"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// offsetBits is how many bits of a row's number are its record's offset. The others number the rows of one record.
const offsetBits = 44

// RowSet is some rows of a source. A nil RowSet is empty.
type RowSet struct{ bitmap roaring64.Bitmap }

// Add adds a row of the record at offset.
func (s *RowSet) Add(offset int64, sibling int) {
	s.bitmap.Add(uint64(sibling)<<offsetBits | uint64(offset))
}

// Contains is safe for concurrent use.
func (s *RowSet) Contains(offset int64, sibling int) bool {
	return s != nil && s.bitmap.Contains(uint64(sibling)<<offsetBits|uint64(offset))
}

// Slice returns a set with at least the rows from the offset from up to to.
func (s *RowSet) Slice(from, to int64) *RowSet {
	if s == nil || to < 0 {
		return s
	}
	slice := &RowSet{*s.bitmap.Clone()}
	slice.bitmap.RemoveRange(0, uint64(from))
	slice.bitmap.RemoveRange(uint64(to), 1<<offsetBits)
	return slice
}

// MarshalText gives base64 of the portable format of 64-bit Roaring bitmaps.
func (s *RowSet) MarshalText() ([]byte, error) {
	data, err := s.bitmap.MarshalBinary()
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText is the inverse of MarshalText.
func (s *RowSet) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		err = s.bitmap.UnmarshalBinary(data)
	}
	if err == nil {
		err = s.bitmap.Validate()
	}
	return err
}
