package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"datastash/internal/base/mem"
	"datastash/internal/storage"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type fileOptions struct {
	Path          pycompat.Template `opt:"path,required" doc:"A path or a glob. It may hold placeholders."`
	Recursive     bool              `opt:"recursive" doc:"Let ** match any number of folders."`
	ChunkEndswith string            `opt:"chunk_endswith" doc:"Cut a file into payloads after each of these."`
	ChunkBytes    int               `opt:"chunk_bytes" min:"0" max:"67108864" doc:"Cut a file into payloads of at most this size."`
}

func init() {
	role.RegisterInput(plugin.Doc{Name: "file", Summary: "Reads files, whole or in chunks. gzip and zstd are unpacked."},
		func(env *plugin.Env, o fileOptions) (role.Input, error) {
			return &fileInput{fileOptions: o, log: env.Log}, nil
		})
}

type fileInput struct {
	fileOptions
	log     *slog.Logger
	noMatch sync.Once
}

func (in *fileInput) Needs() []string { return in.Path.Names() }

func (in *fileInput) Read(ctx context.Context, params role.Params, emit func(role.Payload) error) error {
	if in.lacksParameter(params) {
		return nil
	}
	pattern, err := in.Path.Fill(params, nil)
	if err != nil {
		return err
	}
	if in.escapes(pattern) {
		return emit(role.Payload{Source: pattern, Err: errors.New("a parameter leads out of the folder that path names, so nothing was read")})
	}
	paths, err := in.glob(pattern)
	if len(paths) == 0 && err == nil && len(in.Path.Fields) == 0 {
		in.noMatch.Do(func() { in.log.Warn("no file matches " + pattern) })
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		err = in.readFile(ctx, paths[i], emit)
	}
	return err
}

func (in *fileInput) lacksParameter(params role.Params) bool {
	return slices.ContainsFunc(in.Needs(), func(name string) bool { return params[name].IsNull() })
}

// GetVersion returns the path for params, and the name, size and modification time of
// each of its files. A pipe or device, and an error that Read must report, are always new.
func (in *fileInput) GetVersion(params role.Params) (pattern, version string) {
	if in.lacksParameter(params) {
		return "", ""
	}
	pattern, fillErr := in.Path.Fill(params, nil)
	if fillErr == nil && in.escapes(pattern) {
		return pattern, "rejected"
	}
	paths, globErr := in.glob(pattern)
	if fillErr != nil || globErr != nil {
		return pattern, plugin.NewID()
	}
	var versions strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			fmt.Fprintln(&versions, path, info.Size(), info.ModTime().UnixNano())
		} else if !errors.Is(err, fs.ErrNotExist) {
			return pattern, plugin.NewID()
		}
	}
	return pattern, versions.String()
}

// escapes reports whether the parameters lead out of the template's fixed
// directory. A path that is only a placeholder has none.
func (in *fileInput) escapes(path string) bool {
	if len(in.Path.Fields) == 0 || strings.Join(in.Path.Text, "") == "" {
		return false
	}
	directory, _ := filepath.Split(in.Path.Text[0])
	if directory == "" {
		return !filepath.IsLocal(path)
	}
	return !filepath.IsLocal("./" + path[len(directory):])
}

// glob returns files in sorted order. As in Python, braces and backslashes
// are plain, and a wildcard does not match a leading dot.
func (in *fileInput) glob(pattern string) ([]string, error) {
	info, err := os.Stat(pattern)
	if err == nil && !info.IsDir() {
		return []string{pattern}, nil
	} else if errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if !strings.ContainsAny(pattern, "*?[") {
		return nil, nil
	}
	directory, rest := "", filepath.ToSlash(pattern)
	if end := strings.LastIndex(rest[:strings.IndexAny(rest, "*?[")], "/"); end >= 0 {
		directory, rest = rest[:end+1], rest[end+1:]
	}
	for !in.Recursive && strings.Contains(rest, "**") {
		rest = strings.ReplaceAll(rest, "**", "*")
	}
	rest = strings.NewReplacer(`\`, `\\`, "{", `\{`, "}", `\}`).Replace(rest)
	paths, err := storage.Glob(rest, storage.GlobOptions{Directory: cmp.Or(directory, "."), SkipHiddenPaths: true})
	if errors.Is(err, doublestar.ErrBadPattern) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil // an open bracket is part of a name, and that file is missing
	}
	return paths, err
}

func (in *fileInput) readFile(ctx context.Context, path string, emit func(role.Payload) error) error {
	name := path
	if path == storage.Stdin {
		name = "./" + path
	}
	file, err := storage.Open(ctx, name, storage.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if in.ChunkEndswith != "" || in.ChunkBytes > 0 {
		return in.readChunks(file, path, emit)
	}
	data := bytes.NewBuffer(make([]byte, 0, max(file.Size, 0)+bytes.MinRead))
	if _, err := data.ReadFrom(file); err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	} else if data.Len() == 0 {
		return nil
	}
	return emit(role.Payload{Data: mem.String(data.Bytes()), Source: path, Line: 1})
}

// readChunks applies a byte order mark first, since a chunk would not have it.
func (in *fileInput) readChunks(file *storage.Source, path string, emit func(role.Payload) error) error {
	chunks := bufio.NewScanner(file.Text(nil))
	chunks.Buffer(make([]byte, 64<<10), plugin.MaxRecord+1)
	chunks.Split(in.splitter())
	line := int64(1)
	for chunks.Scan() {
		data := chunks.Text()
		if err := emit(role.Payload{Data: data, Source: path, Line: line}); err != nil {
			return err
		}
		line += int64(strings.Count(data, "\n"))
	}
	if errors.Is(chunks.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: a chunk is longer than 64 MB; check chunk_endswith", path, line)
	} else if chunks.Err() != nil {
		return fmt.Errorf("cannot read %s: %w", path, chunks.Err())
	}
	return nil
}

func (in *fileInput) splitter() bufio.SplitFunc {
	end, searched := []byte(in.ChunkEndswith), 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		full := in.ChunkBytes > 0 && len(data) >= in.ChunkBytes
		if full {
			data = data[:in.ChunkBytes]
		}
		if i := bytes.Index(data[searched:], end); i >= 0 && len(end) > 0 {
			data = data[:searched+i+len(end)]
		} else if !full && !atEOF || len(data) == 0 {
			searched = max(len(data)-len(end), 0)
			return 0, nil, nil
		}
		searched = 0
		return len(data), data, nil
	}
}
