package checkpoint

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// run is consecutive records that a load has written or dropped. The records
// between two runs were rejected, or not reached.
type run struct {
	// from and to are offsets in the load's content.
	from, to int64
	// rowCount leaves out the records that are no rows. It is unknownRowCount if there are no hashes.
	rowCount int64
	// first is the fingerprint of the first row, and hash the polynomial hash of all.
	first, hash uint64
}

// unknownRowCount marks a run of a load without a manifest.
const unknownRowCount = -1

// hashBase is the odd base of run.hash.
const hashBase = 0x9E3779B97F4A7C15

// shiftHash returns hash times hashBase to the power of rowCount.
func shiftHash(hash uint64, rowCount int64) uint64 {
	for base := uint64(hashBase); rowCount > 0; base, rowCount = base*base, rowCount>>1 {
		if rowCount&1 != 0 {
			hash *= base
		}
	}
	return hash
}

// newRun returns the run of one record, which is no row if its fingerprint is 0.
func newRun(from, to int64, fingerprint uint64) run {
	return run{from, to, int64(min(fingerprint, 1)), fingerprint, fingerprint}
}

// runList is sorted by offset.
type runList []run

// add appends next, or extends the last run by it if they are adjacent.
func (l *runList) add(next run) {
	if len(*l) > 0 {
		last := &(*l)[len(*l)-1]
		if last.to == next.from && last.rowCount != unknownRowCount && next.rowCount != unknownRowCount {
			last.to = next.to
			last.rowCount += next.rowCount
			last.first = cmp.Or(last.first, next.first)
			last.hash = shiftHash(last.hash, next.rowCount) + next.hash
			return
		}
	}
	*l = append(*l, next)
}

// normalize sorts l, and returns it with adjacent runs joined.
func (l runList) normalize() (joined runList) {
	slices.SortFunc(l, func(a, b run) int { return cmp.Compare(a.from, b.from) })
	for _, r := range l {
		joined.add(r)
	}
	return joined
}

// findAfter returns the first run that ends after offset, or nil.
func (l runList) findAfter(offset int64) *run {
	index, _ := slices.BinarySearchFunc(l, offset+1, func(r run, end int64) int { return cmp.Compare(r.to, end) })
	if index == len(l) {
		return nil
	}
	return &l[index]
}

// findContaining returns the run with the record at offset, or nil.
func (l runList) findContaining(offset int64) *run {
	if r := l.findAfter(offset); r != nil && r.from <= offset {
		return r
	}
	return nil
}

func (l runList) lacksHashes() bool {
	return slices.ContainsFunc(l, func(r run) bool { return r.rowCount == unknownRowCount })
}

// MarshalText gives base64 of, for each run, three varints (the gap before it, its size and
// rowCount) and then first and hash in 8 bytes each.
func (l runList) MarshalText() ([]byte, error) {
	var data []byte
	var end int64
	for _, r := range l {
		for _, number := range []int64{r.from - end, r.to - r.from, r.rowCount} {
			data = binary.AppendVarint(data, number)
		}
		data = binary.LittleEndian.AppendUint64(data, r.first)
		data = binary.LittleEndian.AppendUint64(data, r.hash)
		end = r.to
	}
	return base64.RawStdEncoding.AppendEncode(nil, data), nil
}

var errTruncated = errors.New("a list of hashes is truncated")

// UnmarshalText is the inverse of MarshalText.
func (l *runList) UnmarshalText(text []byte) error {
	data, err := base64.RawStdEncoding.AppendDecode(nil, text)
	var end int64
	for err == nil && len(data) > 0 {
		var numbers [3]int64
		for i := range numbers {
			number, size := binary.Varint(data)
			if size <= 0 || len(data) < size+16 {
				return errTruncated
			}
			numbers[i], data = number, data[size:]
		}
		from := end + numbers[0]
		end = from + numbers[1]
		*l = append(*l, run{from, end, numbers[2], binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])})
		data = data[16:]
	}
	return err
}
