package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"datastash/plugin"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCutShortCommitIsCompleted(t *testing.T) {
	for name, c := range map[string]struct{ found, want string }{
		"nothing written":       {"old\n", "old\none\ntwo\n"},
		"torn line":             {"old\none\nt", "old\none\ntwo\n"},
		"all written":           {"old\none\ntwo\n", "old\none\ntwo\n"},
		"another's line first":  {"old\ntheirs\n", "old\ntheirs\none\ntwo\n"},
		"another's line within": {"old\none\ntheirs\n", "old\none\ntheirs\ntwo\n"},
		"another's line after":  {"old\none\ntwo\ntheirs\n", "old\none\ntwo\ntheirs\n"},
		"rotated away":          {"", "one\ntwo\n"},
	} {
		dir := t.TempDir()
		path, out := filepath.Join(dir, "positions"), filepath.Join(dir, "out")
		s, err := Open(path)
		check(t, err)
		// The second commit goes through memory that the first has mapped.
		var files Files
		check(t, files.Commit([]Append{{File: plugin.File{Path: out}, Data: [][]byte{[]byte("a longer first line\n")}}}, s, nil))
		check(t, files.Close())
		check(t, s.begin(map[string][]byte{"k": []byte("2")}, []intent{{Path: out, At: 4, Size: 8}}, []Append{{Data: [][]byte{[]byte("one\n"), []byte("two\n")}}}))
		check(t, s.Close())
		check(t, os.WriteFile(out, []byte(c.found), 0o600))
		s, err = Open(path)
		check(t, err)
		if got, _ := os.ReadFile(out); string(got) != c.want || string(s.Get("k")) != "2" {
			t.Errorf("%s: the file holds %q and the position is %s", name, got, s.Get("k"))
		}
		check(t, s.Close())
	}
}

func TestStoreOpensAtAnyLength(t *testing.T) {
	path := filepath.Join(t.TempDir(), "positions")
	const saved = `{"datastash_positions":1}` + "\n" + `{"set":{"k":1}}` + "\n" + `{"set":{"k":2}}` + "\n"
	for size := range len(saved) + 1 {
		check(t, os.WriteFile(path, []byte(saved[:size]), 0o600))
		s, err := Open(path)
		check(t, err)
		if expected := []string{"", "", "1", "2"}[strings.Count(saved[:size], "\n")]; string(s.Get("k")) != expected {
			t.Errorf("%q gives %q, want %q", saved[:size], s.Get("k"), expected)
		}
		check(t, s.Close())
	}
	for text, expected := range map[string]string{`{"datastash_positions":3}` + "\n": "newer datastash", "id,name\n": "neither", "{}\n": "damaged"} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestUnfinishedCommitAfterDamage(t *testing.T) {
	for name, c := range map[string]struct{ redo, want, position string }{
		"the output was moved away":     {"two\n", "head\ntwo\n", "2"},
		"the redo file is of another":   {"old\n", "", "1"},
		"the redo file was not flushed": {"", "", "1"},
	} {
		dir := t.TempDir()
		path, out := filepath.Join(dir, "positions"), filepath.Join(dir, "out")
		s, err := Open(path)
		check(t, err)
		check(t, s.Put("k", []byte("1")))
		check(t, s.begin(map[string][]byte{"k": []byte("2")}, []intent{{Path: out, At: 9, Size: 4, Header: []byte("head\n")}}, []Append{{Data: [][]byte{[]byte("two\n")}}}))
		check(t, s.Close())
		check(t, os.WriteFile(s.redoPath(), []byte(c.redo), 0o600))
		s, err = Open(path)
		check(t, err)
		if got, _ := os.ReadFile(out); string(got) != c.want || string(s.Get("k")) != c.position {
			t.Errorf("%s: the file holds %q and the position is %s", name, got, s.Get("k"))
		}
		check(t, s.Close())
	}
}
