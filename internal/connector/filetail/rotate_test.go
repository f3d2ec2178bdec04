package filetail

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"datastash/internal/storage/state"
	"datastash/plugin"
)

// lineSink delivers lines and saves their positions synchronously.
type lineSink struct {
	plugin.Sink
	lines []string
}

func (s *lineSink) Send(block plugin.Block) error {
	return block.Position.Store.Put(block.Position.Key, block.Position.Value)
}

func (s *lineSink) Stream(config plugin.StreamConfig) (plugin.Stream, error) {
	return &lineStream{sink: s, config: config}, nil
}

type lineStream struct {
	plugin.Stream
	sink    *lineSink
	config  plugin.StreamConfig
	mark    plugin.Mark
	pending []byte
}

func (s *lineStream) ReadFrom(r io.Reader) (int64, error) {
	data, err := io.ReadAll(r)
	s.pending = append(s.pending, data...)
	return int64(len(data)), errors.Join(err, s.deliver(bytes.LastIndexByte(s.pending, '\n')+1))
}

// deliver sends the lines in the first size pending bytes, except those before config.From.
func (s *lineStream) deliver(size int) error {
	for line := range strings.Lines(string(s.pending[:size])) {
		if s.mark.Offset >= s.config.From.Offset {
			s.sink.lines = append(s.sink.lines, strings.TrimSpace(line))
		}
		s.mark.Offset += int64(len(line))
		s.mark.Line++
	}
	s.pending = s.pending[size:]
	return s.config.Store.Put(s.config.Key, s.config.Position(s.mark))
}

func (s *lineStream) Close(func(plugin.Outcome)) error { return s.deliver(len(s.pending)) }
func (s *lineStream) Mark() plugin.Mark                { return s.mark }
func (s *lineStream) Held() int                        { return len(s.pending) }
func (s *lineStream) Abandon()                         { s.pending = nil }

// fixture polls a Follower of app.log, without file system notifications.
type fixture struct {
	*testing.T
	directory string
	store     *state.Store
	sink      lineSink
	follower  *Follower
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) getPath(name string) string { return filepath.Join(f.directory, name) }

// write sets the modification time from the fake clock. flag is os.O_APPEND or os.O_TRUNC.
func (f *fixture) write(name string, flag int, text string) {
	time.Sleep(time.Millisecond)
	file, err := os.OpenFile(f.getPath(name), os.O_WRONLY|os.O_CREATE|flag, 0o600)
	f.check(err)
	_, err = file.WriteString(text)
	f.check(errors.Join(err, file.Close(), os.Chtimes(file.Name(), time.Now(), time.Now())))
}

func (f *fixture) rename(from, to string) { f.check(os.Rename(f.getPath(from), f.getPath(to))) }

func (f *fixture) start() {
	var err error
	f.follower, err = Open(Config{
		Globs:   Globs{Patterns: []string{f.getPath("app.log")}},
		MaxOpen: 8, CloseOlder: time.Hour, ForgetAfter: time.Hour,
		Codec:  new(plugin.Codec),
		Fields: func(string) []plugin.SourceField { return nil },
		Log:    slog.New(slog.DiscardHandler),
	}, f.store)
	f.check(err)
	f.follower.ctx = f.Context()
	f.follower.sink = &f.sink
}

func (f *fixture) kill() {
	for _, file := range f.follower.files {
		f.follower.close(file)
	}
}

// expectLines polls for duration, and compares the lines that were delivered meanwhile.
func (f *fixture) expectLines(duration time.Duration, expected string) {
	f.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(idleTimeout / 4) {
		paths, unmatched, err := f.follower.Globs.Expand()
		f.check(err)
		f.follower.statAllPaths(paths, unmatched)
		f.check(f.follower.closeIdleFiles())
		for more := true; more; {
			more, err = f.follower.pollActiveFiles()
			f.check(err)
		}
	}
	if actual := strings.Join(f.sink.lines, " "); actual != expected {
		f.Fatalf("delivered %q, expected %q", actual, expected)
	}
	f.sink.lines = nil
}

func TestRotation(t *testing.T) {
	const untilIdle = 3 * idleTimeout
	for name, run := range map[string]func(*fixture){
		"rename delivers the old file first": func(f *fixture) {
			f.write("app.log", os.O_APPEND, "c\n")
			f.rename("app.log", "app.log.1")
			f.write("app.log", os.O_APPEND, "d\n")
			f.expectLines(untilIdle, "c d")
		},
		"renamed file is followed for the grace period": func(f *fixture) {
			f.rename("app.log", "app.log.1")
			f.write("app.log", os.O_APPEND, "c\n")
			f.expectLines(rotationGracePeriod/2, "c")
			f.write("app.log.1", os.O_APPEND, "late\n")
			f.expectLines(rotationGracePeriod+untilIdle, "late")
			if f.follower.openCount != 1 {
				f.Errorf("%d files are open after the grace period, expected 1", f.follower.openCount)
			}
		},
		"copytruncate reads the rest from the copy": func(f *fixture) {
			f.write("app.log.1", os.O_TRUNC, "a\nb\nc\n")
			f.write("app.log", os.O_TRUNC, "d\n")
			f.expectLines(untilIdle, "c d")
		},
		"rewritten file starts at offset 0": func(f *fixture) {
			f.write("app.log", os.O_TRUNC, "x\ny\nz\n")
			f.expectLines(untilIdle, "x y z")
		},
		"editor's save repeats nothing": func(f *fixture) {
			f.write("saved", os.O_TRUNC, "a\nb\nc\n")
			f.rename("saved", "app.log")
			f.expectLines(untilIdle, "c")
		},
		"unterminated line waits for rotation and the idle timeout": func(f *fixture) {
			f.write("app.log", os.O_APPEND, "partial")
			f.expectLines(untilIdle, "")
			f.write("app.log", os.O_APPEND, "-line")
			f.rename("app.log", "app.log.1")
			f.expectLines(idleTimeout/2, "")
			f.expectLines(untilIdle, "partial-line")
		},
		"restart resumes in a compressed generation": func(f *fixture) {
			f.kill()
			var compressed strings.Builder
			writer := gzip.NewWriter(&compressed)
			_, err := io.WriteString(writer, "a\nb\nc\n")
			f.check(errors.Join(err, writer.Close()))
			f.write("app.log.1.gz", os.O_TRUNC, compressed.String())
			f.write("new", os.O_TRUNC, "d\n")
			f.rename("new", "app.log")
			time.Sleep(untilIdle)
			f.start()
			f.expectLines(untilIdle, "c d")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fixture{T: t, directory: t.TempDir()}
				var err error
				f.store, err = state.Open(filepath.Join(t.TempDir(), "positions"))
				f.check(err)
				defer f.store.Close()
				f.write("app.log", os.O_APPEND, "a\nb\n")
				f.start()
				defer f.kill()
				f.expectLines(untilIdle, "a b")
				run(f)
			})
		})
	}
}
