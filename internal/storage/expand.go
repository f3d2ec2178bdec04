package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ExpandOptions say which files of a directory or an archive are sources.
type ExpandOptions struct {
	// Extensions are those of table files: lowercase, with the dot. A compression
	// extension may follow one.
	Extensions []string
	// FallbackExtensions, such as .txt, count only where no file has one of Extensions.
	FallbackExtensions []string
	// Destination, if it lies in a directory, is no source.
	Destination string
	// OnSkip, if set, is called for each file that is neither a source nor hidden.
	OnSkip func(name, reason string)
}

// Expansion is the result of ExpandSources.
type Expansion struct {
	// Locations has each source once, in the order of the names and then sorted.
	Locations []string
	// Origin is the directory or archive of the first source, unless that source was
	// named itself. It does not change when files are added, so it can name a table.
	Origin string
}

// ExpandSources replaces each glob among names by its files, and each directory and
// archive by its table files. A name that exists is never a glob.
func ExpandSources(ctx context.Context, names []string, o ExpandOptions) (Expansion, error) {
	e := &expander{ExpandOptions: o, isSeen: map[string]bool{}}
	for _, name := range names {
		if err := e.addName(ctx, name); err != nil {
			return Expansion{}, err
		}
	}
	return e.Expansion, nil
}

type expander struct {
	ExpandOptions
	Expansion
	isSeen map[string]bool
}

func (e *expander) addName(ctx context.Context, name string) error {
	pattern, memberPattern, isMember := SplitMember(name)
	matches, err := globLocations(ctx, pattern)
	if err != nil {
		return err
	}
	for _, match := range matches {
		switch {
		case isMember:
			err = e.addMembers(ctx, match, memberPattern)
		case match == name:
			err = e.addPath(ctx, match)
		default:
			err = e.addFile(ctx, match)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func globLocations(ctx context.Context, pattern string) ([]string, error) {
	matches, err := selectFS(pattern).Glob(ctx, pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", DisplayName(pattern), err)
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("%s matches nothing", DisplayName(pattern))
	}
	return matches, nil
}

// addPath adds a location that may be a directory.
func (e *expander) addPath(ctx context.Context, location string) error {
	fileSystem, hasDirectories := selectFS(location).(DirectoryFS)
	if !hasDirectories || location == Stdin {
		return e.addFile(ctx, location)
	}
	entries, isDirectory, err := fileSystem.List(ctx, location)
	if err != nil {
		return wrapOpenError(location, err)
	} else if !isDirectory {
		return e.addFile(ctx, location)
	}
	prefix := strings.TrimSuffix(location, "/") + "/"
	e.setOrigin(makeAbsolute(location))
	e.markDestination(prefix, entries)
	options := e.ExpandOptions
	options.Extensions = slices.Concat(e.Extensions, archiveExtensions)
	paths, err := options.selectTables(location, prefix, entries)
	for _, path := range paths {
		if err == nil {
			err = e.addFile(ctx, prefix+path)
		}
	}
	return err
}

// markDestination keeps a run from reading what an earlier one wrote.
func (e *expander) markDestination(prefix string, entries []Entry) {
	destination, base := makeAbsolute(e.Destination), Base(e.Destination)
	for i, entry := range entries {
		if path.Base(entry.Path) == base && makeAbsolute(prefix+entry.Path) == destination {
			entries[i].SkipReason = "it is the destination"
		}
	}
}

// addFile adds a file or, if it is an archive, its table files. A local file that is
// named neither like a table nor like an archive is recognized by its content.
func (e *expander) addFile(ctx context.Context, location string) error {
	extension := getExtension(location)
	isTable := slices.Contains(e.Extensions, extension) || slices.Contains(e.FallbackExtensions, extension)
	if !isTable && (isRegularFile(location) && location != Stdin || hasArchiveExtension(location) && !IsLocal(location)) {
		if err := e.addMembers(ctx, location, ""); !errors.Is(err, ErrNotArchive) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	e.addLocation(location)
	return nil
}

// addMembers adds the members that pattern names: one member, the table files of a
// directory, or the matches of a glob. The empty pattern is the root directory.
func (e *expander) addMembers(ctx context.Context, location, pattern string) error {
	archive, err := archives.acquire(ctx, location, false)
	if err != nil {
		return wrapOpenError(location, err)
	}
	defer archives.release(archive)
	prefix, pattern := location+memberSeparator, cleanMemberName(pattern)
	if archive.members[pattern] != nil && pattern != "" {
		e.addLocation(prefix + pattern)
		return nil
	}
	if base := path.Base(pattern); strings.IndexAny(base, GlobCharacters) <= 0 {
		e.setOrigin(location) // A glob such as orders_*.csv names its table itself.
	}
	var names []string
	children := slices.DeleteFunc(slices.Clone(archive.entries), func(entry Entry) bool { return !strings.HasPrefix(entry.Path, pattern+"/") })
	switch {
	case pattern == "":
		names, err = archive.SelectTables(location, e.ExpandOptions)
	case len(children) > 0:
		names, err = e.selectTables(prefix+pattern, prefix, children)
	default:
		names, err = e.selectMatches(prefix, pattern, archive.entries)
	}
	for _, name := range names {
		e.addLocation(prefix + name)
	}
	return err
}

func (e *expander) selectMatches(prefix, pattern string, entries []Entry) (names []string, err error) {
	for _, entry := range entries {
		switch isMatch, err := MatchPath(pattern, entry.Path); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", DisplayName(prefix+pattern), err)
		case isMatch && entry.SkipReason != "":
			e.reportSkip(prefix+entry.Path, entry.SkipReason)
		case isMatch:
			names = append(names, entry.Path)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s matches nothing; the archive has %s", DisplayName(prefix+pattern), describeEntries(entries))
	}
	slices.Sort(names)
	return names, nil
}

// MatchPath reports whether a slash-separated name matches a glob. The part of name
// after the glob's literal directories must not be hidden.
func MatchPath(pattern, name string) (bool, error) {
	isMatch, err := doublestar.Match(pattern, name)
	directory, _ := doublestar.SplitPattern(pattern)
	return isMatch && !isHidden(strings.TrimPrefix(name, directory+"/")), err
}

func (e *expander) setOrigin(location string) {
	if e.Origin == "" {
		e.Origin = location
	}
}

func (e *expander) addLocation(location string) {
	e.setOrigin(location)
	if key := makeAbsolute(location); !e.isSeen[key] {
		e.isSeen[key] = true
		e.Locations = append(e.Locations, location)
	}
}

// makeAbsolute returns a path as an absolute one, and any other location unchanged.
func makeAbsolute(location string) string {
	if IsLocal(location) {
		if absolute, err := filepath.Abs(location); err == nil {
			return absolute
		}
	}
	return location
}
