package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGlobOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"[d]/a.csv", "[d]/.b.csv", "[d]/.git/c.csv", "[d]/sub/d.csv"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	_ = os.Symlink("missing", "[d]/.#lock") // An editor's lock file must not fail the listing.
	for _, c := range []struct {
		pattern, expected string
		options           GlobOptions
	}{
		{"**/*.csv", ".b.csv c.csv a.csv d.csv", GlobOptions{}},
		{"**/*.csv", "c.csv a.csv d.csv", GlobOptions{SkipHiddenFiles: true}},
		{"**/*.csv", "a.csv d.csv", GlobOptions{SkipHiddenPaths: true}},
		{"*", "a.csv", GlobOptions{SkipHiddenFiles: true}},
		{".*.csv", ".b.csv", GlobOptions{SkipHiddenFiles: true}},
	} {
		c.options.Directory = "[d]"
		paths, err := Glob(c.pattern, c.options)
		for i, path := range paths {
			paths[i] = filepath.Base(path)
		}
		if actual := strings.Join(paths, " "); actual != c.expected || err != nil {
			t.Errorf("%s with %+v: got %q, %v; expected %q", c.pattern, c.options, actual, err, c.expected)
		}
	}
}
