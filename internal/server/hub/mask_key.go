package hub

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"datastash/internal/storage/atomicfile"
)

// ReadOrCreateKey returns the secret in the file at path. Of several processes that create it at once, one wins.
func ReadOrCreateKey(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		file, err := os.CreateTemp(filepath.Dir(path), ".key-*") // with mode 0600
		if err != nil {
			return "", err
		}
		defer os.Remove(file.Name())
		_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return "", err
		}
		if err := os.Link(file.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		if err := atomicfile.SyncDirectory(filepath.Dir(path)); err != nil {
			return "", err
		}
	}
	key, err := os.ReadFile(path)
	return strings.TrimSpace(string(key)), err
}
