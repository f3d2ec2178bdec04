package regex

import (
	"slices"
	"sync"
)

// path is a compiled rest of the pattern, with the bytes that it may start with.
type path struct {
	*inst
	first byteSet
}

// compiler builds a program from the end to the start, so that it knows what
// follows each part.
type compiler struct {
	slots            int
	uses             []int // by group, how many places capture it
	optional, looped int   // how many choices or repeats, and how many repeats, lie around the current node
	classes          map[byteSet]*class
	tables           map[[2]byteSet]*ways
}

// compileProgram returns the first instruction for a tree, and how many slots it needs.
func compileProgram(t *tree) (entry path, slots int) {
	c := compiler{slots: 2 * len(t.names), classes: map[byteSet]*class{}, tables: map[[2]byteSet]*ways{}}
	c.uses = make([]int, len(t.names))
	c.countUses(t.root)
	entry = c.node(t.root, path{&inst{op: opMatch}, anyByte})
	return entry, c.slots
}

func (c *compiler) countUses(n *node) {
	if n.kind == kindCapture {
		c.uses[n.group]++
	}
	for _, sub := range n.sub {
		c.countUses(sub)
	}
}

var wordClass = sync.OnceValue(func() *class { return newClass(wordChars()) })

// class shares one table among equal sets, which is kind to the processor's cache.
func (c *compiler) class(set charSet) *class {
	key := leadBytes(set)
	if known := c.classes[key]; known == nil || !slices.Equal(known.set, set) {
		c.classes[key] = newClass(set)
	}
	return c.classes[key]
}

func (c *compiler) ways(next, alt byteSet) *ways {
	key := [2]byteSet{next, alt}
	if c.tables[key] == nil {
		w := new(ways)
		for b := range next.all {
			w[b] = wayNext
		}
		for b := range alt.all {
			w[b] |= wayAlt
		}
		c.tables[key] = w
	}
	return c.tables[key]
}

// scratch reserves two slots.
func (c *compiler) scratch() int {
	c.slots += 2
	return c.slots - 2
}

// node returns the path that matches n and then follows rest.
func (c *compiler) node(n *node, rest path) path {
	if n.kind == kindChoice || n.kind == kindRepeat || n.kind == kindAhead || n.kind == kindBehind {
		c.optional++
		defer func() { c.optional-- }()
	}
	var in *inst
	switch n.kind {
	case kindSequence, kindChar:
		return c.sequence(n.parts(kindSequence), rest)
	case kindChoice:
		return c.choice(n.sub, rest)
	case kindCapture:
		// Backtracking need not undo what every match sets again, nor a start whose end it undoes.
		once := c.looped == 0 && c.uses[n.group] == 1
		end := save(2*n.group+1, rest, once && c.optional == 0)
		return save(2*n.group, c.node(n.sub[0], end), once)
	case kindRepeat:
		if n.min != 0 || n.max != 1 {
			c.looped++
			defer func() { c.looped-- }()
		}
		in = c.repeat(n, rest)
	case kindAtomic:
		in = c.atomic(n.sub[0], rest.inst)
	case kindAhead, kindBehind:
		in = c.look(n, rest.inst)
	case kindKeep:
		in = &inst{op: opSave, slot: 0, next: rest.inst}
	case kindAnchor:
		in = &inst{op: opAnchor, anchor: n.anchor, next: rest.inst}
		if n.anchor == wordBoundary || n.anchor == notWordBoundary {
			in.op, in.class, in.negated = opBoundary, wordClass(), n.anchor == notWordBoundary
		}
	}
	return path{in, n.opening().then(rest.first)}
}

// save returns a path that stores the position and goes on to rest. A final
// save, which backtracking leaves alone, rides on the instruction after it.
func save(slot int, rest path, final bool) path {
	in := inst{op: opSave, slot: slot, next: rest.inst}
	if final {
		if in.op = opSkip; rest.save == 0 {
			in = *rest.inst
		}
		in.save = slot - spareSlot
	}
	return path{&in, rest.first}
}

func (c *compiler) sequence(parts []*node, rest path) path {
	for end := len(parts); end > 0; {
		start := end - 1
		if parts[start].kind != kindChar {
			rest, end = c.node(parts[start], rest), start
			continue
		}
		in := &inst{next: rest.inst}
		literals, ascii := lastRun(parts[:end], (*node).isLiteral), lastRun(parts[:end], (*node).isASCII)
		switch {
		case len(ascii) > max(len(literals), 1):
			in.op, start = opChars, end-len(ascii)
			for _, n := range ascii {
				in.classes = append(in.classes, c.class(n.set))
			}
		case len(literals) > 0:
			in.op, in.text, start = opText, literalText(literals), end-len(literals)
			if len(in.text) == 1 {
				in.op, in.min = opByte, int(in.text[0])
			}
		default:
			in.op, in.class = opChar, c.class(parts[start].set)
		}
		rest, end = path{in, leadBytes(parts[start].set)}, start
	}
	return rest
}

// lastRun returns the parts at the end that pass a test.
func lastRun(parts []*node, test func(*node) bool) []*node {
	start := len(parts)
	for start > 0 && test(parts[start-1]) {
		start--
	}
	return parts[start:]
}

// choice chains forks, and lets the next byte jump into a longer chain.
func (c *compiler) choice(subs []*node, rest path) path {
	last := len(subs) - 1
	cases := make([]*inst, 1+2*len(subs)) // no way, then for each branch itself and its fork
	var picks ways
	var others path
	for i, sub := range slices.Backward(subs) {
		branch := c.node(sub, rest)
		for b := range branch.first.all {
			picks[b] = uint8(1 + 2*i + min(int(picks[b]), 1))
		}
		if i == last {
			others = branch
		} else {
			others = c.fork(branch, others, false)
		}
		cases[1+2*i], cases[2+2*i] = branch.inst, others.inst
	}
	if len(subs) < 3 || len(cases) > 256 {
		return others
	}
	return path{&inst{op: opSwitch, next: others.inst, cases: cases, ways: new(picks)}, others.first}
}

// fork tries a and then b, or the other way round if swapped.
func (c *compiler) fork(a, b path, swapped bool) path {
	if swapped {
		a, b = b, a
	}
	return path{&inst{op: opFork, next: a.inst, alt: b.inst, ways: c.ways(a.first, b.first)}, a.first.or(b.first)}
}

func (c *compiler) repeat(n *node, rest path) *inst {
	body := n.sub[0]
	if body.kind == kindChar {
		return c.run(n, rest)
	}
	if n.min == 0 && n.max == 1 {
		return c.fork(c.node(body, rest), rest, n.lazy).inst
	}
	o := body.opening()
	loop := path{&inst{op: opLoop}, o.takes.or(rest.first)}
	round := c.node(body, loop)
	if n.min > 1 || n.max != unbounded || o.passes != (byteSet{}) {
		// The rounds must be counted, or watched for one that takes nothing.
		slot := c.scratch()
		round.inst = &inst{op: opRound, slot: slot, next: round.inst}
		*loop.inst = inst{op: opLoop, slot: slot, min: n.min, max: n.max,
			next: c.fork(round, rest, n.lazy).inst, alt: round.inst, exit: rest.inst}
		return &inst{op: opEnter, slot: slot, next: loop.inst}
	}
	*loop.inst = *c.fork(round, rest, n.lazy).inst
	if n.min == 1 {
		return round.inst
	}
	return loop.inst
}

// run compiles a repeat of one character.
func (c *compiler) run(n *node, rest path) *inst {
	set := n.sub[0].set
	in := &inst{op: opRun, class: c.class(set), min: n.min, max: n.max, next: rest.inst}
	if in.class.ascii {
		in.op = opShortRun
	}
	if n.min == n.max || leadBytes(set).and(rest.first) == (byteSet{}) {
		return in // only the longest run can lead to a match
	}
	if !n.lazy && (rest.op == opMatch || rest.op == opCut || rest.op == opReturn) {
		return in // what follows cannot fail, and then the choice is final
	}
	in.alt = &inst{op: opGiveBack, class: in.class, ways: c.ways(rest.first, byteSet{}), next: rest.inst}
	if n.lazy {
		in.op, in.alt.op = opLazyRun, opLazyStop
		in.alt.alt = &inst{op: opTakeMore, class: in.class, alt: in.alt}
		if n.max == unbounded {
			in.alt.until = c.class(set.intersect(idleChars(rest.first)))
		}
	}
	return in
}

func (c *compiler) atomic(body *node, next *inst) *inst {
	if body.isRun() && !body.lazy {
		return c.run(body, path{inst: next})
	}
	// What follows must not steer the choices within, hence anyByte.
	slot := c.scratch()
	return &inst{op: opMark, slot: slot, next: c.node(body, path{&inst{op: opCut, slot: slot, next: next}, anyByte}).inst}
}

func (c *compiler) look(n *node, next *inst) *inst {
	body := n.sub[0]
	if body.kind == kindChar {
		in := &inst{op: opAhead, class: c.class(body.set), negated: n.negated, next: next}
		if n.kind == kindBehind {
			in.op = opBehind
		}
		return in
	}
	end := &inst{op: opReturn, slot: c.scratch(), next: next}
	test := c.node(body, path{end, anyByte})
	if n.kind == kindBehind {
		width, _ := body.width()
		test = path{&inst{op: opBack, min: width, next: test.inst}, anyByte}
	}
	if n.negated {
		end.op = opReject
		test = c.fork(test, path{next, anyByte}, false)
	}
	return &inst{op: opMark, slot: end.slot, next: test.inst, exit: next}
}
