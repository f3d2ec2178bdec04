// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
)

// File is written under a hidden name beside its path, until Commit.
type File struct {
	*os.File
	path    string
	replace bool
	// lock tells a later Create that this file's writer is alive.
	lock *flock.Flock
}

// Create starts a file, and makes its directory if need be. Unless replace is set,
// a file that is at path now or at Commit is an error that is fs.ErrExist. A
// replaced file keeps its permissions, and a link keeps pointing at it.
func Create(path string, replace bool) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Stat(path)
	switch {
	case err == nil && !old.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case err == nil && !replace:
		return nil, &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	directory, prefix := filepath.Dir(path), "."+filepath.Base(path)+"."
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return nil, err
	}
	removeAbandoned(directory, prefix)
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	file, err := os.OpenFile(filepath.Join(directory, prefix+rand.Text()[:8]+suffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	f := &File{File: file, path: path, replace: replace, lock: flock.New(file.Name())}
	if locksAreAdvisory {
		_, _ = f.lock.TryLock() // Where locks fail, removeAbandoned gets none either.
	}
	return f, nil
}

const suffix = ".partial"

// On Windows a lock would block our own writes, and an open file cannot be
// removed anyway.
const locksAreAdvisory = os.PathSeparator == '/'

// removeAbandoned deletes what killed writers of the same path left behind.
func removeAbandoned(directory, prefix string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if name := entry.Name(); len(name) == len(prefix)+8+len(suffix) && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			lock := flock.New(filepath.Join(directory, name))
			if free, _ := lock.TryLock(); free {
				lock.Close()
				os.Remove(lock.Path())
			}
		}
	}
}

// Commit puts the file on disk, gives it its name and closes it.
func (f *File) Commit() error {
	defer f.Close()
	if err := errors.Join(f.Sync(), f.File.Close()); err != nil {
		return err
	}
	if err := f.publish(); err != nil {
		return err
	}
	return SyncDirectory(filepath.Dir(f.path))
}

// SyncDirectory flushes the entries of the directory at path, where the
// platform, the file system and its permissions allow that.
func SyncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer directory.Close()
	if err := directory.Sync(); errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil
}

// publish gives the file its final name.
func (f *File) publish() error {
	if !f.replace {
		// Unlike a rename, a link fails if the name is taken. Not all file systems have links.
		if err := os.Link(f.Name(), f.path); err == nil {
			return nil
		}
		if _, err := os.Lstat(f.path); err == nil {
			return &fs.PathError{Op: "create", Path: f.path, Err: fs.ErrExist}
		}
	}
	return os.Rename(f.Name(), f.path)
}

// Close discards the file, unless it has been committed.
func (f *File) Close() error {
	f.File.Close()
	f.lock.Close()
	if err := os.Remove(f.Name()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Replace gives the file at path the parts as its whole content.
func Replace(path string, parts ...[]byte) error {
	f, err := Create(path, true)
	if err != nil {
		return err
	}
	defer f.Close()
	for _, part := range parts {
		if _, err := f.Write(part); err != nil {
			return err
		}
	}
	return f.Commit()
}
