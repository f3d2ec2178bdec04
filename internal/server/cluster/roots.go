package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"datastash/internal/command/importer"
	"datastash/internal/connector/sqldb"
	"datastash/internal/storage"
)

// checkAllowedRoots refuses a job that would touch a file outside the roots. It replaces
// each source's path by the one that it has checked, which has no links.
func (w *Worker) checkAllowedRoots(job *importer.Job) (err error) {
	for _, p := range job.Parts {
		if p.Location, err = w.resolveSource(p.Location, p.Version); err != nil {
			return err
		}
	}
	to := job.Destination.To
	if err := Check(nil, to); err != nil || storage.IsURL(to) || to == w.Database {
		return err
	}
	address, err := sqldb.ParseAddress(to)
	if err != nil {
		return err
	}
	return w.checkDatabaseFiles(to, address)
}

// checkDatabaseFiles refuses an address whose driver would open a file outside the roots.
func (w *Worker) checkDatabaseFiles(text string, address sqldb.Address) error {
	if u, err := url.Parse(text); err == nil && u.Query().Has("allowAllFiles") {
		return errors.New("on a worker, a database URL cannot have allowAllFiles, which lets the server read any file")
	}
	for _, path := range databaseFiles(text, address) {
		if _, err := w.resolve(path); err != nil {
			return err
		}
	}
	return nil
}

// resolveSource returns the location to open for a source that the worker may read.
// The worker's own credentials serve only the URLs under a root.
func (w *Worker) resolveSource(location, version string) (string, error) {
	file, member, isMember := storage.SplitMember(location)
	switch {
	case storage.IsURL(file), storage.HasOwnPassword(file), storage.IsUnderRemoteRoot(file, w.Roots):
		return location, nil
	case storage.IsRemotePath(file):
		return "", fmt.Errorf("%s is not under a URL that the worker was given with --root", storage.DisplayName(file))
	}
	path, err := w.resolve(file)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || version == "" {
		return "", fmt.Errorf("%s is not a file here; every worker needs it at the same path", path)
	}
	if isMember {
		return storage.JoinMember(path, member), nil
	}
	return path, nil
}

// databaseFiles returns the files that a database's address has its driver open.
func databaseFiles(text string, address sqldb.Address) (paths []string) {
	if address.Path != "" {
		return []string{address.Path}
	}
	u, _ := url.Parse(text) // as ParseAddress has
	for _, option := range []string{"passfile", "servicefile", "sslcert", "sslkey", "sslrootcert"} {
		paths = append(paths, u.Query()[option]...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || path == "system" })
}

// resolve returns where a path leads, if that is under a root. The file need not
// exist. The error is the same for any path outside, so it tells nothing of them.
func (w *Worker) resolve(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if _, missing := os.Lstat(path); errors.Is(missing, fs.ErrNotExist) {
		dir, name := filepath.Split(path)
		target, err = filepath.EvalSymlinks(dir)
		target = filepath.Join(target, name)
	}
	for _, root := range w.Roots {
		root, errRoot := filepath.EvalSymlinks(root)
		if inside, errRel := filepath.Rel(root, target); errors.Join(err, errRoot, errRel) == nil && filepath.IsAbs(path) && filepath.IsLocal(inside) {
			return target, nil
		}
	}
	return "", fmt.Errorf("%s is not under a folder that the worker was given with --root", path)
}
