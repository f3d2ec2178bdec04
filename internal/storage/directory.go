package storage

import (
	"context"
	"fmt"
	"io/fs"
	"os"
)

const reasonIrregular = "it is not a regular file"

// ListDirectory implements DirectoryFS.List for the root of directory. It follows
// links to files, but not to directories.
func ListDirectory(directory fs.FS) (entries []Entry, err error) {
	err = fs.WalkDir(directory, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name != "." && entry.IsDir() && isHidden(entry.Name()):
			return fs.SkipDir
		case err != nil:
			return fmt.Errorf("cannot list %s: %v", name, unwrapPathError(err))
		case entry.IsDir():
			return nil
		}
		listed := Entry{Path: name}
		if !entry.Type().IsRegular() {
			if info, err := fs.Stat(directory, name); err != nil || !info.Mode().IsRegular() {
				listed.SkipReason = reasonIrregular
			}
		}
		entries = append(entries, listed)
		return nil
	})
	return entries, err
}

func (localFS) List(_ context.Context, path string) (entries []Entry, isDirectory bool, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return nil, false, nil // Open reports the error.
	}
	entries, err = ListDirectory(os.DirFS(path))
	return entries, true, err
}
