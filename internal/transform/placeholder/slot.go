// Package placeholder lets a path be compiled once, with its placeholders as
// variables, and lets it keep the results that a new value does not change.
package placeholder

import (
	"strings"

	"datastash/event"
)

// Mark stands for each placeholder in the text given to a compiler.
const Mark = "\x00"

// Text is a name or a string literal, which may hold placeholders.
type Text struct {
	parts []string
	first int // the number of its first placeholder
}

// Counter numbers the placeholders of a path in the order they are written.
type Counter int

// Text takes the next piece of the path.
func (c *Counter) Text(text string) Text {
	t := Text{strings.Split(text, Mark), int(*c)}
	*c += Counter(len(t.parts) - 1)
	return t
}

// Fixed returns the text, and whether it is free of placeholders.
func (t Text) Fixed() (string, bool) { return t.parts[0], len(t.parts) == 1 }

// Lone returns the number of the placeholder that is the whole text, if any.
func (t Text) Lone() (int, bool) {
	return t.first, len(t.parts) == 2 && t.parts[0] == "" && t.parts[1] == ""
}

// Fill pastes in the arguments.
func (t Text) Fill(args []event.Value) string {
	text := t.parts[0]
	for i, part := range t.parts[1:] {
		text += args[t.first+i].String() + part
	}
	return text
}

// Clock tells whether a result is still good. A part of a path depends only on
// the document and on the placeholders up to its end, so while an inner index
// runs, all that is written before it can be kept.
type Clock struct {
	// Args are those of the current evaluation.
	Args     []event.Value
	now      Time
	document uint64
	changed  []Time // when the document or one of the first n arguments last changed
}

// Time is when a result was computed. The zero Time is never.
type Time uint64

// Start begins an evaluation.
func (c *Clock) Start(document uint64, args []event.Value) {
	c.now++
	same := 0
	if c.changed == nil {
		c.Args, c.changed = make([]event.Value, len(args)), make([]Time, len(args)+1)
	} else if document == c.document {
		for same = 1; same <= len(args) && event.Equal(args[same-1], c.Args[same-1]); {
			same++
		}
	}
	for n := same; n < len(c.changed); n++ {
		c.changed[n] = c.now
	}
	c.document = document
	copy(c.Args, args)
}

// Now is the time of the current evaluation.
func (c *Clock) Now() Time { return c.now }

// Fresh reports whether a result that depends on the first n arguments is
// still good.
func (c *Clock) Fresh(computed Time, n Counter) bool { return computed >= c.changed[n] }
