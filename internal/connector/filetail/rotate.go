package filetail

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"datastash/internal/storage"
)

// listRotationSources returns the paths that rotation could have turned into path, by adding
// a number or a date and by compression: app.log for app.log.1.gz or app-2027-01-05.log.
func listRotationSources(path string) (all []string) {
	dir, base := filepath.Dir(path), storage.TrimCompressionExt(path)
	if storage.Compressed(path) {
		all = append(all, filepath.Join(dir, base))
	}
	for start := 1; start < len(base)-1; start++ {
		if !strings.ContainsRune(".-_", rune(base[start])) || !isDigit(rune(base[start+1])) {
			continue
		}
		for end := start + 2; end <= len(base) && strings.ContainsRune("0123456789.-_T:", rune(base[end-1])); end++ {
			if end == len(base) || base[end] == '.' {
				all = append(all, filepath.Join(dir, base[:start]+base[end:]))
			}
		}
	}
	return all
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// getRotationPattern is the same for each path that one scheme of rotation gives a name.
func getRotationPattern(name, path string) string {
	return name + "\x00" + strings.Join(strings.FieldsFunc(storage.TrimCompressionExt(path), isDigit), "0")
}

func (f *Follower) recordRotationPattern(name, path string) {
	if name != path && slices.Contains(listRotationSources(path), name) {
		f.rotationPatterns[getRotationPattern(name, path)] = true
	}
}

// isGeneration reports whether a rotated copy that holds nothing known was once at its
// name. sales.csv.1 surely was; sales-2027.csv only if rotation was seen to do that.
func (f *Follower) isGeneration(n *watchedFile) bool {
	return f.rotationPatterns[getRotationPattern(n.name, n.path)] || strings.HasPrefix(n.path, n.name) && storage.TrimCompressionExt(n.path) != filepath.Base(n.name)
}

// isBeingCompressed reports whether n is an archive of a rotated file that is still there.
func (f *Follower) isBeingCompressed(n *watchedFile, start fingerprinter) bool {
	plain := f.byPath[filepath.Join(filepath.Dir(n.path), storage.TrimCompressionExt(n.path))]
	return n.isCompressed() && plain != nil && plain.moved && f.ensureOpen(plain) == nil && plain.startsWith(&start, true)
}

// findRotatedFiles looks beside each of names for what rotation has made of it: a file that
// was renamed, a copy, and whole generations that came and went unseen.
func (f *Follower) findRotatedFiles(names []string) {
	selected := map[string]map[string]bool{}
	for _, name := range names {
		dir := filepath.Dir(name)
		if selected[dir] == nil {
			selected[dir] = map[string]bool{}
		}
		selected[dir][name] = true
	}
	for dir, names := range selected {
		entries, _ := os.ReadDir(dir) // a directory that has gone holds nothing
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				f.registerIfRotated(path, info, names)
			}
		}
	}
}

func (f *Follower) registerIfRotated(path string, info fs.FileInfo, names map[string]bool) {
	inode := getInode(path, info)
	if n := f.files[inode]; n != nil {
		if n.path != path && n.path != "" {
			if there, err := os.Stat(n.path); err != nil || getInode(n.path, there) != inode {
				f.move(n, "")
			}
		}
		f.registerFile(path, info, nil)
		return
	}
	if f.Globs.Match(path) {
		f.registerFile(path, info, nil)
		return
	}
	for _, name := range listRotationSources(path) {
		contents, now := f.contents.byName[name], getFileVersion(info)
		if names[name] && slices.ContainsFunc(contents, func(t *trackedContent) bool { return t.Version.Modified <= now.Modified }) &&
			!slices.ContainsFunc(contents, func(t *trackedContent) bool { return t.Inode == inode && t.Version == now && t.Ended }) {
			n := f.registerFile(path, info, nil)
			n.name, n.isRotatedCopy, n.moved = name, true, true
			_ = f.ensureOpen(n) // before it is rotated again; pollFile reports any error
			return
		}
	}
}

// isAppendOnly reports whether a file that has changed has only grown.
func (f *Follower) isAppendOnly(n *watchedFile) bool {
	if f.ensureOpen(n) != nil {
		return true // pollFile deals with that
	}
	t := n.tracked
	// The inode of a file that was closed or has moved may have been reused, and
	// its content must then be released before another file is identified.
	if n.isCompressed() && !f.Finite && !n.isIdle() && n.checked && n.path == t.Path {
		return true
	}
	// Reading long content again at each append, or at each start, would take too long.
	limit := int64(64 << 20)
	if n.checked {
		limit = 64 << 10
	}
	n.checked = true
	checkAll := n.version != t.Version && (t.Content.Size <= limit || n.version.Size == t.Version.Size)
	return n.startsWith(&t.fingerprinter, checkAll) && (n.isCompressed() || n.version.Size >= t.Skip)
}

// detachTruncated detaches the content that n no longer holds, and returns the
// content's name.
func (f *Follower) detachTruncated(n *watchedFile) string {
	t := n.tracked
	t.truncated = true
	f.detach(n)
	f.refreshVersion(n)
	if f.Globs.Match(n.path) {
		n.name, n.moved, n.isRotatedCopy = n.path, false, false
	} else if n.moved {
		f.removeFile(n) // the inode was reused by an unrelated file
	}
	return t.Name
}
