package state

import (
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestCheckpointCoversOnlyFlushedCommits(t *testing.T) {
	errFlush := errors.New("flush failed")
	for name, c := range map[string]struct {
		flushErr         error
		expectedPosition string
	}{
		"commit during the flush": {nil, "2"},
		"failed flush":            {errFlush, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			setBootID(t, "first")
			path := filepath.Join(t.TempDir(), "positions")
			output := filepath.Join(t.TempDir(), "out")
			store, err := Open(path)
			check(t, err)
			files := new(Files)
			commitText(t, files, store, output, "a\n", "1")
			check(t, store.Sync(files))

			commitText(t, files, store, output, "b\n", "2")
			files.SyncDownstream = func() error {
				commitText(t, files, store, output, "c\n", "3")
				return c.flushErr
			}
			if err := store.Sync(files); !errors.Is(err, c.flushErr) {
				t.Fatalf("Sync returned %v, expected %v", err, c.flushErr)
			}
			files.SyncDownstream = nil
			if err := files.Sync(); !errors.Is(err, c.flushErr) {
				t.Fatalf("the next Sync returned %v, expected %v", err, c.flushErr)
			}
			check(t, errors.Join(files.Close(), store.Close()))

			setBootID(t, "second")
			expectValues(t, path, map[string]string{"k": c.expectedPosition})
		})
	}
}

func TestSyncClosesIdleFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := filepath.Join(t.TempDir(), "out")
		files := new(Files)
		defer files.Close()
		commitText(t, files, nil, output, "a\n", "1")
		for _, expectedCount := range []int{1, 1, 0} {
			check(t, files.Sync())
			if len(files.open) != expectedCount {
				t.Fatalf("%d files are open, expected %d", len(files.open), expectedCount)
			}
			time.Sleep(idleAfter)
		}
		commitText(t, files, nil, output, "b\n", "2")
		if text := readFile(t, output); text != "a\nb\n" {
			t.Errorf("the reopened file holds %q", text)
		}
	})
}
