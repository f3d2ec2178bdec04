package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
)

const storeVersion = 2

// entry is one line of a store's file. A header, such as the first line, has a
// Version. Set changes positions, where null deletes one. A torn last line is ignored.
type entry struct {
	Version int `json:"datastash_positions,omitempty"`
	// Boot identifies the boot in which the lines after a header were written.
	// Version 1 has none, and all its lines are trusted.
	Boot string                     `json:"boot,omitempty"`
	Set  map[string]json.RawMessage `json:"set,omitempty"`
	// Initial marks the first value of a key, which covers no rows.
	Initial bool     `json:"initial,omitempty"`
	Appends []intent `json:"appends,omitempty"`
	Done    bool     `json:"done,omitempty"`
	// Flushed makes the line a checkpoint of that many bytes of the file.
	Flushed int64 `json:"flushed,omitempty"`
}

// Store holds positions, in a file to which each change adds a line. The zero
// Store keeps them only in memory. It is safe for concurrent use.
type Store struct {
	path  string
	users int // guarded by stores
	lock  io.Closer

	syncMu sync.Mutex // serializes Sync, and is taken before mu

	// A change of values holds both mu and valuesMu, so either suffices for reading. Workers
	// call Get for each block, and must not wait while a commit holds mu for its I/O.
	valuesMu sync.RWMutex

	mu            sync.Mutex
	outputs       []*Files // flushed before a checkpoint
	values        map[string][]byte
	file          *os.File
	redo          *os.File
	size, compact int64 // of the file now, and when it was last rewritten
	dirty         bool  // some lines have no checkpoint
	unfinished    bool  // the last line has appends that are not yet made
	broken        error // a line was not written, so no other may follow
}

// stores lets inputs that name one file share it.
var stores = struct {
	sync.Mutex
	open map[string]*Store
}{open: map[string]*Store{}}

// Open opens or creates the store at path, and completes a commit that a crash
// cut short. A Logstash sincedb is converted, and kept as path.logstash.
func Open(path string) (*Store, error) {
	if path == "/dev/null" || path == "NUL" || path == "nul" {
		return &Store{}, nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	stores.Lock()
	defer stores.Unlock()
	s := stores.open[path]
	if s == nil {
		s = &Store{path: path}
		if err := s.load(); err != nil {
			s.unfinished = true // whatever is in the redo file stays
			return nil, errors.Join(addErrorHint(fmt.Errorf("cannot resume from %s: %w", path, err)), s.close())
		}
		stores.open[path] = s
	}
	s.users++
	return s, nil
}

func (s *Store) load() error {
	if info, err := os.Stat(s.path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it must be a file, or /dev/null")
	}
	lock, err := Lock(s.path + ".lock")
	if err != nil {
		return err
	}
	s.lock = lock
	if s.file, err = os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	data, err := io.ReadAll(s.file)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(data)) > 0 && data[0] != '{' {
		return s.convertSincedb(data)
	}
	return s.restore(data)
}

func (s *Store) set(key string, value []byte) {
	s.valuesMu.Lock()
	defer s.valuesMu.Unlock()
	if value == nil || string(value) == "null" {
		delete(s.values, key)
		return
	}
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	s.values[key] = value
}

// Durable reports whether the positions outlive the run.
func (s *Store) Durable() bool { return s.path != "" }

// Get returns one saved value, or nil.
func (s *Store) Get(key string) []byte {
	s.valuesMu.RLock()
	defer s.valuesMu.RUnlock()
	return s.values[key]
}

// Private starts the keys that are the runner's own.
const Private = "~"

// All returns the saved values by key, less the private ones.
func (s *Store) All() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string][]byte{}
	for key, value := range s.values {
		if key == "" || key[:1] != Private {
			all[key] = value
		}
	}
	return all
}

// Put saves a JSON value; nil deletes the key.
func (s *Store) Put(key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	initial := value != nil && s.values[key] == nil
	return addErrorHint(s.add(map[string][]byte{key: value}, entry{Initial: initial}))
}

// PutAll is Put for several keys, of which a crash saves all or none.
func (s *Store) PutAll(values map[string][]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return addErrorHint(s.add(values, entry{}))
}

// add writes line with positions as its Set.
func (s *Store) add(positions map[string][]byte, line entry) error {
	if s.unfinished {
		return errors.New("an earlier write failed")
	}
	if s.Durable() && len(positions)+len(line.Appends) > 0 {
		line.Set = raw(positions)
		if err := s.writeLine(line); err != nil {
			return err
		}
		s.unfinished = len(line.Appends) > 0
	}
	for key, value := range positions {
		s.set(key, value)
	}
	return nil
}

func raw(values map[string][]byte) map[string]json.RawMessage {
	converted := make(map[string]json.RawMessage, len(values))
	for key, value := range values {
		converted[key] = value
	}
	return converted
}

func (s *Store) writeLine(e entry) error {
	line, err := json.Marshal(e)
	if err != nil || s.broken != nil {
		return errors.Join(err, s.broken)
	}
	n, err := s.file.WriteAt(append(line, '\n'), s.size)
	s.size, s.dirty, s.broken = s.size+int64(n), true, err
	return err
}

// Close ends one Open.
func (s *Store) Close() error {
	stores.Lock()
	defer stores.Unlock()
	if s.users--; !s.Durable() || s.users > 0 {
		return nil
	}
	delete(stores.open, s.path)
	return s.close()
}

// Delete closes a durable store that has one user, and removes its file.
func (s *Store) Delete() error {
	return errors.Join(s.Close(), os.Remove(s.path))
}

func (s *Store) close() (err error) {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		err = s.file.Close()
		s.file = nil
	}
	if s.redo != nil {
		err = errors.Join(err, s.redo.Close())
	}
	if !s.unfinished {
		_ = os.Remove(s.redoPath()) // there is none unless files were written
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}
