package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"datastash/plugin"
)

const (
	maxOpenFiles = 64
	idleAfter    = 10 * time.Second
)

// Append is data that is to go at the end of a file.
type Append struct {
	File plugin.File
	Data [][]byte
}

// Files appends to files, and keeps the busy ones open. The zero Files is
// ready, and safe for concurrent use.
type Files struct {
	// SyncDownstream, if set, is the last step of Sync. It flushes the rows that
	// were delivered by other means than Commit.
	SyncDownstream func() error

	syncMu  sync.Mutex // serializes Sync, and is taken before mu
	syncErr error

	mu   sync.Mutex
	open map[string]*handle
	// unflushed holds the closed files and the directories that have changed.
	unflushed map[string]*os.File
	undo      undoLog
}

type handle struct {
	*os.File
	info  fs.FileInfo
	end   int64 // where our last write ended, or -1
	used  time.Time
	dirty bool
}

// Commit makes the appends, which are to different files. If store is durable,
// the positions are saved with them: after a crash, both happened or neither.
func (f *Files) Commit(appends []Append, store *Store, positions map[string][]byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if store == nil {
		store = &Store{}
	}
	store.mu.Lock()
	defer store.mu.Unlock()
	store.addOutput(f)
	intents := make([]intent, len(appends))
	for i := range appends {
		var err error
		if intents[i], err = f.prepare(&appends[i]); err != nil {
			return addErrorHint(err)
		}
	}
	if !store.Durable() {
		f.undo.record(intents)
	}
	if err := store.begin(positions, intents, appends); err != nil {
		return addErrorHint(err)
	}
	for _, a := range appends {
		if err := f.write(a); err != nil {
			return addErrorHint(err)
		}
	}
	return addErrorHint(store.finish())
}

// Append adds data to one file, with no position.
func (f *Files) Append(file plugin.File, data []byte) error {
	return f.Commit([]Append{{File: file, Data: [][]byte{data}}}, nil, nil)
}

func addErrorHint(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("the disk is full: %w; free some space and run again", err)
	}
	return err
}

// prepare finds where a's data will start, and puts a header or a missing line
// end before it.
func (f *Files) prepare(a *Append) (intent, error) {
	h, err := f.handle(*a)
	if err != nil {
		return intent{}, err
	}
	size, regular := h.info.Size(), h.info.Mode().IsRegular()
	switch {
	case regular && size == 0 || !regular && h.end < 0:
		a.Data = append([][]byte{[]byte(a.File.Header)}, a.Data...)
	case regular && size != h.end && areLines(a.Data) && !endsLine(a.File.Path, size):
		a.Data = append([][]byte{{'\n'}}, a.Data...)
	}
	path, err := filepath.Abs(a.File.Path)
	in := intent{Path: path, At: size, Mode: a.File.Mode, Header: []byte(a.File.Header), Stream: !regular}
	for _, data := range a.Data {
		in.Size += int64(len(data))
	}
	if regular {
		in.Samples = samplePages(size, a.Data)
	}
	return in, err
}

func areLines(data [][]byte) bool {
	return len(data) > 0 && bytes.HasSuffix(data[len(data)-1], []byte{'\n'}) && !isGzip(data[0])
}

// endsLine is false only if the file is seen to end in the middle of a line.
func endsLine(path string, size int64) bool {
	last, err := readAt(path, size-1, 1)
	return err != nil || len(last) == 0 || last[0] == '\n'
}

// handle returns the open file, with fresh info. One that was deleted or
// rotated is opened anew.
func (f *Files) handle(a Append) (*handle, error) {
	file := a.File
	if h := f.open[file.Path]; h != nil {
		if info, err := os.Stat(file.Path); err == nil && os.SameFile(info, h.info) {
			h.info, h.used = info, time.Now()
			return h, nil
		}
		// A later Sync could not find it by its path.
		if h.dirty {
			if err := flush(h.File); err != nil {
				return nil, err
			}
		}
		if err := f.close(file.Path); err != nil {
			return nil, err
		}
	}
	for path := range f.open {
		if len(f.open) < maxOpenFiles {
			break
		}
		if err := f.close(path); err != nil {
			return nil, err
		}
	}
	if len(f.unflushed) >= maxUnflushed {
		if err := flushAll(f.unflushed); err != nil {
			return nil, err
		}
		clear(f.unflushed)
	}
	// Each directory that gets a new entry must be flushed too.
	for path := file.Path; isMissing(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		f.markUnflushed(filepath.Dir(path))
	}
	opened, err := create(file)
	if err != nil {
		return nil, err
	}
	if len(a.Data) > 0 && isGzip(a.Data[len(a.Data)-1]) {
		if err := registerWriter(opened, func() error { return truncateTornMember(file.Path) }); err != nil {
			return nil, errors.Join(err, opened.Close())
		}
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	if f.open == nil {
		f.open = map[string]*handle{}
	}
	f.open[file.Path] = &handle{File: opened, info: info, end: -1, used: time.Now()}
	return f.open[file.Path], nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func create(file plugin.File) (*os.File, error) {
	opened, err := os.OpenFile(file.Path, os.O_WRONLY|os.O_APPEND, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return opened, err
	}
	if err := makeDirectory(filepath.Dir(file.Path), file.DirMode); err != nil {
		return nil, err
	}
	opened, err = os.OpenFile(file.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, cmp.Or(file.Mode, 0o666))
	if err == nil && file.Mode != 0 {
		_ = opened.Chmod(file.Mode) // undoes the umask, where the file system has modes
	}
	return opened, err
}

func makeDirectory(path string, mode fs.FileMode) error {
	_, missing := os.Stat(path)
	err := os.MkdirAll(path, cmp.Or(mode, 0o777))
	if err == nil && missing != nil && mode != 0 {
		_ = os.Chmod(path, mode) // as for a file
	}
	return err
}

func (f *Files) write(a Append) error {
	h, err := f.handle(a)
	if err != nil {
		return err
	}
	h.end, h.dirty = h.info.Size(), h.info.Mode().IsRegular()
	for _, data := range a.Data {
		h.end += int64(len(data))
	}
	return appendWhole(h.File, h.info.Size(), a.Data)
}

// appendWhole writes to a file that has start bytes. If that fails, it takes back
// the torn rows, unless another program wrote meanwhile.
func appendWhole(file *os.File, start int64, all [][]byte) error {
	end := start
	for _, data := range all {
		n, err := file.Write(data)
		if end += int64(n); err != nil {
			if info, statErr := file.Stat(); statErr == nil && info.Mode().IsRegular() && info.Size() == end {
				_ = file.Truncate(start)
			}
			return err
		}
	}
	return nil
}

func (f *Files) close(path string) error {
	h := f.open[path]
	delete(f.open, path)
	if h.dirty {
		f.markUnflushed(path)
	}
	return h.Close()
}

// Close closes all files.
func (f *Files) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for path := range f.open {
		err = errors.Join(err, f.close(path))
	}
	f.undo.close()
	return addErrorHint(err)
}
