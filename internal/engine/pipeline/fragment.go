package pipeline

import (
	"encoding/json"
	"hash/crc32"
	"slices"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// A record that a filter splits can have an output of any size, since each piece
// repeats the other fields. The worker therefore hands such a task to the writer
// in fragments, and waits for each to be delivered.

// maxFragmentBytes is the output of forks after which a fragment is delivered.
const maxFragmentBytes = 4 << 20

// partialRecord is stored with the position while only some events of a record
// are delivered, so that a restart repeats none of them.
type partialRecord struct {
	Offset   int64  `json:"offset"`
	Checksum uint32 `json:"crc32"`
	// EventCount is the number of the record's events that are delivered.
	EventCount int `json:"events"`
}

func partialRecordKey(source *plugin.Source) string { return state.Private + "partial:" + source.ID }

// findPartialRecord returns the record of j of which an earlier run delivered
// eventCount events. Without one, eventCount is 0.
func findPartialRecord(task *blockTask) (record, eventCount int) {
	var partial partialRecord
	store := task.store()
	if store == nil {
		return 0, 0
	}
	stored := store.Get(partialRecordKey(task.source))
	if stored == nil || json.Unmarshal(stored, &partial) != nil || partial.Offset >= task.end.Offset {
		return 0, 0
	}
	task.endsPartial = true
	for record := range task.ends {
		if task.offsetOf(record) == partial.Offset && crc32.ChecksumIEEE(mem.Bytes(task.record(record))) == partial.Checksum {
			return record, partial.EventCount
		}
	}
	return 0, 0
}

// canFragment reports whether a restart could resume at record.
func (w *worker) canFragment(record int) bool {
	task := w.task
	if task.tracker != nil {
		return false
	}
	// An output that commits its own progress knows only whole records.
	hasOwnProgress := slices.ContainsFunc(w.outputs, func(o *output) bool { return o.traits.Blocks > 0 })
	if store := task.store(); store == nil || !store.Durable() {
		return task.err == nil && !(hasOwnProgress && task.input.bare)
	}
	return task.err == nil && !hasOwnProgress && (task.positionAt != nil || record == 0)
}

// deliverFragment has the writer deliver what is encoded so far, which ends
// before the event sibling of record.
func (w *worker) deliverFragment(record, sibling int) {
	task := w.task
	w.sealChunks()
	end := task.markAt(record)
	fragment := &blockTask{
		sourceContext: task.sourceContext, data: task.data, ends: task.ends, offset: task.offset, line: task.line, numbered: task.numbered,
		end: end, position: task.position, chunks: task.chunks, headerNames: task.headerNames, isFragment: true,
	}
	fragment.keepsPosition = task.positionAt == nil
	if task.positionAt != nil {
		fragment.position.Value = task.positionAt(end)
	}
	fragment.partial, _ = json.Marshal(partialRecord{end.Offset, crc32.ChecksumIEEE(mem.Bytes(task.record(record))), sibling}) // numbers always encode
	for _, chunk := range fragment.chunks {
		chunk.Position, chunk.End = fragment.position, end
	}
	task.rejectedRows = slices.DeleteFunc(task.rejectedRows, func(row rejectedRow) bool {
		if row.record <= record {
			fragment.rejectedRows = append(fragment.rejectedRows, row)
		}
		return row.record <= record
	})
	fragment.rejects = w.serializer.append(nil, fragment, fragment.rejectedRows)

	task.fragment, task.chunks, task.endsPartial = fragment, nil, true
	task.resume = make(chan struct{})
	task.ready <- struct{}{}
	<-task.resume
	task.recycleChunks(fragment.chunks)
	w.forkBytes = 0
	task.err = w.limiter.getError()
}

// estimateSize returns about the bytes that v takes in an output.
func estimateSize(v event.Value) int {
	text, _ := v.Str()
	size := len(text) + 8
	for _, item := range v.Array() {
		size += estimateSize(item)
	}
	if object := v.Object(); object != nil {
		for _, f := range object.Fields {
			size += estimateSize(f.Value)
		}
	}
	return size
}
