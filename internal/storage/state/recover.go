package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"datastash/internal/storage/atomicfile"
)

var getBootID = sync.OnceValue(readBootID)

// newHeader returns the line that starts a store's use in this boot. It is a
// checkpoint of all earlier lines and of values.
func newHeader(values map[string][]byte) entry {
	return entry{Version: storeVersion, Boot: getBootID(), Set: raw(values)}
}

// history is the complete lines of a store's file.
type history struct {
	lines []storedLine
	// header is the last line with a version.
	header entry
	// flushedSize is the offset up to which lines are covered by a checkpoint.
	flushedSize int64
}

type storedLine struct {
	entry
	end int64
}

func (h *history) hasRebooted() bool {
	return h.header.Boot != "" && getBootID() != "" && h.header.Boot != getBootID()
}

func parseHistory(data []byte) (h history, err error) {
	end := int64(len(data) - len(bytes.TrimLeft(data, " \r\n")))
	for line := range bytes.Lines(data[end:]) {
		var e entry
		err := json.Unmarshal(line, &e)
		if !bytes.HasSuffix(line, []byte{'\n'}) || h.hasRebooted() && bytes.IndexByte(line, 0) >= 0 {
			break // a torn line, or pages that never reached the disk
		}
		if err != nil || h.lines == nil && e.Version == 0 {
			return h, errors.New("the file is damaged, or is not a file of positions; delete it to read the sources from their start")
		}
		if e.Version > storeVersion {
			return h, fmt.Errorf("it has version %d, which needs a newer datastash", e.Version)
		}
		end += int64(len(line))
		h.lines = append(h.lines, storedLine{e, end})
		h.flushedSize = max(h.flushedSize, e.Flushed)
		if e.Version > 0 {
			h.header, h.flushedSize = e, end
		}
	}
	return h, nil
}

// restore sets the store's values from its file's data, and repairs the outputs.
func (s *Store) restore(data []byte) error {
	h, err := parseHistory(data)
	if err != nil {
		return err
	}
	if h.hasRebooted() {
		return s.rollBack(h)
	}
	if err := s.redoLastCommit(&h); err != nil {
		return err
	}
	// A killed run has left these unflushed, and the next checkpoint covers them.
	unflushed := map[string]*os.File{}
	for _, line := range h.lines {
		for key, value := range line.Set {
			s.set(key, value)
		}
		if line.end <= h.flushedSize || line.Flushed > 0 {
			continue
		}
		s.dirty = true
		for _, in := range line.Appends {
			unflushed[in.Path], unflushed[filepath.Dir(in.Path)] = nil, nil
		}
	}
	if err := errors.Join(flushAll(unflushed), s.truncateAfter(h.lines), s.finish()); err != nil {
		return err
	}
	if h.header.Version == storeVersion && h.header.Boot == getBootID() {
		return nil
	}
	return s.writeHeader(nil)
}

// redoLastCommit completes the appends of the last line. If the redo file lacks
// their data it drops that line, so that its rows are read again.
func (s *Store) redoLastCommit(h *history) error {
	if len(h.lines) == 0 {
		return nil
	}
	appends := h.lines[len(h.lines)-1].Appends
	redo, ok, err := s.redoData(appends)
	if !ok {
		h.lines = h.lines[:len(h.lines)-1]
		return err
	}
	for i, data := range redo {
		if err := appends[i].redo(data); err != nil {
			return fmt.Errorf("finishing the last run's writing: %w", err)
		}
	}
	s.unfinished = redo != nil
	return nil
}

// rollBack restores the values of the last checkpoint, and undoes torn appends.
func (s *Store) rollBack(h history) error {
	reverted := map[string][]byte{}
	for _, line := range h.lines {
		trusted := line.end <= h.flushedSize
		for key, value := range line.Set {
			_, changed := reverted[key]
			if trusted || line.Initial && !changed {
				s.set(key, value)
			} else {
				reverted[key] = s.values[key]
			}
		}
	}
	for _, line := range slices.Backward(h.lines) {
		if line.end <= h.flushedSize {
			break
		}
		for _, in := range line.Appends {
			if err := in.undoIfTorn(); err != nil {
				return err
			}
		}
	}
	if err := s.truncateAfter(h.lines); err != nil {
		return err
	}
	return s.writeHeader(reverted)
}

func (s *Store) truncateAfter(lines []storedLine) error {
	if len(lines) > 0 {
		s.size = lines[len(lines)-1].end
	}
	return s.file.Truncate(s.size)
}

// writeHeader flushes the header, so that a reboot is detected whichever later
// lines reach the disk.
func (s *Store) writeHeader(values map[string][]byte) error {
	if err := s.writeLine(newHeader(values)); err != nil {
		return err
	}
	s.dirty = false
	return errors.Join(flush(s.file), atomicfile.SyncDirectory(filepath.Dir(s.path)))
}
