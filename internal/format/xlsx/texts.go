package xlsx

import (
	"encoding/binary"
	"slices"

	"datastash/internal/storage"
)

const (
	// groupSize texts are stored, and fetched from disk, together.
	groupSize = 16
	// textsInMemory is how many bytes stay in memory. Texts are stored in the
	// order of their first use, so the common ones come early.
	textsInMemory = 16 << 20
	cachedGroups  = 1024
)

// sharedTexts holds the texts that cells refer to by number, each after its length.
type sharedTexts struct {
	count int
	// starts has the offset of each group, and then the end.
	starts []int64
	memory []byte
	// disk holds the groups that follow those in memory.
	disk  *storage.Spooled
	cache [cachedGroups]struct {
		group int
		data  []byte
	}
}

func (t *sharedTexts) load(s *scanner) error {
	var text, pending []byte
	var stored int64
	for s.next(nil) {
		if string(s.name) != "si" || !s.opens {
			continue
		}
		if t.count%groupSize == 0 {
			if len(pending) >= bufferSize {
				if err := t.store(pending); err != nil {
					return err
				}
				stored, pending = stored+int64(len(pending)), pending[:0]
			}
			t.starts = append(t.starts, stored+int64(len(pending)))
		}
		text = s.richText(text[:0])
		pending = append(binary.AppendUvarint(pending, uint64(len(text))), text...)
		t.count++
	}
	if s.err != nil {
		return s.err
	}
	t.starts = append(t.starts, stored+int64(len(pending)))
	return t.store(pending)
}

// store takes whole groups.
func (t *sharedTexts) store(groups []byte) (err error) {
	if t.disk == nil && len(t.memory)+len(groups) <= textsInMemory {
		if t.memory == nil && len(groups) >= bufferSize {
			t.memory = make([]byte, 0, textsInMemory) // growing by steps would leave several times that behind
		}
		t.memory = append(t.memory, groups...)
		return nil
	}
	if t.disk == nil {
		if t.disk, err = storage.NewSpool(); err != nil {
			return err
		}
	}
	_, err = t.disk.Write(groups)
	return err
}

// get returns a text, which is good until the next call.
func (t *sharedTexts) get(n int) ([]byte, error) {
	if n < 0 || n >= t.count {
		return nil, damaged("a cell refers to a text that is missing")
	}
	data, err := t.group(n / groupSize)
	for skip := n % groupSize; err == nil; skip-- {
		length, size := binary.Uvarint(data)
		if data = data[size:]; skip == 0 {
			return data[:length], nil
		}
		data = data[length:]
	}
	return nil, err
}

func (t *sharedTexts) group(group int) ([]byte, error) {
	const worthCaching = 8 << 10
	start, end := t.starts[group], t.starts[group+1]
	if end <= int64(len(t.memory)) {
		return t.memory[start:end], nil
	}
	slot := &t.cache[1+group%(cachedGroups-1)]
	if end-start > worthCaching {
		slot = &t.cache[0]
	}
	if slot.data == nil || slot.group != group {
		slot.group, slot.data = group, slices.Grow(slot.data[:0], int(end-start))[:end-start]
		if _, err := t.disk.Reader().ReadAt(slot.data, start-int64(len(t.memory))); err != nil {
			return nil, err
		}
	}
	return slot.data, nil
}

func (t *sharedTexts) close() {
	if t.disk != nil {
		t.disk.Close()
	}
}
