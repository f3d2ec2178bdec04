package api

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestStoredSessionFormat(t *testing.T) {
	store := sessionStore{t.TempDir(), []byte("key")}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for record, expected := range map[string]bool{
		`{"version":1,"expires":"2030-01-01T00:00:01Z"}`: true,
		`{"version":1,"expires":"2030-01-01T00:00:00Z"}`: false,
		`{"version":2,"expires":"2030-01-01T00:00:01Z"}`: false,
		`{"version":1,"exp`: false,
	} {
		if err := os.WriteFile(store.getPath("id"), []byte(record), 0o600); err != nil {
			t.Fatal(err)
		}
		if store.isValid("id", now) != expected {
			t.Errorf("%s: expected valid = %t", record, expected)
		}
	}
}

func TestSignInPrunesSessions(t *testing.T) {
	store := sessionStore{t.TempDir(), []byte("key")}
	for i := range maxSessions + 5 {
		if err := os.WriteFile(store.getPath(fmt.Sprint(i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct {
		elapsed       time.Duration
		expectedCount int
	}{{0, maxSessions}, {2 * sessionLifetime, 1}} {
		now := time.Now().Add(step.elapsed)
		id, err := store.createSession(now)
		if err != nil || !store.isValid(id, now) {
			t.Fatalf("the new session is not valid: %v", err)
		}
		files, err := os.ReadDir(store.dir)
		if len(files) != step.expectedCount {
			t.Errorf("after %v there are %d sessions, expected %d: %v", step.elapsed, len(files), step.expectedCount, err)
		}
	}
}
