package validate

import (
	"cmp"
	"fmt"
	"slices"

	"datastash/internal/base/diag"
)

// groupKey is what makes problems repeats of each other.
type groupKey struct {
	kind     Kind
	severity Severity
	field    string
}

type group struct {
	count  int64
	listed []Problem
}

// findings counts problems, and lists the first of each group. Problems of one
// group must be added in file order.
type findings struct {
	repeats int
	groups  map[groupKey]*group
}

func newFindings(repeats int) *findings {
	return &findings{repeats: repeats, groups: map[groupKey]*group{}}
}

// problem starts a Problem; findings fills in its kind, severity and count.
func problem(at Position, format string, args ...any) Problem {
	return Problem{Position: at, Message: fmt.Sprintf(format, args...)}
}

func (p Problem) withHint(format string, args ...any) Problem {
	p.Hint = fmt.Sprintf(format, args...)
	return p
}

func (f *findings) group(key groupKey) *group {
	g := f.groups[key]
	if g == nil {
		g = &group{}
		f.groups[key] = g
	}
	return g
}

// add counts a problem. It calls describe only if there is room to list it, so
// that a file full of faults is read as fast as a clean one.
func (f *findings) add(key groupKey, room int, describe func() Problem) {
	g := f.group(key)
	if g.count++; len(g.listed) < room {
		g.listed = append(g.listed, describe())
	}
}

func (f *findings) fail(kind Kind, describe func() Problem) {
	f.add(groupKey{kind: kind, severity: Error}, f.repeats, describe)
}

func (f *findings) warn(kind Kind, describe func() Problem) {
	f.add(groupKey{kind: kind, severity: Warning}, f.repeats, describe)
}

// once adds a problem that is already described.
func (f *findings) once(kind Kind, severity Severity, p Problem) {
	f.add(groupKey{kind: kind, severity: severity}, f.repeats, func() Problem { return p })
}

// merge adds other's problems. room says how many a group may list.
func (f *findings) merge(other *findings, room func(groupKey) int) {
	for key, theirs := range other.groups {
		g := f.group(key)
		g.count += theirs.count
		g.listed = firstOf(append(g.listed, theirs.listed...), room(key), func(p Problem) Position { return p.Position })
	}
}

// firstOf keeps the n items that come first in the file.
func firstOf[T any](items []T, n int, place func(T) Position) []T {
	slices.SortStableFunc(items, func(a, b T) int { return comparePositions(place(a), place(b)) })
	return items[:min(len(items), n)]
}

func comparePositions(a, b Position) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

// listedGroups is how many full groups a report has room for.
const listedGroups = 50

// addTo puts the problems into a report, in file order.
func (f *findings) addTo(r *Report) {
	for key, g := range f.groups {
		if key.severity == Error {
			r.Errors += g.count
		} else {
			r.Warnings += g.count
		}
		for _, p := range g.listed {
			p.Kind, p.Severity, p.Field, p.Count = key.kind, key.severity, key.field, g.count
			p.Message, p.Hint, p.Excerpt = diag.Redact(p.Message), diag.Redact(p.Hint), diag.Redact(p.Excerpt)
			r.Problems = append(r.Problems, p)
		}
	}
	r.Valid = r.Errors == 0
	inOrder := func(a, b Problem) int {
		return cmp.Or(comparePositions(a.Position, b.Position), cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Field, b.Field))
	}
	if len(r.Problems)/listedGroups > f.repeats {
		slices.SortStableFunc(r.Problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Severity, b.Severity), inOrder(a, b)) })
		r.Problems = r.Problems[:listedGroups*f.repeats]
	}
	slices.SortStableFunc(r.Problems, inOrder)
	explainBrokenRows(r.Problems)
}

// explainBrokenRows gives the later lines of a broken row the cause of its first.
func explainBrokenRows(problems []Problem) {
	var cause Problem
	for i, p := range problems {
		switch {
		case p.Line > cause.through:
			cause = p
		case p.Line > cause.Line && p.Kind != InvalidText && p.Kind != MixedLineEnds:
			problems[i] = p.withHint("this seems to be more of the row in line %d; mend that one", cause.Line)
		}
	}
}
