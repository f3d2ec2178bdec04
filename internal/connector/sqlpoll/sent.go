package sqlpoll

import (
	"encoding/binary"
	"io"
	"slices"

	"datastash/internal/storage"
)

var le = binary.LittleEndian

// hashes is a set in which a row's hash may be several times.
type hashes struct {
	sorted []uint64
	// taken counts, at the first of equal hashes, those of them that are used up.
	taken []int32
}

func newHashes(packed []byte) hashes {
	h := hashes{make([]uint64, len(packed)/8), make([]int32, len(packed)/8)}
	for i := range h.sorted {
		h.sorted[i] = le.Uint64(packed[8*i:])
	}
	slices.Sort(h.sorted)
	return h
}

// take uses up one copy of a hash, and reports whether there was any.
func (h *hashes) take(hash uint64) bool {
	first, found := slices.BinarySearch(h.sorted, hash)
	if !found {
		return false
	}
	if next := first + int(h.taken[first]); next == len(h.sorted) || h.sorted[next] != hash {
		return false
	}
	h.taken[first]++
	return true
}

// journal lists the rows that a poll has sent, so that none is sent again when
// the statement starts anew. It is read only then, so it waits on disk.
type journal struct {
	recent []byte
	file   *storage.Spooled
}

func (j *journal) add(hash uint64) (err error) {
	if j.recent = le.AppendUint64(j.recent, hash); len(j.recent) < 256<<10 {
		return nil
	}
	if j.file == nil {
		if j.file, err = storage.NewSpool(); err != nil {
			return err
		}
	}
	_, err = j.file.Write(j.recent)
	j.recent = j.recent[:0]
	return err
}

func (j *journal) all() (hashes, error) {
	if j.file == nil {
		return newHashes(j.recent), nil
	}
	older, err := io.ReadAll(j.file.Reader())
	return newHashes(append(older, j.recent...)), err
}

func (j *journal) close() {
	if j.file != nil {
		j.file.Close()
	}
}
