package csv

import (
	"math/bits"
	"strings"

	"golang.org/x/sys/cpu"

	"datastash/internal/base/mem"
)

// Cell is one value of a record.
type Cell struct {
	Text string
	// Start is the cell's offset in the record.
	Start  int32
	Quoted bool
}

// Null reports whether nothing at all was written, not even quotes.
func (c Cell) Null() bool { return c.Text == "" && !c.Quoted }

// Texts returns the text of each cell, which points where the cell's does.
func Texts(cells []Cell) []string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell.Text
	}
	return texts
}

// CloneTexts is Texts for a result that outlives the record.
func CloneTexts(cells []Cell) []string {
	texts := Texts(cells)
	for i, text := range texts {
		texts[i] = strings.Clone(text)
	}
	return texts
}

// TrimLeadingSpaces removes the spaces between each separator and a bare cell.
func TrimLeadingSpaces(cells []Cell) {
	for i := 1; i < len(cells); i++ {
		if !cells[i].Quoted {
			cells[i].Text = strings.TrimLeft(cells[i].Text, " ")
		}
	}
}

// Splitter splits records. It is not safe for concurrent use.
type Splitter struct {
	Dialect
	// Strict refuses quotes and line breaks in bare cells, as Logstash does.
	Strict bool

	cells []Cell
	marks []int32
	tidy  bool
	text  mem.Arena
	_     cpu.CacheLinePad // each worker has a splitter, and writes to it for every record
}

// Reset ends the life of the texts that Split had to unescape. All others
// point into their record.
func (s *Splitter) Reset() { s.text.Reset() }

// SetBuffer makes Split put its cells at the start of buffer, if they fit.
func (s *Splitter) SetBuffer(buffer []Cell) { s.cells = buffer }

// Split returns the cells of a record without its line end; the slice is good
// until the next call. With an error, which is a *SyntaxError, it returns the
// cells before the fault.
func (s *Splitter) Split(record string) ([]Cell, error) {
	marks, doubled := s.Mark(record)
	if s.tidy = marks != nil; !s.tidy {
		if !s.simple(record) {
			return s.splitAny(record)
		}
		return s.splitSimple(record)
	}
	n := marks.Len()
	if cap(s.cells) < n {
		s.cells = make([]Cell, max(2*n, 16))
	}
	cells, start := s.cells[:n], 0
	for i, mark := range marks[1:] {
		end, quotes, cell := int(mark>>1), int(mark&1), &cells[i]
		cell.Text, cell.Start, cell.Quoted = record[start+quotes:end-quotes], int32(start), quotes != 0
		start = end + 1
	}
	for i := 0; doubled && i < n; i++ {
		if cell := &cells[i]; cell.Quoted {
			cell.Text = s.Undouble(cell.Text)
		}
	}
	return cells, nil
}

// simple reports whether one byte each, the separator and the quote, is all that matters in record.
func (s *Splitter) simple(record string) bool {
	return len(s.Separator) == 1 && len(s.Quote) == 1 && s.hasPlainCells() && (!s.Strict || indexBreak(record) < 0)
}

// Tidy reports whether it is sure that no bare cell of the last record holds a quote.
func (s *Splitter) Tidy() bool { return s.tidy }

// splitSimple is Split for a separator and a quote of one byte each.
func (s *Splitter) splitSimple(record string) ([]Cell, error) {
	separator, quote := s.Separator[0], s.Quote[0]
	if len(record) >= MaxColumns || s.Strict && strings.IndexByte(record, quote) >= 0 {
		return s.splitAny(record)
	}
	if s.cells == nil {
		s.cells = make([]Cell, 0, 16) // whole cache lines
	}
	cells := s.cells[:0]
	// mask has a bit for each separator not yet passed in the 64 bytes from base.
	base, mask := 0, mem.Match(record, separator, separator)
	for start := 0; ; {
		if start < len(record) && record[start] == quote {
			end := start + 1 + strings.IndexByte(record[start+1:], quote)
			text := record[start+1 : max(end, start+1)]
			if end > start && end+1 < len(record) && record[end+1] == quote {
				if end, _ = s.closing(record, start+1); end > start {
					text = s.unescape(record[start+1:end], true)
				}
			}
			if end <= start || end+1 < len(record) && record[end+1] != separator {
				return s.splitAny(record)
			}
			cells = append(cells, Cell{text, int32(start), true})
			if start = end + 2; start > len(record) {
				s.cells = cells
				return cells, nil
			}
			if start-base < 64 {
				mask &^= 1<<(start-base) - 1
			} else {
				base, mask = start, mem.Match(record[start:], separator, separator)
			}
			continue
		}
		for mask == 0 {
			if base += 64; base >= len(record) {
				s.cells = append(cells, Cell{Text: record[start:], Start: int32(start)})
				return s.cells, nil
			}
			mask = mem.Match(record[base:], separator, separator)
		}
		end := base + bits.TrailingZeros64(mask)
		mask &= mask - 1
		cells = append(cells, Cell{Text: record[start:end], Start: int32(start)})
		start = end + 1
	}
}

// splitAny is Split for any dialect, and names the faults.
func (s *Splitter) splitAny(record string) ([]Cell, error) {
	switch {
	case s.Style == Ruled && !s.Bordered && strings.Contains(record, "\n"):
		return s.splitContinued(record)
	case s.Style == Ruled:
		return s.splitRuled(record)
	case s.Style == Fixed:
		return s.splitFixed(record), nil
	case s.Gutters != "":
		return s.splitAligned(record)
	case s.Style == Aligned:
		record = strings.TrimRight(record, " ")
	}
	cells, err := s.splitCells(record)
	if err != nil && s.StrayQuotes && !s.Strict {
		return s.splitUnquoted(record, err)
	}
	return cells, err
}

// splitCells splits at separators outside quotes.
func (s *Splitter) splitCells(record string) ([]Cell, error) {
	s.cells = s.cells[:0]
	for start := 0; ; {
		if s.Style == Aligned {
			start = len(record) - len(strings.TrimLeft(record[start:], " "))
		}
		if len(s.cells) == MaxColumns {
			return s.fail(TooManyColumns, start)
		}
		cell, end := Cell{Start: int32(start)}, 0
		if begin := s.opening(record, start); begin >= 0 {
			closing, plain := s.closing(record, begin)
			if closing < 0 {
				return s.fail(UnclosedQuote, begin-len(s.Quote))
			}
			end = s.skipPadding(record, closing+len(s.Quote))
			if end < len(record) && !strings.HasPrefix(record[end:], s.Separator) {
				return s.fail(TextAfterQuote, closing)
			}
			if cell.Text, cell.Quoted = record[begin:closing], true; !plain {
				cell.Text = s.unescape(cell.Text, true)
			}
			if s.Formulas {
				cell.Text, _ = UnwrapFormula(cell.Text)
			}
		} else {
			end = s.bareEnd(record, start)
			cell.Text = record[start:end]
			if s.Strict {
				if i := strings.Index(cell.Text, s.Quote); i >= 0 && s.Quote != "" {
					return s.fail(QuoteInBareCell, start+i)
				}
				if i := indexBreak(cell.Text); i >= 0 {
					return s.fail(BreakInBareCell, start+i)
				}
			}
			if s.Style == Dump {
				cell = s.decodeDumpCell(cell.Text, start)
			} else if s.Escape != "" && strings.Contains(cell.Text, s.Escape) {
				cell.Text = s.unescape(cell.Text, false)
			}
		}
		if s.cells = append(s.cells, cell); end == len(record) {
			return s.cells, nil
		}
		start = end + len(s.Separator)
	}
}

// indexBreak is strings.IndexAny for CR and LF, which is slow on short cells.
func indexBreak(text string) int {
	for i := 0; i < len(text); i += 64 {
		if mask := mem.Match(text[i:], '\r', '\n'); mask != 0 {
			return i + bits.TrailingZeros64(mask)
		}
	}
	return -1
}

func (s *Splitter) fail(fault Fault, offset int) ([]Cell, error) {
	return s.cells, &SyntaxError{fault, len(s.cells), offset}
}

func (s *Splitter) unescape(text string, quoted bool) string {
	out := s.text.Buffer(len(text))
	if s.Escape == "" {
		for {
			i := strings.Index(text, s.Quote)
			if i < 0 {
				return s.text.Keep(append(out, text...))
			}
			out, text = append(out, text[:i+len(s.Quote)]...), text[i+2*len(s.Quote):]
		}
	}
	for text != "" {
		if s.Style == Dump && len(text) > 1 && text[0] == '\\' {
			if index := strings.IndexByte(dumpEscapeLetters, text[1]); index >= 0 {
				out, text = append(out, dumpEscapeValues[index]), text[2:]
				continue
			}
		}
		if rest, ok := strings.CutPrefix(text, s.Escape); ok && s.special(rest) {
			text = rest
		} else if quoted && strings.HasPrefix(text, s.Quote) {
			text = text[len(s.Quote):]
		}
		out, text = append(out, text[0]), text[1:]
	}
	return s.text.Keep(out)
}

func (d *Dialect) special(text string) bool {
	return strings.HasPrefix(text, d.Escape) || strings.HasPrefix(text, d.Separator) || d.Quote != "" && strings.HasPrefix(text, d.Quote)
}
