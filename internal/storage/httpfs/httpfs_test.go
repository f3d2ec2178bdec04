package httpfs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/storage"
)

func init() {
	storage.Register("http", FS{Client: http.DefaultClient, StallTimeout: 500 * time.Millisecond})
}

func readAll(ctx context.Context, name string, o storage.Options) (string, error) {
	s, err := storage.Open(ctx, name, o)
	if err != nil {
		return "", err
	}
	defer s.Close()
	data, err := io.ReadAll(s)
	return string(data), err
}

// breaking fails a reply after some bytes, by hanging up or by going silent.
type breaking struct {
	http.ResponseWriter
	left  int
	stall <-chan struct{}
}

func (w *breaking) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; n == len(p) {
		return n, err
	}
	w.ResponseWriter.(http.Flusher).Flush()
	if w.stall != nil {
		<-w.stall
	}
	panic(http.ErrAbortHandler)
}

func TestBrokenDownloads(t *testing.T) {
	text := strings.Repeat("0123456789abcdef", 20000)
	for name, c := range map[string]struct{ etag, modified, noRanges, stall, change bool }{
		"etag":                 {etag: true},
		"date":                 {modified: true},
		"no validator":         {},
		"no ranges":            {etag: true, noRanges: true},
		"stall":                {etag: true, stall: true},
		"changed etag":         {etag: true, change: true},
		"changed date":         {modified: true, change: true},
		"changed no validator": {change: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				n := requests.Add(1)
				body, etag, modified := text, `"1"`, time.Unix(1e9, 0)
				if c.change && n > 1 {
					body, etag, modified = strings.ToUpper(text), `"2"`, time.Unix(2e9, 0)
				}
				if c.etag {
					w.Header().Set("ETag", etag)
				}
				if !c.modified {
					modified = time.Time{}
				}
				if c.noRanges {
					r.Header.Del("Range")
				}
				if n <= 2 {
					b := &breaking{ResponseWriter: w, left: 70001}
					if c.stall {
						b.stall = r.Context().Done()
					}
					w = b
				}
				http.ServeContent(w, r, "", modified, strings.NewReader(body))
			}))
			defer server.Close()
			got, err := readAll(t.Context(), server.URL, storage.Options{})
			if c.change && !errors.Is(err, storage.ErrChanged) || !c.change && (err != nil || got != text) {
				t.Errorf("got %d bytes, %v", len(got), err)
			}
		})
	}
}

func TestRanges(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "digits")
	os.WriteFile(path, []byte("0123456789"), 0o600)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	for _, name := range []string{path, storage.Stdin, server.URL + "/digits"} {
		for expected, o := range map[string]storage.Options{"234": {Offset: 2, Length: 3}, "89": {Offset: 8, Length: 5}, "789": {Offset: 7}, "": {Offset: 10}} {
			o.Stdin = strings.NewReader("0123456789")
			if got, err := readAll(t.Context(), name, o); got != expected || err != nil {
				t.Errorf("%s: got %q, %v, expected %q", name, got, err, expected)
			}
		}
		if _, err := readAll(t.Context(), name, storage.Options{Version: "old", Stdin: strings.NewReader("")}); !errors.Is(err, storage.ErrChanged) {
			t.Errorf("%s with another version: %v", name, err)
		}
	}
}

func TestErrorsHideSecrets(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	for _, name := range []string{"http://me:hunter2@" + host + "/a.csv?sig=hunter2", "http://me:hunter2@" + host + "/%zz", "ftp://me:hunter2@" + host} {
		if _, err := readAll(t.Context(), name, storage.Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestIsRangeNeedsPartialContent(t *testing.T) {
	for _, supportsRanges := range []bool{true, false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !supportsRanges {
				r.Header.Del("Range")
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123"))
		}))
		defer server.Close()
		source, err := storage.Open(t.Context(), server.URL, storage.Options{Offset: 1, Length: 1})
		if err != nil {
			t.Fatal(err)
		}
		source.Close()
		if source.IsRange != supportsRanges {
			t.Errorf("IsRange is %v, expected %v", source.IsRange, supportsRanges)
		}
	}
}

func TestSilentServerGetsTwoRequests(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		<-r.Context().Done()
	}))
	_, err := readAll(t.Context(), server.URL, storage.Options{IsContinuation: true})
	server.Close()
	if err == nil || !strings.Contains(err.Error(), "sent nothing") || requestCount.Load() > maxTimeouts {
		t.Errorf("%d requests, and the error %v", requestCount.Load(), err)
	}
}
