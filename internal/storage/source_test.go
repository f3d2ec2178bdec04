package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func readAll(ctx context.Context, name string, o Options) (string, error) {
	s, err := Open(ctx, name, o)
	if err != nil {
		return "", err
	}
	defer s.Close()
	data, err := io.ReadAll(s)
	return string(data), err
}

func TestDecompression(t *testing.T) {
	text := strings.Repeat("a,b\n", 1000)
	var gz, zst bytes.Buffer
	zw, _ := zstd.NewWriter(&zst)
	for _, w := range []io.WriteCloser{gzip.NewWriter(&gz), zw} {
		io.WriteString(w, text)
		w.Close()
	}
	for name, compressed := range map[string][]byte{"a.csv.GZ": gz.Bytes(), "https://example.com/a.csv.zst?v=1": zst.Bytes()} {
		if got, err := readAll(t.Context(), Stdin, Options{Stdin: bytes.NewReader(compressed)}); got != text || err != nil {
			t.Errorf("%s on stdin: %d bytes, %v", name, len(got), err)
		}
		r, err := Decompress(name, bytes.NewReader(compressed[:len(compressed)-5]))
		if err == nil {
			_, err = io.ReadAll(r)
		}
		if err == nil || !strings.Contains(err.Error(), "cut short") || TrimCompressionExt(name) != "a.csv" {
			t.Errorf("%s (%s) cut short: %v", name, TrimCompressionExt(name), err)
		}
	}
}

func TestThrottle(t *testing.T) {
	began := time.Now()
	got, err := readAll(t.Context(), Stdin, Options{BytesPerSecond: 1000, Stdin: strings.NewReader(strings.Repeat("x", 300))})
	if took := time.Since(began); len(got) != 300 || err != nil || took < 200*time.Millisecond {
		t.Errorf("%d bytes in %v, %v", len(got), took, err)
	}
}

func TestSilentStdinEndsWithContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	silent, w := io.Pipe()
	defer w.Close()
	if _, err := readAll(ctx, Stdin, Options{Stdin: silent}); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestExpand(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"b.csv", "a.csv", "c[1].txt"} {
		os.WriteFile(name, nil, 0o600)
	}
	got, err := Expand([]string{"./b.csv", "*.csv", "c[1].txt", "-"})
	if want := []string{"./b.csv", "a.csv", "c[1].txt", "-"}; !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Expand([]string{"*.tsv"}); err == nil || err.Error() != "*.tsv matches nothing" {
		t.Error(err)
	}
}

func TestSpool(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s, err := Spool(strings.NewReader("rows"))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if got, _ := io.ReadAll(s.Reader()); string(got) != "rows" {
			t.Errorf("got %q", got)
		}
	}
	s.Close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
