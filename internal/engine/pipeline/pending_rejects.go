package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// An output that stores its own progress needs the rejects saved before it
// commits. A crash in between makes the next run reject the same rows, so their
// IDs are committed with them, and deleted once their rows cannot be read again.

// rejectID identifies a line of the rejects file within its source.
type rejectID struct {
	Offset  int64  `json:"offset"`
	Sibling int    `json:"sibling,omitempty"`
	Output  string `json:"output,omitempty"`
}

// pendingRejects is the stored list of one source's rejects that may recur.
type pendingRejects struct {
	Path string     `json:"path"`
	IDs  []rejectID `json:"ids"`
}

// rejectsPathKey holds the rejects file of an unfinished run with a ResumeKey.
const rejectsPathKey = state.Private + "rejects_path"

func formatRejectsKey(source *plugin.Source) string { return state.Private + "rejects:" + source.ID }

// lossReporter is an output whose Write may discard rows that are then sent again.
type lossReporter interface{ Lost() bool }

// selectRejectStore returns the store for the group's pending rejects, or nil if
// its rows are not read again or nothing has been rejected.
func (w *writer) selectRejectStore() *state.Store {
	if store := w.group[0].store(); store != nil && store.Durable() {
		return store
	}
	key := w.group[0].input.traits.ResumeKey
	if key == "" || w.RejectHandler != nil || w.resumeStore != nil || !w.hasUnsavedRejects() {
		return w.resumeStore
	}
	// If a concurrent run holds the lock, or the state directory is read-only,
	// rejects are saved without their IDs.
	w.resumeStore, _ = state.Open(filepath.Join(w.DataDir, "positions", state.Name(w.ID+"-rejects", key)+".jsonl"))
	return w.resumeStore
}

func (w *writer) hasUnsavedRejects() bool {
	return slices.ContainsFunc(w.group, func(task *blockTask) bool { return task.savedBytes < len(task.rejects) })
}

// selectRejectsFile sets rejectsFile. A resumed run continues the file of the last.
func (w *writer) selectRejectsFile() {
	if w.rejectsFile.Path != "" {
		return
	}
	w.rejectsFile = w.Plan.rejectsFile(w.durableStores() != nil)
	if w.resumeStore == nil || w.Rejects != "" {
		return
	}
	var path string
	if json.Unmarshal(w.resumeStore.Get(rejectsPathKey), &path) == nil && fileExists(path) {
		w.rejectsFile.Path = path
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// loadPendingRejects returns the IDs under key, unless their rejects file has
// been deleted or replaced by another.
func (w *writer) loadPendingRejects(store *state.Store, key string) map[rejectID]bool {
	ids := map[rejectID]bool{}
	var pending pendingRejects
	if store == nil || json.Unmarshal(store.Get(key), &pending) != nil {
		return ids
	}
	w.selectRejectsFile()
	if pending.Path == w.rejectsFile.Path && fileExists(pending.Path) {
		for _, id := range pending.IDs {
			ids[id] = true
		}
	}
	return ids
}

func (w *writer) encodePendingRejects(ids map[rejectID]bool) []byte {
	if len(ids) == 0 {
		return nil
	}
	data, _ := json.Marshal(pendingRejects{w.rejectsFile.Path, slices.Collect(maps.Keys(ids))}) // strings and numbers always encode
	return data
}

// appendRejects adds the group's unsaved rejects to appends, except those that
// store lists as pending. It also returns all pending IDs, by key.
func (w *writer) appendRejects(appends []state.Append, store *state.Store) ([]state.Append, map[string]map[rejectID]bool) {
	pending := map[string]map[rejectID]bool{}
	for _, task := range w.group {
		if len(task.rejects) == task.savedBytes {
			continue
		}
		w.selectRejectsFile()
		lines := task.rejects[task.savedBytes:]
		if store != nil {
			key := formatRejectsKey(task.source)
			if pending[key] == nil {
				pending[key] = w.loadPendingRejects(store, key)
			}
			lines = task.selectNewRejects(pending[key])
		}
		if w.Rejects != "" && task.tracker != nil && task.tracker.IsRetry() {
			if w.knownRejects == nil {
				w.knownRejects = rejects.ReadKnownSet(w.Rejects)
			}
			lines = w.knownRejects.AppendUnknown(nil, lines)
		}
		task.savedBytes = len(task.rejects)
		if len(lines) > 0 {
			appends = w.addAppend(appends, w.rejectsFile, lines)
		}
	}
	return appends, pending
}

// selectNewRejects returns the unsaved lines whose IDs are not in saved, and adds those IDs.
func (task *blockTask) selectNewRejects(saved map[rejectID]bool) (lines []byte) {
	rejectedRows := task.rejectedRows[bytes.Count(task.rejects[:task.savedBytes], []byte{'\n'}):]
	var added []rejectID
	for line := range bytes.Lines(task.rejects[task.savedBytes:]) {
		id := rejectID{task.offsetOf(rejectedRows[0].record), rejectedRows[0].sibling, rejectedRows[0].output}
		rejectedRows = rejectedRows[1:]
		if !saved[id] {
			lines = append(lines, line...)
			added = append(added, id)
		}
	}
	for _, id := range added {
		saved[id] = true
	}
	return lines
}

// saveRejects saves the group's rejects ahead of its positions.
func (w *writer) saveRejects() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.RejectHandler != nil {
		return w.RejectHandler(w.takeUnsavedRejects())
	}
	if !w.hasUnsavedRejects() {
		return nil
	}
	store := w.selectRejectStore()
	appends, pending := w.appendRejects(nil, store)
	values := map[string][]byte{}
	for key, ids := range pending {
		values[key] = w.encodePendingRejects(ids)
	}
	if store != nil && store == w.resumeStore && w.Rejects == "" {
		values[rejectsPathKey], _ = json.Marshal(w.rejectsFile.Path) // a string always encodes
	}
	if err := w.commit(appends, store, values); err != nil || store == nil {
		return err
	}
	// The output's commit is about to pass these rows, also for a power failure.
	return store.Sync(&w.files)
}

// prunePendingRejects adds to values the pending rejects that remain once the
// group is committed.
func (w *writer) prunePendingRejects(store *state.Store, values map[string][]byte) {
	lastTasks := map[*plugin.Source]*blockTask{}
	for _, task := range w.group {
		if len(task.ends) > 0 {
			lastTasks[task.source] = task
		}
	}
	for source, last := range lastTasks {
		key := formatRejectsKey(source)
		if store.Get(key) == nil {
			continue
		}
		ids := w.loadPendingRejects(store, key)
		maps.DeleteFunc(ids, func(id rejectID, _ bool) bool { return id.Offset < last.end.Offset })
		values[key] = w.encodePendingRejects(ids)
	}
}

// pruneResumeStore is prunePendingRejects for an input with a ResumeKey. Only a
// Write with AfterRejects is known to commit before it returns.
func (w *writer) pruneResumeStore() error {
	lost := slices.ContainsFunc(w.selectOutputs[lossReporter](), lossReporter.Lost)
	if w.resumeStore == nil || lost || !slices.ContainsFunc(w.group, func(task *blockTask) bool { return task.savedBytes > 0 }) {
		return nil
	}
	values := map[string][]byte{}
	w.prunePendingRejects(w.resumeStore, values)
	return w.commit(nil, w.resumeStore, values)
}

// closeResumeStore closes the store, and deletes it if the run has succeeded.
func (r *runner) closeResumeStore(succeeded bool) error {
	switch {
	case r.resumeStore == nil:
		return nil
	case succeeded:
		return r.resumeStore.Delete()
	}
	return errors.Join(r.resumeStore.Sync(&r.files), r.resumeStore.Close())
}
