package examples_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// getGroup returns the first element of a package's path, below internal/ if it is there.
func getGroup(path string) string {
	group, _, _ := strings.Cut(strings.TrimPrefix(path, "internal/"), "/")
	return group
}

func TestImportsPointDownTheArchitectureTable(t *testing.T) {
	_, table, _ := strings.Cut(clitest.Read(t, "../../docs", "architecture.md"), "| Group |")
	table, _, _ = strings.Cut(table, "\n\n")
	depths := map[string]int{}
	for depth, row := range strings.Split(table, "\n") {
		firstCell, _, _ := strings.Cut(strings.TrimPrefix(row, "|"), "|")
		for _, name := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(firstCell, -1) {
			depths[name[1]] = depth
		}
	}
	walkImports(t, func(file, imported string) {
		from, to := getGroup(file), getGroup(imported)
		switch {
		case depths[from] == 0:
			t.Errorf("docs/architecture.md lacks the group of %s", file)
		case depths[to] < depths[from]:
			t.Errorf("%s imports %s, which is above it", file, imported)
		}
	})
}

func TestEngineImportsNoFormat(t *testing.T) {
	walkImports(t, func(file, imported string) {
		if getGroup(file) == "engine" && getGroup(imported) == "format" {
			t.Errorf("%s imports %s; the engine must reach formats through plugin traits", file, imported)
		}
	})
}

// walkImports calls visit for each import of a datastash package, outside tests.
func walkImports(t *testing.T, visit func(file, imported string)) {
	for _, root := range []string{"app", "event", "plugin", "internal"} {
		err := filepath.WalkDir("../../"+root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				if imported, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "datastash/"); ok {
					visit(strings.TrimPrefix(filepath.ToSlash(path), "../../"), imported)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
