//go:build linux

package stored_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// createArchive packs the regular files of the working directory. It keeps
// modification times to the nanosecond, because a job identifies its source by them.
func createArchive(t *testing.T, archive string) {
	var packed bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	requireNoError(t, err)
	writer := tar.NewWriter(compressor)
	realDir, err := os.Readlink(workDir)
	requireNoError(t, err)
	requireNoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		requireNoError(t, err)
		content := readFile(t, path)
		if strings.Contains(content, realDir) {
			t.Fatalf("%s contains the machine-specific path %s", path, realDir)
		}
		requireNoError(t, writer.WriteHeader(&tar.Header{
			Name: path, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX,
		}))
		_, err = io.WriteString(writer, content)
		return err
	}))
	requireNoError(t, writer.Close())
	requireNoError(t, compressor.Close())
	requireNoError(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	requireNoError(t, os.WriteFile(archive, packed.Bytes(), 0o644))
}

// extractArchive unpacks into the working directory. Directories get the current
// time, so the hub does not delete the uploads as expired.
func extractArchive(t *testing.T, archive string) {
	file, err := os.Open(archive)
	requireNoError(t, err)
	defer file.Close()
	decompressor, err := gzip.NewReader(file)
	requireNoError(t, err)
	reader := tar.NewReader(decompressor)
	for {
		header, err := reader.Next()
		if err == io.EOF {
			return
		}
		requireNoError(t, err)
		content, err := io.ReadAll(reader)
		requireNoError(t, err)
		requireNoError(t, os.MkdirAll(filepath.Dir(header.Name), 0o700))
		requireNoError(t, os.WriteFile(header.Name, content, header.FileInfo().Mode()))
		requireNoError(t, os.Chtimes(header.Name, time.Time{}, header.ModTime))
	}
}
