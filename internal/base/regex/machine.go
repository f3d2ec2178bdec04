package regex

// frame is a way to resume after a failure or, with no instruction, the old
// value of a slot to restore on the way there.
type frame struct {
	resume *inst
	pos    int // or the slot
	extra  int // the shortest end of a run, the characters left to a lazy run, or the old value
}

// maxFrames bounds the backtracking memory of one search to about 100 MB.
const maxFrames = 4 << 20

func (m *matcher) push(resume *inst, pos, extra int) {
	m.stack = append(m.stack, frame{resume, pos, extra})
}

// set changes a slot so that backtracking changes it back.
func (m *matcher) set(slot, value int) {
	if len(m.stack) > 0 {
		m.push(nil, slot, m.slots[slot])
	}
	m.slots[slot] = value
}

// cut drops the choices above a height of the stack.
func (m *matcher) cut(height int) {
	kept := m.stack[:height]
	if height > 0 {
		for _, f := range m.stack[height:] {
			if f.resume == nil {
				kept = append(kept, f)
			}
		}
	}
	m.steps -= len(kept) - height
	m.stack = kept
}

// unwind drops the choices above a height of the stack, and undoes their work.
func (m *matcher) unwind(height int) {
	for i := len(m.stack) - 1; i >= height; i-- {
		if f := &m.stack[i]; f.resume == nil {
			m.slots[f.pos] = f.extra
		}
	}
	m.stack = m.stack[:height]
}

// attempt runs a program at one position of s, and returns the end of the match
// or -1. It is one long function because a call for each instruction would cost
// more than most instructions do. A case that succeeds continues the loop; one
// that fails falls to the backtracking below the switch.
func (m *matcher) attempt(in *inst, s string, pos int) int {
	m.stack = m.stack[:0]
	extra := 0
	for {
		if m.steps--; m.steps < 0 {
			switch m.checkpoint(in, s, pos) {
			case abandon:
				return -1
			case backtrack:
				goto failed
			}
		}
		m.slots[spareSlot+in.save] = pos
		switch in.op {
		case opMatch:
			return pos
		case opByte:
			if peek(s, pos) == in.min {
				in, pos = in.next, pos+1
				continue
			}
		case opText:
			m.steps -= len(in.text) / 16
			if end := pos + len(in.text); end <= len(s) && s[pos:end] == in.text {
				in, pos = in.next, end
				continue
			}
		case opChar:
			if size := in.class.at(s, pos); size > 0 {
				in, pos = in.next, pos+size
				continue
			}
		case opChars:
			if in.fits(s[pos:]) {
				in, pos = in.next, pos+len(in.classes)
				continue
			}
		case opShortRun:
			end, members := pos, &in.class.bytes
			for stop := pos + min(in.max, len(s)-pos); end < stop && members[s[end]] != 0; {
				end++
			}
			shortest := pos + in.min
			if m.steps -= (end - pos) / bytesPerStep; shortest > end {
				break
			}
			if in.alt != nil && end > shortest {
				m.push(in.alt, end, shortest)
			}
			in, pos = in.next, end
			continue
		case opRun:
			shortest, end := in.measure(s, pos)
			if m.steps -= (end - pos) / bytesPerStep; shortest > end {
				break
			}
			if in.alt != nil && end > shortest {
				m.push(in.alt, end, shortest)
			}
			in, pos = in.next, end
			continue
		case opGiveBack:
			end := in.shorten(s, extra, pos)
			if m.steps -= (pos - max(end, extra)) / bytesPerStep; end < 0 {
				break
			}
			if end > extra {
				m.push(in, end, extra)
			}
			in, pos = in.next, end
			continue
		case opLazyRun:
			end, count := in.class.take(s, pos, in.min)
			if m.steps -= count; count == in.min {
				in, pos, extra = in.alt, end, in.max-count
				continue
			}
		case opTakeMore:
			if size := in.class.at(s, pos); size > 0 && extra > 0 {
				in, pos, extra = in.alt, pos+size, extra-1
				continue
			}
		case opLazyStop:
			end, left := in.lengthen(s, pos, extra)
			if m.steps -= (extra - left) / bytesPerStep; end >= 0 {
				m.push(in.alt, end, left)
				in, pos = in.next, end
				continue
			}
		case opFork:
			switch in.ways[peek(s, pos)] {
			case wayNext | wayAlt:
				m.push(in.alt, pos, 0)
				fallthrough
			case wayNext:
				in = in.next
				continue
			case wayAlt:
				in = in.alt
				continue
			}
		case opSwitch:
			if in = in.cases[in.ways[peek(s, pos)]]; in != nil {
				continue
			}
		case opSkip:
			in = in.next
			continue
		case opSave:
			m.set(in.slot, pos)
			in = in.next
			continue
		case opAnchor:
			if in.anchor.holds(s, pos, m.from) {
				in = in.next
				continue
			}
		case opBoundary:
			if in.class.edge(s, pos) != in.negated {
				in = in.next
				continue
			}
		case opAhead:
			if (in.class.at(s, pos) > 0) != in.negated {
				in = in.next
				continue
			}
		case opBehind:
			if in.class.before(s, pos) != in.negated {
				in = in.next
				continue
			}
		case opBack:
			m.steps -= in.min
			if pos = stepBack(s, pos, in.min); pos >= 0 {
				in = in.next
				continue
			}
		case opMark:
			m.slots[in.slot], m.slots[in.slot+1] = len(m.stack), pos
			in = in.next
			continue
		case opReturn:
			pos = m.slots[in.slot+1]
			fallthrough
		case opCut:
			m.cut(m.slots[in.slot])
			in = in.next
			continue
		case opReject:
			m.unwind(m.slots[in.slot])
		case opEnter:
			m.set(in.slot, 0)
			m.set(in.slot+1, -1)
			in = in.next
			continue
		case opLoop:
			if count := m.slots[in.slot]; count < in.min {
				in = in.alt
			} else if count == in.max || pos == m.slots[in.slot+1] {
				in = in.exit
			} else {
				in = in.next
			}
			continue
		case opRound:
			m.set(in.slot, m.slots[in.slot]+1)
			m.set(in.slot+1, pos)
			in = in.next
			continue
		}

	failed:
		top := len(m.stack) - 1
		for ; top >= 0 && m.stack[top].resume == nil; top-- {
			m.slots[m.stack[top].pos] = m.stack[top].extra
		}
		if top < 0 {
			return -1
		}
		f := &m.stack[top]
		in, pos, extra, m.stack = f.resume, f.pos, f.extra, m.stack[:top]
	}
}
