package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"datastash/internal/storage/atomicfile"
)

const (
	s3StagedFileVersion    = 1
	s3RowsExtension        = ".rows"
	s3DescriptionExtension = ".json"
)

// s3StagedFile holds the rows of one object until its upload. Its description fixes
// the key before the first row, so that an upload repeated after a crash doubles nothing.
type s3StagedFile struct {
	Version int               `json:"version"`
	Key     string            `json:"key"`
	Headers map[string]string `json:"headers,omitempty"`

	path, header string
	// size includes the appends that the runner has yet to make.
	size      int64
	startTime time.Time
}

func (f *s3StagedFile) getDescriptionPath() string {
	return strings.TrimSuffix(f.path, s3RowsExtension) + s3DescriptionExtension
}

func (f *s3StagedFile) saveDescription() error {
	data, _ := json.Marshal(f) // plain fields cannot fail
	return atomicfile.Replace(f.getDescriptionPath(), data)
}

// isWritten reports whether the runner has made all appends.
func (f *s3StagedFile) isWritten() bool {
	info, err := os.Stat(f.path)
	return err == nil && info.Size() >= f.size
}

// remove deletes the description first, since rows without one count as uploaded.
func (f *s3StagedFile) remove() error {
	if err := os.Remove(f.getDescriptionPath()); err != nil {
		return err
	}
	os.Remove(f.path) // If it is still open on Windows, the next run deletes it.
	return nil
}

// findS3StagedFiles returns the files that an earlier run has not uploaded, and deletes the others.
func findS3StagedFiles(directory string) (files []*s3StagedFile, err error) {
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		file := &s3StagedFile{path: strings.TrimSuffix(path, filepath.Ext(path)) + s3RowsExtension}
		description, errDescription := os.ReadFile(file.getDescriptionPath())
		_, errRows := os.Stat(file.path)
		switch {
		case errors.Is(errDescription, fs.ErrNotExist), errors.Is(errRows, fs.ErrNotExist):
			os.Remove(path) // A leftover is harmless.
		case errDescription != nil:
			return nil, errDescription
		case json.Unmarshal(description, file) != nil || file.Version != s3StagedFileVersion:
			return nil, fmt.Errorf("%s is corrupt, or needs a newer datastash", file.getDescriptionPath())
		case path == file.path:
			files = append(files, file)
		}
	}
	return files, err
}
