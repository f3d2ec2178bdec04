package storage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"testing"
)

func buildArchives(name string) (zipped, tarred []byte) {
	var zipBuffer, tarBuffer bytes.Buffer
	zipWriter, tarWriter := zip.NewWriter(&zipBuffer), tar.NewWriter(&tarBuffer)
	file, _ := zipWriter.Create(name)
	tarWriter.WriteHeader(&tar.Header{Name: name, Size: 5})
	io.WriteString(io.MultiWriter(file, tarWriter), "id\n1\n")
	zipWriter.Close()
	tarWriter.Close()
	return zipBuffer.Bytes(), tarBuffer.Bytes()
}

func newSection(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func TestWorkbookIsNoArchive(t *testing.T) {
	workbook, _ := buildArchives("[Content_Types].xml")
	if _, err := ReadArchive(t.Context(), newSection(workbook)); !errors.Is(err, ErrNotArchive) {
		t.Errorf("got %v, expected ErrNotArchive", err)
	}
}

// FuzzArchive checks that a member which reads without an error has its declared size.
func FuzzArchive(f *testing.F) {
	zipped, tarred := buildArchives("a.csv")
	f.Add(zipped)
	f.Add(tarred)
	f.Fuzz(func(t *testing.T, data []byte) {
		archive, err := ReadArchive(t.Context(), newSection(data))
		if err != nil {
			return
		}
		defer archive.Close()
		for name := range archive.members {
			raw, metadata, err := archive.openRaw(name, 0)
			if err != nil {
				continue
			}
			if size, err := io.Copy(io.Discard, raw); err == nil && size != metadata.Size {
				t.Errorf("%q has %d bytes, expected %d", name, size, metadata.Size)
			}
			raw.Close()
		}
	})
}
