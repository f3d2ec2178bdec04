package pipeline

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/plugin"
)

// batchEvents is about as many events as stay in a core's cache, unless their
// text is over batchBytes.
const batchEvents, batchBytes = 128, 24 << 10

// worker decodes, filters and encodes one task at a time.
type worker struct {
	*runner
	filterSteps, outputSteps []*step
	contract                 *step
	encoders                 []plugin.Encoder
	codecSteps               map[*plugin.Codec]*step
	decoderCodec             *plugin.Codec
	decoder                  func(*event.Event, string)
	closers                  []io.Closer
	kept                     map[string]bool
	epoch                    time.Time
	// sample is set on the worker that probes the prefixes of files.
	sample *sample

	task         *blockTask
	batch        event.Batch
	sourceFields sourceFieldSetter
	decoded      []*event.Event
	// valid says whether the last range of records, up to checked, is all UTF-8.
	checked int
	valid   bool
	// undecoded holds the batch's records that were not valid text.
	undecoded []int
	// counted holds a record for each event of the batch that counts.SetAside covers.
	counted []int
	// fatal is the batch's first record at which the run must stop.
	fatal  *rejectedRow
	hidden hiddenValues
	// forkBytes estimates the output of the task's forks since its last fragment.
	forkBytes int
	// resumedEvents of the record resumedRecord were delivered by an earlier run.
	resumedRecord, resumedEvents int
	// rejected holds the batch's records that are rejected, in no order.
	rejected   []int
	tagged     []event.Failure
	routing    bool
	targets    [][]*output
	open       []*outputChunk // by output.destination
	serializer rejectSerializer
	// footer holds the offsets of the task's records that lie below their table.
	footer []int64
}

func (r *runner) newWorker(probing bool) (w *worker, err error) {
	w = &worker{runner: r, codecSteps: map[*plugin.Codec]*step{}, kept: map[string]bool{}, epoch: time.Now()}
	w.hidden = r.newHiddenValues()
	if probing {
		w.sample = new(sample)
	} else {
		w.open = make([]*outputChunk, len(r.outputs))
		for _, o := range r.outputs {
			w.encoders = append(w.encoders, o.Encoder())
		}
		w.outputSteps, _ = w.compile(r.config.Outputs) // only filters can fail
	}
	if r.NewContract != nil {
		w.contract = newFilterStep(new(pluginInstance), r.NewContract())
	}
	steps, err := w.compile(r.config.Filters)
	w.filterSteps = groupSeries(groupSharedState(steps))
	return w, err
}

func (w *worker) serve() {
	for task := range w.limiter.work {
		if w.limiter.getError() == nil {
			w.workRecovering(task)
		}
		task.ready <- struct{}{}
		// Otherwise the writer, and after it the reader, would wait until a worker
		// has nothing to do. This way they find the block in this core's cache.
		runtime.Gosched()
	}
	w.closeFilters()
}

func (w *worker) closeFilters() {
	for _, closer := range w.closers {
		if err := closer.Close(); err != nil {
			w.Log.Warn(err.Error())
		}
	}
}

func (w *worker) work(task *blockTask) {
	began := time.Now()
	w.task, w.checked, w.forkBytes = task, 0, 0
	w.footer = w.findFooter()
	w.resumedRecord, w.resumedEvents = findPartialRecord(task)
	w.sourceFields.prepare(&task.sourceContext, w.filterSteps)
	if task.isFlush {
		w.flushFilters(w.filterSteps, nil)
	}
	for first := 0; first < len(task.ends) && task.err == nil && !task.isFlush; {
		var events []*event.Event
		events, first = w.decode(first)
		read := w.batch.Made()
		events = w.filter(w.filterSteps, events)
		if w.contract != nil {
			w.protectHidden(events, false)
			events = w.apply(w.contract, events)
		}
		w.encode(events)
		task.counts.Read += int64(read + len(w.undecoded))
		task.counts.Added += int64(w.batch.Made() - read)
	}
	w.sealChunks()
	task.markRejectedRecords()
	if task.err != nil && task.positionAt == nil && task.position.Store != nil {
		task.discardOutput()
	}
	c := &task.counts
	if task.isResent {
		*c, task.rejectedRows = Counts{Read: c.Written, Written: c.Written}, task.rejectedRows[:0]
	}
	c.Dropped = c.Read + c.Added - c.Written - c.SetAside
	task.rejects = w.serializer.append(task.rejects, task, task.rejectedRows)
	if w.OnError == Fail && len(task.rejectedRows) > 0 && task.err == nil {
		task.err = newStopError(task, task.rejectedRows[0])
	}
	task.input.meter.add(len(task.ends), int(c.Read), 0)
	task.duration = time.Since(began)
}

// workRecovering is work, but a panic becomes the error of j, of which nothing is then delivered.
func (w *worker) workRecovering(task *blockTask) {
	err := diag.CatchPanic(func() error {
		w.work(task)
		return nil
	})
	if err != nil {
		clear(w.open)
		task.discardOutput()
		task.rejects = task.rejects[:0]
		task.err = fmt.Errorf("%s: in the rows from line %d on: %w", task.source.Name, task.line+1, err)
	}
}

// resetBatch invalidates the last batch.
func (w *worker) resetBatch() {
	w.batch.Events = w.decoded
	w.batch.Reset()
	w.rejected, w.tagged, w.undecoded, w.counted, w.fatal = w.rejected[:0], w.tagged[:0], w.undecoded[:0], w.counted[:0], nil
	w.hidden.Reset()
}

// decode starts a batch with the records from first on, and returns its events
// and the next record.
func (w *worker) decode(first int) ([]*event.Event, int) {
	task, b := w.task, &w.batch
	w.resetBatch()
	b.Table, b.SourceID, b.Metadata = task.table != nil || task.source.Table, task.source.ID, w.sourceFields.metadata
	i, last, start := first, min(first+batchEvents, len(task.ends)), task.start(first)
	data := mem.String(task.data)
	if size := int(task.ends[last-1]) - start; size > batchBytes && w.limiter.unit == 0 {
		last = first + max((last-first)*batchBytes/size, 1)
	}
	if task.tracker != nil {
		w.decodeTracked(first, last, data)
		i = last
	} else if task.codec.NewDecoder != nil {
		for decode := w.getDecoder(task.codec); i < last; i++ {
			b.Origin = event.Origin{Offset: task.offsetOf(i), Record: i}
			decode(b.NewEvent(), data[start:task.ends[i]])
			start = int(task.ends[i])
		}
	} else if w.checked <= first { // which also brings the text into the cache
		w.checked, w.valid = last, mem.ValidUTF8(data[start:task.ends[last-1]])
	}
	for last = min(last, w.checked); i < last && len(b.Events) < batchEvents; i++ {
		record := task.trim(data[start:task.ends[i]])
		b.Origin, start = event.Origin{Offset: task.offsetOf(i), Record: i}, int(task.ends[i])
		switch {
		case task.table != nil && task.table.skips(record, b.Origin.Offset):
			if slices.Contains(task.table.dropped, b.Origin.Offset) {
				task.counts.Read++
			}
		case w.footer != nil && slices.Contains(w.footer, b.Origin.Offset):
			task.counts.Read++
		case !w.valid && !mem.ValidUTF8(record):
			w.rejectRecord(i, describeInvalidText(record), nil)
			w.undecoded = append(w.undecoded, i)
			w.countRejected(i)
		default:
			task.codec.Decode(b, record)
		}
	}
	w.decoded = b.Events
	events := w.decoded
	w.applyErrorPolicy()
	if b.Changed(1) {
		events = slices.DeleteFunc(slices.Clone(events), (*event.Event).Dropped)
	}
	if w.tracksRaw(task.codec.Parser, events) {
		w.hidden.AfterDecode(task.codec.Parser, events)
	}
	if s := w.codecStep(task.codec); s != nil {
		events = w.apply(s, events)
	}
	w.sourceFields.apply(events)
	w.recordUnfinished(nil)
	w.applyErrorPolicy()
	return events, i
}

func describeInvalidText(record string) string {
	offset := mem.IndexInvalidUTF8(record)
	return fmt.Sprintf(`byte %d (0x%X) is not valid UTF-8; name the charset in the input's codec, for example charset => "Windows-1252"`, offset+1, record[offset])
}

// getDecoder returns this worker's decoder for a codec that has NewDecoder.
func (w *worker) getDecoder(codec *plugin.Codec) func(*event.Event, string) {
	if w.decoderCodec != codec {
		w.decoderCodec, w.decoder = codec, codec.NewDecoder()
	}
	return w.decoder
}

// codecStep returns the filter that finishes a codec's work, if it has one.
func (w *worker) codecStep(codec *plugin.Codec) *step {
	if codec.NewFilter == nil {
		return nil
	}
	s := w.codecSteps[codec]
	if s == nil {
		if len(w.codecSteps) > 64 {
			clear(w.codecSteps)
		}
		s = newFilterStep(new(pluginInstance), codec.NewFilter())
		w.codecSteps[codec] = s
	}
	return s
}

// rejectRecord excludes all events of a record from delivery.
func (w *worker) rejectRecord(record int, reason string, cause error) {
	if !slices.Contains(w.rejected, record) {
		w.rejected = append(w.rejected, record)
		w.task.rejectedRows = append(w.task.rejectedRows, rejectedRow{record: record, reason: strings.Clone(reason), cause: cause})
	}
}

// countRejected counts an event of a record as rejected.
func (w *worker) countRejected(record int) {
	w.counted = append(w.counted, record)
	w.task.counts.SetAside++
}
