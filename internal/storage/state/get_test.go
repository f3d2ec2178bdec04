package state

import "testing"

// A commit holds mu during its I/O. If Get took mu, this test would deadlock.
func TestGetDoesNotWaitForCommit(t *testing.T) {
	var store Store
	if err := store.Put("key", []byte("1")); err != nil {
		t.Fatal(err)
	}
	store.mu.Lock()
	defer store.mu.Unlock()
	if value := string(store.Get("key")); value != "1" {
		t.Errorf("Get returned %q, expected 1", value)
	}
}
