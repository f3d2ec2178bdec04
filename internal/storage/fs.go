package storage

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// FS is the backend of a URL scheme. Its methods get whole locations, scheme
// included, and their errors must not contain credentials.
type FS interface {
	// Glob returns the sorted locations that pattern matches, or pattern itself
	// if it has no wildcard.
	Glob(ctx context.Context, pattern string) ([]string, error)
	// Open returns the raw bytes from o.Offset on. It may stop after o.Length
	// bytes. The caller applies the other options.
	Open(ctx context.Context, location string, o Options) (io.ReadCloser, Metadata, error)
}

// WritableFS is an FS that can be a destination.
type WritableFS interface {
	FS
	Create(ctx context.Context, location string, overwrite bool) (AtomicWriter, error)
}

// DirectoryFS is an FS whose directories can be sources.
type DirectoryFS interface {
	FS
	// List returns the files below location, at any depth, if that is a directory.
	List(ctx context.Context, location string) (entries []Entry, isDirectory bool, err error)
}

// Entry is a file in a directory or an archive.
type Entry struct {
	// Path is relative and slash-separated.
	Path string
	// SkipReason, if set, is why the file cannot be a source.
	SkipReason string
}

// AtomicWriter publishes an object on Commit. Close without Commit discards it.
type AtomicWriter interface {
	io.WriteCloser
	Commit() error
}

// Metadata describes an open object.
type Metadata struct {
	// Size counts the raw bytes of the whole object, or is -1 if unknown.
	Size int64
	// Version changes when the content does: it holds the size and the
	// modification time, or the ETag. It is empty if unknown.
	Version string
	// Regular is set if the object is cheap to open again, so that it needs no
	// temporary copy: a regular local file, an archive's member or an S3 object.
	Regular bool
	// IsSequential is set if reaching an offset means reading the bytes before it.
	IsSequential bool
	// IsRange reports that Open reached a positive Options.Offset without
	// reading the bytes before it.
	IsRange bool
	// Response is nil unless the object has come over HTTP.
	Response *Response
}

var fileSystems = map[string]FS{}

// Register makes fileSystem the backend of the URLs with a lowercase scheme.
// Call it during initialization.
func Register(scheme string, fileSystem FS) { fileSystems[scheme] = fileSystem }

// selectFS returns the backend of location, which is localFS without a registered scheme.
func selectFS(location string) FS {
	scheme, _, hasScheme := strings.Cut(location, "://")
	if fileSystem := fileSystems[strings.ToLower(scheme)]; hasScheme && fileSystem != nil {
		return fileSystem
	}
	return localFS{}
}

// IsWritable reports whether location is a path, or a URL whose scheme has a WritableFS.
func IsWritable(location string) bool {
	_, isWritable := selectFS(location).(WritableFS)
	return isWritable && (!IsLocal(location) || !strings.Contains(location, "://"))
}

// NewExistsError returns the error of a Create that may not replace the object at location.
func NewExistsError(location string) error {
	return fmt.Errorf("%s: %w; add --force to replace it", DisplayName(location), fs.ErrExist)
}

// Create starts the object at location. Unless overwrite is set, an existing
// object is an error that matches fs.ErrExist.
func Create(ctx context.Context, location string, overwrite bool) (AtomicWriter, error) {
	fileSystem, ok := selectFS(location).(WritableFS)
	if !ok {
		return nil, fmt.Errorf("cannot write %s: its URL scheme is read-only", DisplayName(location))
	}
	return fileSystem.Create(ctx, location, overwrite)
}
