package filetail

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"datastash/internal/storage"
)

// watchedFile is a file on the disk.
type watchedFile struct {
	inode string
	// path is where it is, or empty if that is unknown. name is the path that its
	// events carry: the one that matched the globs.
	path, name string
	file       *os.File
	// version is its state now, and readVersion the state in which all of it was read.
	version, readVersion fileVersion
	changedAt            time.Time
	// moved is set once it has left the path at which it was found.
	moved bool
	// isRotatedCopy is set if it was found as a rotated copy, outside the globs.
	isRotatedCopy bool
	link          bool
	// skip is how many bytes are not to be sent, should it turn out to be new.
	skip int64
	// tracked is nil until the content has been recognised, or found to be new.
	tracked *trackedContent
	// checked is set once tracked has been compared with the content in this run.
	checked bool
	// yielded is set once it has let the earlier files at its name go first.
	yielded bool
}

// fileVersion changes whenever a file does.
type fileVersion struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"` // Unix nanoseconds
}

func getFileVersion(info fs.FileInfo) fileVersion {
	return fileVersion{info.Size(), info.ModTime().UnixNano()}
}

func (n *watchedFile) hasUnreadData() bool { return n.version != n.readVersion }

func (n *watchedFile) isIdle() bool { return time.Since(n.changedAt) >= idleTimeout }

func (n *watchedFile) isCompressed() bool { return storage.Compressed(cmp.Or(n.path, n.name)) }

// getRank orders the files of one name that were written at the same instant.
func (n *watchedFile) getRank() int {
	switch {
	case n.tracked != nil && n.moved:
		return 0
	case n.moved || n.isRotatedCopy:
		return 1
	}
	return 2
}

// statAllPaths calls statPaths for paths, the unmatched patterns and all known files.
func (f *Follower) statAllPaths(paths, unmatched []string) {
	for _, pattern := range unmatched {
		paths = append(paths, unquote(pattern))
	}
	paths = slices.AppendSeq(paths, maps.Keys(f.byPath))
	slices.Sort(paths)
	f.statPaths(slices.Compact(paths))
}

// statPaths records the inode and version at each of paths.
func (f *Follower) statPaths(paths []string) {
	type sight struct {
		path string
		info fs.FileInfo
		link bool
	}
	var seen []sight
	var lost []*watchedFile
	for _, path := range paths {
		info, err := os.Lstat(path)
		link := err == nil && info.Mode()&fs.ModeSymlink != 0
		if link {
			info, err = os.Stat(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			continue // it may well be there still
		}
		if err == nil && info.Mode().IsRegular() {
			seen = append(seen, sight{path, info, link})
		}
		if n := f.byPath[path]; n != nil && (err != nil || getInode(path, info) != n.inode) {
			f.move(n, "")
			lost = append(lost, n)
		}
	}
	for _, s := range seen {
		if f.files[getInode(s.path, s.info)] != nil || f.Globs.Match(s.path) {
			f.registerFile(s.path, s.info, nil).link = s.link
		}
	}
	var names []string
	for _, n := range lost {
		names = append(names, n.name)
	}
	for _, path := range paths {
		// A whole generation may have come and gone there.
		if f.byPath[path] == nil {
			names = append(names, slices.DeleteFunc(append(listRotationSources(path), path), func(name string) bool { return f.contents.byName[name] == nil })...)
		}
	}
	f.findRotatedFiles(names)
	for _, n := range lost {
		f.refreshVersion(n)
	}
}

// registerFile notes that a file is at path. It takes over file, which may be nil.
func (f *Follower) registerFile(path string, info fs.FileInfo, file *os.File) *watchedFile {
	inode := getInode(path, info)
	n := f.files[inode]
	if n == nil {
		n = &watchedFile{inode: inode, name: path, version: getFileVersion(info), changedAt: info.ModTime()}
		if n.changedAt.After(time.Now()) {
			n.changedAt = time.Now()
		}
		f.files[inode], f.active[n] = n, true
		if age := f.IgnoreOlder; age != nil && time.Since(n.changedAt) >= *age {
			n.skip, n.readVersion = n.version.Size, n.version
		}
		f.move(n, path)
		n.moved = false
	} else if n.path == "" {
		f.move(n, path)
	}
	if file == nil {
		f.updateVersion(n, info)
	} else if n.file == nil {
		n.file = file
		f.openCount++
	} else {
		file.Close()
	}
	return n
}

func (f *Follower) updateVersion(n *watchedFile, info fs.FileInfo) {
	if now := getFileVersion(info); now != n.version {
		if n.changedAt = time.Now(); n.version == (fileVersion{}) && info.ModTime().Before(n.changedAt) {
			n.changedAt = info.ModTime()
		}
		n.version, f.active[n] = now, true
	}
}

// refreshVersion asks an open file for its version.
func (f *Follower) refreshVersion(n *watchedFile) {
	if n.file != nil {
		if info, err := n.file.Stat(); err == nil {
			f.updateVersion(n, info)
		}
	}
}

func (f *Follower) move(n *watchedFile, path string) {
	if f.byPath[n.path] == n {
		delete(f.byPath, n.path)
	}
	if other := f.byPath[path]; other != nil {
		f.move(other, "")
	}
	n.path, n.moved, f.active[n] = path, path != n.name, true
	if path != "" {
		f.byPath[path] = n
		f.recordRotationPattern(n.name, path)
	}
}

// errGone means that a file is no longer at its path.
var errGone = errors.New("the file has gone")

// ensureOpen opens a file, and closes idle ones if there are too many.
func (f *Follower) ensureOpen(n *watchedFile) error {
	if n.file != nil {
		return nil
	}
	if f.openCount >= f.MaxOpen {
		var open []*watchedFile
		for _, other := range f.files {
			if other.file != nil && (other.path != "" || !f.active[other]) {
				open = append(open, other)
			}
		}
		slices.SortFunc(open, func(a, b *watchedFile) int { return a.changedAt.Compare(b.changedAt) })
		for _, other := range open[:(len(open)+1)/2] {
			f.close(other)
		}
	}
	file, err := openShared(n.path)
	if errors.Is(err, fs.ErrNotExist) {
		return errGone
	} else if err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || getInode(n.path, info) != n.inode {
		file.Close()
		return errGone
	}
	n.file = file
	f.openCount++
	return nil
}

func (f *Follower) close(n *watchedFile) {
	if n.file != nil {
		n.file.Close()
		n.file = nil
		f.openCount--
	}
}

// removeFile drops a file. Its content may yet be found in another.
func (f *Follower) removeFile(n *watchedFile) {
	f.close(n)
	f.move(n, "")
	delete(f.files, n.inode)
	delete(f.active, n)
	if n.tracked != nil {
		f.detach(n)
	}
}

// closeIdleFiles closes idle files, and forgets those that have been gone for long.
func (f *Follower) closeIdleFiles() error {
	for _, n := range f.files {
		if n.path == "" {
			f.refreshVersion(n)
		}
		switch idle := time.Since(n.changedAt); {
		case f.active[n]:
		case n.path == "" && n.file == nil, idle > rotationGracePeriod && (n.moved || n.isRotatedCopy) && !f.Globs.Match(n.path):
			f.removeFile(n)
		case idle > f.CloseOlder:
			f.close(n)
		}
	}
	return f.expireDetached()
}
