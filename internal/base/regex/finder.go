package regex

import "time"

// Finder searches one subject after another, for one goroutine. It is quicker
// than Regexp.Find, as it owns its memory and expects each subject to fare like
// the one before.
type Finder struct {
	// Timeout limits each search. It starts as that of the Regexp.
	Timeout time.Duration

	m             *matcher
	missed        bool // the last subject did not match
	startsWithDFA bool // the DFA pruned many start offsets in the last search
}

// NewFinder returns a Finder for r.
func (r *Regexp) NewFinder() *Finder { return &Finder{Timeout: r.limit, m: r.newMatcher()} }

// Find returns the offsets of the first match as Regexp.Find does, or nil. They
// are good until the next call.
func (f *Finder) Find(s string) ([]int, error) {
	m := f.m
	if (f.missed || m.re.program == nil) && !m.re.filter.passes(s, 0) {
		return nil, nil
	}
	m.begin(s)
	m.limit = f.Timeout
	if f.startsWithDFA {
		m.start = 0
		m.scanWithDFA(s)
	}
	f.missed = !m.search(s, 0)
	f.startsWithDFA = m.dfaMode >= dfaPrunesStarts && (f.missed || m.start > len(s)/8)
	if m.end(); f.missed {
		return nil, m.err
	}
	return m.slots[:2*len(m.re.names)], nil
}
