package sqlpoll

import (
	"errors"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/format/schema"
)

// ImportLastValue is what an import's query calls LastValue.
const ImportLastValue = "last_value"

// Watermark is the highest value of a column among the rows that were read, as a poll's position has it.
type Watermark struct {
	// Last is the value as the source writes it, and is empty before the first row. IsTime says that it is no number.
	Last   string `json:"last"`
	IsTime bool   `json:"time,omitempty"`
	// Seen has 8 bytes for each row with that value: its hash.
	Seen []byte `json:"seen,omitempty"`
}

// BindQuery returns sql and its arguments, such that it gives the rows with the last value too, and at first all with a value.
func (w *Watermark) BindQuery(dialect schema.Dialect, sql string) (string, []event.Value, error) {
	values := map[string]event.Value{ImportLastValue: position{Last: w.Last, Time: w.IsTime}.getValue()}
	if last, ok := (Zone{}).parse(w.Last); ok && dialect == schema.SQLite && len(w.Last) > len(time.DateOnly) {
		// SQLite compares times as text, which may have another separator or zone than Last.
		values[ImportLastValue] = event.String(last.AddDate(0, 0, -1).Format(time.DateOnly))
	}
	s, err := ParseStatement(dialect, sql, values, nil)
	if err != nil {
		return "", nil, err
	}
	if !s.uses(ImportLastValue) {
		return "", nil, errors.New("with --incremental, the query must compare the column with :last_value, as in WHERE id > :last_value")
	}
	for i := 1; w.Last == "" && i < len(s.tokens); i++ {
		if s.tokens[i].name != ImportLastValue {
			continue
		}
		values[ImportLastValue] = event.Null() // for coalesce(:last_value, …)
		operator := i - 1
		if s.word(operator) == "=" {
			operator--
		}
		if word := s.word(operator); word == ">" || word == ">=" {
			for ; operator < i; operator++ {
				s.tokens[operator].text = ""
			}
			s.tokens[i] = token{space: " ", text: "IS NOT NULL"}
		}
	}
	sql, args := s.render(values, w.Last != "", len(w.Seen)/8)
	return sql, args, nil
}

// Advancer follows the rows that are read from a Watermark on.
type Advancer struct {
	// Next is the watermark after the rows so far.
	Next Watermark
	// low is the first watermark's value, if hasLow is set, and high that of Next.
	low, high mark
	hasLow    bool
	seen      hashes
}

// NewAdvancer returns the advancer that starts at w.
func (w *Watermark) NewAdvancer() *Advancer {
	a := &Advancer{Next: Watermark{w.Last, w.IsTime, slices.Clone(w.Seen)}, seen: newHashes(w.Seen)}
	a.low, a.hasLow = parseMark(w.Last, w.IsTime)
	a.high = a.low
	return a
}

// Add takes a row's value and hash, and reports whether an earlier read has not had the row.
func (a *Advancer) Add(text string, hash uint64) (isNew bool, err error) {
	isTime := looksLikeDate(text)
	m, ok := parseMark(text, isTime)
	if !ok || a.Next.Last != "" && isTime != a.Next.IsTime {
		return false, errors.New("it must hold only numbers or only ISO 8601 times")
	}
	if order := m.compare(a.low); a.hasLow && (order < 0 || order == 0 && a.seen.take(hash)) {
		return false, nil
	}
	order := m.compare(a.high)
	if order > 0 || a.Next.Last == "" {
		a.high, a.Next, order = m, Watermark{strings.Clone(text), isTime, a.Next.Seen[:0]}, 0
	}
	if order == 0 {
		a.Next.Seen = le.AppendUint64(a.Next.Seen, hash)
	}
	return true, nil
}
