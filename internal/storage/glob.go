package storage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// GlobCharacters make a name a pattern.
const GlobCharacters = "*?[{"

// GlobOptions adjust Glob.
type GlobOptions struct {
	// Directory, if set, is the literal path that the pattern is relative to.
	Directory string
	// SkipHiddenFiles omits the matches for which IsHiddenMatch reports true.
	SkipHiddenFiles bool
	// SkipHiddenPaths keeps wildcards from matching a leading dot in any path element.
	SkipHiddenPaths bool
	// IgnoreIOErrors skips the directories that cannot be listed.
	IgnoreIOErrors bool
}

// Glob returns the sorted local files that match pattern, which may contain
// *, **, ?, [...] and {a,b}.
func Glob(pattern string, o GlobOptions) (paths []string, err error) {
	options := []doublestar.GlobOption{doublestar.WithFilesOnly()}
	if o.SkipHiddenPaths {
		options = append(options, doublestar.WithNoHidden())
	}
	if !o.IgnoreIOErrors {
		options = append(options, doublestar.WithFailOnIOErrors())
	}
	if o.Directory == "" {
		paths, err = doublestar.FilepathGlob(pattern, options...)
	} else {
		paths, err = doublestar.Glob(os.DirFS(filepath.Clean(o.Directory)), pattern, options...)
		for i, path := range paths {
			paths[i] = filepath.Join(o.Directory, path)
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return o.SkipHiddenFiles && IsHiddenMatch(pattern, path) })
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// IsHiddenMatch reports whether the base name of path starts with a dot that pattern
// matches with a wildcard. Editors and uploads use such names for temporary files.
func IsHiddenMatch(pattern, path string) bool {
	return filepath.Base(path)[0] == '.' && strings.ContainsAny(filepath.Base(pattern)[:1], "*?")
}
