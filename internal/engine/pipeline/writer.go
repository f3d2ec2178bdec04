package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// maxLoggedRejects is the number of rejected rows to log.
const maxLoggedRejects = 5

// writer delivers tasks in input order, several at once if they are ready.
type writer struct {
	*runner
	group []*blockTask
	// next is the task after the group, if it was taken from the queue.
	next      *blockTask
	nextReady bool
	appends   []state.Append
	// rejected says that some of the group's rows were rejected before it was written.
	rejected    bool
	rejectCount int64

	mu             sync.Mutex // guards the rest while outputs write concurrently
	serializer     rejectSerializer
	rejectsFile    plugin.File
	headerConflict error // between two headers for one file
	seenRejections map[outputRejection]bool
	loggedCount    int
	knownRejects   rejects.KnownSet
}

// outputRejection identifies an event that an output rejected.
type outputRejection struct {
	task            *blockTask
	record, sibling int32
	output          *output
}

func (w *writer) serve(ctx context.Context) {
	for w.collectReadyTasks() {
		began := time.Now()
		err := w.limiter.getError()
		if err == nil {
			err = w.callRecovering("the writer", func() error { return w.deliver(ctx) })
		}
		if err == nil {
			w.countStaged()
		}
		stop := cmp.Or(err, w.group[len(w.group)-1].err)
		if stop == nil {
			stop = w.checkRejectCount()
		}
		if stop != nil {
			w.fail(stop)
		}
		duration := time.Since(began)
		for _, task := range w.group {
			duration = max(duration, task.duration*time.Duration(len(w.group))/time.Duration(w.Workers))
			w.acknowledgeTask(task, err)
		}
		if w.group[0].isFragment {
			w.next.fragment = nil
			close(w.next.resume)
			continue
		}
		w.limiter.release(w.group, duration)
	}
}

// checkRejectCount applies CheckRejectCount after the group has been delivered.
func (w *writer) checkRejectCount() error {
	if w.CheckRejectCount == nil {
		return nil
	}
	for _, task := range w.group {
		w.rejectCount += task.counts.SetAside
	}
	return w.CheckRejectCount(w.rejectCount)
}

// countStaged updates stagedRows after the group has been delivered.
func (w *writer) countStaged() {
	if !slices.ContainsFunc(w.selectOutputs[plugin.Stager](), plugin.Stager.HasStagedRows) {
		w.stagedRows = 0
		return
	}
	for _, task := range w.group {
		w.stagedRows += task.counts.Written
	}
}

// collectReadyTasks waits for the next task, and adds those after it that are ready and
// save their positions in the same store.
func (w *writer) collectReadyTasks() bool {
	w.group = w.group[:0]
	if w.next == nil {
		if w.next = <-w.limiter.order; w.next == nil {
			return false
		}
	}
	if !w.nextReady {
		<-w.next.ready
	}
	if w.next.fragment != nil {
		w.group, w.nextReady = append(w.group, w.next.fragment), false
		return true
	}
	_, bytes, rows := w.limiter.getLimits()
	for {
		task := w.next
		w.group, w.next, w.nextReady = append(w.group, task), nil, false
		if bytes, rows = bytes-task.size, rows-task.rows; bytes <= 0 || rows <= 0 || task.err != nil || len(w.limiter.order) == 0 {
			return true
		}
		if w.next = <-w.limiter.order; len(w.next.ready) == 0 {
			return true
		}
		<-w.next.ready
		w.nextReady = true
		if w.next.store() != task.store() || w.next.fragment != nil {
			return true
		}
	}
}

func (w *writer) deliver(ctx context.Context) error {
	store, positions := w.group[0].store(), map[string][]byte{}
	w.appends = w.appends[:0]
	clear(w.seenRejections)
	if store == nil || !store.Durable() {
		// An output may store progress of its own, and these rows would not come again.
		if err := w.saveRejects(); err != nil {
			return err
		}
	} else if err := w.saveBoundaries(store, positions); err != nil {
		return err
	}
	w.rejected = slices.ContainsFunc(w.group, func(task *blockTask) bool { return task.savedBytes > 0 })
	w.addTracked()
	defer w.releaseTracked()
	if err := w.write(ctx); err != nil {
		return err
	} else if w.headerConflict != nil {
		return w.headerConflict
	}
	if err := w.checkAppends(w.appends); err != nil {
		return err
	}
	for _, o := range w.outputs {
		w.recordRejections(o)
	}
	if w.RejectHandler != nil {
		if err := w.saveRejects(); err != nil {
			return err
		}
	}
	w.updateTrackedPosition()
	for _, task := range w.group {
		if task.position.Store == nil {
			continue
		}
		if !task.keepsPosition {
			positions[task.position.Key] = task.position.Value
		}
		if task.headerNames != nil || task.position.Value == nil && task.tracker == nil {
			positions[headersKey(task.source)] = task.headerNames
		}
		if task.isFragment || task.endsPartial {
			positions[partialRecordKey(task.source)] = task.partial
		}
	}
	rejectStore := w.selectRejectStore()
	if rejectStore != nil && rejectStore == store {
		w.prunePendingRejects(store, positions)
	}
	appends, _ := w.appendRejects(w.appends, rejectStore)
	if err := w.commit(appends, store, positions); err != nil {
		return err
	}
	return w.pruneResumeStore()
}

func (w *writer) commit(appends []state.Append, store *state.Store, positions map[string][]byte) error {
	err := w.files.Commit(appends, store, positions)
	if at, ok := errors.AsType[*fs.PathError](err); ok && w.rejectsFile.Path != "" && strings.HasPrefix(w.rejectsFile.Path, at.Path) {
		return fmt.Errorf("cannot set rows aside, so the run stops: %w", err)
	}
	return err
}

func boundariesKey(source *plugin.Source) string { return state.Private + "cuts:" + source.ID }

// saveBoundaries stores where the blocks end before any is sent, so that after a crash
// each batch is cut the same again. after gets the boundaries that remain.
func (w *writer) saveBoundaries(store *state.Store, after map[string][]byte) error {
	if w.batchRows <= 1 {
		return nil
	}
	ends := map[string][]int64{}
	for _, task := range w.group {
		if key := boundariesKey(task.source); task.positionAt != nil && len(task.ends) > 0 {
			ends[key] = append(append(ends[key], task.end.Offset), task.blockBoundaries...)
			if after[key] = nil; len(task.blockBoundaries) > 0 {
				after[key], _ = json.Marshal(task.blockBoundaries) // numbers always encode
			}
		}
	}
	before := map[string][]byte{}
	for key, all := range ends {
		slices.Sort(all)
		before[key], _ = json.Marshal(slices.Compact(all))
	}
	return w.files.Commit(nil, store, before)
}

// write has each output deliver its chunks. Those that wait for the network do so
// concurrently.
func (w *writer) write(ctx context.Context) error {
	var waiting sync.WaitGroup
	errs := make([]error, len(w.outputs))
	for i, o := range w.outputs {
		if o.traits.BatchRows > 0 && len(w.outputs) > 1 {
			waiting.Go(func() {
				errs[i] = w.callRecovering("the output "+o.env.ID, func() error { return w.writeDestination(ctx, i) })
				if errs[i] != nil {
					w.fail(errs[i])
				}
			})
		}
	}
	waiting.Wait()
	for i, o := range w.outputs {
		if (o.traits.BatchRows == 0 || len(w.outputs) == 1) && cmp.Or(errs...) == nil {
			errs[i] = w.writeDestination(ctx, i)
		}
	}
	return cmp.Or(errs...)
}

// writeDestination delivers the chunks for one destination, with one Write for each run of
// them that is for one output.
func (w *writer) writeDestination(ctx context.Context, destination int) error {
	var o *output
	var chunks []*plugin.Chunk
	flush := func() error {
		if len(chunks) == 0 {
			return nil
		}
		began, rows := time.Now(), 0
		for _, c := range chunks {
			rows += len(c.Rows)
		}
		err := o.Write(ctx, &plugin.Delivery{Chunks: chunks, AfterRejects: w.rejected, Append: w.append, SaveRefusals: func() error {
			w.recordRejections(o)
			return w.saveRejects()
		}, LaterThan: func(last *plugin.Chunk) []*plugin.Chunk {
			return w.findLaterChunks(o, last)
		}, Later: func() []*plugin.Chunk { return w.findLaterChunks(o, chunks[len(chunks)-1]) }})
		chunks, err = nil, w.recordRewind(err)
		if err == nil {
			o.meter.add(rows, rows, time.Since(began))
		}
		return err
	}
	for _, task := range w.group {
		for _, chunk := range task.chunks {
			if chunk.output.destination != destination || len(chunk.Rows) == 0 {
				continue
			}
			if chunk.output != o {
				if err := flush(); err != nil {
					return err
				}
			}
			o, chunks = chunk.output, append(chunks, &chunk.Chunk)
		}
	}
	return flush()
}

// findLaterChunks returns an output's chunks that follow last and are ready. If there are
// none, the limiter admits one more block.
func (w *writer) findLaterChunks(o *output, last *plugin.Chunk) (chunks []*plugin.Chunk) {
	if w.group[0].isFragment {
		return nil
	}
	w.limiter.mu.Lock()
	defer w.limiter.mu.Unlock()
	for i, task := range w.limiter.pending {
		if taken := i < len(w.group) || task == w.next && w.nextReady; !taken {
			if len(task.ready) == 0 {
				break
			}
			task.ready <- <-task.ready
		}
		if task.fragment != nil {
			break
		}
		for _, chunk := range task.chunks {
			if chunk.output == o && len(chunk.Rows) > 0 {
				chunks = append(chunks, &chunk.Chunk)
			}
		}
		if task.err != nil {
			break
		}
	}
	if chunks = chunks[slices.Index(chunks, last)+1:]; len(chunks) == 0 {
		w.limiter.admitsExtraTask = true
		w.limiter.changed.Broadcast()
	}
	return chunks
}

func (w *writer) append(file plugin.File, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.appends = w.addAppend(w.appends, file, data)
}

func (w *writer) addAppend(appends []state.Append, file plugin.File, data []byte) []state.Append {
	for i := len(appends) - 1; i >= 0; i-- {
		if appends[i].File.Path == file.Path {
			w.headerConflict = cmp.Or(w.headerConflict, appends[i].JoinHeader(file))
			appends[i].Data = append(appends[i].Data, data)
			return appends
		}
	}
	return append(appends, state.Append{File: file, Data: [][]byte{data}})
}

// recordRejections adds the rows that an output has rejected to their tasks' rejects.
func (w *writer) recordRejections(o *output) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, task := range w.group {
		known := len(task.rejectedRows)
		for _, chunk := range task.chunks {
			for i := 0; chunk.output == o && chunk.Refused() && i < len(chunk.Rows); i++ {
				row := &chunk.Rows[i]
				if key := (outputRejection{task, row.Record, row.Sibling, o}); row.Refusal != "" && !w.seenRejections[key] {
					w.seenRejections[key] = true
					w.countRejection(task, o, row, task.rejectedRows[:known])
					task.rejectedRows = append(task.rejectedRows, rejectedRow{record: int(row.Record), sibling: int(row.Sibling), output: o.env.ID, reason: row.Refusal})
				}
			}
		}
		task.rejects = w.serializer.append(task.rejects, task, task.rejectedRows[known:])
		if last := w.group[len(w.group)-1]; w.OnError == Fail && len(task.rejectedRows) > known && last.err == nil {
			last.err = newStopError(task, task.rejectedRows[known])
		}
	}
}

// countRejection counts an event as rejected, once however many outputs reject it.
func (w *writer) countRejection(task *blockTask, o *output, row *plugin.Row, earlier []rejectedRow) {
	o.meter.out.Add(-1)
	task.counts.EscapedFormulas -= int64(row.EscapedFormulas)
	if len(w.outputs) == 1 || !slices.ContainsFunc(earlier, func(other rejectedRow) bool {
		return other.record == int(row.Record) && other.sibling == int(row.Sibling)
	}) {
		task.counts.Written--
		task.counts.SetAside++
	}
}

// takeUnsavedRejects returns the rejects that are not yet saved, and marks them as saved.
func (w *writer) takeUnsavedRejects() (all []RejectedRow) {
	for _, task := range w.group {
		next := bytes.Count(task.rejects[:task.savedBytes], []byte{'\n'})
		for line := range bytes.Lines(task.rejects[task.savedBytes:]) {
			rejected := &task.rejectedRows[next]
			all, next = append(all, RejectedRow{task.source.ID, task.offsetOf(rejected.record), line, rejected.line, task.record(rejected.record), rejected.cause}), next+1
		}
		task.savedBytes = len(task.rejects)
	}
	return all
}

// acknowledgeTask counts a task, and reports its outcome to its input.
func (w *writer) acknowledgeTask(task *blockTask, err error) {
	outcome := plugin.Outcome{Err: cmp.Or(err, task.err)}
	if err == nil {
		w.progress.update(func(p *Progress) {
			p.Add(task.counts)
			p.Rejects = w.rejectsFile.Path
		})
		for _, row := range task.rejectedRows {
			if w.loggedCount++; w.loggedCount <= maxLoggedRejects {
				w.Log.Warn("set aside: "+row.reason, "file", task.source.Name, "line", row.line)
			}
			if task.done != nil {
				outcome.SetAside = append(outcome.SetAside, row.reason)
			}
		}
	}
	if task.done != nil {
		_ = w.callRecovering("an input's acknowledgement", func() error { // a panic has failed the run
			task.done(outcome)
			return nil
		})
	}
}
