package filetail

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"datastash/plugin"
)

// initialFingerprintSize is how much of a new file is fingerprinted before any of it is sent,
// so that another file at its path does not inherit its idempotency keys.
const initialFingerprintSize = 64 << 10

// setInitialOffsets notes where to begin in the files that have no position of ours.
func (f *Follower) setInitialOffsets() {
	for _, n := range f.files {
		if n.tracked != nil {
			continue
		}
		if p, ok := f.logstashPosition(n); ok {
			if n.skip = p.Offset; p.Offset == n.version.Size && (f.Whole || n.isCompressed()) {
				n.readVersion = n.version
			}
		} else if f.FromEnd && f.isFirstRun {
			if n.skip = n.version.Size; n.isCompressed() {
				n.skip = math.MaxInt64
			}
		}
	}
}

func (f *Follower) logstashPosition(n *watchedFile) (logstashPosition, bool) {
	p, ok := f.contents.logstash[n.inode[strings.LastIndexByte(n.inode, ':')+1:]]
	return p, ok && p.Offset <= n.version.Size && (p.Path == "" || p.Path == n.path || slices.Contains(listRotationSources(n.path), p.Path))
}

// listRotationCandidates returns the contents that were at a file's name, or that rotation could have
// brought there.
func (f *Follower) listRotationCandidates(n *watchedFile) []*trackedContent {
	all := slices.Clone(f.contents.byName[n.name])
	if !n.isRotatedCopy {
		for _, name := range listRotationSources(n.name) {
			all = append(all, f.contents.byName[name]...)
		}
	}
	slices.SortFunc(all, func(a, b *trackedContent) int { return int(b.Content.Size - a.Content.Size) })
	return all
}

// identifyContent gives an open file its content, unless it is too early to tell.
func (f *Follower) identifyContent(n *watchedFile) (pollResult, error) {
	candidates := f.listRotationCandidates(n)
	if n.version.Size == 0 {
		if len(candidates) > 0 && !f.Finite && !n.isIdle() {
			return pollSoon, nil
		}
		for _, t := range candidates {
			t.emptied = t.emptied || t.truncated && t.Name == n.path
		}
		if n.readVersion = n.version; f.Whole {
			return f.finishEmpty(n), nil
		}
		return pollOnChange, nil
	}
	var start fingerprinter
	if len(candidates) > 0 || len(f.contents.byPrefix) > 0 || f.store.Durable() || !f.Finite {
		var err error
		if start, err = n.fingerprintPrefix(initialFingerprintSize); err != nil {
			return pollOnChange, readError{err}
		}
	}
	for _, t := range slices.Concat(candidates, f.contents.byPrefix[start.Head]) {
		if f.mayHaveMoved(t, n) && hasSamePrefix(&start, t) && n.startsWith(&t.fingerprinter, false) && n.startsWith(&t.fingerprinter, true) {
			f.resume(n, t)
			return pollNow, nil
		}
	}
	for _, t := range candidates {
		switch other := t.file; {
		case !hasSamePrefix(&start, t), other != nil && (other.moved || t.Name == n.name && !n.isRotatedCopy):
		case !f.Finite && !n.isIdle():
			return pollSoon, nil // a copy for rotation, or a file being saved anew, starts like this
		case n.path != t.Name && n.version.Modified <= t.Version.Modified && n.version.Size <= t.Content.Size && (t.truncated || n.isRotatedCopy):
			n.skip = math.MaxInt64 // a copy that ends before what was read of the original
			if !n.isCompressed() {
				n.skip = n.version.Size
			}
		}
	}
	if n.isRotatedCopy && !f.isGeneration(n) || f.isBeingCompressed(n, start) {
		f.removeFile(n)
		return pollOnChange, nil
	}
	if !f.Finite && !n.isIdle() && slices.ContainsFunc(listRotationSources(n.path), func(path string) bool { return f.Globs.Match(path) && startsWith(path, start.prefix) }) {
		return pollSoon, nil // it may be the copy of a file that has not been polled yet
	}
	return pollNow, f.trackNewContent(n, start)
}

// mayHaveMoved reports whether a trackedContent could now be in n, rather than where it was.
func (f *Follower) mayHaveMoved(t *trackedContent, n *watchedFile) bool {
	if t.Content.Size == 0 || t.emptied && n.path == t.Name {
		return false
	}
	// Editors save a file by deleting it, or by renaming it to a backup.
	old := t.file
	return old == nil || old.moved && !f.Globs.Match(old.path) && !slices.Contains(listRotationSources(old.path), t.Name)
}

// hasSamePrefix reports whether start and a trackedContent have equal prefixes, up to the shorter length.
func hasSamePrefix(start *fingerprinter, t *trackedContent) bool {
	if size := min(t.Content.Size, edgeSize); int64(len(start.prefix)) >= size {
		return computeChecksum(start.prefix[:size]) == t.Content.Head
	}
	return bytes.HasPrefix(t.fingerprinter.prefix, start.prefix)
}

func startsWith(path string, prefix []byte) bool {
	file, err := openShared(path)
	if err != nil {
		return false
	}
	defer file.Close()
	found := make([]byte, len(prefix))
	_, err = file.ReadAt(found, 0)
	return err == nil && bytes.Equal(found, prefix)
}

// resume goes on with a trackedContent in the file that it has been found in.
func (f *Follower) resume(n *watchedFile, t *trackedContent) {
	if t.file != nil {
		f.removeFile(t.file)
	}
	if t.Name != n.name {
		f.Log.Info(fmt.Sprintf("%s starts with what was read from %s, so that is not sent again", n.name, t.Name))
	}
	f.recordRotationPattern(t.Name, n.path)
	if n.moved = n.moved || slices.Contains(listRotationSources(n.path), t.Name); n.isCompressed() {
		t.abandonStream()
	}
	if n.moved {
		n.name = t.Name
	}
	f.attach(n, t)
}

// trackNewContent starts a new trackedContent.
func (f *Follower) trackNewContent(n *watchedFile, start fingerprinter) error {
	if n.isCompressed() && n.skip != math.MaxInt64 || !n.isCompressed() && n.skip > n.version.Size {
		n.skip = 0
	}
	if f.CheckArchives && n.isCompressed() {
		if _, err := n.fingerprintPrefix(math.MaxInt64); err != nil {
			return readError{err}
		}
	}
	t := &trackedContent{id: plugin.NewID(), fingerprinter: start}
	t.savedState = savedState{Name: n.name, Path: n.path, Inode: n.inode, Version: n.version, Content: start.fingerprint, Skip: n.skip}
	f.skipDeliveredPrefix(n, t)
	earlier := slices.Clone(f.contents.byName[n.name])
	f.contents.byName[n.name] = append(f.contents.byName[n.name], t)
	f.attach(n, t)
	if len(earlier) > 0 && !n.moved {
		f.replaced = append(f.replaced, n.name)
	}
	if !f.store.Durable() {
		return nil
	}
	if err := f.store.Put(contentKeyPrefix+t.id, t.encode()); err != nil {
		return err
	}
	if p, ok := f.logstashPosition(n); ok {
		delete(f.contents.logstash, p.Inode)
		return f.store.Put(p.key, nil)
	}
	return nil
}

// readError is an error of one file, after which others can still be read.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }
