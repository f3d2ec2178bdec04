package regex

import "time"

// matcher is the working memory of one call. A Regexp keeps a pool of them.
type matcher struct {
	re      *Regexp
	program *program // nil if the pattern is a general one
	slots   []int    // the start and end of each group, then the scratch values of the program
	stack   []frame
	from    int // where the search started
	start   int // where the attempt started

	steps     int // the work left until checkpoint is called
	unclocked int // the steps since the clock was read
	limit     time.Duration
	deadline  time.Time // zero until the clock is first read
	err       error

	dfa     *reverseDFA // built lazily; its states are reused across searches
	dfaMode dfaMode
	text    runeText
}

// dfaMode is how a search uses the reverseDFA. Most searches end within their
// step allowance, in dfaUnused.
type dfaMode uint8

const (
	dfaUnused       dfaMode = iota
	dfaUnavailable          // the subject exceeds maxDFASubjectBytes or maxDFATableWords
	dfaPrunesStarts         // the DFA selects the start offsets
	dfaPrunesSteps          // the DFA also checks each instruction
)

const (
	maxPooled     = 1 << 16 // the most elements of a buffer that outlive a call
	stepsPerCheck = 1 << 15 // a step is an instruction, or bytesPerStep bytes scanned
	bytesPerStep  = 4
	stepsPerMatch = 32  // what each match of a replacement adds to the allowance
	stepsPerStart = 32  // what a failed attempt costs beyond its instructions
	trustedSteps  = 256 // how far an attempt runs before it is vetted
)

// allowance is the work that a search may do before it scans s with the DFA:
// enough for a match that goes straight through.
func allowance(s string) int { return trustedSteps + len(s)/2 }

func (r *Regexp) newMatcher() *matcher {
	if r.program == nil {
		return &matcher{re: r, slots: make([]int, 2*len(r.names))}
	}
	p := r.program()
	return &matcher{re: r, program: p, slots: make([]int, p.slots)}
}

func (r *Regexp) acquire(s string) *matcher {
	m, _ := r.matchers.Get().(*matcher)
	if m == nil {
		m = r.newMatcher()
	}
	m.begin(s)
	return m
}

// begin gets ready for a new subject.
func (m *matcher) begin(s string) {
	m.steps, m.unclocked, m.limit, m.deadline = allowance(s), 0, m.re.limit, time.Time{}
	m.err, m.dfaMode, m.text.decoded = nil, dfaUnused, false
}

// end lets go of what only a huge subject needed.
func (m *matcher) end() {
	if cap(m.text.runes) > maxPooled {
		m.text.runes = nil
	}
	if cap(m.stack) > maxPooled {
		m.stack = nil
	}
	if m.dfa != nil && cap(m.dfa.stateByOffset) > maxPooled {
		m.dfa.stateByOffset = nil
	}
}

// release returns m to its pool, and reports why it gave up, if it did.
func (m *matcher) release() error {
	err := m.err
	m.end()
	m.re.matchers.Put(m)
	return err
}

// expired reads the clock. The time limit runs from the first reading.
func (m *matcher) expired() bool {
	switch {
	case m.limit < 0:
	case m.deadline.IsZero():
		m.deadline = time.Now().Add(m.limit)
	case time.Until(m.deadline) < 0:
		m.err = ErrTimeout
	}
	return m.err != nil
}

// scanWithDFA scans s[m.start:] and sets dfaMode.
func (m *matcher) scanWithDFA(s string) {
	if m.dfa == nil {
		m.dfa = newReverseDFA(m.program.nfa())
	}
	m.dfaMode = dfaUnavailable
	if len(s) <= maxDFASubjectBytes && m.dfa.scan(s, m.start) {
		m.dfaMode = dfaPrunesStarts
	}
}

// verdict is what a checkpoint decides.
type verdict uint8

const (
	proceed verdict = iota
	backtrack
	abandon // the attempt
)

// checkpoint runs before an instruction once the steps are used up. It checks
// the limits of time and memory, and queries the DFA. Under dfaPrunesSteps it
// grants no steps, so that it sees every instruction; the machine thus pays
// nothing for the DFA until it needs it.
func (m *matcher) checkpoint(in *inst, s string, pos int) verdict {
	m.unclocked -= m.steps
	m.steps = 0
	if m.dfaMode == dfaUnused {
		m.scanWithDFA(s)
	}
	if m.dfaMode == dfaUnavailable {
		m.steps, m.unclocked = stepsPerCheck, stepsPerCheck
	}
	if m.unclocked >= stepsPerCheck {
		if m.unclocked = 0; len(m.stack) > maxFrames {
			m.err = errMemory
		}
		if m.expired() {
			return abandon
		}
	}
	if m.dfaMode == dfaPrunesStarts {
		m.dfaMode = dfaPrunesSteps
		if !m.dfa.allows(m.dfa.entry, m.start) {
			return abandon
		}
	}
	if m.dfaMode == dfaPrunesSteps && in.node != acceptNode && !m.dfa.allows(in.node, pos) {
		return backtrack
	}
	return proceed
}
