// Package fieldusage works out what a config's filters do to fields: which they
// remove, mask, move and create.
//
// A field is hidden if it is parsed from the source and then removed or masked.
// One that is renamed, copied or converted into a field that leaves is not.
package fieldusage

import (
	"slices"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/plugin"
)

// Reference is a field that the config names, and the location of the name.
type Reference struct {
	Path *event.Path
	Span diag.Span
}

// Rename is a field that gets another name.
type Rename struct {
	From Reference
	To   *event.Path
}

// Requirement is the field of an unconditional mask. The source must have one
// of Origins, or the mask would miss its value.
type Requirement struct {
	Reference
	Origins []*event.Path
}

// Filter is one use of a filter.
type Filter struct {
	Traits plugin.FilterTraits
	// HasTraits is false if the filter does not declare the fields that it creates.
	HasTraits   bool
	RemoveField []*event.Template
	AddField    plugin.Hash[*event.Template, []*event.Template]
	// Conditional is set if some events do not reach the filter.
	Conditional bool
	// IsTableReader is set for the filter whose columns Requirements are to be checked against.
	IsTableReader bool
	// Absent are fields that are missing in each event that reaches the filter.
	Absent []*event.Path
	// Locate returns the location of a field's name in the config.
	Locate func(*event.Path) diag.Span
}

// Usage is the effect of a sequence of filters. Build it with Add; it is then
// safe for concurrent use.
type Usage struct {
	Removed, Masked []Reference
	Renamed         []Rename
	// Handled are moved or created, and so are no misspelled columns.
	Handled []*event.Path
	// Named are the fields that options and conditions refer to. OptionTexts are all
	// values of the filters' options, in which a pattern or a script may name others.
	Named       []*event.Path
	OptionTexts []string
	// Written are the fields that outputs name. WritesAll is set if an output names none.
	Written   []*event.Path
	WritesAll bool
	// OverwritesAny and RemovesAny are set if a filter does that to fields that it cannot name.
	OverwritesAny, RemovesAny bool
	// keyTests has the OverwritesKey of each filter with one.
	keyTests []func(string) bool
	// formerNames has the FormerNames of each filter with one.
	formerNames []func(*event.Path) ([]*event.Path, bool)

	overwritten, assigned, created []*event.Path
	replaced                       []*event.Path
	rewritten                      []*event.Path // read and set by one filter
	alwaysRemoved                  []*event.Path
	removedBeforeAssignment        []*event.Path // those of alwaysRemoved that no template has read
	moves                          []move
	parsers                        []*plugin.Parser
	// unconditionalMasks are those whose field no earlier filter may have created.
	unconditionalMasks []Requirement
	createsAny         bool
}

type moveKind uint8

const (
	moveRename moveKind = iota
	moveCopy
	moveConvert
)

// move is a value's way from one field to another.
type move struct {
	from, to *event.Path
	kind     moveKind
}

// standardNames are the fields that Logstash adds, which configs remove by habit.
var standardNames = []string{"message", "host", "path", "type", "tags", "@timestamp", "@version", "event", "log"}

// IsStandard reports whether path is a top-level field that Logstash adds.
func IsStandard(path *event.Path) bool {
	key, isTopLevel := path.Key()
	return isTopLevel && slices.Contains(standardNames, key.String())
}

// Add appends a filter to the sequence.
func (u *Usage) Add(f Filter) {
	t := &f.Traits
	u.addFormerNames(f)
	u.addMoves(t.Renames, moveRename)
	u.addMasks(f)
	u.addMoves(t.Copies, moveCopy)
	u.addMoves(t.Converts, moveConvert)
	for _, pair := range t.Renames {
		u.Renamed = append(u.Renamed, Rename{Reference{pair[0], f.Locate(pair[0])}, pair[1]})
	}
	u.addCreated(f)
	u.addRemoved(f)
	u.replaced = append(u.replaced, t.Replaces...)
	u.Named = slices.Concat(u.Named, t.Masks, t.Handles, t.Overwrites, t.Removes)
	for _, pair := range slices.Concat(t.Renames, t.Copies, t.Converts) {
		u.Named = append(u.Named, pair[0])
		if isSame(pair[0], pair[1]) {
			u.rewritten = append(u.rewritten, pair[0])
		}
	}
	u.rewritten = append(u.rewritten, t.Masks...)
	if t.Parser != nil {
		u.parsers = append(u.parsers, t.Parser)
	}
}

// addFormerNames adds the renames by which earlier filters may have made the fields that f hides or moves.
func (u *Usage) addFormerNames(f Filter) {
	t := &f.Traits
	if t.FormerNames != nil {
		u.formerNames = append(u.formerNames, t.FormerNames) // its own remove_field applies afterwards
	}
	if u.formerNames == nil {
		return
	}
	hidden := slices.Concat(t.Masks, t.Overwrites, t.Assigns, t.Removes, t.Replaces)
	for _, name := range f.RemoveField {
		if name.Static() {
			hidden = append(hidden, name.Path(nil))
		}
	}
	paths := slices.Clone(hidden)
	for _, pair := range slices.Concat(t.Renames, t.Copies, t.Converts) {
		paths = append(paths, pair[0])
	}
	for _, listFormerNames := range u.formerNames {
		for _, path := range paths {
			formerPaths, isComplete := listFormerNames(path)
			u.RemovesAny = u.RemovesAny || !isComplete && !isInternal(path) && slices.Contains(hidden, path)
			for _, former := range formerPaths {
				u.moves = append(u.moves, move{former, path, moveRename})
			}
		}
	}
}

func (u *Usage) addMoves(pairs [][2]*event.Path, kind moveKind) {
	for _, pair := range pairs {
		if !isSame(pair[0], pair[1]) {
			u.moves = append(u.moves, move{pair[0], pair[1], kind})
		}
	}
}

func (u *Usage) addMasks(f Filter) {
	for _, path := range f.Traits.Masks {
		reference := Reference{path, f.Locate(path)}
		u.Masked = append(u.Masked, reference)
		origins := u.findOrigins(path)
		mayBeCreated := u.createsAny || overlaps(f.Traits.Assigns, path) ||
			slices.ContainsFunc(origins, func(origin *event.Path) bool { return overlaps(u.created, origin) || isInternal(origin) })
		if !f.Conditional && !mayBeCreated {
			u.unconditionalMasks = append(u.unconditionalMasks, Requirement{reference, origins})
		}
	}
	u.overwritten = append(u.overwritten, f.Traits.Overwrites...)
	for _, path := range f.Traits.Assigns {
		if !covers(f.Absent, path) { // otherwise it is a default
			u.assigned = append(u.assigned, path)
		}
	}
	u.OverwritesAny = u.OverwritesAny || f.Traits.OverwritesAny
	if f.Traits.OverwritesKey != nil {
		u.keyTests = append(u.keyTests, f.Traits.OverwritesKey)
	}
}

func (u *Usage) addCreated(f Filter) {
	t := &f.Traits
	u.Handled = append(u.Handled, t.Handles...)
	u.created = append(u.created, t.Assigns...)
	for _, path := range t.Handles {
		isMoved := slices.ContainsFunc(slices.Concat(t.Renames, t.Copies), func(pair [2]*event.Path) bool {
			return isSame(pair[0], path) || isSame(pair[1], path)
		})
		if !isMoved {
			u.created = append(u.created, path)
		}
	}
	for _, added := range f.AddField {
		if !added.Key.Static() {
			u.createsAny = true
			continue
		}
		target := added.Key.Path(nil)
		u.Handled = append(u.Handled, target)
		u.created = append(u.created, target)
		for _, value := range added.Value {
			u.addMoves(PairFields(value, target), moveCopy)
		}
	}
	switch parser := t.Parser; {
	case f.IsTableReader:
	case !f.HasTraits, t.OverwritesAny, parser != nil && parser.Fields == nil && parser.Target == nil:
		u.createsAny = true
	case parser != nil && parser.Fields == nil:
		u.created = append(u.created, parser.Target)
	case parser != nil:
		u.created = append(u.created, parser.Fields...)
	}
}

func (u *Usage) addRemoved(f Filter) {
	u.RemovesAny = u.RemovesAny || f.Traits.RemovesAny
	for _, path := range f.Traits.Removes {
		u.Removed = append(u.Removed, Reference{path, f.Locate(path)})
	}
	for _, name := range f.RemoveField {
		if !name.Static() {
			u.RemovesAny = true
			continue
		}
		path := name.Path(nil)
		u.Named = append(u.Named, path)
		u.Removed = append(u.Removed, Reference{path, f.Locate(path)})
		isOwnSource := f.Traits.Parser != nil && overlaps(f.Traits.Parser.Sources, path)
		if !f.Conditional && (f.Traits.AlwaysRemoves || isOwnSource) {
			u.alwaysRemoved = append(u.alwaysRemoved, path)
			if len(u.assigned) == 0 {
				u.removedBeforeAssignment = append(u.removedBeforeAssignment, path)
			}
		}
	}
}

// PairFields pairs each field that template names with target, for FilterTraits.Copies.
func PairFields(template *event.Template, target *event.Path) (pairs [][2]*event.Path) {
	for _, source := range template.Fields() {
		pairs = append(pairs, [2]*event.Path{source, target})
	}
	return pairs
}

// Requirements returns the unconditional masks that hide a field of the source:
// those that work in place, and those whose field is then removed.
func (u *Usage) Requirements() []Requirement {
	return slices.DeleteFunc(slices.Clone(u.unconditionalMasks), func(r Requirement) bool {
		return !covers(u.overwritten, r.Path) && !u.isRemoved(r.Path)
	})
}

// DeleteRequirements drops the requirements with an origin for which isSatisfied reports true.
func (u *Usage) DeleteRequirements(isSatisfied func(*event.Path) bool) {
	u.unconditionalMasks = slices.DeleteFunc(u.unconditionalMasks, func(r Requirement) bool { return slices.ContainsFunc(r.Origins, isSatisfied) })
}

// IsWritten reports whether an output may write path, or a field beneath it.
func (u *Usage) IsWritten(path *event.Path) bool { return u.WritesAll || overlaps(u.Written, path) }

// Discards reports whether the text in path reaches no output, once its parser has succeeded.
func (u *Usage) Discards(path *event.Path) bool {
	// An assignment cannot copy the text once the only parser has removed it.
	isRemovedFirst := len(u.parsers) == 1 && covers(u.removedBeforeAssignment, path)
	mayBeCopied := u.OverwritesAny || len(u.assigned) > 0 && !isRemovedFirst || len(u.findAliases(path)) > 1
	return !mayBeCopied && (covers(u.alwaysRemoved, path) || !u.IsWritten(path))
}

// IsCreated reports whether a filter sets path, or a field above or beneath it.
func (u *Usage) IsCreated(path *event.Path) bool {
	return overlaps(u.created, path) || slices.ContainsFunc(u.moves, func(m move) bool { return m.to.Contains(path) })
}

// IsAdded is IsCreated, but false for a field that a filter rewrites from its own value.
func (u *Usage) IsAdded(path *event.Path) bool {
	return u.IsCreated(path) && !covers(u.rewritten, path)
}

// IsModified reports whether a filter may give path another value.
func (u *Usage) IsModified(path *event.Path) bool {
	return u.OverwritesAny || u.IsCreated(path) || overlaps(u.overwritten, path)
}

// IsMasked reports whether a filter masks path in place.
func (u *Usage) IsMasked(path *event.Path) bool { return covers(u.overwritten, path) }

// Replaces reports whether a filter removes or overwrites path by name.
func (u *Usage) Replaces(path *event.Path) bool { return u.isRemoved(path) || u.IsModified(path) }

// HasMovesBeneath reports whether a filter moves or copies a field beneath path.
func (u *Usage) HasMovesBeneath(path *event.Path) bool {
	return slices.ContainsFunc(u.moves, func(m move) bool { return path.Contains(m.from) && !m.from.Contains(path) })
}

// IsMoveSource reports whether a filter moves or copies path to another field.
func (u *Usage) IsMoveSource(path *event.Path) bool {
	return slices.ContainsFunc(u.moves, func(m move) bool { return isSame(m.from, path) })
}

// Parsers returns the parsers among the filters, in order.
func (u *Usage) Parsers() []*plugin.Parser { return u.parsers }

func (u *Usage) isRemoved(path *event.Path) bool {
	return slices.ContainsFunc(u.Removed, func(r Reference) bool { return r.Path.Contains(path) })
}

func isSame(a, b *event.Path) bool { return a.Contains(b) && b.Contains(a) }

// covers reports whether one of paths is path, or a field above it.
func covers(paths []*event.Path, path *event.Path) bool {
	return slices.ContainsFunc(paths, func(p *event.Path) bool { return p.Contains(path) })
}

// overlaps is covers, but also true for a field beneath path.
func overlaps(paths []*event.Path, path *event.Path) bool {
	return slices.ContainsFunc(paths, func(p *event.Path) bool { return p.Contains(path) || path.Contains(p) })
}
