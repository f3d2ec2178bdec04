package transform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/storage"
	"datastash/plugin"
)

// Recording holds, in a temporary file, what filters that must not run twice made of the
// records of one source. Each batch is a JSON array of records: an offset, and then a reason or the rows.
type Recording struct {
	file    *storage.Spooled
	batches []recordedBatch
	buffer  []byte
}

// recordedBatch is the records at offsets, whose JSON is size bytes at start in the file.
type recordedBatch struct {
	firstOffset, lastOffset int64
	start                   int64
	size                    int
}

// NewRecording returns an empty recording that appends to file.
func NewRecording(file *storage.Spooled) *Recording { return &Recording{file: file} }

// Add records a batch. offsets are those of its records, and ascend from one call to the next.
// rows came out of them, in order, and reasons has those of the rejected records, by offset.
func (r *Recording) Add(offsets []int64, rows []*event.Event, reasons map[int64]string) error {
	if len(offsets) == 0 {
		return nil
	}
	data := append(r.buffer[:0], '[')
	for _, offset := range offsets {
		data = fmt.Appendf(data, "[%d", offset)
		if reason, isRejected := reasons[offset]; isRejected {
			data = event.AppendJSONString(append(data, ','), reason)
		}
		for ; len(rows) > 0 && rows[0].Offset == offset; rows = rows[1:] {
			data = rows[0].AppendJSON(append(data, ','))
		}
		data = append(data, "],"...)
	}
	data[len(data)-1] = ']'
	r.buffer = data
	r.batches = append(r.batches, recordedBatch{offsets[0], offsets[len(offsets)-1], r.file.Size, len(data)})
	_, err := r.file.Write(data)
	return err
}

var errNotRecorded = errors.New("the table's load history changed after the filters had run; run the import again")

// player is one worker's filter that stands in for the recorded ones.
type player struct {
	getRecording func(id string) *Recording
	// records are those of the batch current.
	current *recordedBatch
	records []event.Value
	memory  event.Batch
}

// NewPlayer returns one worker's filter that gives each event its recorded result. getRecording
// returns the recording of the source with a plugin.Source.ID.
func NewPlayer(getRecording func(id string) *Recording) plugin.Filter {
	return &player{getRecording: getRecording}
}

func (p *player) Filter(b *event.Batch) {
	recording := p.getRecording(b.SourceID)
	for _, e := range b.Events {
		results, err := p.findResults(recording, e.Offset)
		switch {
		case err != nil:
			e.Abort(err)
		case len(results) == 0:
			e.Drop()
		case results[0].Kind() == event.KindString:
			e.Reject(FailureTag, errors.New(results[0].Detach().String()))
		default:
			e.Fields = append(e.Fields[:0], results[0].Detach().Object().Fields...)
			for _, row := range results[1:] {
				fork := e.Fork()
				fork.Fields = append(fork.Fields[:0], row.Detach().Object().Fields...)
			}
		}
	}
}

// findResults returns the reason or the rows of the record at offset. They are valid until the next call.
func (p *player) findResults(r *Recording, offset int64) ([]event.Value, error) {
	index, _ := slices.BinarySearchFunc(r.batches, offset, func(b recordedBatch, offset int64) int { return cmp.Compare(b.lastOffset, offset) })
	if index == len(r.batches) || offset < r.batches[index].firstOffset {
		return nil, errNotRecorded
	}
	if batch := &r.batches[index]; batch != p.current {
		data := make([]byte, batch.size)
		if _, err := r.file.Reader().ReadAt(data, batch.start); err != nil {
			return nil, err
		}
		p.memory.Reset()
		records, err := p.memory.ParseJSON(mem.String(data))
		if err != nil {
			return nil, err
		}
		p.current, p.records = batch, records.Array()
	}
	index, isFound := slices.BinarySearchFunc(p.records, offset, func(record event.Value, offset int64) int { return cmp.Compare(record.Array()[0].Int(), offset) })
	if !isFound {
		return nil, errNotRecorded
	}
	return p.records[index].Array()[1:], nil
}
