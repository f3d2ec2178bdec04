package grok

import (
	"maps"
	"os"
	"slices"
	"strings"

	"datastash/internal/storage"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// Library is the built-in definitions, and those that a user lays over them.
// Add to it before it is shared.
type Library struct {
	builtin []patternSet
	defined map[string]string
}

// NewLibrary returns the built-in definitions, with ECS or legacy field names.
func NewLibrary(ecs bool) *Library {
	return &Library{builtin: getBuiltinSets(ecs), defined: map[string]string{}}
}

// Define adds a definition, in place of any other of that name.
func (l *Library) Define(name, definition string) { l.defined[name] = definition }

// Lookup returns a definition.
func (l *Library) Lookup(name string) (string, bool) {
	if definition, ok := l.defined[name]; ok {
		return definition, true
	}
	for _, s := range l.builtin {
		if definition, ok := s.definitions[name]; ok {
			return s.adapt(name, definition), true
		}
	}
	return "", false
}

// Names returns the name of every definition, sorted.
func (l *Library) Names() []string {
	names := slices.Collect(maps.Keys(l.defined))
	for _, s := range l.builtin {
		names = slices.AppendSeq(names, maps.Keys(s.definitions))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// OpenLibrary returns a plugin's library, with the definitions under its
// patterns_dir option. Each path is a file, a glob, or a folder, whose files
// that match glob are read. Later definitions win.
func OpenLibrary(env *plugin.Env, paths []string, glob string) (*Library, error) {
	l := NewLibrary(env.ECS)
	for _, path := range paths {
		files, err := patternFiles(path, glob)
		if err != nil {
			return nil, plugin.BadOption("patterns_dir", "cannot list the patterns in %s: %v", path, err)
		}
		// Not an error, since many a config names a folder that it does not need.
		if len(files) == 0 {
			env.Log.Warn("patterns_dir has no pattern files", "path", path)
		}
		for _, file := range files {
			if err := l.loadFile(file); err != nil {
				return nil, plugin.BadOption("patterns_dir", "cannot read patterns: %v", err)
			}
		}
	}
	return l, nil
}

func patternFiles(path, glob string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return storage.Glob(path, storage.GlobOptions{SkipHiddenFiles: true})
	case !info.IsDir():
		return []string{path}, nil
	}
	return storage.Glob(glob, storage.GlobOptions{Directory: path, SkipHiddenFiles: true})
}

// loadFile reads lines of a name, white space and a definition. Spaces at the
// end belong to the definition.
func (l *Library) loadFile(file string) error {
	text, err := charset.ReadFile(file)
	if err != nil {
		return err
	}
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimLeft(line, " \t")
		if i := strings.IndexAny(line, " \t"); i > 0 && isName(line[:i]) {
			l.Define(line[:i], strings.TrimLeft(line[i:], " \t"))
		}
	}
	return nil
}
