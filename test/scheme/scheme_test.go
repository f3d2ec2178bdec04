// Package scheme_test adds a URL scheme the way a new backend does: one
// storage.FS and one call of storage.Register.
package scheme_test

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"datastash/internal/storage"
	"datastash/internal/testutil/clitest"
)

// toyFS maps locations to their content.
type toyFS map[string]string

func (f toyFS) Glob(_ context.Context, pattern string) (locations []string, err error) {
	for _, location := range slices.Sorted(maps.Keys(f)) {
		if isMatch, _ := path.Match(pattern, location); isMatch {
			locations = append(locations, location)
		}
	}
	return locations, nil
}

func (f toyFS) Open(_ context.Context, location string, o storage.Options) (io.ReadCloser, storage.Metadata, error) {
	content := f[location]
	return io.NopCloser(strings.NewReader(content[o.Offset:])), storage.Metadata{Size: int64(len(content)), Version: "1"}, nil
}

func TestMain(m *testing.M) {
	storage.Register("toy", toyFS{
		"toy://bucket/a.csv":     "id,name\n1,Ann\n",
		"toy://bucket/b.csv":     "\ufeffid,name\n2,Bob\n",
		"toy://bucket/notes.txt": "not a table",
	})
	clitest.Main(m)
}

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestCreateRejectsReadOnlyScheme(t *testing.T) {
	_, err := storage.Create(t.Context(), "toy://bucket/c.csv", false)
	if err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("got %v, expected an error about a read-only scheme", err)
	}
}
