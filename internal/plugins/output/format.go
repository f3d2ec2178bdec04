package output

import (
	"slices"

	"datastash/event"
	"datastash/plugin"
)

// rowFormat is one worker's way to write rows. header may be nil.
type rowFormat struct {
	header, encode func(dst []byte, e *event.Event) []byte
	ownNames       bool // as in plugin.Codec
}

// codecFormat writes with the codec, unless an old config gives a message_format.
func codecFormat(codec *plugin.Codec, line *event.Template) rowFormat {
	if line == nil {
		return rowFormat{header: codec.Header, encode: codec.Encode, ownNames: codec.OwnNames}
	}
	return rowFormat{encode: func(dst []byte, e *event.Event) []byte { return append(line.Append(dst, e), '\n') }}
}

// headerFit is one worker's way to learn when an event needs another header.
type headerFit struct {
	ownNames bool
	keys     []event.Key
}

// changed reports whether e's header may differ from that of the event before.
func (h *headerFit) changed(e *event.Event) bool { return h.ownNames && h.takeKeys(e) }

// takeKeys reports whether e's keys are new. It is apart so that changed is inlined.
func (h *headerFit) takeKeys(e *event.Event) bool {
	if slices.EqualFunc(h.keys, e.Fields, func(k event.Key, f event.Field) bool { return k == f.Key }) {
		return false
	}
	h.keys = h.keys[:0]
	for _, f := range e.Fields {
		h.keys = append(h.keys, f.Key)
	}
	return true
}

// refuseMisfits sets aside rows whose cells would land under other names.
func refuseMisfits(c *plugin.Chunk, first, end int) {
	for row := first; row < end; row++ {
		c.Refuse(row, "the row's fields are not those of the header; give the codec the columns to write")
	}
}
