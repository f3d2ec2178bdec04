// Package state keeps what must outlive a run: positions and
// locks. It also appends to output files, because that has to
// happen together with saving positions.
//
// A commit survives the process being killed at any moment. After a reboot,
// positions go back to the last Store.Sync, so a power failure can repeat rows
// but loses none.
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"datastash/plugin"

	"github.com/gofrs/flock"
)

// Dir returns the state directory: path, or else $XDG_STATE_HOME/datastash.
// It does not create it.
func Dir(path string) (string, error) {
	if path != "" {
		return filepath.Abs(path)
	}
	if home := os.Getenv("XDG_STATE_HOME"); home != "" {
		return filepath.Abs(filepath.Join(home, "datastash"))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot determine the state directory: %w; set --path.data", err)
	}
	return filepath.Join(home, ".local", "state", "datastash"), nil
}

// Name makes a file name that starts with label and differs for each key.
func Name(label string, key ...string) string {
	sum := sha256.Sum256([]byte(label + "\x00" + strings.Join(key, "\x00")))
	plain := strings.Map(func(r rune) rune {
		if r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '-'
	}, label)
	return plain[:min(len(plain), 40)] + "-" + hex.EncodeToString(sum[:8])
}

// ErrLocked means that another run holds a lock.
var ErrLocked = errors.New("another run holds the lock")

// Lock takes the lock at path until it is closed or the process ends.
func Lock(path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if ok, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("%w %s", ErrLocked, path)
	}
	return lock, nil
}

// RunName is label and the time, for a file that belongs to one run.
func RunName(label string) string {
	return Name(label+"-"+time.Now().Format("20060102-150405"), plugin.NewID())
}
