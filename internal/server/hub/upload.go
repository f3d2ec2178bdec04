package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"datastash/internal/base/diag"
	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

const (
	// uploadLife is how long a file is kept after it was last looked at.
	uploadLife = 24 * time.Hour
	// keptUploads is how many files of the largest size are kept beyond those in use.
	keptUploads = 8

	// An upload is a directory with these files. No name in it comes from a user.
	descriptionFile = "upload.json"
	dataFile        = "data"
	draftsFile      = "drafts.json"
	rejectsFile     = "rejects.jsonl"
)

// ErrNoUpload means that an upload's id is unknown.
var ErrNoUpload = errors.New("the file is no longer on the server; choose it again")

// TooLarge is a file that is over the limit.
type TooLarge struct{ Limit int64 }

func (e TooLarge) Error() string {
	return fmt.Sprintf("the file, unpacked, is larger than this server's limit of %d bytes", e.Limit)
}

// Upload is a file on the server, unpacked.
type Upload struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Name is the file's own, and Origin how a command would name it, without secrets.
	Name   string `json:"name"`
	Origin string `json:"origin"`
	Size   int64  `json:"size"`
	// Correction is set if the file is another upload's table with some rows edited.
	Correction *correction `json:"correction,omitempty"`

	dir string
}

// path keeps the file's extension, if plain, since that hints at its format.
func (u *Upload) path() string {
	name := u.Name
	if u.Correction != nil {
		name = u.Correction.FormatName
	}
	extension := strings.ToLower(filepath.Ext(storage.TrimCompressionExt(name)))
	if len(extension) > 10 || strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz") != "." {
		extension = ""
	}
	return filepath.Join(u.dir, dataFile+extension)
}

// copySuffixPattern matches what a browser adds to the name of a repeated download, as in "orders (2).csv".
var copySuffixPattern = regexp.MustCompile(` ?\(\d{1,3}\)((\.\w+)+)$`)

// getHistoryLocation returns the importer.SourceRange.Origin of the upload, or of one of its members.
// A path on the server has the same one as in a command.
func (u *Upload) getHistoryLocation(member string) string {
	location := "upload " + copySuffixPattern.ReplaceAllString(u.Origin, "$1")
	switch {
	case u.Correction != nil:
		return u.Correction.HistoryLocation
	case filepath.IsAbs(u.Origin):
		location = filepath.Clean(u.Origin)
	}
	if member != "" {
		return storage.JoinMember(location, member)
	}
	return location
}

// Receive stores a file that is being sent.
func (h *Hub) Receive(ctx context.Context, name string, r io.Reader) (*Upload, error) {
	name = cmp.Or(name[strings.LastIndexAny(name, `/\`)+1:], "upload")
	release, err := acquireSlot(ctx, h.receiving)
	if err != nil {
		return nil, err
	}
	defer release()
	source, err := storage.FromReader(ctx, name, r)
	if err != nil {
		return nil, err
	}
	return h.store(ctx, &Upload{Name: name, Origin: name}, source, new(transfer))
}

// store completes u with the content of source, which it closes.
func (h *Hub) store(ctx context.Context, u *Upload, source *storage.Source, progress *transfer) (*Upload, error) {
	defer source.Close()
	if source.Size > h.MaxUpload {
		return nil, TooLarge{h.MaxUpload}
	} else if !source.Compressed {
		progress.size.Store(source.Size)
	}
	h.sweep(ctx)
	return u, h.createUpload(ctx, u, io.TeeReader(source, progress))
}

// createUpload gives u an ID and a directory with content.
func (h *Hub) createUpload(ctx context.Context, u *Upload, content io.Reader) error {
	u.Version, u.ID, u.Name = formatVersion, rand.Text(), shorten(u.Name, 255)
	u.dir = filepath.Join(h.Uploads, u.ID)
	err := u.write(ctx, content, h.MaxUpload)
	if err != nil {
		os.RemoveAll(u.dir)
	}
	return err
}

// write describes the upload last, so that one which was cut off is never found.
func (u *Upload) write(ctx context.Context, r io.Reader, limit int64) error {
	if err := os.MkdirAll(u.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(u.path(), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	u.Size, err = io.Copy(file, io.LimitReader(r, limit+1))
	if u.Size > limit {
		err = TooLarge{limit}
	} else if err == nil {
		err = checkArchiveSize(ctx, io.NewSectionReader(file, 0, u.Size), limit)
	}
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return u.save(descriptionFile, u)
}

// checkArchiveSize counts an archive by its uncompressed size. Inspection reports any other error.
func checkArchiveSize(ctx context.Context, file *io.SectionReader, limit int64) error {
	archive, err := storage.ReadArchive(ctx, file)
	if err != nil {
		return nil
	}
	defer archive.Close()
	if archive.Size > limit {
		return TooLarge{limit}
	}
	return nil
}

// save replaces one of the upload's files by value as JSON, in one step.
func (u *Upload) save(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	temporary := filepath.Join(u.dir, rand.Text())
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, filepath.Join(u.dir, name))
}

func (u *Upload) load(name string, value any) bool {
	data, err := os.ReadFile(filepath.Join(u.dir, name))
	return err == nil && json.Unmarshal(data, value) == nil
}

// isID reports whether text could come from rand.Text.
func isID(text string) bool {
	return len(text) == 26 && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// upload finds an upload, and gives it a new lease of life.
func (h *Hub) upload(id string) (*Upload, error) {
	u := &Upload{dir: filepath.Join(h.Uploads, id)}
	if !isID(id) || !u.load(descriptionFile, u) || u.Version != formatVersion {
		return nil, ErrNoUpload
	}
	return u, os.Chtimes(u.dir, time.Time{}, time.Now())
}

func (h *Hub) sweepHourly(ctx context.Context) {
	for {
		_ = diag.CatchPanic(func() error { // which logs the panic
			h.sweep(ctx)
			return nil
		})
		if retry.Sleep(ctx, time.Hour) != nil {
			return
		}
	}
}

// sweep deletes the uploads that are old, and the oldest if they take too much
// capacity. It spares those whose job has not ended.
func (h *Hub) sweep(ctx context.Context) {
	h.keeping.Lock()
	defer h.keeping.Unlock()
	entries, _ := os.ReadDir(h.Uploads) // a directory that cannot be read fails the next upload
	var directories []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && isID(info.Name()) {
			directories = append(directories, info)
		}
	}
	if len(directories) == 0 {
		return
	}
	all, err := h.Jobs(ctx)
	if err != nil {
		return // Any file may be in use.
	}
	slices.SortFunc(directories, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var kept int64
	for _, directory := range directories {
		u := &Upload{dir: filepath.Join(h.Uploads, directory.Name())}
		whole := u.load(descriptionFile, u)
		inUse := slices.ContainsFunc(all, func(j Job) bool { return j.Upload == directory.Name() && !j.State.Ended() })
		if kept += u.Size; inUse || time.Since(directory.ModTime()) < uploadLife && (!whole || kept/keptUploads <= h.MaxUpload) {
			continue
		}
		if err := os.RemoveAll(u.dir); err != nil {
			slog.Warn("cannot delete an old upload: " + err.Error())
		}
	}
}
