package state

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"datastash/internal/storage/atomicfile"
)

// The kernel may write a position to the disk before the rows that it covers. So
// Sync flushes the outputs and then adds a checkpoint: a line with the size that
// the store had before. After a reboot, the lines beyond that size are rolled back.

// checkpoint is the state of a store before its outputs are flushed.
type checkpoint struct {
	size int64
	// values is set if the file is due for compaction.
	values  map[string][]byte
	outputs []*Files
}

// Sync flushes files and all others that have committed to the store, and then
// the positions that they cover. Commits go on meanwhile.
func (s *Store) Sync(files *Files) error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	start := s.beginCheckpoint(files)
	for _, output := range start.outputs {
		if err := output.Sync(); err != nil {
			return err
		}
	}
	file, err := s.writeCheckpoint(start)
	if file != nil && err == nil {
		err = flush(file)
	}
	return addErrorHint(err)
}

func (s *Store) addOutput(files *Files) {
	if s.Durable() && !slices.Contains(s.outputs, files) {
		s.outputs = append(s.outputs, files)
	}
}

func (s *Store) beginCheckpoint(files *Files) checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addOutput(files)
	start := checkpoint{outputs: slices.Clone(s.outputs)}
	if !s.dirty || s.unfinished {
		return start
	}
	s.dirty = false
	start.size = s.size
	if s.size >= 256<<10+3*s.compact {
		start.values = map[string][]byte{}
		maps.Copy(start.values, s.values)
	}
	return start
}

// writeCheckpoint returns the file if it needs a flush.
func (s *Store) writeCheckpoint(start checkpoint) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// An unfinished commit must stay the last line.
	if start.size == 0 || s.file == nil || s.unfinished {
		return nil, nil
	}
	if start.values != nil {
		later, err := io.ReadAll(io.NewSectionReader(s.file, start.size, s.size-start.size))
		if err != nil {
			return nil, err
		}
		return nil, s.rewrite(start.values, later)
	}
	dirty := s.dirty
	err := s.writeLine(entry{Flushed: start.size})
	s.dirty = dirty
	return s.file, err
}

// rewrite replaces the file with a header that holds values, and then laterLines.
func (s *Store) rewrite(values map[string][]byte, laterLines []byte) error {
	header, err := json.Marshal(newHeader(values))
	if err != nil || s.broken != nil {
		return errors.Join(err, s.broken)
	}
	next, err := os.OpenFile(s.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	size, err := next.Write(slices.Concat(header, []byte{'\n'}, laterLines))
	if err := errors.Join(err, flush(next), next.Close()); err != nil {
		return err
	}
	// Windows renames no open file.
	s.broken = errors.Join(s.file.Close(), os.Rename(next.Name(), s.path))
	if s.broken == nil {
		s.file, s.broken = os.OpenFile(s.path, os.O_RDWR, 0)
	}
	s.size, s.compact = int64(size), int64(len(header))
	return errors.Join(s.broken, atomicfile.SyncDirectory(filepath.Dir(s.path)))
}
