// Package diag describes problems in a user's config or data: where each one
// is, and how to mend it. Spans are byte offsets; lines and columns are worked
// out only for printing.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/internal/base/mem"
)

// File is a text that problems point into.
type File struct {
	Name string
	Text string
	// LinesBefore is set if Text is an excerpt that starts further down.
	LinesBefore int64
}

// NotUTF8 returns the problem of a config that is in another encoding, or nil.
func (f *File) NotUTF8() *Problem {
	if i := mem.IndexInvalidUTF8(f.Text); i >= 0 {
		return Errorf(Span{f, i, i + 1}, "the config is not valid UTF-8").WithHint("save it as UTF-8")
	}
	return nil
}

// Span is a range of a File. The zero Span is nowhere.
type Span struct {
	File       *File
	Start, End int
}

// Text returns what the span covers.
func (s Span) Text() string { return s.File.Text[s.Start:s.End] }

// Position returns the line and the column in characters, both from 1.
func (s Span) Position() (line int64, column int) {
	before := s.File.Text[:s.Start]
	return s.File.LinesBefore + int64(strings.Count(before, "\n")) + 1,
		utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

// Locate returns the empty span at a line of s, from 1, and a byte offset in that line.
// A position beyond the line or s is moved to its end.
func (s Span) Locate(line, column int) Span {
	rest := s.Text()
	for range line - 1 {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	lineText, _, _ := strings.Cut(rest, "\n")
	offset := s.End - len(rest) + min(column, len(lineText))
	return Span{s.File, offset, offset}
}

// String is file:line:column.
func (s Span) String() string {
	line, column := s.Position()
	return fmt.Sprintf("%s:%d:%d", s.File.Name, line, column)
}

// Problem is one finding. It prints with its place, an excerpt and the hint.
type Problem struct {
	Span    Span
	Warning bool
	Message string
	Hint    string
}

// Errorf makes a problem that is an error.
func Errorf(span Span, format string, args ...any) *Problem {
	return &Problem{Span: span, Message: fmt.Sprintf(format, args...)}
}

// Warnf makes a problem that does not stop a run.
func Warnf(span Span, format string, args ...any) *Problem {
	return &Problem{Span: span, Warning: true, Message: fmt.Sprintf(format, args...)}
}

// WithHint says how to mend the problem.
func (p *Problem) WithHint(format string, args ...any) *Problem {
	p.Hint = fmt.Sprintf(format, args...)
	return p
}

// Suggest adds a "did you mean" hint, if one of the known names is close.
func (p *Problem) Suggest(name string, known []string) *Problem {
	if near, ok := Closest(name, known); ok {
		p.Hint = fmt.Sprintf("did you mean %q?", near)
	}
	return p
}

func (p *Problem) Error() string {
	var out strings.Builder
	if p.Span.File != nil {
		out.WriteString(p.Span.String() + ": ")
	}
	if p.Warning {
		out.WriteString("warning: ")
	} else {
		out.WriteString("error: ")
	}
	out.WriteString(Redact(p.Message))
	if p.Span.File != nil {
		out.WriteString(p.Span.excerpt())
	}
	if p.Hint != "" {
		out.WriteString("\n   hint: " + p.Hint)
	}
	return out.String()
}

// excerpt shows the span's first line, cut to a window, above carets.
func (s Span) excerpt() string {
	const window = 100
	start := strings.LastIndexByte(s.File.Text[:s.Start], '\n') + 1
	text, _, _ := strings.Cut(s.File.Text[start:], "\n")
	text = Redact(strings.TrimSuffix(text, "\r"))
	from, to := min(s.Start-start, len(text)), min(s.End-start, len(text))
	before, marked, after := visible(text[:from]), visible(text[from:to]), visible(text[to:])
	if len(before) > window {
		before = append([]rune("..."), before[len(before)-window/2:]...)
	}
	rest := append(slices.Clip(marked), after...)
	if len(rest) > window {
		rest = append(rest[:window], []rune("...")...)
	}
	line, _ := s.Position()
	number := strconv.FormatInt(line, 10)
	return fmt.Sprintf("\n %s | %s%s\n %*s | %*s%s", number, string(before), string(rest),
		len(number), "", len(before), "", strings.Repeat("^", max(min(len(marked), window), 1)))
}

// visible keeps a file's control characters away from the terminal.
func visible(s string) []rune {
	runes := []rune(s)
	for i, r := range runes {
		if r == '\t' {
			runes[i] = ' '
		} else if unicode.IsControl(r) {
			runes[i] = utf8.RuneError
		}
	}
	return runes
}

// List collects problems, so that one run reports them all.
type List []*Problem

// Add appends p, unless the list already says the same of the same place.
func (l *List) Add(p *Problem) {
	const recent = 1000 // so that time grows in step with a long list
	if !slices.ContainsFunc((*l)[max(len(*l)-recent, 0):], func(q *Problem) bool { return *p == *q }) {
		*l = append(*l, p)
	}
}

// Err returns the list in file order, or nil if it holds only warnings.
func (l List) Err() error {
	if !slices.ContainsFunc(l, func(p *Problem) bool { return !p.Warning }) {
		return nil
	}
	name := func(p *Problem) string { return cmp.Or(p.Span.File, &File{}).Name }
	slices.SortStableFunc(l, func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(name(a), name(b)), cmp.Compare(a.Span.Start, b.Span.Start))
	})
	return l
}

func (l List) Error() string {
	const most = 1000 // finding a problem's line takes a pass over its file
	var texts []string
	for _, p := range l[:min(len(l), most)] {
		texts = append(texts, p.Error())
	}
	if len(l) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(l)-most))
	}
	return strings.Join(texts, "\n")
}
