package filetail

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"datastash/internal/storage/state"
	"datastash/plugin"
)

const (
	contentKeyPrefix = "file:"
	// initializedKey says that this is not the first start, so a file without a
	// position is one that appeared since.
	initializedKey = "begun"
)

// savedState is what is saved of a trackedContent.
type savedState struct {
	// Name is the path that its events carry, and Path where it was last read.
	Name    string      `json:"name"`
	Path    string      `json:"path,omitempty"`
	Inode   string      `json:"inode"`
	Version fileVersion `json:"stamp"`
	Content fingerprint `json:"content"`
	Mark    plugin.Mark `json:"mark"`
	// Delivered is the content up to Mark, if a run failed there.
	Delivered fingerprint `json:"delivered,omitzero"`
	// Skip is how many bytes were there before the first start, until they are passed.
	Skip int64 `json:"skip,omitempty"`
	// Ended says that all of the file was sent, as it was at Version.
	Ended bool `json:"ended,omitempty"`
	// Completed says that file_completed_action was then carried out.
	Completed bool `json:"completed,omitempty"`
	// Gone is when it was found to be in no file.
	Gone time.Time `json:"gone,omitzero"`
}

// trackedContent is content that is read once, whichever file holds it.
type trackedContent struct {
	id   string
	file *watchedFile // nil while it is in no known file

	mu sync.Mutex // guards changes to savedState, which the runner reads
	savedState
	fingerprinter fingerprinter

	source *plugin.Source
	stream plugin.Stream
	// offset is how many bytes the stream has had.
	offset int64
	// truncated is set if its file was emptied in place, and emptied if that
	// then stayed so: the same text there again is new.
	truncated, emptied bool
	// deleted is set once its file was deleted for being delivered.
	deleted, hasLoggedPartialLine bool
	// failed is set if the run stopped at something in it.
	failed bool
}

// contentIndex finds the contents that a new file might hold.
type contentIndex struct {
	byName map[string][]*trackedContent
	// byPrefix holds those that are in no file, and long enough to be told apart.
	byPrefix map[uint32][]*trackedContent
	detached map[*trackedContent]bool
	// logstash holds the positions that were taken over, by inode number.
	logstash map[string]logstashPosition
}

type logstashPosition struct {
	state.Sincedb
	key string
}

func (t *trackedContent) updateState(edit func(*savedState)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit(&t.savedState)
}

func (t *trackedContent) extend(p []byte) {
	_, _ = t.fingerprinter.Write(p) // it cannot fail
	t.updateState(func(r *savedState) { r.Content = t.fingerprinter.fingerprint })
}

// encodePosition is what to save once a block that ends at mark is delivered.
func (t *trackedContent) encodePosition(mark plugin.Mark) []byte {
	t.mu.Lock()
	r := t.savedState
	t.mu.Unlock()
	r.Mark, r.Ended, r.Completed = mark, false, false
	return r.encode()
}

func (r savedState) encode() []byte {
	data, _ := json.Marshal(r) // it holds nothing that could fail
	return data
}

// abandonStream drops the stream. The next one goes on after the last record sent.
func (t *trackedContent) abandonStream() {
	if t.stream != nil {
		t.stream.Abandon()
		mark := t.stream.Mark()
		t.updateState(func(r *savedState) { r.Mark = mark })
		t.stream, t.offset = nil, 0
	}
}

// load takes each saved content to be in the file that last held it.
func (f *Follower) load() error {
	f.contents = contentIndex{map[string][]*trackedContent{}, map[uint32][]*trackedContent{}, map[*trackedContent]bool{}, map[string]logstashPosition{}}
	saved := f.store.All()
	var all []*trackedContent
	for key, value := range saved {
		var err error
		if id, ok := strings.CutPrefix(key, contentKeyPrefix); ok {
			all = append(all, &trackedContent{id: id})
			err = json.Unmarshal(value, &all[len(all)-1].savedState)
		} else if strings.HasPrefix(key, state.SincedbKey) {
			p := logstashPosition{key: key}
			err = json.Unmarshal(value, &p.Sincedb)
			f.contents.logstash[p.Inode] = p
		}
		if err != nil {
			return fmt.Errorf("the saved position %s is malformed: %w", key, err)
		}
	}
	f.isFirstRun = saved[initializedKey] == nil && len(f.contents.logstash) == 0
	// Of two contents that claim one inode, the later has it.
	slices.SortFunc(all, func(a, b *trackedContent) int {
		return time.Unix(0, b.Version.Modified).Compare(time.Unix(0, a.Version.Modified))
	})
	for _, t := range all {
		if !f.Globs.Match(t.Name) && !f.Globs.Match(t.Path) {
			continue // another input's
		}
		t.fingerprinter.fingerprint = t.Content
		if f.contents.byName[t.Name] = append(f.contents.byName[t.Name], t); len(f.contents.byName[t.Name]) == 2 {
			f.replaced = append(f.replaced, t.Name) // the last run may have been killed before it got to a rotated copy
		}
		n := &watchedFile{inode: t.Inode, name: t.Name, tracked: t}
		if t.file = n; !t.Gone.IsZero() || f.files[t.Inode] != nil {
			f.detach(n)
			continue
		}
		if t.Ended {
			n.readVersion = t.Version
		}
		f.files[t.Inode] = n
		f.move(n, t.Path)
	}
	return nil
}

// save stores t's savedState once all that was sent before is delivered.
func (f *Follower) save(t *trackedContent) error {
	if t.deleted {
		return f.put(t, nil)
	}
	r := t.savedState
	if t.stream != nil {
		r.Mark = t.stream.Mark()
	}
	return f.put(t, r.encode())
}

func (f *Follower) put(t *trackedContent, value []byte) error {
	if !f.store.Durable() {
		return nil
	}
	return f.sink.Send(plugin.Block{Source: f.getSource(t), Codec: f.Codec, Position: plugin.Position{Store: f.store, Key: contentKeyPrefix + t.id, Value: value}})
}

func (f *Follower) getSource(t *trackedContent) *plugin.Source {
	if t.source == nil {
		t.source = &plugin.Source{Name: t.Name, ID: t.id, File: true, Fields: f.Fields(t.Name)}
	}
	return t.source
}

func (f *Follower) attach(n *watchedFile, t *trackedContent) {
	n.tracked, n.checked, t.file = t, true, n
	if f.contents.detached[t] {
		f.unindexDetached(t)
	}
	t.updateState(func(r *savedState) { r.Gone = time.Time{} })
}

func (f *Follower) detach(n *watchedFile) {
	t := n.tracked
	n.tracked, n.readVersion, n.skip, t.file = nil, fileVersion{}, 0, nil
	if n.yielded = false; t.deleted {
		return
	}
	if f.contents.detached[t] = true; t.Content.Size >= edgeSize {
		f.contents.byPrefix[t.Content.Head] = append(f.contents.byPrefix[t.Content.Head], t)
	}
}

func (f *Follower) unindexDetached(t *trackedContent) {
	delete(f.contents.detached, t)
	remove(f.contents.byPrefix, t.Content.Head, t)
}

func remove[K comparable](index map[K][]*trackedContent, key K, t *trackedContent) {
	if index[key] = slices.DeleteFunc(index[key], func(other *trackedContent) bool { return other == t }); len(index[key]) == 0 {
		delete(index, key)
	}
}

// closeStream sends what t's stream holds back.
func (f *Follower) closeStream(t *trackedContent) error {
	if t.stream == nil {
		return nil
	}
	return t.stream.Close(nil)
}

// retireContent ends a trackedContent that is in no file.
func (f *Follower) retireContent(t *trackedContent) error {
	if !t.Gone.IsZero() {
		return nil
	}
	if err := f.closeStream(t); err != nil {
		return err
	}
	t.abandonStream()
	t.updateState(func(r *savedState) { r.Gone = time.Now() })
	return f.save(t)
}

// expireDetached retires the contents that no file has taken, and drops those long gone.
func (f *Follower) expireDetached() error {
	for t := range f.contents.detached {
		var err error
		if t.Gone.IsZero() && len(f.active) == 0 {
			err = f.retireContent(t)
		} else if !t.Gone.IsZero() && time.Since(t.Gone) > f.ForgetAfter {
			err = f.deleteContent(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Follower) deleteContent(t *trackedContent) error {
	f.unindexDetached(t)
	remove(f.contents.byName, t.Name, t)
	return f.put(t, nil)
}
