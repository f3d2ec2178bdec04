package repair

import (
	"fmt"
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

// A step rates one cell or splits bytesPerStep bytes. A record's search may take
// stepsPerByte for each of its bytes and baseSteps more; running out counts as ambiguity.
const (
	baseSteps    = 4000
	stepsPerByte = 64
	bytesPerStep = 16
)

func (s *search) isExhausted() bool { return s.steps > baseSteps+stepsPerByte*len(s.record) }

// split returns nil if the record cannot be split. The cells are valid until the next call.
func (s *search) split(d csv.Dialect, record string) []csv.Cell {
	s.steps += len(record) / bytesPerStep
	s.splitter.Dialect = d
	cells, err := s.splitter.Split(record)
	if err != nil {
		return nil
	}
	return cells
}

// cellAt numbers, from 1, the cell that holds an offset.
func cellAt(cells []csv.Cell, offset int) (n int) {
	for n < len(cells) && int(cells[n].Start) <= offset {
		n++
	}
	return n
}

// extraDelimiter undoes a delimiter typed twice, or one left unquoted in a value.
func (s *search) extraDelimiter() {
	cells := s.split(s.dialect, s.record)
	extra := len(cells) - s.width
	if extra <= 0 {
		return
	}
	for i := 0; i+extra <= len(cells) && !s.isExhausted(); i++ {
		if !slices.ContainsFunc(cells[i:i+extra], func(c csv.Cell) bool { return c.Quoted || strings.TrimSpace(c.Text) != "" }) {
			s.addCandidate(slices.Delete(csv.Texts(cells), i, i+extra), fmt.Sprintf("removed the empty cell %d", i+1))
		}
	}
	s.regroup(nil, cells, s.dialect.Separator, "joined cells whose delimiter belongs to the value")
}

// regroup tries each way to join neighbouring bare cells down to the width.
func (s *search) regroup(done []string, rest []csv.Cell, delimiter, how string) {
	left := s.width - len(done)
	if left == 0 || len(rest) < left {
		if len(rest) == 0 {
			s.addCandidate(done, how)
		}
		return
	}
	text := rest[0].Text
	for n := 1; !s.isExhausted(); n++ {
		s.steps += 1 + len(text)/bytesPerStep
		if _, plausible := s.cost(len(done), text); plausible {
			s.regroup(append(done, text), rest[n:], delimiter, how)
		}
		if n > len(rest)-left || rest[n-1].Quoted || rest[n].Quoted || text == "" || rest[n].Text == "" {
			return
		}
		text += delimiter + rest[n].Text
	}
}

// missingDelimiter tries a delimiter before each character.
func (s *search) missingDelimiter() {
	isOneShort, quote := len(s.split(s.dialect, s.record)) == s.width-1, s.dialect.Quote
	for i := range s.record + " " {
		// Elsewhere than beside a quote, a delimiter only adds one cell.
		isAtQuote := quote != "" && (strings.HasPrefix(s.record[i:], quote) || strings.HasSuffix(s.record[:i], quote))
		if !isOneShort && !isAtQuote || s.isExhausted() {
			continue
		}
		if cells := s.split(s.dialect, s.record[:i]+s.dialect.Separator+s.record[i:]); len(cells) == s.width {
			s.addCandidate(csv.Texts(cells), fmt.Sprintf("put a delimiter after cell %d", cellAt(cells, i)))
		}
	}
}

// strayQuote takes each quote in turn for a character of its value.
func (s *search) strayQuote() {
	const stand = "\uffff" // not a character, so no text holds it
	quote := s.dialect.Quote
	for i := range s.record {
		if quote == "" || !strings.HasPrefix(s.record[i:], quote) || s.isExhausted() {
			continue
		}
		cells := s.split(s.dialect, s.record[:i]+stand+s.record[i+len(quote):])
		all := csv.Texts(cells)
		for c := range all {
			all[c] = strings.Replace(all[c], stand, quote, 1)
		}
		s.addCandidate(all, fmt.Sprintf("kept the stray quote in cell %d as text", cellAt(cells, i)))
	}
}

// unclosedQuote closes a quote that is plainly needed, as its value holds a delimiter.
func (s *search) unclosedQuote() {
	if s.split(s.dialect, s.record) != nil {
		return
	}
	for i := range s.record + " " {
		if i < len(s.record) && !strings.HasPrefix(s.record[i:], s.dialect.Separator) || s.isExhausted() {
			continue
		}
		cells := s.split(s.dialect, s.record[:i]+s.dialect.Quote+s.record[i:])
		if n := cellAt(cells, i); n > 0 && cells[n-1].Quoted && strings.Contains(cells[n-1].Text, s.dialect.Separator) {
			s.addCandidate(csv.Texts(cells), fmt.Sprintf("closed the quote of cell %d", n))
		}
	}
}

// unescapedQuotes reads as a writer meant it that quotes a value without
// doubling the quotes within: any quote before a delimiter may be the closing one.
func (s *search) unescapedQuotes(done []string, rest string) {
	quote, delimiter := s.dialect.Quote, s.dialect.Separator
	if s.steps++; quote == "" || len(done) == s.width || s.isExhausted() {
		return
	}
	next := func(text, after string) {
		if _, plausible := s.cost(len(done), text); !plausible {
			return
		}
		if after == "" {
			s.addCandidate(append(done, text), "kept the quotes inside a quoted cell as text")
		} else if after, ok := strings.CutPrefix(after, delimiter); ok {
			s.unescapedQuotes(append(done, text), after)
		}
	}
	inner, quoted := strings.CutPrefix(rest, quote)
	if !quoted {
		text, _, _ := strings.Cut(rest, delimiter)
		if !strings.Contains(text, quote) {
			next(text, rest[len(text):])
		}
		return
	}
	for i := range inner {
		if strings.HasPrefix(inner[i:], quote) && !strings.Contains(inner[:i], delimiter+quote) {
			next(inner[:i], inner[i+len(quote):])
		}
	}
}

// otherDelimiter reads a row that was written with another delimiter.
func (s *search) otherDelimiter() {
	for _, delimiter := range []string{",", ";", "\t", "|", " "} {
		if d := s.dialect; delimiter != d.Separator && s.width > 1 {
			d.Separator, d.Padded = delimiter, false
			s.regroup(nil, s.split(d, s.record), delimiter, fmt.Sprintf("read the row with the delimiter %q", delimiter))
		}
	}
}
