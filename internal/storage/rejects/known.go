package rejects

import (
	"bufio"
	"bytes"
	"fmt"
	"os"

	"github.com/zeebo/xxh3"
)

// KnownSet holds the rejects that a file has from earlier runs, so that a retry does not list a row twice.
type KnownSet map[xxh3.Uint128]bool

// ReadKnownSet returns the set of the lines that it can read of the regular file at path.
func ReadKnownSet(path string) KnownSet {
	known := KnownSet{}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return known
	}
	file, err := os.Open(path)
	if err != nil {
		return known
	}
	defer file.Close()
	for reader := bufio.NewReader(file); err == nil; {
		var line []byte
		if line, err = reader.ReadBytes('\n'); err == nil {
			known[hashLine(line)] = true
		}
	}
	return known
}

// AppendUnknown appends those of lines that are not in the set.
func (s KnownSet) AppendUnknown(dst, lines []byte) []byte {
	for line := range bytes.Lines(lines) {
		if len(s) == 0 || !s[hashLine(line)] {
			dst = append(dst, line...)
		}
	}
	return dst
}

// hashLine hashes the file, the line number, the reason and the text of a reject.
func hashLine(line []byte) xxh3.Uint128 {
	reject, err := Parse(line)
	if err != nil {
		return xxh3.Hash128(line)
	}
	return xxh3.Hash128(fmt.Appendf(nil, "%q %#v", reject.File, reject.Row))
}
