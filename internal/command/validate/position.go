package validate

import (
	"math"
	"strings"
	"unicode/utf8"
)

// Position is where a problem is. Lines and columns count from 1, and columns
// count characters. Line is 0 if the file could not be opened.
type Position struct {
	Line   int64 `json:"line"`
	Column int   `json:"column"`
	// Length is the number of characters at fault, within the excerpt.
	Length int `json:"length,omitempty"`
	// Excerpt is the line, or a part of a long one that starts at ExcerptColumn.
	Excerpt       string `json:"excerpt,omitempty"`
	ExcerptColumn int    `json:"excerpt_column,omitempty"`
}

// excerptBytes is how much of a long line is kept on each side of a place.
const excerptBytes = 160

// record is a record without its line end, and what it takes to find places in
// it. Asking for places from left to right costs one reading of the record.
type record struct {
	text    string
	line    int64
	lineEnd string

	// The last place found: its offset, and the lines and characters before it.
	at, lineStart, lines, column int
}

func (r *record) set(line int64, text string) {
	r.line, r.text, r.at = line, text, math.MaxInt // so that place starts afresh
}

// locate finds text[start:end]. The result does not point into the record.
func (r *record) locate(start, end int) Position {
	if start < r.at {
		r.at, r.lineStart, r.lines, r.column = 0, 0, 0, 0
	}
	if i := strings.LastIndex(r.text[r.at:start], r.lineEnd); i >= 0 {
		r.lines += strings.Count(r.text[r.at:start], r.lineEnd)
		r.lineStart = r.at + i + len(r.lineEnd)
		r.at, r.column = r.lineStart, 0
	}
	r.column += utf8.RuneCountInString(r.text[r.at:start])
	r.at = start

	from, to := max(r.lineStart, start-excerptBytes), min(len(r.text), start+excerptBytes)
	for from > r.lineStart && from < start && !utf8.RuneStart(r.text[from]) {
		from++
	}
	for to < len(r.text) && to > start && !utf8.RuneStart(r.text[to]) {
		to--
	}
	if i := strings.Index(r.text[start:to], r.lineEnd); i >= 0 {
		to = start + len(strings.TrimSuffix(r.text[start:start+i], "\r"))
	}
	excerpt := strings.Clone(r.text[from:to])
	if !utf8.ValidString(excerpt) {
		excerpt = string([]rune(excerpt))
	}
	return Position{
		Line: r.line + int64(r.lines), Column: r.column + 1,
		Length:  utf8.RuneCountInString(r.text[start:min(end, to)]),
		Excerpt: excerpt, ExcerptColumn: r.column + 1 - utf8.RuneCountInString(r.text[from:start]),
	}
}

// whole is the place of the record's first line.
func (r *record) whole() Position { return r.locate(0, len(r.text)) }
