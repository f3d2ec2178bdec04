// Package logging writes to standard error: log lines, with secrets hidden,
// and the progress of long work.
//
// The progress bar shares one lock and one terminal line with the logger, which
// needs less code than adapting a library for several bars, such as mpb.
// BenchmarkProgress in bench/libraries compares the two.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"datastash/internal/base/diag"
)

// stderr keeps a progress bar below the lines that are written.
var stderr = &screen{out: os.Stderr, terminal: term.IsTerminal(int(os.Stderr.Fd()))}

type screen struct {
	mu       sync.Mutex
	out      io.Writer
	terminal bool
	bar      string
}

func (s *screen) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar == "" {
		return s.out.Write(line)
	}
	_, err := fmt.Fprintf(s.out, "\r\x1b[K%s%s", line, s.bar)
	return len(line), err
}

func (s *screen) setBar(bar string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bar != s.bar {
		fmt.Fprint(s.out, "\r\x1b[K", bar)
		s.bar = bar
	}
}

// Levels are the names of --log.level.
var Levels = map[string]slog.Level{
	"fatal": slog.LevelError + 4, "error": slog.LevelError, "warn": slog.LevelWarn,
	"info": slog.LevelInfo, "debug": slog.LevelDebug, "trace": slog.LevelDebug - 4,
}

// Logger logs from level up, as plain lines or as JSON, to standard error and
// to any other writers.
func Logger(level slog.Level, asJSON bool, also ...io.Writer) *slog.Logger {
	out := io.MultiWriter(append([]io.Writer{stderr}, also...)...)
	if !asJSON {
		return slog.New(&plain{out: out, level: level})
	}
	return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			a.Value = slog.StringValue(diag.Redact(a.Value.String()))
		}
		return a
	}}))
}

// plain writes "warning: file:line: message key=value". The attributes "file" and
// "line" form the prefix, and "plugin" is omitted.
type plain struct {
	out   io.Writer
	level slog.Level
	attrs []slog.Attr
}

func (p *plain) Enabled(_ context.Context, level slog.Level) bool { return level >= p.level }

func (p *plain) WithGroup(string) slog.Handler { return p }

func (p *plain) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &plain{p.out, p.level, slices.Concat(p.attrs, attrs)}
}

func (p *plain) Handle(_ context.Context, r slog.Record) error {
	r = r.Clone()
	r.AddAttrs(p.attrs...)
	prefix, suffix := formatAttrs(r)
	line := prefix + r.Message
	switch {
	case strings.Contains(line, "\n") || strings.HasPrefix(line, "error: ") || strings.HasPrefix(line, "warning: "): // a diag.Problem
	case r.Level >= slog.LevelError:
		line = "error: " + line
	case r.Level >= slog.LevelWarn:
		line = "warning: " + line
	}
	_, err := io.WriteString(p.out, strings.Map(printable, diag.Redact(line+suffix))+"\n")
	return err
}

// formatAttrs returns the text that goes before and after the message of r.
func formatAttrs(r slog.Record) (prefix, suffix string) {
	var file, line string
	for a := range r.Attrs {
		switch a.Key {
		case "file":
			file = a.Value.String() + ":"
		case "line":
			line = a.Value.String() + ":"
		case "plugin":
		default:
			suffix += " " + a.String()
		}
	}
	if file == "" && line == "" {
		return "", suffix
	}
	return file + line + " ", suffix
}

// printable keeps a peer's or a file's control characters from the terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}
