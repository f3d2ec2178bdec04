package libraries

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/titanous/json5"

	"datastash/internal/command/nqm"
)

// Both read and parse a config file. nqm.Load also validates it. Its tree is
// private, so the results are compared by the source that the config names.
func BenchmarkJSON5(b *testing.B) {
	sourcePath, configPath := filepath.Join(b.TempDir(), "sales.csv"), filepath.Join(b.TempDir(), "config.js")
	config := "{\n  // The fields of the dataset\n  schema: {\n"
	for i := range 40 {
		config += fmt.Sprintf("    field%d: {type: 'Number'},\n", i)
	}
	config += fmt.Sprintf("  },\n  sourceFile: %q,\n}\n", sourcePath)
	requireNoError(b, os.WriteFile(configPath, []byte(config), 0o600))
	requireNoError(b, os.WriteFile(sourcePath, []byte("field0\n1\n"), 0o600))

	load := func() *nqm.Config {
		loaded, err := nqm.Load(b.Context(), configPath, nil, false)
		requireNoError(b, err)
		return loaded
	}
	loadWithLibrary := func() (tree map[string]any) {
		text, err := os.ReadFile(configPath)
		requireNoError(b, err)
		requireNoError(b, json5.Unmarshal(text, &tree))
		return tree
	}
	job, err := load().Open(b.Context())
	requireNoError(b, err)
	job.Close()
	requireEqual[any](b, job.Name, loadWithLibrary()["sourceFile"])
	compareCPUTime(b, func() { load() }, func() { loadWithLibrary() })
}
