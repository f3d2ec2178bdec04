package state

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"datastash/internal/storage/atomicfile"
)

const (
	// parallelFlushes lets a file system put many flushes in one journal commit.
	parallelFlushes = 16
	// maxUnflushed bounds the paths that are remembered for the next Sync.
	maxUnflushed = 100_000
)

// markUnflushed has the next Sync flush a closed file or a directory.
func (f *Files) markUnflushed(path string) {
	if f.unflushed == nil {
		f.unflushed = map[string]*os.File{}
	}
	f.unflushed[path] = nil
}

// Sync flushes all earlier commits to the disk, and closes idle files. Commits go
// on meanwhile. An error is permanent, since a failed flush may discard the data.
func (f *Files) Sync() error {
	f.syncMu.Lock()
	defer f.syncMu.Unlock()
	if f.syncErr != nil {
		return f.syncErr
	}
	files, err := f.takeUnflushed()
	f.syncErr = addErrorHint(errors.Join(err, flushAll(files)))
	if f.syncErr == nil && f.SyncDownstream != nil {
		f.syncErr = f.SyncDownstream()
	}
	return f.syncErr
}

// takeUnflushed returns what Sync must flush by path. A closed file is nil.
func (f *Files) takeUnflushed() (files map[string]*os.File, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for path, h := range f.open {
		if h.dirty {
			f.markUnflushed(path)
			f.unflushed[path] = h.File
			h.dirty = false
		} else if time.Since(h.used) > idleAfter && h.info.Mode().IsRegular() {
			err = errors.Join(err, f.close(path))
		}
	}
	files, f.unflushed = f.unflushed, nil
	return files, err
}

func flushAll(files map[string]*os.File) error {
	var group errgroup.Group
	group.SetLimit(parallelFlushes)
	for path, file := range files {
		group.Go(func() error {
			if file != nil {
				if err := flush(file); !errors.Is(err, os.ErrClosed) {
					return err
				}
			}
			return flushPath(path)
		})
	}
	return group.Wait()
}

// flushPath flushes a regular file or a directory, unless it has been removed.
func flushPath(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return atomicfile.SyncDirectory(path)
	}
	var file *os.File
	if err == nil && info.Mode().IsRegular() {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if errors.Is(err, fs.ErrPermission) {
		file, err = os.Open(path) // it has been made read-only
	}
	if file != nil {
		return errors.Join(flush(file), file.Close())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func flush(file *os.File) error {
	if err := file.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
