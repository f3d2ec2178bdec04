package state

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// An append that has no redo data is undone if it is torn. The kernel interrupts
// a write only between pages, so a few bytes from the end of each page show
// whether a file ends in part of the append or in another program's data.

const (
	pageSize    = 4096
	sampleSize  = 4
	undoVersion = 1
)

// samplePages returns the bytes of pieces that are among the last sampleSize of
// a page, if pieces are written at offset.
func samplePages(offset int64, pieces [][]byte) (samples []byte) {
	for _, piece := range pieces {
		for end := int(pageSize - offset%pageSize); end-sampleSize < len(piece); end += pageSize {
			samples = append(samples, piece[max(end-sampleSize, 0):min(end, len(piece))]...)
		}
		offset += int64(len(piece))
	}
	return samples
}

// undoIfTorn truncates the file to in.At if it ends in a part of this append.
func (in intent) undoIfTorn() error {
	info, err := os.Stat(in.Path)
	if err != nil || in.Stream || info.Size() <= in.At || info.Size() >= in.At+in.Size || info.Size()%pageSize != 0 {
		return nil
	}
	written, err := readAt(in.Path, in.At, in.Size)
	if err != nil || in.At+int64(len(written)) != info.Size() || !bytes.HasPrefix(in.Samples, samplePages(in.At, [][]byte{written})) {
		return nil // the data cannot be shown to be ours
	}
	return os.Truncate(in.Path, in.At)
}

// undoRecord is the first line of an undo file: the appends of the last commit.
type undoRecord struct {
	Version int      `json:"datastash_undo"`
	Appends []intent `json:"appends"`
}

// undoLog is one run's undo file. It is locked while the run is alive.
type undoLog struct {
	directory string
	file      *os.File
	lock      *flock.Flock
}

// record saves the appends that can be torn. It is best effort, since a run
// that keeps no positions needs no writable state directory.
func (u *undoLog) record(intents []intent) {
	record := undoRecord{Version: undoVersion}
	for _, in := range intents {
		if len(in.Samples) > 0 {
			record.Appends = append(record.Appends, intent{Path: in.Path, At: in.At, Size: in.Size, Samples: in.Samples})
		}
	}
	if u.directory == "" || record.Appends == nil {
		return
	}
	if u.file == nil && u.create() != nil {
		u.directory = ""
		return
	}
	line, _ := json.Marshal(record) // strings and numbers always encode
	_, _ = u.file.WriteAt(append(line, '\n'), 0)
}

func (u *undoLog) create() error {
	path := filepath.Join(u.directory, rand.Text())
	lock, err := Lock(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	u.file, u.lock = file, lock
	return nil
}

func (u *undoLog) close() {
	if u.file != nil {
		u.file.Close()
		u.lock.Close()
		os.Remove(u.file.Name())
		u.file = nil
	}
}

// Recover undoes the torn appends of killed runs that kept no positions, and
// records such appends under stateDirectory from now on.
func (f *Files) Recover(stateDirectory string) error {
	f.undo.directory = filepath.Join(stateDirectory, "undo")
	entries, _ := os.ReadDir(f.undo.directory) // it is created on demand
	for _, entry := range entries {
		if err := applyUndoFile(filepath.Join(f.undo.directory, entry.Name())); err != nil {
			return fmt.Errorf("cannot remove the torn append of a killed run: %w", err)
		}
	}
	return nil
}

// applyUndoFile applies and deletes an undo file, unless its run is alive or its
// version is newer.
func applyUndoFile(path string) error {
	lock := flock.New(path)
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		return nil
	}
	data, _ := os.ReadFile(path)
	line, _, _ := bytes.Cut(data, []byte{'\n'})
	var record undoRecord
	_ = json.Unmarshal(line, &record) // a torn record precedes its appends
	if record.Version > undoVersion {
		return nil
	}
	for _, in := range record.Appends {
		if err := in.undoIfTorn(); err != nil {
			return err
		}
	}
	lock.Close()
	os.Remove(path)
	return nil
}
