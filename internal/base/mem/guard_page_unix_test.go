//go:build unix

package mem_test

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"datastash/internal/base/mem"
	"datastash/internal/format/csv"
)

// mapGuardedPage returns a page between two pages that fault on any access.
func mapGuardedPage(t *testing.T) []byte {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Munmap(pages) })
	page := pages[size : 2*size : 2*size]
	if err := unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return page
}

// forEachPlacement calls check with copies of each prefix of text, at the start
// of a guarded page and at 0 to 130 bytes from its end. A fault fails the test.
func forEachPlacement(t *testing.T, text string, check func(s string)) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	page := mapGuardedPage(t)
	for length := range len(text) + 1 {
		offsets := []int{0}
		for gap := range 131 {
			offsets = append(offsets, len(page)-gap-length)
		}
		for _, offset := range offsets {
			copy(page[offset:], text[:length])
			check(mem.String(page[offset : offset+length]))
		}
	}
}

func TestScansStayWithinMappedPages(t *testing.T) {
	output := mapGuardedPage(t)
	forEachPlacement(t, strings.Repeat("aB,", 50), func(s string) {
		dst := output[len(output)-len(s)-mem.Slack:]
		var expectedMask uint64
		for i := 2; i < min(len(s), 64); i += 3 {
			expectedMask |= 1 << i
		}
		if mask := mem.Match(s, ',', ';'); mask != expectedMask {
			t.Fatalf("Match(%q) = %b, expected %b", s, mask, expectedMask)
		}
		if count := mem.CopyPlain(dst, s); string(dst[:count]) != s {
			t.Fatalf("CopyPlain(%q) copied %q", s, dst[:count])
		}
		if !mem.Lower(dst, s) || string(dst[:len(s)]) != strings.ToLower(s) {
			t.Fatalf("Lower(%q) wrote %q", s, dst[:len(s)])
		}
		if !mem.ValidUTF8(s) {
			t.Fatalf("ValidUTF8(%q) = false", s)
		}
	})
}

// The assembly of package csv relies on CanOverread too.
func TestCSVScansStayWithinMappedPages(t *testing.T) {
	const record = `"a,b",cd,`
	splitter := csv.Splitter{Dialect: csv.Standard}
	forEachPlacement(t, strings.Repeat(record, 16), func(s string) {
		cells, err := splitter.Split(s)
		if len(s)%len(record) == 0 && (err != nil || len(cells) != 2*len(s)/len(record)+1) {
			t.Fatalf("Split(%q) returned %d cells and error %v", s, len(cells), err)
		}
	})
	cutter := csv.Cutter{Dialect: csv.Standard}
	forEachPlacement(t, strings.Repeat(record+"\n", 16), func(s string) {
		if ends := cutter.Cut(nil, s, false); len(ends) != strings.Count(s, "\n") {
			t.Fatalf("Cut(%q) = %v", s, ends)
		}
	})
}
