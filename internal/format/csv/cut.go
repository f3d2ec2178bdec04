package csv

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"datastash/internal/base/mem"
)

// Cutter finds the ends of records. A record spans lines only if its quotes
// close cleanly within LookAhead, at Width cells if that is known. Otherwise
// its first line is a record alone, so that one stray quote costs one row.
// The same holds if each of its lines is a whole row without quoting.
//
// It keeps no state, and the result does not depend on how the text is divided
// between calls.
type Cutter struct {
	Dialect
	// LineEnd is empty for LF, which covers CRLF too.
	LineEnd string
	// Width is the table's number of columns, or 0.
	Width int
}

// LineEnd returns CR for the head of a file whose lines end in that alone, and
// otherwise LF. A few LFs may be line breaks within such a file's cells.
func LineEnd(head string) string {
	quoted := false
	for i := range len(head) {
		switch head[i] {
		case '"':
			quoted = !quoted
		case '\n':
			if !quoted {
				return "\n"
			}
		case '\r':
			if rest := strings.TrimLeft(head[i:], "\r"); !quoted && rest != "" && rest[0] != '\n' &&
				strings.Count(head, "\r") > 2*strings.Count(head, "\r\n") && strings.Count(head, "\r") > strings.Count(head, "\n") {
				return "\r"
			} else if !quoted {
				return "\n"
			}
		}
	}
	return "\n"
}

// Cut appends the offset after each complete record of text, which starts at a
// record. If final, no more text follows and all of it is used.
func (c *Cutter) Cut(ends []int32, text string, final bool) []int32 {
	ends, _ = c.CutTidy(ends, text, final)
	return ends
}

// CutTidy is Cut, and also reports whether it is sure that no bare cell holds a quote.
func (c *Cutter) CutTidy(ends []int32, text string, final bool) (_ []int32, tidy bool) {
	tidy = true
	simple := len(c.Separator) == 1 && len(c.Quote) <= 1 && len(c.LineEnd) <= 1 && c.hasPlainCells()
	for start := 0; start < len(text); {
		if simple {
			if ends, start = c.cutLines(ends, text, start, &tidy); start == len(text) {
				break
			}
		}
		n := c.record(text[start:], final)
		if n == 0 {
			break
		}
		start, tidy = start+n, false
		ends = append(ends, int32(start))
	}
	return ends, tidy
}

// cutLines cuts as long as no quote is open at a line's end, and returns the
// start of the record at which it stopped.
func (c *Cutter) cutLines(ends []int32, text string, start int, tidy *bool) ([]int32, int) {
	lineEnd, separator := cmp.Or(c.LineEnd, "\n")[0], c.Separator[0]
	quote := cmp.Or(c.Quote, c.LineEnd, "\n")[0]
	for more := hasVectors; more; {
		const room = 256
		ends = slices.Grow(ends, room)
		// Where nothing is quoted, a byte that UTF-8 lacks stands in for the quote.
		n := markLines(ends[len(ends):cap(ends)], text[start:], start, separator, cmp.Or(c.Quote, "\xff")[0], lineEnd)
		if ends, more = ends[:len(ends)+n], n >= room/2; n > 0 {
			start = int(ends[len(ends)-1])
		}
	}
	open, closed := false, -2
	for base := start; base < len(text); base += 64 {
		for mask := mem.Match(text[base:], lineEnd, quote); mask != 0; mask &= mask - 1 {
			switch i := base + bits.TrailingZeros64(mask); {
			case text[i] == lineEnd && open:
				return ends, start
			case text[i] == lineEnd:
				start = i + 1
				ends = append(ends, int32(start))
			case open:
				open, closed = false, i
			default:
				if open = i == start || text[i-1] == separator || closed == i-1; !open {
					*tidy = false
				}
			}
		}
	}
	return ends, start
}

// record returns the length of text's first record, or 0 if more is needed.
func (c *Cutter) record(text string, final bool) int {
	lineEnd := cmp.Or(c.LineEnd, "\n")
	if c.Style == Dump && c.Quote == "" {
		return c.cutDumpRecord(text, lineEnd, final)
	}
	// line finds the end of the line that holds i, and of its line end.
	line := func(i int) (int, int) {
		if n := strings.Index(text[i:], lineEnd); n >= 0 {
			return i + n, i + n + len(lineEnd)
		}
		return len(text), len(text)
	}
	end, next := line(0)
	if end == next && !final {
		return 0
	}
	first := next
	if c.Style == Ruled && !c.Bordered && lineEnd == "\n" {
		return c.cutRuledRecord(text, first, lineEnd, final)
	}
	if c.Style == Aligned || c.Style == Ruled || c.Style == Fixed {
		return first
	}
	if len(text) > first+LookAhead {
		text, final = text[:first+LookAhead], false
	}
	// undecided is the answer if the text ends too soon to tell.
	undecided := 0
	if final || len(text) == first+LookAhead {
		undecided = first
	}
	for i, cells := 0, 1; cells <= cmp.Or(c.Width, MaxColumns); cells++ {
		if begin := c.opening(text[:end], i); begin < 0 {
			i = c.bareEnd(text[:end], i)
		} else if closing, _ := c.closing(text, begin); closing < 0 {
			return undecided
		} else if i = c.skipPadding(text, closing+len(c.Quote)); i > end {
			end, next = line(i)
		}
		switch rest := text[i:end]; {
		case strings.HasPrefix(rest, c.Separator):
			i += len(c.Separator)
		case end == next && !final:
			return undecided
		case (rest == "" || rest == "\r") && (c.Width == 0 || cells == c.Width):
			if next > first && c.joinsWholeRows(text[:next], cells) {
				return first
			}
			return next
		default:
			return first
		}
	}
	return first
}
