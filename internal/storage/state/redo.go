package state

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"datastash/plugin"
)

// A commit that appends to files takes four steps: copy the data to the redo
// file, add a line with the positions and intents to the store, append, and
// add a line that says so. A crash after the second step is made good when the
// store is next opened, by writing what is missing. So nothing is ever cut
// from an output, which may have other writers.

// intent is one append, whose data is in the redo file.
type intent struct {
	Path string      `json:"path"`
	At   int64       `json:"at"`
	Size int64       `json:"size"`
	Sum  uint32      `json:"sum"`
	Mode fs.FileMode `json:"mode,omitempty"`
	// Header is for a file that has been moved away since.
	Header []byte `json:"header,omitempty"`
	Stream bool   `json:"stream,omitempty"` // a pipe or device, which cannot be read back
	// Samples identify a torn append without its data; see samplePages.
	Samples []byte `json:"samples,omitempty"`
}

// foreignBytes is how much of other programs' writing is searched for ours.
const foreignBytes = 16 << 20

func (s *Store) redoPath() string { return s.path + ".redo" }

func (s *Store) begin(positions map[string][]byte, intents []intent, appends []Append) error {
	if s.Durable() && len(appends) > 0 {
		if err := s.writeRedo(intents, appends); err != nil {
			return err
		}
	}
	return s.add(positions, entry{Appends: intents})
}

// writeRedo overwrites the start of the redo file with appends, and sets each intent's Sum.
func (s *Store) writeRedo(intents []intent, appends []Append) (err error) {
	if s.redo == nil {
		if s.redo, err = os.OpenFile(s.redoPath(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	writer := io.NewOffsetWriter(s.redo, 0)
	for i, a := range appends {
		for _, data := range a.Data {
			intents[i].Sum = crc32.Update(intents[i].Sum, crc32.IEEETable, data)
			if _, err := writer.Write(data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) finish() error {
	if s.unfinished {
		if err := s.writeLine(entry{Done: true}); err != nil {
			return err
		}
		s.unfinished = false
	}
	return nil
}

// redoData returns each intent's data. ok is false if a power failure has left
// the redo file with other data, or none.
func (s *Store) redoData(intents []intent) (all [][]byte, ok bool, err error) {
	var at int64
	for _, in := range intents {
		data, err := readAt(s.redoPath(), at, in.Size)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false, err
		} else if crc32.ChecksumIEEE(data) != in.Sum {
			return nil, false, nil
		}
		all, at = append(all, data), at+in.Size
	}
	return all, true, nil
}

// redo completes an append that was cut short.
func (in intent) redo(data []byte) error {
	var found []byte
	if !in.Stream {
		var err error
		if found, err = readAt(in.Path, in.At, in.Size+foreignBytes); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if bytes.Contains(found, data) {
		return nil
	}
	same := 0
	for same < len(found) && found[same] == data[same] {
		same++
	}
	if same < len(found) && isGzip(data) {
		// Another run has removed the torn member, and appended its own.
		same = max(bytes.LastIndex(data[:min(same+len(memberHeader), len(data))], []byte(memberHeader)), 0)
	} else if same < len(found) {
		// Another program wrote after the crash. Go on from the last whole line.
		same = bytes.LastIndexByte(data[:same], '\n') + 1
	}
	missing := data[same:]
	if same < len(found) && found[len(found)-1] != '\n' && areLines([][]byte{data}) {
		missing = append([]byte{'\n'}, missing...)
	}
	file, err := create(plugin.File{Path: in.Path, Mode: in.Mode})
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		if info.Size() == 0 && in.At > 0 {
			missing = slices.Concat(in.Header, missing)
		}
		err = appendWhole(file, info.Size(), [][]byte{missing})
	}
	return errors.Join(err, file.Close())
}

// readAt returns up to size bytes of a file.
func readAt(path string, at, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, at, size))
}
