package batch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestFileJobWaitsForChange(t *testing.T) {
	for name, c := range map[string]struct{ path, reader, newFile, expected string }{
		"changed file":    {"1.json", "", "1.json", "1 33"},
		"new glob match":  {"*.json", "", "3.json", "1 2 1 2 33"},
		"missing file":    {"3.json", "", "3.json", "33"},
		"pages in a loop": {"{page}.json", ", selector: next", "3.json", "1 2 33"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			clitest.Write(t, dir, "1.json", `{"v": 1}`)
			clitest.Write(t, dir, "2.json", `{"v": 2}`)
			clitest.Write(t, dir, "job.yml", fmt.Sprintf(`
extractors: {e: {type: jsonpath}}
inputs: {pages: {type: file, path: '%s'}}
columns: {v: {type: integer, path: v}}
maps: {pages: [v]}
selectors:
  next: {type: sql, columns: [page], query: 'select coalesce(max(v), 0) + 1 from pages'}
  s: {type: sql, columns: [v], query: 'select v from pages'}
outputs: {o: {type: csv, path: out.csv}}
tasks: {r: {type: reader, inputs: [pages]%s}, w: {type: writer, selector: s, outputs: [o]}}
`, c.path, c.reader))
			process := clitest.Start(t, dir, "batch", "-c", "job.yml", "-W", "0")
			waitUntilIdle := func(count int) {
				clitest.Await(t, "an idle job", func() bool { return strings.Count(process.Stderr.String(), "waiting for an input file") == count })
			}
			waitUntilIdle(1)
			clitest.Write(t, dir, "upload", `{"v": 33}`)
			if err := os.Rename(filepath.Join(dir, "upload"), filepath.Join(dir, c.newFile)); err != nil {
				t.Fatal(err)
			}
			waitUntilIdle(2)
			if result := process.Stop(os.Interrupt); result.Status != 0 {
				t.Errorf("exit status %d: %s", result.Status, result.Stderr)
			}
			same(t, strings.Join(strings.Fields(clitest.Read(t, dir, "out.csv")), " "), "v "+c.expected)
		})
	}
}

func TestJobWithAnotherInputDoesNotWait(t *testing.T) {
	dir := t.TempDir()
	clitest.Write(t, dir, "1.json", `{"v": 1}`)
	clitest.Write(t, dir, "job.yml", `
extractors: {e: {type: jsonpath}}
inputs: {pages: {type: file, path: 1.json}, fixed: {type: const, data: ['{"v": 2}']}}
columns: {v: {type: integer, path: v}}
maps: {pages: [v], fixed: [v]}
selectors: {s: {type: sql, columns: [v], query: 'select v from fixed'}}
outputs: {o: {type: csv, path: out.csv}}
tasks: {r: {type: reader, inputs: [pages, fixed]}, w: {type: writer, selector: s, outputs: [o]}}
`)
	process := clitest.Start(t, dir, "batch", "-c", "job.yml", "-W", "0.01")
	clitest.Await(t, "three batches", func() bool { return strings.Count(clitest.Read(t, dir, "out.csv"), "2") >= 3 })
	process.Stop(os.Interrupt)
}
