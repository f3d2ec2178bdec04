package storage

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/zip"
)

// The limits of one archive. docs/storage.md states them.
const (
	maxArchiveSize = 64 << 30
	maxMemberCount = 1_000_000
)

const (
	tarBlockSize = 512
	// ArchiveMagicBytes is the length of the prefix that HasArchiveMagic needs.
	ArchiveMagicBytes = tarBlockSize
	zipEncryptedFlag  = 1
	zipMethodBzip2    = 12
)

// ErrNotArchive means that a file is neither a zip nor a tar archive. A workbook is none.
var ErrNotArchive = errors.New("it is not a zip or tar archive")

var errTruncatedTar = errors.New("the tar archive is truncated; download or create it again")

// Archive is the index of a zip or tar archive. A member is read from its byte
// range in the archive, so no member name ever becomes a path.
type Archive struct {
	// Size is the sum of the members' uncompressed sizes.
	Size int64

	entries []Entry
	members map[string]*member
	closer  io.Closer
}

// member is a regular file in an archive.
type member struct {
	entryIndex int
	size       int64
	// err is why the member cannot be read, if it cannot.
	err error
	// zipFile is set in a zip archive, and section in a tar archive.
	zipFile     *zip.File
	section     *io.SectionReader
	getChecksum func() (uint32, error)
}

func isZip(prefix []byte) bool {
	return bytes.HasPrefix(prefix, []byte("PK\x03\x04")) || bytes.HasPrefix(prefix, []byte("PK\x05\x06"))
}

func isTar(prefix []byte) bool {
	magic := prefix[min(len(prefix), 257):]
	return bytes.HasPrefix(magic, []byte("ustar\x00")) || bytes.HasPrefix(magic, []byte("ustar  \x00"))
}

// HasArchiveMagic reports whether decompressed bytes that start with prefix are a zip file or a tar archive.
func HasArchiveMagic(prefix []byte) bool { return isZip(prefix) || isTar(prefix) }

// ReadArchive indexes the raw bytes in file, which must stay open until the archive
// is closed. A compressed tar archive is decompressed to a temporary file.
func ReadArchive(ctx context.Context, file *io.SectionReader) (*Archive, error) {
	source := &Source{Size: file.Size()}
	if err := source.start(ctx, io.NopCloser(io.NewSectionReader(file, 0, file.Size())), Options{}); err != nil {
		return nil, ErrNotArchive // Opening it as a table reports err.
	}
	defer source.Close()
	if source.Compressed {
		return spoolArchive(source)
	}
	prefix := make([]byte, ArchiveMagicBytes)
	length, err := Fill(source, prefix)
	a := &Archive{members: map[string]*member{}, closer: io.NopCloser(nil)}
	switch prefix = prefix[:length]; {
	case err != nil && err != io.EOF:
	case isZip(prefix):
		err = a.indexZip(file)
	case isTar(prefix):
		section := io.NewSectionReader(file, 0, file.Size())
		err = a.indexTar(section, file, func() int64 {
			offset, _ := section.Seek(0, io.SeekCurrent) // cannot fail
			return offset
		})
	default:
		err = ErrNotArchive
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// spoolArchive copies a stream to a temporary file, and indexes it.
func spoolArchive(r io.Reader) (*Archive, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	prefix, err := buffered.Peek(ArchiveMagicBytes)
	if !HasArchiveMagic(prefix) {
		return nil, ErrNotArchive
	} else if err != nil && err != io.EOF {
		return nil, err
	}
	spool, err := NewSpool()
	if err != nil {
		return nil, err
	}
	a := &Archive{members: map[string]*member{}, closer: spool}
	limited := &sizeLimiter{reader: buffered}
	if isTar(prefix) {
		err = a.indexTar(io.TeeReader(limited, spool), spool.file, func() int64 { return spool.Size })
	} else if _, err = io.Copy(spool, limited); err == nil {
		err = a.indexZip(spool.Reader())
	}
	if err != nil {
		spool.Close()
		return nil, err
	}
	return a, nil
}

var errArchiveTooLarge = fmt.Errorf("the archive exceeds the limit of %d GiB uncompressed; extract it and name the directory", maxArchiveSize>>30)

// sizeLimiter fails after maxArchiveSize bytes.
type sizeLimiter struct {
	reader    io.Reader
	byteCount int64
}

func (l *sizeLimiter) Read(p []byte) (int, error) {
	count, err := l.reader.Read(p)
	if l.byteCount += int64(count); l.byteCount > maxArchiveSize {
		return 0, errArchiveTooLarge
	}
	return count, err
}

// Close deletes the temporary copy, if there is one.
func (a *Archive) Close() error { return a.closer.Close() }

// SelectTables returns the sorted names of the members that are table files.
// location names the archive in errors and in calls of o.OnSkip.
func (a *Archive) SelectTables(location string, o ExpandOptions) ([]string, error) {
	return o.selectTables(location, location+memberSeparator, slices.Clone(a.entries))
}

// OpenMember reads the member called name, of the archive at location.
func (a *Archive) OpenMember(ctx context.Context, location, name string) (*Source, error) {
	return openSource(ctx, location+memberSeparator+name, Options{}, func() (io.ReadCloser, Metadata, error) { return a.openRaw(name, 0) })
}

// openRaw returns a member's bytes from offset on. Its version depends only on its content.
func (a *Archive) openRaw(name string, offset int64) (io.ReadCloser, Metadata, error) {
	m := a.members[name]
	if m == nil {
		return nil, Metadata{}, errors.New("the archive has no such member")
	} else if m.err != nil {
		return nil, Metadata{}, m.err
	}
	checksum, err := m.getChecksum()
	if err != nil {
		return nil, Metadata{}, err
	}
	metadata := Metadata{Size: m.size, Version: fmt.Sprintf("%d %08x", m.size, checksum), Regular: true}
	if m.section != nil {
		metadata.IsRange = offset > 0
		return io.NopCloser(io.NewSectionReader(m.section, offset, max(m.size-offset, 0))), metadata, nil
	}
	metadata.IsSequential = true
	reader, err := m.zipFile.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, metadata, fmt.Errorf("zip compression method %d is not supported; extract the archive and name the directory", m.zipFile.Method)
	} else if err != nil {
		return nil, metadata, zipMember.wrapError(err)
	}
	reader = decompressor{reader, zipMember}
	if _, err := io.CopyN(io.Discard, reader, offset); err != nil && err != io.EOF {
		reader.Close()
		return nil, metadata, err
	}
	return reader, metadata, nil
}

func (m *member) computeChecksum() (uint32, error) {
	hash := crc32.NewIEEE()
	_, err := io.CopyBuffer(hash, io.NewSectionReader(m.section, 0, m.size), make([]byte, min(m.size+1, 128<<10)))
	return hash.Sum32(), err
}
