package regex

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// program is a pattern compiled for the byte-level machine, with what is known
// about where a match can start.
type program struct {
	entry *inst
	slots int
	nfa   func() *approximateNFA // built lazily

	pinned    bool     // only where the search starts
	lineStart bool     // only at the start of a line
	prefix    *literal // only at this text
	idle      *class   // never at one of these
	empty     bool     // also at the end of the subject
	run       *class   // not within a run of these whose start has failed
}

func newProgram(t *tree) *program {
	entry, slots := compileProgram(t)
	p := &program{entry: entry.inst, slots: slots, idle: newClass(idleChars(entry.first)), empty: entry.first.has(endOfText)}
	p.nfa = sync.OnceValue(func() *approximateNFA { return newApproximateNFA(p.entry) })
	parts := required(t.root, nil)
	if len(parts) == 0 {
		return p
	}
	lead := parts[0]
	if lead.kind == kindAtomic && !lead.sub[0].lazy && lead.sub[0].isRun() {
		lead = lead.sub[0]
	}
	switch {
	case lead.kind == kindAnchor:
		p.pinned = lead.anchor == textStart || lead.anchor == searchStart
		p.lineStart = lead.anchor == lineStart
	case lead.isLiteral():
		prefix := newLiteral(literalRuns(parts)[0])
		p.prefix = &prefix
	case lead.isRun() && lead.max == unbounded:
		p.run = newClass(lead.sub[0].set)
	}
	return p
}

// idleChars returns the characters that do not start with one of first.
func idleChars(first byteSet) charSet {
	var starts charSet
	for b := range rune(utf8.RuneSelf) {
		if first.has(int(b)) {
			starts = append(starts, span{b, b})
		}
	}
	if first.has(utf8.RuneSelf) {
		starts = append(starts, asciiChars.negate()...)
	}
	return normalize(starts).negate()
}

// candidate returns the first position from pos on where a match may start, or -1.
func (p *program) candidate(s string, pos int) int {
	switch {
	case pos > len(s):
		return -1
	case p.pinned:
		return pos
	case p.prefix != nil:
		return p.prefix.index(s, pos)
	case p.lineStart:
		if pos == 0 {
			return 0
		}
		if i := strings.IndexByte(s[pos-1:], '\n'); i >= 0 {
			return pos + i
		}
		return -1
	}
	if pos < len(s) && p.idle.bytes[s[pos]] != 0 {
		pos = p.idle.skip(s, pos)
	}
	if pos == len(s) && !p.empty {
		return -1
	}
	return pos
}

// search looks for the first match at or after from, and leaves it in the slots.
func (m *matcher) search(s string, from int) bool {
	p := m.program
	if p == nil {
		return m.searchGeneral(s, from)
	}
	m.from = from
	groups := m.slots[:2*len(m.re.names)]
	recheck := 8
	for pos := p.candidate(s, from); pos >= 0; pos = p.candidate(s, pos) {
		if m.dfaMode >= dfaPrunesStarts {
			next := m.dfa.start(pos)
			if next < 0 || next > pos && p.pinned {
				break
			}
			if next > pos {
				for pos < next { // by characters, since next may be inside one
					pos = stepForward(s, pos)
				}
				continue
			}
			m.dfaMode, m.steps = dfaPrunesStarts, min(m.steps, 0)+trustedSteps
		}
		// The required texts may lie behind by now. Ask ever less often, as asking scans.
		if pos-from >= recheck && m.re.filter.inOrder != nil {
			if !m.re.filter.passes(s, pos) {
				break
			}
			recheck = 2 * (pos - from)
		}
		for i := range groups {
			groups[i] = -1
		}
		groups[0], m.start = pos, pos
		if end := m.attempt(p.entry, s, pos); end >= 0 {
			groups[0], groups[1] = min(groups[0], end), end // \K in a lookahead may lie beyond the end
			for i := 2; i < len(groups); i += 2 {
				groups[i] |= groups[i+1] >> 63 // a start without an end is left from a branch that failed
			}
			return true
		}
		if p.pinned || m.err != nil {
			break
		}
		m.steps -= stepsPerStart
		if p.run != nil {
			pos = p.run.skip(s, pos)
		}
		pos = stepForward(s, pos)
	}
	return false
}
