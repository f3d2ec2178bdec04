package api

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"datastash/internal/storage/atomicfile"
)

const (
	// sessionLifetime is how long a sign-in lasts.
	sessionLifetime = 12 * time.Hour
	// maxSessions bounds the store. A further sign-in ends the oldest session.
	maxSessions = 1000

	sessionVersion   = 1
	sessionExtension = ".json"
)

// sessionStore keeps one file for each session, so servers can share its
// directory without a lock. A session is valid only while its file exists.
type sessionStore struct {
	dir string
	// key is derived from the token, so changing the token ends every session.
	key []byte
}

// sessionRecord is the content of a session's file.
type sessionRecord struct {
	Version int       `json:"version"`
	Expires time.Time `json:"expires"`
}

// getPath returns a name from which neither the session id nor the token can be recovered.
func (s sessionStore) getPath(id string) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(id))
	return filepath.Join(s.dir, hex.EncodeToString(mac.Sum(nil))+sessionExtension)
}

// createSession returns the id of a new session.
func (s sessionStore) createSession(now time.Time) (string, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", err
	}
	if err := s.pruneSessions(now); err != nil {
		return "", err
	}
	record, err := json.Marshal(sessionRecord{sessionVersion, now.Add(sessionLifetime).UTC()})
	if err != nil {
		return "", err
	}
	id := rand.Text()
	return id, atomicfile.Replace(s.getPath(id), record)
}

// isValid reports false for an unknown or expired id, and for a record of another version.
func (s sessionStore) isValid(id string, now time.Time) bool {
	data, err := os.ReadFile(s.getPath(id))
	var record sessionRecord
	if err != nil || json.Unmarshal(data, &record) != nil {
		return false
	}
	return record.Version == sessionVersion && now.Before(record.Expires)
}

// deleteSession ends a session durably. An unknown id is not an error.
func (s sessionStore) deleteSession(id string) error {
	err := os.Remove(s.getPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, atomicfile.SyncDirectory(s.dir))
}

// pruneSessions deletes expired sessions, and the oldest until there is capacity for one more.
func (s sessionStore) pruneSessions(now time.Time) error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasSuffix(info.Name(), sessionExtension) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, file := range files {
		if i < maxSessions-1 && now.Sub(file.ModTime()) < sessionLifetime {
			continue
		}
		if err := os.Remove(filepath.Join(s.dir, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
