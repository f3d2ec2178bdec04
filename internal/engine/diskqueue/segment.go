package diskqueue

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/storage/atomicfile"

	"datastash/plugin"
)

// A segment is the line "datastash-queue VERSION ID", and then frames. A frame
// is three little-endian uint32s and a payload: the payload's length, its
// CRC-32C, and the CRC-32C of those eight bytes. The last lets a reader find the
// next frame after damage.
const (
	magic      = "datastash-queue"
	version    = "1"
	frameHead  = 12
	segmentExt = ".queue"
	damagedExt = ".damaged"
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// segment is one file of the queue.
type segment struct {
	path string
	// id is random. It names the segment in positions and idempotency keys.
	id string
	// Frames lie between start and end, and are on the disk.
	start, end int64
	// sealed segments grow no more; inherited ones are an earlier run's.
	sealed, inherited bool
	damaged           bool
}

func segmentPath(dir string, number int) string {
	return filepath.Join(dir, fmt.Sprintf("%012d%s", number, segmentExt))
}

// createSegment makes an empty segment whose name survives a power failure.
func createSegment(dir string, number int) (*segment, *os.File, error) {
	s := &segment{path: segmentPath(dir, number), id: plugin.NewID()}
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, err
	}
	n, err := fmt.Fprintln(file, magic, version, s.id)
	if err = cmp.Or(err, atomicfile.SyncDirectory(dir)); err != nil {
		file.Close()
		return nil, nil, cmp.Or(os.Remove(s.path), err)
	}
	s.start, s.end = int64(n), int64(n)
	return s, file, nil
}

// findSegments returns the segments in dir, oldest first, and the highest number in use.
func findSegments(dir string) (all []*segment, last int, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		stem, ext, _ := strings.Cut(file.Name(), ".")
		number, bad := strconv.Atoi(stem)
		if bad != nil {
			continue
		}
		if last = max(last, number); "."+ext == segmentExt {
			s, err := inherit(filepath.Join(dir, file.Name()))
			if err != nil {
				return nil, 0, err
			}
			all = append(all, s)
		}
	}
	return all, last, err
}

func inherit(path string) (*segment, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s := &segment{path: path, id: plugin.NewID(), sealed: true, inherited: true}
	line, _ := bufio.NewReader(io.LimitReader(file, 128)).ReadString('\n') // a bad line is damage, found on reading
	if words := strings.Fields(line); len(words) == 3 && words[0] == magic && strings.HasSuffix(line, "\n") {
		if words[1] != version {
			return nil, fmt.Errorf("%s has format %s, and this datastash reads %s; empty the queue with the version that wrote it", path, words[1], version)
		}
		s.id, s.start = words[2], int64(len(line))
	}
	s.end, err = file.Seek(0, io.SeekEnd)
	return s, err
}

// seal fills in the head of a frame whose payload follows frameHead bytes of room.
func seal(frame []byte) {
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-frameHead))
	binary.LittleEndian.PutUint32(frame[4:], checksum(frame[frameHead:]))
	binary.LittleEndian.PutUint32(frame[8:], checksum(frame[:8]))
}

// getFramePrefix returns the first frames of data: at least one, and then as many as fit in maxBytes.
func getFramePrefix(data []byte, maxBytes int) []byte {
	end := 0
	for end < len(data) {
		next := end + frameHead + int(binary.LittleEndian.Uint32(data[end:]))
		if end > 0 && next > maxBytes {
			break
		}
		end = next
	}
	return data[:end]
}

// frames reads the frames of a stretch of a segment.
type frames struct {
	reader  *bufio.Reader
	at, end int64
	payload []byte
	// skipped counts damaged bytes. A frame that a crash cut short is no damage:
	// its sender was never answered.
	skipped int64
}

func (f *frames) reset(file io.ReaderAt, at, end int64) {
	if f.reader == nil {
		f.reader = bufio.NewReaderSize(nil, 64<<10)
	}
	f.reader.Reset(io.NewSectionReader(file, at, end-at))
	f.at, f.end, f.skipped = at, end, 0
}

// next returns the next sound payload, which is good until the next call, or io.EOF.
func (f *frames) next() ([]byte, error) {
	for f.end-f.at >= frameHead {
		head, err := f.reader.Peek(frameHead)
		if err != nil {
			return nil, err
		}
		size, sum := int64(binary.LittleEndian.Uint32(head)), binary.LittleEndian.Uint32(head[4:])
		if checksum(head[:8]) != binary.LittleEndian.Uint32(head[8:]) {
			_, _ = f.reader.Discard(1) // it was peeked
			f.at, f.skipped = f.at+1, f.skipped+1
			continue
		}
		if size > f.end-f.at-frameHead {
			break
		}
		_, _ = f.reader.Discard(frameHead)
		f.payload = slices.Grow(f.payload[:0], int(size))[:size]
		if _, err := io.ReadFull(f.reader, f.payload); err != nil {
			return nil, err
		}
		if f.at += frameHead + size; checksum(f.payload) == sum {
			return f.payload, nil
		}
		f.skipped += frameHead + size
	}
	f.at = f.end
	return nil, io.EOF
}
