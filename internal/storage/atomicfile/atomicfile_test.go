package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "out.csv")
	start := func(text string, replace bool) *File {
		f, err := Create(path, replace)
		if err != nil {
			t.Fatal(err)
		}
		f.WriteString(text)
		return f
	}
	expect := func(want string, files int) {
		t.Helper()
		text, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(filepath.Dir(path)); string(text) != want || len(entries) != files {
			t.Fatalf("the file holds %q, in a folder of %v", text, entries)
		}
	}
	killed := start("killed", false)
	killed.File.Close()
	killed.lock.Close()
	first, second := start("first", false), start("second", false)
	expect("", 2)
	if a, b := first.Commit(), second.Commit(); a != nil || !errors.Is(b, fs.ErrExist) {
		t.Fatal(a, b)
	}
	if _, err := Create(path, false); !errors.Is(err, fs.ErrExist) {
		t.Fatal(err)
	}
	start("dropped", true).Close()
	expect("first", 1)
	if err := start("third", true).Commit(); err != nil {
		t.Fatal(err)
	}
	expect("third", 1)
}
