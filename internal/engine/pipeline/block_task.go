package pipeline

import (
	"strings"
	"time"

	"datastash/internal/base/mem"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// sourceContext is what the blocks of one source have in common.
type sourceContext struct {
	input  *input
	source *plugin.Source
	codec  *plugin.Codec
	// delimiter is trimmed from each record.
	delimiter string
	// table is set if the source is read as one.
	table *table
	// headers is set if the source has headers of its own, should a csv filter
	// meet one that probing did not.
	headers *headers
	// rowBytes is the minimum size that the limiter charges for a record.
	rowBytes int
	// isResent is set if the records have been counted, and rejected if invalid.
	isResent bool
	// tracker is set by LoadTracked.
	tracker Tracker
}

// blockTask is a block in flight from an input to the outputs.
type blockTask struct {
	sourceContext
	seq          int64
	data         []byte
	ends         []int32
	offset, line int64
	numbered     bool // offset counts records
	end          plugin.Mark
	position     plugin.Position
	// positionAt, if set, gives the position at any record.
	positionAt func(plugin.Mark) []byte
	// blockBoundaries are the ends of later blocks that an earlier run had begun to deliver.
	blockBoundaries []int64
	done            func(plugin.Outcome)
	// isFlush is set on a task without records, for which the worker flushes its filters.
	isFlush, isFinalFlush bool
	// size and rows are the task's share of the limiter's capacity.
	size, rows int

	// A worker fills in the rest, and then signals on ready.
	ready       chan struct{}
	chunks      []*outputChunk
	spareChunks []*outputChunk
	counts      Counts
	rejects     []byte
	savedBytes  int // bytes of rejects that are in the file
	// headerNames is saved with the position, if the task held a header.
	headerNames  []byte
	rejectedRows []rejectedRow
	// outcomes and fingerprints have an element for each decoded record, if there is a tracker.
	outcomes     []Outcome
	fingerprints []uint64
	duration     time.Duration
	err          error // the run stops once the task is delivered

	// fragment, if set, is to be delivered first. Closing resume lets the worker go on.
	fragment *blockTask
	resume   chan struct{}
	// isFragment is set on such a task. partial is its partialRecord, and
	// keepsPosition is set if the stored position must stay as it is.
	isFragment, keepsPosition bool
	partial                   []byte
	// endsPartial is set if delivering the task makes the stored partialRecord obsolete.
	endsPartial bool
}

// outputChunk is some of a task's events, encoded for one output.
type outputChunk struct {
	plugin.Chunk
	output *output
}

// rejectedRow is a row for the rejects file.
type rejectedRow struct {
	record, sibling int
	// output is the id of the output that rejected the row, if any.
	output string
	reason string
	cause  error
	line   int64
}

func (task *blockTask) start(record int) int {
	if record == 0 {
		return 0
	}
	return int(task.ends[record-1])
}

// offsetOf returns the source offset of a record, or for len(task.ends) of the task's end.
func (task *blockTask) offsetOf(record int) int64 {
	if task.numbered {
		return task.offset + int64(record)
	}
	return task.offset + int64(task.start(record))
}

// markAt returns the mark before a record, or for len(task.ends) after the last.
func (task *blockTask) markAt(record int) plugin.Mark {
	lineCount := task.countLines(mem.String(task.data[:task.start(record)]))
	return plugin.Mark{Offset: task.offsetOf(record), Line: task.line + lineCount}
}

// FindLine implements plugin.Chunk.Lines.
func (task *blockTask) FindLine(record int) int64 {
	if record >= len(task.ends) { // a filter's flush has made the event
		return 0
	}
	return task.markAt(record).Line + 1
}

// record returns a record without its line end.
func (task *blockTask) record(i int) string {
	return task.trim(mem.String(task.data[task.start(i):task.ends[i]]))
}

func (f *sourceContext) trim(record string) string {
	if n := len(record) - 1; len(f.delimiter) != 1 {
		record = strings.TrimSuffix(record, f.delimiter)
	} else if n >= 0 && record[n] == f.delimiter[0] {
		record = record[:n]
	}
	for f.table != nil && record != "" && record[len(record)-1] == '\r' {
		record = record[:len(record)-1]
	}
	return record
}

// countLines counts the line ends in text.
func (f *sourceContext) countLines(text string) int64 {
	if f.delimiter == "\r" {
		return int64(strings.Count(text, "\r"))
	}
	return int64(strings.Count(text, "\n"))
}

func (task *blockTask) store() *state.Store {
	store, _ := task.position.Store.(*state.Store)
	return store
}

func (task *blockTask) newChunk(o *output) *outputChunk {
	chunk := new(outputChunk)
	for i, spare := range task.spareChunks {
		if spare.output == o {
			chunk, task.spareChunks[i] = spare, task.spareChunks[len(task.spareChunks)-1]
			task.spareChunks = task.spareChunks[:len(task.spareChunks)-1]
			break
		}
	}
	chunk.output = o
	chunk.Chunk = plugin.Chunk{Data: chunk.Data, Rows: chunk.Rows, Source: task.source, Position: task.position, End: task.end, Output: o.env.ID, Lines: task}
	task.chunks = append(task.chunks, chunk)
	return chunk
}

// discardOutput clears the output of a task that ended early without a position for
// that offset, since the whole task will be read again.
func (task *blockTask) discardOutput() {
	for _, chunk := range task.chunks {
		chunk.Rows = chunk.Rows[:0]
	}
	task.position, task.counts, task.rejectedRows = plugin.Position{}, Counts{}, task.rejectedRows[:0]
	task.outcomes = task.outcomes[:0]
}

// recycleChunks empties chunks and keeps their buffers for newChunk.
func (task *blockTask) recycleChunks(chunks []*outputChunk) {
	for _, chunk := range chunks {
		chunk.Chunk = plugin.Chunk{Data: mem.Recycle(chunk.Data), Rows: chunk.Rows[:0]}
	}
	task.spareChunks = append(task.spareChunks, chunks...)
}

// recycle keeps only the task's buffers, and returns their size.
func (task *blockTask) recycle() (size int) {
	task.recycleChunks(task.chunks)
	*task = blockTask{
		data: mem.Recycle(task.data), ends: task.ends[:0], ready: task.ready,
		chunks: task.chunks[:0], spareChunks: task.spareChunks, rejects: task.rejects[:0], rejectedRows: task.rejectedRows[:0],
		outcomes: task.outcomes[:0], fingerprints: task.fingerprints[:0],
	}
	for _, chunk := range task.spareChunks {
		size += cap(chunk.Data) + 64*cap(chunk.Rows)
	}
	return size + cap(task.data) + cap(task.rejects)
}
