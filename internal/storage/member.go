package storage

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// memberSeparator joins the location of an archive and the name of a member.
const memberSeparator = "!/"

var archiveExtensions = []string{".zip", ".tar", ".tgz", ".tzst", ".tbz", ".tbz2"}

// hasArchiveExtension reports whether location is named like an archive, such as feed.tar.gz.
func hasArchiveExtension(location string) bool {
	return slices.Contains(archiveExtensions, getExtension(location))
}

// SplitMember splits feed.zip!/2024/a.csv into the archive's location and the member's
// name. Any other location is returned whole, with isMember false.
func SplitMember(location string) (archive, member string, isMember bool) {
	if !strings.Contains(location, "!") {
		return location, "", false
	}
	slashed := filepath.ToSlash(location)
	for offset := 0; ; {
		index := strings.Index(slashed[offset:], memberSeparator)
		if index < 0 {
			return location, "", false
		}
		archive, offset = location[:offset+index], offset+index+len(memberSeparator)
		if info, err := os.Stat(archive + "!"); err == nil && info.IsDir() {
			continue
		}
		if hasArchiveExtension(archive) || isRegularFile(archive) {
			return archive, slashed[offset:], true
		}
	}
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// ListTableMembers returns the sorted names of the table files in the archive at
// location, or ErrNotArchive. JoinMember makes a source of each.
func ListTableMembers(ctx context.Context, location string, o ExpandOptions) ([]string, error) {
	archive, err := archives.acquire(ctx, location, false)
	if err != nil {
		return nil, wrapOpenError(location, err)
	}
	defer archives.release(archive)
	return archive.SelectTables(location, o)
}

// JoinMember returns the location of a member of the archive at location.
func JoinMember(location, member string) string { return location + memberSeparator + member }

// isSmallMember reports whether location is a member of a local archive, with less than smallFileSize bytes.
func isSmallMember(location string) bool {
	path, name, isMember := SplitMember(location)
	if !isMember || !IsLocal(path) {
		return false
	}
	archive := archives.find(path, getLocalVersion(path))
	if archive == nil {
		return false
	}
	defer archives.release(archive)
	return archive.members[name] != nil && archive.members[name].size < smallFileSize
}

// getLocalVersion returns the Metadata.Version of a local file, and otherwise "".
func getLocalVersion(path string) string {
	if info, err := os.Stat(path); err == nil {
		return formatVersion(info)
	}
	return ""
}

// openMember returns the raw bytes of a member of the archive at location.
func openMember(ctx context.Context, location, name string, o Options) (io.ReadCloser, Metadata, error) {
	if o.Client != nil || o.Dial != nil {
		return nil, Metadata{}, errors.New("an archive's member cannot be read with a restricted client") // The cache is shared.
	}
	for mustReload := false; ; mustReload = true {
		archive, err := archives.acquire(ctx, location, mustReload)
		if err != nil {
			return nil, Metadata{}, err
		}
		raw, metadata, err := archive.openRaw(name, o.Offset)
		if err == nil && (o.Version == "" || o.Version == metadata.Version) {
			return &memberReader{raw, sync.OnceFunc(func() { archives.release(archive) })}, metadata, nil
		}
		if err == nil {
			raw.Close()
			err = ErrChanged
		}
		archives.release(archive)
		// The cached copy of a remote archive may be older than o.Version.
		if mustReload || o.Version == "" || IsLocal(location) {
			return nil, metadata, err
		}
	}
}

type memberReader struct {
	io.ReadCloser
	release func()
}

func (r *memberReader) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}
