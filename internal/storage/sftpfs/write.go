package sftpfs

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"datastash/internal/storage"
)

// writeBufferSize fills the client's 64 concurrent requests of 32 KiB.
const writeBufferSize = 2 << 20

// writer uploads to a hidden temporary name, which Commit renames.
type writer struct {
	session   *session
	location  string
	overwrite bool
	// file is nil after Commit or Close.
	file   *sftp.File
	buffer *bufio.Writer
}

// Create implements storage.WritableFS. A replaced file keeps its permissions.
func (f *FS) Create(ctx context.Context, location string, overwrite bool) (storage.AtomicWriter, error) {
	w := &writer{location: location, overwrite: overwrite}
	var err error
	if w.session, err = f.openSession(ctx, location, nil); err == nil {
		if err = w.createTemporaryFile(); err != nil {
			w.Close()
		}
	}
	if err != nil {
		return nil, w.wrapError(err)
	}
	return w, nil
}

func (w *writer) createTemporaryFile() error {
	s := w.session
	existing, err := s.Stat(s.path)
	switch {
	case err != nil:
		if err := s.MkdirAll(path.Dir(s.path)); err != nil {
			return err
		}
	case !existing.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case !w.overwrite:
		return fs.ErrExist
	}
	name := path.Join(path.Dir(s.path), "."+path.Base(s.path)+"."+rand.Text()[:8]+".partial")
	if w.file, err = s.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC); err != nil {
		return err
	}
	if existing != nil {
		_ = w.file.Chmod(existing.Mode().Perm()) // Not every server has permissions.
	}
	w.buffer = bufio.NewWriterSize(w.file, writeBufferSize)
	return nil
}

func (w *writer) wrapError(err error) error {
	if err == nil {
		return nil
	} else if err == fs.ErrExist {
		return storage.NewExistsError(w.location)
	}
	return fmt.Errorf("cannot write %s: %w", storage.DisplayName(w.location), err)
}

func (w *writer) Write(p []byte) (int, error) {
	count, err := w.buffer.Write(p)
	return count, w.wrapError(err)
}

func (w *writer) Commit() error {
	defer w.Close()
	err := w.buffer.Flush()
	if _, canSync := w.session.HasExtension("fsync@openssh.com"); canSync && err == nil {
		err = w.file.Sync()
	}
	if err := cmp.Or(err, w.file.Close()); err != nil {
		return w.wrapError(err)
	}
	if err := w.publish(); err != nil {
		return w.wrapError(err)
	}
	w.file = nil
	return nil
}

// publish gives the file its final name.
func (w *writer) publish() error {
	s := w.session
	if _, canReplace := s.HasExtension("posix-rename@openssh.com"); canReplace && w.overwrite {
		return s.PosixRename(w.file.Name(), s.path)
	}
	if _, err := s.Lstat(s.path); err != nil {
		return s.Rename(w.file.Name(), s.path) // The protocol's rename fails if the name is taken.
	} else if !w.overwrite {
		return fs.ErrExist
	}
	// The server cannot replace a file in one step. The old one is kept until the new one has its name.
	backup := w.file.Name() + ".old"
	if err := s.Rename(s.path, backup); err != nil {
		return err
	}
	if err := s.Rename(w.file.Name(), s.path); err != nil {
		return errors.Join(err, s.Rename(backup, s.path))
	}
	return s.Remove(backup)
}

// Close deletes the temporary file, unless it has been committed.
func (w *writer) Close() error {
	defer w.session.release()
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	file.Close() // Commit may have closed it
	return w.wrapError(w.session.Remove(file.Name()))
}
