package state

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"

	"datastash/plugin"
)

const (
	// GzipExtra is the extra field that distinguishes the gzip members of a file output
	// from those of other programs, which are never removed. DuckDB refuses a comment.
	GzipExtra = "ds\x09\x00datastash"

	gzipMagic = "\x1f\x8b\x08"
	// memberHeader starts each gzip member of a file output.
	memberHeader = gzipMagic + "\x04\x00\x00\x00\x00\x00\xff\x0d\x00" + GzipExtra
	// maxMemberSize bounds the search for the last member.
	maxMemberSize = 2 * plugin.MaxRecord
)

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte(gzipMagic)) }

// truncateTornMember removes an incomplete last member that a file output wrote
// to path, since no reader gets past it. A file that cannot be read is left alone.
func truncateTornMember(path string) error {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	for length := int64(8 << 10); ; length *= 8 {
		start := max(info.Size()-min(length, maxMemberSize), 0)
		tail, err := readAt(path, start, info.Size()-start)
		if err != nil {
			return nil
		}
		member := bytes.LastIndex(tail, []byte(memberHeader))
		if member < 0 && start > 0 && length < maxMemberSize {
			continue
		}
		member = max(member, 0)
		intact := measureIntactPrefix(tail[member:])
		if member+intact == len(tail) || start > 0 && !bytes.HasPrefix(tail[member:], []byte(memberHeader)) {
			return nil
		}
		return os.Truncate(path, start+int64(member+intact))
	}
}

// measureIntactPrefix returns how many bytes of tail to keep. tail holds at most
// one complete memberHeader, at its start.
func measureIntactPrefix(tail []byte) int {
	end := 0
	if bytes.HasPrefix(tail, []byte(memberHeader)) {
		size, err := measureMember(tail)
		if err != nil && isTornMember(tail) {
			return 0
		}
		end = size
	}
	if bytes.HasPrefix([]byte(memberHeader), trimUnwritten(tail[end:])) {
		return end
	}
	return len(tail)
}

// isTornMember reports whether data is the start of one member and nothing else.
func isTornMember(data []byte) bool {
	_, err := measureMember(trimUnwritten(data))
	if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
		return false
	}
	// An uncompressed block may extend over a member that another program appended.
	for offset := 1; offset < len(data); offset++ {
		if isGzip(data[offset:]) {
			if _, err := measureMember(data[offset:]); err == nil {
				return false
			}
		}
	}
	return true
}

// trimUnwritten removes the zeros that a power failure can leave in place of data.
func trimUnwritten(data []byte) []byte { return bytes.TrimRight(data, "\x00") }

// measureMember returns the compressed size of the member that data starts with.
func measureMember(data []byte) (int, error) {
	compressed := bytes.NewReader(data)
	reader, err := gzip.NewReader(compressed)
	if err != nil {
		return 0, err
	}
	reader.Multistream(false)
	if _, err := io.Copy(io.Discard, struct{ io.Reader }{reader}); err != nil {
		return 0, err
	}
	return len(data) - compressed.Len(), nil
}
