// Package sftpfs is the storage.FS of sftp://user@host/path URLs. A server's key
// must be in known_hosts.
package sftpfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pkg/sftp"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

// FS keeps one connection for each account.
type FS struct {
	mutex       sync.Mutex
	connections map[string]*connection
}

// New returns an FS without connections.
func New() *FS { return &FS{connections: map[string]*connection{}} }

// Glob implements storage.FS. It takes a path that exists literally, whatever characters it contains.
func (f *FS) Glob(ctx context.Context, pattern string) ([]string, error) {
	remote, err := storage.ParseRemotePath(pattern)
	if err != nil || !strings.ContainsAny(remote.Path, storage.GlobCharacters) {
		return []string{pattern}, err
	}
	s, err := f.openSession(ctx, pattern, nil)
	if err != nil {
		return nil, err
	}
	defer s.release()
	if _, err := s.Lstat(s.path); err == nil {
		return []string{pattern}, nil
	}
	root, relative := doublestar.SplitPattern(s.path)
	matches, err := doublestar.Glob(directory{ctx, s.Client, root}, relative,
		doublestar.WithFilesOnly(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	for i, match := range matches {
		matches[i] = strings.TrimSuffix(pattern, relative) + match
	}
	slices.Sort(matches)
	return slices.Compact(matches), err
}

// List implements storage.DirectoryFS.
func (f *FS) List(ctx context.Context, location string) (entries []storage.Entry, isDirectory bool, err error) {
	s, err := f.openSession(ctx, location, nil)
	if err != nil {
		return nil, false, err
	}
	defer s.release()
	if info, err := s.Stat(s.path); err != nil || !info.IsDir() {
		return nil, false, nil // Open reports the error.
	}
	entries, err = storage.ListDirectory(directory{ctx, s.Client, s.path})
	return entries, true, err
}

// directory is the fs.FS of a remote directory, for listing only.
type directory struct {
	ctx    context.Context
	client *sftp.Client
	root   string
}

func (directory) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (d directory) Stat(name string) (fs.FileInfo, error) {
	return d.client.Stat(path.Join(d.root, name))
}

func (d directory) ReadDir(name string) (entries []fs.DirEntry, err error) {
	infos, err := d.client.ReadDirContext(d.ctx, path.Join(d.root, name))
	for _, info := range infos {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Open implements storage.FS. A download resumes on a new connection, unless the file has changed.
func (f *FS) Open(ctx context.Context, location string, o storage.Options) (io.ReadCloser, storage.Metadata, error) {
	body, metadata, err := f.startDownload(ctx, location, o)
	if err != nil {
		return nil, metadata, err
	}
	reopen := func(offset int64) (io.ReadCloser, error) {
		body, _, err := f.startDownload(ctx, location, storage.Options{Offset: offset, Version: metadata.Version, Dial: o.Dial})
		return body, err
	}
	return &download{
		ResumingReader: storage.ResumingReader{Context: ctx, Body: body, Offset: o.Offset, End: o.GetEnd(metadata.Size), Reopen: reopen},
		checkUnchanged: sync.OnceValue(func() error { return f.checkUnchanged(ctx, location, metadata.Version, o.Dial) }),
	}, metadata, nil
}

// download fails at its end if the file has changed, as one that is still being uploaded does.
type download struct {
	storage.ResumingReader
	checkUnchanged func() error
}

func (d *download) Read(p []byte) (int, error) {
	count, err := d.ResumingReader.Read(p)
	if err == io.EOF {
		err = cmp.Or(d.checkUnchanged(), err)
	}
	return count, err
}

// checkUnchanged accepts a file that has gone, since some servers delete what was downloaded.
func (f *FS) checkUnchanged(ctx context.Context, location, version string, dial dialFunc) error {
	s, err := f.openSession(ctx, location, dial)
	if err != nil {
		return err
	}
	defer s.release()
	if info, err := s.Stat(s.path); err == nil && formatVersion(info) != version {
		return storage.ErrChanged
	}
	return nil
}

func formatVersion(info fs.FileInfo) string {
	return fmt.Sprintf("%d %s", info.Size(), info.ModTime().UTC().Format(time.RFC3339))
}

func (f *FS) startDownload(ctx context.Context, location string, o storage.Options) (io.ReadCloser, storage.Metadata, error) {
	s, err := f.openSession(ctx, location, o.Dial)
	if err != nil {
		return nil, storage.Metadata{}, err
	}
	file, metadata, err := s.openFile(o)
	if err != nil {
		s.release()
		return nil, metadata, err
	}
	// WriteTo keeps many requests in flight, which Read does not.
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer s.release()
		defer stop()
		_, err := file.WriteTo(writer)
		file.Close() // it was only read
		writer.CloseWithError(err)
	}()
	return reader, metadata, nil
}

func (s *session) openFile(o storage.Options) (*sftp.File, storage.Metadata, error) {
	info, err := s.Stat(s.path)
	if err != nil {
		return nil, storage.Metadata{}, classifyError(err)
	}
	metadata := storage.Metadata{Size: info.Size(), Version: formatVersion(info), IsRange: o.Offset > 0}
	if !info.Mode().IsRegular() {
		return nil, metadata, retry.Permanent(errors.New("it is not a regular file"))
	} else if o.Version != "" && o.Version != metadata.Version {
		return nil, metadata, retry.Permanent(storage.ErrChanged)
	}
	file, err := s.Open(s.path)
	if err == nil {
		_, err = file.Seek(o.Offset, io.SeekStart)
	}
	return file, metadata, classifyError(err)
}

// classifyError marks the errors that a new connection cannot fix.
func classifyError(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return retry.Permanent(err)
	}
	return err
}
