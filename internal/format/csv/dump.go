package csv

import "strings"

// dumpNull is how a text dump writes null.
const dumpNull = `\N`

// The letters that follow a backslash in a text dump, and the bytes that they stand for.
const (
	dumpEscapeLetters = "tnrbfv0Z\n\r"
	dumpEscapeValues  = "\t\n\r\b\f\v\x00\x1a\n\r"
)

// CountDumpEscapes counts the backslash sequences of text that a dump in the
// dialect may hold, apart from \N, and those that it may not.
func (d *Dialect) CountDumpEscapes(text string) (validCount, invalidCount int) {
	for {
		_, rest, _ := strings.Cut(text, `\`)
		switch {
		case rest == "":
			return validCount, invalidCount
		case rest[0] == 'N' && (len(rest) == 1 || rest[1] < ' ' || strings.HasPrefix(rest[1:], d.Separator)):
		case rest[0] == '.' && (len(rest) == 1 || rest[1] < ' '):
		case strings.IndexByte(dumpEscapeLetters+`\"`, rest[0]) >= 0 || strings.HasPrefix(rest, d.Separator):
			validCount++
		default:
			invalidCount++
		}
		text = rest[1:]
	}
}

// decodeDumpCell returns the bare cell that a dump writes as text. Since null
// has its own marker, an empty cell is empty text.
func (s *Splitter) decodeDumpCell(text string, start int) Cell {
	switch {
	case text == dumpNull:
		return Cell{Start: int32(start)}
	case strings.Contains(text, s.Escape):
		text = s.unescape(text, false)
	}
	return Cell{Text: text, Start: int32(start), Quoted: text == ""}
}

// cutDumpRecord is Cutter.record for a dump without quotes, where a backslash escapes a line end.
func (c *Cutter) cutDumpRecord(text, lineEnd string, final bool) int {
	for end := 0; ; {
		length := strings.Index(text[end:], lineEnd)
		switch {
		case length < 0 && final:
			return len(text)
		case length < 0:
			return 0
		}
		isEscaped := c.escaped(text[end : end+length])
		if end += length + len(lineEnd); !isEscaped {
			return end
		}
	}
}
