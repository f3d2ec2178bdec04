package xpath

import (
	"math"
	"slices"

	"datastash/internal/format/xmltree"
	"datastash/internal/transform/placeholder"
)

// route is a location path, as stages that each keep their last result.
type route struct {
	absolute bool
	steady   bool
	counts   bool
	stages   []*stage
	// open is the last stage's walker, until a predicate follows it.
	open *limitedWalk

	origin xmltree.ID // where the kept results started from
	start  groups
}

// groups holds the nodes that a step found from each of its context nodes,
// apart, because predicates count positions within each.
type groups struct {
	nodes []xmltree.ID
	ends  []int // none is empty

	isSorted bool
	sorted   []xmltree.ID
	spare    []xmltree.ID
}

func (g *groups) reset() { g.nodes, g.ends, g.isSorted = g.nodes[:0], g.ends[:0], false }

func (g *groups) endGroup() {
	if n := len(g.nodes); n > 0 && (len(g.ends) == 0 || g.ends[len(g.ends)-1] < n) {
		g.ends = append(g.ends, n)
	}
}

// set returns all the nodes, once each, in document order.
func (g *groups) set() []xmltree.ID {
	if !g.isSorted {
		g.sorted, g.isSorted = g.nodes, true
		for i := 1; i < len(g.nodes); i++ {
			if g.nodes[i-1] >= g.nodes[i] {
				g.spare = inOrder(append(g.spare[:0], g.nodes...))
				g.sorted = g.spare
				break
			}
		}
	}
	return g.sorted
}

type stage struct {
	run      stageFunc
	slots    placeholder.Counter // how many placeholders are written up to its end
	computed placeholder.Time
	out      groups
}

type limitedWalk struct {
	walker
	// limit, if set, is how many nodes of each group a predicate can want.
	limit int
}

func (r *route) expr(slots bool) expr {
	return expr{kind: NodeSet, eval: r.eval, steady: r.absolute || r.steady, counts: r.counts, slots: slots}
}

func (r *route) eval(x *Expression, at focus) Value {
	if r.absolute || r.steady {
		at.node = 0
	}
	changed := r.counts || at.node != r.origin || len(r.start.nodes) == 0
	if changed {
		r.start.reset()
		r.origin, r.start.nodes = at.node, append(r.start.nodes, at.node)
	}
	in := &r.start
	for _, s := range r.stages {
		if changed || !x.clock.Fresh(s.computed, s.slots) {
			s.out.reset()
			s.run(x, at, in, &s.out, changed || !x.clock.Fresh(s.computed, 0))
			s.computed, changed = x.clock.Now(), true
		}
		in = &s.out
	}
	return Value{Nodes: in.set()}
}

// startFrom begins the route with the nodes of an expression.
func (r *route) startFrom(e expr, slots placeholder.Counter) {
	r.steady, r.counts = e.steady, e.counts
	r.stages = append(r.stages, &stage{slots: slots, run: func(x *Expression, at focus, _, out *groups, _ bool) {
		out.nodes = append(out.nodes, e.eval(x, at).Nodes...)
		out.endGroup()
	}})
}

func (r *route) walk(along axis, test nodeTest, slots placeholder.Counter) {
	w := &limitedWalk{nodeTest: test}
	r.open = w
	r.stages = append(r.stages, &stage{slots: slots, run: func(x *Expression, _ focus, in, out *groups, _ bool) {
		w.tree = x.tree
		for _, from := range in.set() {
			w.out, w.full = out.nodes, len(out.nodes)+w.limit
			along(&w.walker, x.tree.Nodes, from)
			out.nodes = w.out
			out.endGroup()
		}
	}})
}

// filter adds a predicate, in the quickest form that suits it.
func (r *route) filter(predicate expr, slots placeholder.Counter) {
	s := &stage{slots: slots, run: keepWhere(predicate)}
	if e := predicate.equality; e != nil && e.right.steady {
		if e.left.position && e.right.kind == Number {
			predicate = e.right
		} else if e.right.slots && e.right.kind != NodeSet && e.right.kind != Boolean &&
			!e.left.slots && !e.left.counts && (e.left.kind == NodeSet || e.left.kind == String) {
			s.run = keepEqual(e.left, e.right)
		}
	}
	if predicate.kind == Number && predicate.steady {
		s.run = keepNth(predicate)
		if r.open != nil && predicate.fixed >= 1 && predicate.fixed < math.MaxInt32 {
			r.open.limit = int(predicate.fixed)
		}
	}
	r.stages, r.open = append(r.stages, s), nil
}

// stageFunc fills out. changed is false if in is as it was the last time.
type stageFunc = func(x *Expression, at focus, in, out *groups, changed bool)

func keepWhere(predicate expr) stageFunc {
	return func(x *Expression, _ focus, in, out *groups, _ bool) {
		start := 0
		for _, end := range in.ends {
			for i, id := range in.nodes[start:end] {
				v := predicate.eval(x, focus{id, i + 1, end - start})
				if v.Kind == Number && v.Number == float64(i+1) || v.Kind != Number && v.truth() {
					out.nodes = append(out.nodes, id)
				}
			}
			out.endGroup()
			start = end
		}
	}
}

func keepNth(position expr) stageFunc {
	return func(x *Expression, at focus, in, out *groups, _ bool) {
		n, start := position.eval(x, at).Number, 0
		for _, end := range in.ends {
			if n >= 1 && n <= float64(end-start) && n == math.Trunc(n) {
				out.nodes = append(out.nodes, in.nodes[start+int(n)-1])
				out.endGroup()
			}
			start = end
		}
	}
}

// keepEqual is [key = wanted], where only wanted holds a placeholder. It
// indexes the nodes by their keys.
func keepEqual(key, wanted expr) stageFunc {
	places := map[scalar][]int{}
	normal := func(x *Expression, v Value) scalar {
		if wanted.kind == Number {
			return scalar{number: x.number(v)}
		}
		return scalar{text: v.Text}
	}
	return func(x *Expression, at focus, in, out *groups, changed bool) {
		if changed {
			clear(places)
			for i, id := range in.nodes {
				add := func(v Value) {
					if k := normal(x, v); !slices.Contains(places[k][max(len(places[k])-1, 0):], i) {
						places[k] = append(places[k], i)
					}
				}
				v := key.eval(x, focus{node: id})
				if v.Kind == String {
					add(v)
				}
				for _, found := range v.Nodes {
					add(text(x.tree.String(found)))
				}
			}
		}
		last := 0
		for _, i := range places[normal(x, wanted.eval(x, at))] {
			if group, _ := slices.BinarySearch(in.ends, i+1); group != last {
				out.endGroup()
				last = group
			}
			out.nodes = append(out.nodes, in.nodes[i])
		}
		out.endGroup()
	}
}

type scalar struct {
	text   string
	number float64
}
