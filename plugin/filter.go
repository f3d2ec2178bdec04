package plugin

import "datastash/event"

// Filter changes, drops or forks the events of b.Events. One worker owns it,
// so it may keep scratch space. Afterwards the runner applies add_field and
// the other common options to each event on which the filter did not call
// Skip, Fail or Reject.
//
// A Filter that is an io.Closer is closed when the run ends.
type Filter interface {
	Filter(b *event.Batch)
}

// FlushingFilter makes events later, from what it has kept of earlier
// ones. A pipeline that has one runs on a single worker. What it keeps is not
// covered by positions, so a killed or failed run loses it.
type FlushingFilter interface {
	Filter
	// Flush adds the events that are due to the empty batch b, with b.NewEvent. They
	// get no standard fields and no common options (see Env.Decorate), and continue
	// with the next filter. Flush is called about once a second, never during
	// Filter, and a last time with isFinal after the inputs have ended or stopped.
	Flush(b *event.Batch, isFinal bool)
}

// FilterFunc is a Filter that works on one event at a time.
type FilterFunc func(e *event.Event)

// Filter calls f for each event.
func (f FilterFunc) Filter(b *event.Batch) {
	for _, e := range b.Events {
		f(e)
	}
}

// FilterTraits tell the planner what it cannot see. Attach them with
// WithTraits, or with a method Traits.
type FilterTraits struct {
	// Ordered filters see every event in input order, on a single worker.
	Ordered bool
	// Effects marks a filter that waits, calls out or rolls dice. It is left
	// out when the planner tries a file's first rows to find its header, and
	// blocks start small, so that the first rows arrive soon.
	Effects bool
	// Stateful marks a filter whose result for an event may depend on earlier events.
	Stateful bool
	// SharesState marks an Ordered filter whose state other filters use too. Each
	// event then passes all such filters before the next event reaches the first.
	SharesState bool
	// RetainsText marks a filter that may put an event's text into a later event. It
	// sees message and [event][original] with their hidden values already redacted.
	RetainsText bool
	// Parallel is how many events such a filter can wait for at once.
	Parallel int
	// AlwaysRemoves makes remove_field apply even to events that failed.
	AlwaysRemoves bool
	// Reads, if set, are the only fields that the filter looks at. If it comes
	// first, standard fields that its remove_field names are then never set.
	Reads []*event.Path
	// Masks are fields whose value the filter hides. A run stops if a CSV file
	// spells one of them otherwise, since the mask would miss it.
	Masks []*event.Path
	// Handles are fields that the filter moves or creates, and that therefore
	// are not misspelt columns.
	Handles []*event.Path
	// Renames are pairs of an old name and a new. Hiding the new one hides the old.
	Renames [][2]*event.Path
	// FormerNames, for a filter that renames fields which it cannot list, returns
	// the names that a field, or those beneath it, may have had before the filter.
	// Unless isComplete, hiding the field hides each renamed one in the raw text.
	FormerNames func(*event.Path) (paths []*event.Path, isComplete bool)
	// Copies are pairs of a source and a target that gets the source's text, and
	// Converts are pairs of a source and a target that gets it in another form.
	// A source that is then removed is not hidden, unless the target is.
	Copies, Converts [][2]*event.Path
	// Overwrites are fields that the filter masks in place if they exist. Assigns
	// are fields that it sets whether they exist or not. Removes are those that it
	// removes. Their values are redacted in the raw text that they were parsed from.
	Overwrites, Assigns, Removes []*event.Path
	// Replaces are fields whose value is lost if they exist, such as the target of a copy.
	Replaces []*event.Path
	// OverwritesAny and RemovesAny are set if the filter may do that to fields
	// that it cannot name.
	OverwritesAny, RemovesAny bool
	// OverwritesKey, with OverwritesAny, reports whether the filter masks the top-level field called key.
	OverwritesKey func(key string) bool
	// EditsAll is set if the filter changes text in fields that its options do not name.
	EditsAll bool
	// Parser is set if the filter reads fields out of raw text.
	Parser *Parser
}

// Parser describes a filter or codec that reads fields out of raw text, so that
// the runner can keep hidden values from leaving in that text.
type Parser struct {
	// Sources are the fields that hold the raw text.
	Sources []*event.Path
	// Fields are those that it can set. If nil, the data names them, beneath Target.
	Fields []*event.Path
	Target *event.Path
	// Declared are some of the fields that the data names, such as the columns in a config.
	Declared []*event.Path
	// LogLine is set if the raw text is a log line, in which only masked values
	// are redacted, and removed ones stay.
	LogLine bool
	// Redact, if set, returns raw with the values of the hidden fields emptied,
	// or false if raw is malformed. Otherwise the values are found by their text.
	Redact func(b *event.Batch, raw string, hidden []*event.Path) (string, bool)
}

// WithTraits attaches traits to a filter that needs no closing.
func WithTraits(f Filter, traits FilterTraits) Filter { return described{f, traits} }

type described struct {
	inner  Filter
	traits FilterTraits
}

func (d described) Filter(b *event.Batch) { d.inner.Filter(b) }
func (d described) Traits() FilterTraits  { return d.traits }
