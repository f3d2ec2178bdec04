package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"datastash/internal/storage/atomicfile"
)

// localFS is the FS of paths and of Stdin.
type localFS struct{}

// Glob takes a path that exists literally, whatever characters it contains.
func (localFS) Glob(_ context.Context, pattern string) ([]string, error) {
	if _, err := os.Lstat(pattern); err == nil || !strings.ContainsAny(pattern, GlobCharacters) {
		return []string{pattern}, nil
	}
	return Glob(pattern, GlobOptions{})
}

func (localFS) Open(ctx context.Context, path string, o Options) (io.ReadCloser, Metadata, error) {
	metadata := Metadata{Size: -1}
	if path == Stdin {
		return openStream(ctx, io.NopCloser(cmp.Or[io.Reader](o.Stdin, os.Stdin)), o.Offset), metadata, nil
	}
	file, err := os.Open(path)
	if err != nil {
		if strings.Contains(path, "://") {
			err = fmt.Errorf("a URL must start with %s://", strings.Join(slices.Sorted(maps.Keys(fileSystems)), ":// or "))
		}
		return nil, metadata, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errors.New("it is a directory; name the files in it")
	case !info.Mode().IsRegular():
		return openStream(ctx, file, o.Offset), metadata, nil
	default:
		metadata = Metadata{Size: info.Size(), Version: formatVersion(info), Regular: true, IsRange: o.Offset > 0}
		_, err = file.Seek(o.Offset, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, metadata, err
	}
	return file, metadata, nil
}

func (localFS) Create(_ context.Context, path string, overwrite bool) (AtomicWriter, error) {
	file, err := atomicfile.Create(path, overwrite)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// openStream reads r in a goroutine, because a read from a silent pipe or
// terminal cannot be interrupted when ctx ends.
func openStream(ctx context.Context, r io.ReadCloser, skip int64) io.ReadCloser {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer r.Close()
		defer stop()
		_, err := io.CopyN(io.Discard, r, skip)
		if err == nil {
			_, err = io.Copy(in, r)
		}
		in.CloseWithError(err)
	}()
	return out
}

// formatVersion returns the Metadata.Version of a local file.
func formatVersion(info os.FileInfo) string {
	return fmt.Sprintf("%d %s", info.Size(), info.ModTime().UTC().Format(time.RFC3339Nano))
}
