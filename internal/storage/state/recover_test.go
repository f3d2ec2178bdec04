package state

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"datastash/plugin"
)

func setBootID(t *testing.T, id string) {
	previous := getBootID
	getBootID = func() string { return id }
	t.Cleanup(func() { getBootID = previous })
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func commitText(t *testing.T, files *Files, store *Store, path, text, position string) {
	t.Helper()
	appends := []Append{{File: plugin.File{Path: path}, Data: [][]byte{[]byte(text)}}}
	check(t, files.Commit(appends, store, map[string][]byte{"k": []byte(position)}))
}

// expectValues opens the store twice, since recovery must be stable.
func expectValues(t *testing.T, path string, expected map[string]string) {
	t.Helper()
	for range 2 {
		store, err := Open(path)
		check(t, err)
		for key, value := range expected {
			if actual := string(store.Get(key)); actual != value {
				t.Errorf("%s is %q, expected %q", key, actual, value)
			}
		}
		check(t, store.Close())
	}
}

func TestOnlyCheckpointedPositionsSurviveReboot(t *testing.T) {
	for name, c := range map[string]struct{ bootID, storeTail, expectedPosition string }{
		"same boot":       {"first", "", "3"},
		"reboot":          {"second", "", "1"},
		"unwritten pages": {"second", "\x00\x00\x00\"k\":4}}\n{\"flushed\":9999}\n", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			setBootID(t, "first")
			path, output := filepath.Join(t.TempDir(), "positions"), filepath.Join(t.TempDir(), "out")
			store, err := Open(path)
			check(t, err)
			var files Files
			commitText(t, &files, store, output, "one\n", "1")
			// A commit during the flush is not covered by it.
			files.SyncDownstream = func() error {
				commitText(t, &files, store, output, "two\n", "2")
				return nil
			}
			check(t, store.Sync(&files))
			check(t, store.Put("start", []byte("0")))
			commitText(t, &files, store, output, "three\n", "3")
			check(t, files.Close())
			check(t, store.Close())
			check(t, os.WriteFile(path, []byte(readFile(t, path)+c.storeTail), 0o600))

			setBootID(t, c.bootID)
			expectValues(t, path, map[string]string{"k": c.expectedPosition, "start": "0"})
		})
	}
}

func TestCompactionKeepsCheckpoint(t *testing.T) {
	for bootID, expectedPosition := range map[string]string{"first": `"late"`, "second": "2999"} {
		setBootID(t, "first")
		path, output := filepath.Join(t.TempDir(), "positions"), filepath.Join(t.TempDir(), "out")
		store, err := Open(path)
		check(t, err)
		var files Files
		for i := range 3000 {
			commitText(t, &files, store, output, "row\n", strconv.Itoa(i))
		}
		files.SyncDownstream = func() error {
			commitText(t, &files, store, output, "row\n", `"late"`)
			return nil
		}
		check(t, store.Sync(&files))
		check(t, files.Close())
		check(t, store.Close())
		if size := len(readFile(t, path)); size > 1024 {
			t.Errorf("the store has %d bytes after compaction", size)
		}
		setBootID(t, bootID)
		expectValues(t, path, map[string]string{"k": expectedPosition})
	}
}

func TestVersion1StoreIsMigrated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "positions")
	check(t, os.WriteFile(path, []byte(`{"datastash_positions":1}`+"\n"+`{"set":{"k":1}}`+"\n"+`{"set":{"k":2}}`+"\n"), 0o600))
	for _, bootID := range []string{"first", "second"} {
		setBootID(t, bootID)
		expectValues(t, path, map[string]string{"k": "2"})
	}
	if text := readFile(t, path); !strings.Contains(text, `{"datastash_positions":2,"boot":"second"`) {
		t.Errorf("the store has no version 2 header: %s", text)
	}
}

func TestTornAppendIsUndone(t *testing.T) {
	rows := strings.Repeat("a row of text\n", 1000)
	whole := "old\n" + rows
	foreign := whole[:pageSize] + strings.Repeat("x", pageSize)
	for name, c := range map[string]struct{ found, expected string }{
		"torn":                  {whole[:2*pageSize], "old\n"},
		"complete":              {whole, whole},
		"foreign line":          {whole[:pageSize] + "theirs\n", whole[:pageSize] + "theirs\n"},
		"foreign aligned bytes": {foreign, foreign},
	} {
		for _, keepsPositions := range []bool{false, true} {
			setBootID(t, "first")
			directory := t.TempDir()
			path, output := filepath.Join(directory, "positions"), filepath.Join(directory, "out")
			check(t, os.WriteFile(output, []byte("old\n"), 0o600))
			store := &Store{}
			if keepsPositions {
				var err error
				store, err = Open(path)
				check(t, err)
			}
			var killed, next Files
			check(t, killed.Recover(directory))
			pieces := [][]byte{[]byte(rows[:pageSize-6]), []byte(rows[pageSize-6:])}
			check(t, killed.Commit([]Append{{File: plugin.File{Path: output}, Data: pieces}}, store, nil))
			check(t, os.WriteFile(output, []byte(c.found), 0o600))
			check(t, next.Recover(directory))
			if readFile(t, output) != c.found {
				t.Errorf("%s: the output of a live run was changed", name)
			}
			if keepsPositions {
				check(t, store.Close())
				setBootID(t, "second")
				expectValues(t, path, nil)
			} else {
				check(t, killed.undo.lock.Close())
				check(t, next.Recover(directory))
			}
			if actual := readFile(t, output); actual != c.expected {
				t.Errorf("%s, keepsPositions=%v: the output has %d bytes, expected %d", name, keepsPositions, len(actual), len(c.expected))
			}
			check(t, killed.Close())
		}
	}
}

func compress(t *testing.T, text, extra string) []byte {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	if extra != "" {
		writer.Extra = []byte(extra)
	}
	_, err := io.WriteString(writer, text)
	check(t, err)
	check(t, writer.Close())
	return member.Bytes()
}

func TestTornGzipMemberIsRemoved(t *testing.T) {
	var numbers string
	for i := range 100 {
		numbers += "line 00000" + strconv.Itoa(i) + "\n"
	}
	first, second := compress(t, "one\n", GzipExtra), compress(t, numbers, GzipExtra)
	foreign := compress(t, "theirs\n", "")
	cases := map[string]string{} // the expected prefix by the file's content
	for size := range len(second) - 3 {
		torn := string(first) + string(second[:size])
		cases[torn] = string(first)
		if size < len(second)-4 {
			cases[torn+strings.Repeat("\x00", 100)] = string(first)
		}
	}
	for _, kept := range []string{string(first) + string(foreign[:15]), string(second[:len(second)-10]) + string(foreign), "plain text"} {
		cases[kept] = kept
	}
	for found, expected := range cases {
		path := filepath.Join(t.TempDir(), "out.gz")
		check(t, os.WriteFile(path, []byte(found), 0o600))
		var files Files
		check(t, files.Append(plugin.File{Path: path}, first))
		check(t, files.Close())
		if actual := readFile(t, path); actual != expected+string(first) {
			t.Errorf("%q became %q", found, actual)
		}
	}
}

func TestSyncCoversClosedFiles(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "new")
	var files Files
	const fileCount = 3 * maxOpenFiles
	for i := range fileCount {
		check(t, files.Append(plugin.File{Path: filepath.Join(directory, strconv.Itoa(i))}, []byte("row\n")))
	}
	unflushed, err := files.takeUnflushed()
	check(t, err)
	if len(unflushed) != fileCount+2 {
		t.Errorf("%d paths are flushed, expected %d files and 2 directories", len(unflushed), fileCount)
	}
	check(t, files.Close())
	check(t, flushAll(unflushed))
}
