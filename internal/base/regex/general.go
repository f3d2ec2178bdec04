package regex

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// maxGeneralStack bounds the backtracking memory of regexp2, in ints.
const maxGeneralStack = 16 << 20

func compileGeneral(t *tree, limit time.Duration) (*regexp2.Regexp, error) {
	w := printer{keep: len(t.names)}
	w.node(t.root)
	re, err := regexp2.Compile(w.String(), regexp2.OptionMaxBacktrackingStackSize(maxGeneralStack))
	if err != nil {
		return nil, fmt.Errorf("this regular expression is not supported: %w", err)
	}
	if limit > 0 {
		re.MatchTimeout = limit
	}
	return re, nil
}

// runeText is a subject decoded for regexp2, which counts in characters.
type runeText struct {
	runes         []rune
	decoded       bool
	index, offset int // one place, in characters and in bytes; lookups walk from it
}

func (t *runeText) decode(s string) {
	t.runes, t.index, t.offset, t.decoded = slices.Grow(t.runes[:0], utf8.RuneCountInString(s)), 0, 0, true
	for _, r := range s {
		t.runes = append(t.runes, r)
	}
}

func (t *runeText) forward(s string) {
	_, size := utf8.DecodeRuneInString(s[t.offset:])
	t.index, t.offset = t.index+1, t.offset+size
}

func (t *runeText) back(s string) {
	_, size := utf8.DecodeLastRuneInString(s[:t.offset])
	t.index, t.offset = t.index-1, t.offset-size
}

func (t *runeText) offsetOf(s string, index int) int {
	for t.index > index {
		t.back(s)
	}
	for t.index < index {
		t.forward(s)
	}
	return t.offset
}

func (t *runeText) indexOf(s string, offset int) int {
	for t.offset > offset {
		t.back(s)
	}
	for t.offset < offset {
		t.forward(s)
	}
	return t.index
}

// searchGeneral is search by way of regexp2.
func (m *matcher) searchGeneral(s string, from int) (found bool) {
	if !m.text.decoded {
		m.text.decode(s)
	}
	if m.expired() {
		return false
	}
	err := m.re.general.FindRunesMatches(m.text.runes, m.text.indexOf(s, from), func(match regexp2.MatchView) bool {
		found = true
		groups := len(m.re.names)
		for g := range groups {
			m.slots[2*g], m.slots[2*g+1] = -1, -1
			if index, length, ok := match.GroupRange(g); ok {
				m.slots[2*g], m.slots[2*g+1] = m.text.offsetOf(s, index), m.text.offsetOf(s, index+length)
			}
		}
		if keep, _, ok := match.GroupRange(groups); ok {
			m.slots[0] = min(m.text.offsetOf(s, keep), m.slots[1])
		}
		return false
	})
	// The errors of regexp2 quote the subject, so they go no further.
	if errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		m.err = errMemory
	} else if err != nil {
		m.err = ErrTimeout
	}
	return found
}
