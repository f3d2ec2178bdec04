package storage

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/charmap"
)

func (a *Archive) indexZip(file *io.SectionReader) error {
	reader, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("the zip archive is truncated or corrupt (%v); download or create it again", err)
	}
	reader.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	reader.RegisterDecompressor(zipMethodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	for _, file := range reader.File {
		name := file.Name
		if !utf8.ValidString(name) {
			name, _ = charmap.CodePage437.NewDecoder().String(name) // every byte is valid
		}
		if name = strings.ReplaceAll(name, `\`, "/"); strings.HasSuffix(name, "/") {
			continue
		}
		m := &member{size: int64(min(file.UncompressedSize64, maxArchiveSize+1)), zipFile: file}
		m.getChecksum = func() (uint32, error) { return file.CRC32, nil }
		if file.Flags&zipEncryptedFlag != 0 {
			m.err = errors.New("it is encrypted; extract the zip archive with its password and name the directory")
		}
		if err := a.addMember(name, m, file.Mode()&fs.ModeSymlink == 0); err != nil {
			return err
		}
	}
	// These mark an Office Open XML document and an OpenDocument file.
	if a.members["[Content_Types].xml"] != nil || a.members["xl/workbook.xml"] != nil || a.members["mimetype"] != nil && a.members["content.xml"] != nil {
		return ErrNotArchive
	}
	return nil
}

// indexTar reads r to its end. file has the same bytes, and getOffset returns the position of r.
func (a *Archive) indexTar(r io.Reader, file io.ReaderAt, getOffset func() int64) error {
	reader := tar.NewReader(r)
	var endOffset int64
	for {
		header, err := reader.Next()
		switch {
		case err == io.EOF && getOffset() < endOffset+tarBlockSize, err == io.ErrUnexpectedEOF:
			return errTruncatedTar
		case err == io.EOF:
			return checkTarPadding(r)
		case errors.Is(err, tar.ErrHeader):
			return fmt.Errorf("the tar archive is corrupt after byte %d; download or create it again", endOffset)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		}
		endOffset = getOffset()
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		m := &member{size: min(header.Size, maxArchiveSize+1)}
		isRegular := header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeCont || header.Typeflag == tar.TypeGNUSparse
		if header.Typeflag == tar.TypeGNUSparse || header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.size"] != "" {
			m.err = errors.New("it is a sparse file; extract the tar archive and name the directory")
		} else if isRegular {
			m.section = io.NewSectionReader(file, endOffset, m.size)
			m.getChecksum = sync.OnceValues(m.computeChecksum)
			endOffset += m.size
		}
		if err := a.addMember(header.Name, m, isRegular); err != nil {
			return err
		}
	}
}

// checkTarPadding refuses data after the end marker, where members would be missed.
// Reading to the end also verifies the checksum of a compressed archive.
func checkTarPadding(r io.Reader) error {
	buffer := make([]byte, 32<<10)
	for {
		count, err := r.Read(buffer)
		switch {
		case len(bytes.Trim(buffer[:count], "\x00")) > 0:
			return errors.New("the tar archive has data after its end marker; extract it with tar --ignore-zeros and name the directory")
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

func (a *Archive) addMember(name string, m *member, isRegular bool) error {
	if a.Size += m.size; a.Size > maxArchiveSize {
		return errArchiveTooLarge
	}
	if len(a.entries) == maxMemberCount {
		return fmt.Errorf("the archive exceeds the limit of %d members; extract it and name the directory", maxMemberCount)
	}
	entry := Entry{Path: cleanMemberName(name)}
	if earlier := a.members[entry.Path]; earlier != nil && isRegular {
		a.entries[earlier.entryIndex].SkipReason = "a later member has the same name"
	}
	if isRegular {
		m.entryIndex = len(a.entries)
		a.members[entry.Path] = m
	} else {
		entry.SkipReason = reasonIrregular
	}
	a.entries = append(a.entries, entry)
	return nil
}

// cleanMemberName returns a relative name without . and .. elements. It is valid
// UTF-8, so that it survives JSON.
func cleanMemberName(name string) string {
	if !utf8.ValidString(name) {
		name, _ = charmap.ISO8859_1.NewDecoder().String(name) // every byte is valid
	}
	return path.Clean("/" + name)[1:]
}
