package batch

import (
	"hash/maphash"
	"maps"

	"datastash/event"
)

// history knows a document by its source and by what was found in it, so that
// a request id or a time of day in a part that no column reads changes nothing.
type history struct {
	earlier, current map[uint64]struct{}
	seed             maphash.Seed
	text             []byte
}

func newHistory() *history {
	return &history{earlier: map[uint64]struct{}{}, current: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
}

// add reports whether a document gave something, and was in no earlier batch.
func (h *history) add(input string, d *extractedDocument, cells []event.Value) bool {
	if len(cells)+len(d.Faults) == 0 {
		return false
	}
	h.text = event.AppendJSONString(event.AppendJSONString(h.text[:0], input), d.Source)
	h.text = event.Array(cells).AppendJSON(h.text)
	for _, f := range d.Faults {
		h.text = append(h.text, f.Reason...)
	}
	sum := maphash.Bytes(h.seed, h.text)
	_, seen := h.earlier[sum]
	if !seen {
		h.current[sum] = struct{}{}
	}
	return !seen
}

// endBatch reports whether any document was new.
func (h *history) endBatch() bool {
	defer clear(h.current)
	maps.Copy(h.earlier, h.current)
	return len(h.current) > 0
}
