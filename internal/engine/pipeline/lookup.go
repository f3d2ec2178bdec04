package pipeline

import (
	"datastash/event"
	"datastash/internal/config/logstash"
)

// minLookupSize is the number of conditions from which a lookup is quicker than trying each.
const minLookupSize = 4

// lookup passes over a row of conditions that compare one field with text. It
// only says which cannot hold; the others are tested as usual.
type lookup struct {
	field   string
	path    *event.Path
	indexes map[string][]int // of the conditions that may hold for a text, in order
	size    int
}

// findRequirement returns a field and the texts of which it must be one for x to
// hold. If it is none, x is false without an error.
func findRequirement(x *logstash.Expr) (field string, texts []string) {
	switch {
	case x == nil:
	case x.Op == "==" && x.Left.Kind == logstash.Field && x.Right.Kind == logstash.String:
		return x.Left.Text, []string{x.Right.Text}
	case x.Op == "and":
		return findRequirement(x.Args[0])
	case x.Op == "or":
		return findCommonRequirement(x.Args)
	}
	return "", nil
}

func findCommonRequirement(tests []*logstash.Expr) (field string, texts []string) {
	for _, x := range tests {
		other, more := findRequirement(x)
		if other == "" || field != "" && other != field {
			return "", nil
		}
		field, texts = other, append(texts, more...)
	}
	return field, texts
}

// newLookup covers as many of the first n steps or branches as it can, or returns nil if
// those are few. One is passed if any of its tests holds.
func newLookup(n int, tests func(index int) []*logstash.Expr) *lookup {
	l := &lookup{indexes: map[string][]int{}}
	for ; l.size < n; l.size++ {
		field, texts := findCommonRequirement(tests(l.size))
		if field == "" || l.size > 0 && field != l.field {
			break
		}
		l.field = field
		for _, text := range texts {
			l.indexes[text] = append(l.indexes[text], l.size)
		}
	}
	if l.size < minLookupSize {
		return nil
	}
	l.path = event.ParsePath(l.field)
	return l
}

// next returns the first index from the given one on that e may pass, or l.size.
func (l *lookup) next(e *event.Event, from int) int {
	if text, ok := e.Get(l.path).Str(); ok {
		for _, index := range l.indexes[text] {
			if index >= from {
				return index
			}
		}
	}
	return l.size
}

// groupSeries makes one step of each series of ifs that a lookup can cover.
func groupSeries(steps []*step) (grouped []*step) {
	for _, s := range steps {
		for i := range s.branches {
			s.branches[i].body = groupSeries(s.branches[i].body)
		}
	}
	for len(steps) > 0 {
		if l := newLookup(len(steps), func(i int) []*logstash.Expr { return steps[i].tests }); l != nil {
			grouped, steps = append(grouped, &step{lookup: l, series: steps[:l.size]}), steps[l.size:]
		} else {
			grouped, steps = append(grouped, steps[0]), steps[1:]
		}
	}
	return grouped
}

// filterSeries shows each if only the events that may pass it. An event's
// Index is the next such if, found anew whenever a body may have changed the field.
func (w *worker) filterSeries(s *step, events []*event.Event) []*event.Event {
	for _, e := range events {
		e.Index = s.lookup.next(e, 0)
	}
	for {
		index := len(s.series)
		for _, e := range events {
			if e.Index < index {
				index, s.chosen = e.Index, s.chosen[:0]
			}
			if e.Index == index && index < len(s.series) {
				s.chosen = append(s.chosen, e)
			}
		}
		if index == len(s.series) {
			return events
		}
		mark := w.batch.Step()
		for _, e := range w.filter(s.series[index:index+1], s.chosen) {
			e.Index = s.lookup.next(e, index+1)
		}
		if w.batch.Changed(mark) {
			s.chosen = append(s.chosen[:0], events...) // events may be s.compacted
			events = w.compactEvents(s, s.chosen, mark)
		}
	}
}
