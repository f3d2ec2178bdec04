package output

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"datastash/event"
	"datastash/plugin"
)

// The longest name and path that file systems commonly take, in bytes.
const (
	fileMaxName = 255
	fileMaxPath = 4095
)

// filePaths keeps the paths that a template gives inside its fixed folder.
// All its paths are absolute.
type filePaths struct {
	folder  string
	written int    // the length of the folder as the template spells it
	pattern string // the template, with * for each placeholder
	failure string
}

func newFilePaths(path *event.Template, failure string) (p filePaths, err error) {
	folder, _ := filepath.Split(path.Prefix())
	if p.folder, err = filepath.Abs(folder); err != nil {
		return p, err
	}
	p.written = len(folder)
	rest := path.String()[p.written:]
	if !path.Static() {
		rest = regexp.MustCompile(`%\{(\{[^}]*\}|[^}]*)\}`).ReplaceAllString(rest, "*")
	}
	p.pattern, p.failure = filepath.Join(p.folder, rest), filepath.Join(p.folder, failure)
	switch info, err := os.Stat(p.pattern); {
	case rest == "" || os.IsPathSeparator(rest[len(rest)-1]) || err == nil && info.IsDir():
		return p, plugin.BadOption("path", "%q is a folder", path).WithHint("add the name of a file")
	case !path.Static() && folder != "" && p.folder == filepath.Dir(p.folder):
		return p, plugin.BadOption("path", "the first folder of a path cannot come from the data").
			WithHint(`start with a fixed folder, as in "/var/out/%%{name}"`)
	case slices.Contains(fileNames(rest), ".."):
		return p, plugin.BadOption("path", `".." cannot follow a placeholder`)
	case !filepath.IsLocal(failure):
		return p, plugin.BadOption("filename_failure", "filename_failure must be a name inside the folder of path")
	}
	return p, nil
}

// resolve turns the filled-in template into the path to write to.
func (p filePaths) resolve(filled string) string {
	rest := filled[p.written:]
	names := fileNames(rest)
	unusable := func(name string) bool { return len(name) > fileMaxName || name == ".." || !filepath.IsLocal(name) }
	path := filepath.Join(p.folder, rest)
	if len(names) == 0 || names[len(names)-1] == "." || os.IsPathSeparator(rest[len(rest)-1]) ||
		slices.ContainsFunc(names, unusable) || strings.Contains(rest, "\x00") || len(path) > fileMaxPath {
		return p.failure
	}
	return path
}

func fileNames(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == filepath.Separator })
}
