package redact

import "datastash/event"

// earlyRedaction is a field that RedactEarly has changed.
type earlyRedaction struct {
	e                  *event.Event
	path               *event.Path
	original, redacted event.Value
}

// RedactEarly redacts the raw text of events before a filter that may move it into
// another event, where Finish could not find the hidden values.
func (t *Tracker) RedactEarly(events []*event.Event) {
	t.earlyRedactions = t.earlyRedactions[:0]
	for _, e := range events {
		holders := [...]earlyRedaction{{e: e, path: messagePath, original: e.Get(messagePath)}, {e: e, path: originalPath, original: e.Get(originalPath)}}
		t.loadChain(e)
		for _, n := range t.chain {
			if n.parser != nil {
				t.redactRaw(e, n, true)
			}
		}
		for _, holder := range holders {
			if holder.redacted = e.Get(holder.path); !event.Equal(holder.original, holder.redacted) {
				t.earlyRedactions = append(t.earlyRedactions, holder)
			}
		}
	}
}

// RestoreRaw undoes RedactEarly in each field that the filter has left alone, so that later filters see the original text.
func (t *Tracker) RestoreRaw() {
	for _, r := range t.earlyRedactions {
		if current := r.e.Find(r.path); current != nil && event.Equal(*current, r.redacted) {
			*current = r.original
		}
	}
}
