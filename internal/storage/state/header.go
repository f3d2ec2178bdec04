package state

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// CheckHeader refuses a file that starts with anything but its Header, since rows
// added to it would land under other names. A byte order mark, CRLF and needless
// quotes make no difference. A file that is missing, empty or unreadable passes.
func CheckHeader(file plugin.File) error {
	if file.Header == "" {
		return nil
	}
	if info, err := os.Stat(file.Path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	opened, err := os.Open(file.Path)
	if err != nil {
		return nil
	}
	defer opened.Close()
	expected := readPrefix(strings.NewReader(file.Header), plugin.MaxRecord)
	found := readPrefix(opened, 4*int64(len(expected))+1024) // capacity for quotes around every name
	return compareHeaders(file.Path, found, expected)
}

// JoinHeader gives an append the header of more rows for its file, or refuses
// them if it has another. The file may not be there yet for CheckHeader to see.
func (a *Append) JoinHeader(more plugin.File) error {
	if more.Header == "" || more.Header == a.File.Header || more.Mixed {
		return nil
	}
	if a.File.Header == "" {
		a.File.Header = more.Header
		return nil
	}
	found, expected := readPrefix(strings.NewReader(a.File.Header), plugin.MaxRecord), readPrefix(strings.NewReader(more.Header), plugin.MaxRecord)
	return compareHeaders(more.Path, found, expected)
}

func compareHeaders(path, found, expected string) error {
	if found == "" || strings.HasPrefix(normalizeHeader(found+"\n"), normalizeHeader(expected)) {
		return nil
	}
	return &diag.Problem{
		Message: fmt.Sprintf("cannot add rows to %s: it starts with %.300q, and their header is %.300q", path, getFirstLine(found), getFirstLine(expected)),
		Hint:    "write the file's columns in its order, choose another path, or move the file away",
	}
}

// readPrefix returns up to size bytes of the decompressed text of r, without a BOM.
func readPrefix(r io.ReaderAt, size int64) string {
	var text io.Reader = io.NewSectionReader(r, 0, 1<<62)
	if decompressed, err := storage.Gzip.NewReader(io.NewSectionReader(r, 0, 1<<62)); err == nil {
		text = decompressed
	}
	prefix, _ := io.ReadAll(io.LimitReader(text, size))
	return string(charset.TrimBOM(prefix))
}

var needlessQuotes = regexp.MustCompile(`"([^",;|\t\r\n]*)"`)

func normalizeHeader(text string) string {
	return needlessQuotes.ReplaceAllString(strings.ReplaceAll(text, "\r\n", "\n"), "$1")
}

func getFirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r")
}
