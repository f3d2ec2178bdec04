package filetail

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"datastash/internal/base/diag"
	"datastash/internal/storage"
)

// Globs are absolute patterns, less the base names that Exclude matches.
type Globs struct {
	Patterns, Exclude []string
}

// Pattern makes a glob absolute. A path that exists is taken as it is written,
// brackets and all.
func Pattern(glob string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(glob); err == nil {
		glob = quoteMeta(glob)
	}
	if !filepath.IsAbs(glob) {
		glob = filepath.Join(quoteMeta(here), glob)
	}
	if !doublestar.ValidatePathPattern(glob) {
		return "", fmt.Errorf("%q has a bracket or brace that is not closed", glob)
	}
	return filepath.Clean(glob), nil
}

func quoteMeta(path string) string {
	if filepath.Separator == '\\' {
		return strings.ReplaceAll(path, "[", "[[]")
	}
	return strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "*", `\*`, "?", `\?`, "{", `\{`, "}", `\}`).Replace(path)
}

// unquote undoes quoteMeta.
func unquote(pattern string) string {
	if filepath.Separator == '\\' {
		return strings.ReplaceAll(pattern, "[[]", "[")
	}
	return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
}

func isLiteral(pattern string) bool {
	return !strings.ContainsAny(pattern, "*?") && quoteMeta(unquote(pattern)) == pattern
}

// Match reports whether a file at an absolute path would be read.
func (g Globs) Match(path string) bool {
	return slices.ContainsFunc(g.Patterns, func(pattern string) bool {
		return doublestar.PathMatchUnvalidated(pattern, path) && g.allows(pattern, path)
	})
}

// allows reports whether path, which pattern matches, is neither hidden nor excluded.
func (g Globs) allows(pattern, path string) bool {
	base := filepath.Base(path)
	return !storage.IsHiddenMatch(pattern, path) && !slices.ContainsFunc(g.Exclude, func(exclude string) bool {
		return doublestar.PathMatchUnvalidated(exclude, base) || doublestar.PathMatchUnvalidated(exclude, path)
	})
}

// Expand returns the files that match, and the patterns that match none. If a
// directory cannot be listed it says so, and returns the rest.
func (g Globs) Expand() (paths, unmatched []string, failure error) {
	for _, pattern := range g.Patterns {
		matches, err := storage.Glob(pattern, storage.GlobOptions{})
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("cannot list all of %s: %w", pattern, err))
			matches, _ = storage.Glob(pattern, storage.GlobOptions{IgnoreIOErrors: true}) // the pattern is valid
		}
		matches = slices.DeleteFunc(matches, func(path string) bool { return !g.allows(pattern, path) })
		if len(matches) == 1 && isLiteral(pattern) {
			if info, err := os.Stat(matches[0]); err == nil && !info.Mode().IsRegular() {
				matches = nil
			}
		}
		if paths = append(paths, matches...); len(matches) == 0 {
			unmatched = append(unmatched, pattern)
		}
	}
	return paths, unmatched, failure
}

// listDirectories returns those in which a matching file could appear.
func (g Globs) listDirectories() (all []string) {
	for _, pattern := range g.Patterns {
		dir := filepath.Dir(pattern)
		if filepath.Base(pattern) == "**" {
			dir = pattern
		}
		for {
			matches, _ := doublestar.FilepathGlob(dir) // Expand reports errors
			all = append(all, slices.DeleteFunc(matches, func(path string) bool {
				info, err := os.Stat(path)
				return err != nil || !info.IsDir()
			})...)
			if isLiteral(dir) && len(matches) > 0 || dir == filepath.Dir(dir) {
				break
			}
			dir = filepath.Dir(dir)
		}
	}
	return all
}

// explainUnmatched says why the patterns find nothing.
func explainUnmatched(patterns []string) *diag.Problem {
	problem := &diag.Problem{Message: fmt.Sprintf("the path %s matches no file", unquote(strings.Join(patterns, ", ")))}
	pattern := unquote(patterns[0])
	dir, base := filepath.Split(pattern)
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
		if name := entry.Name(); !doublestar.MatchUnvalidated(base, name) && doublestar.MatchUnvalidated(strings.ToLower(base), strings.ToLower(name)) {
			return problem.WithHint("%s is there, but letter case counts", name)
		}
	}
	switch info, statErr := os.Stat(pattern); {
	case statErr == nil && info.IsDir():
		return problem.WithHint("that is a folder; write %q for its files", filepath.Join(pattern, "*"))
	case statErr == nil && !info.Mode().IsRegular():
		return problem.WithHint("that is a pipe or a device; give it to the stdin input")
	case statErr == nil:
		return problem.WithHint("it is left out by exclude")
	case errors.Is(err, fs.ErrNotExist) && isLiteral(dir):
		return problem.WithHint("the folder %s does not exist", filepath.Clean(dir))
	}
	return problem.Suggest(base, names)
}
