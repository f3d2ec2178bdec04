package output

import (
	"slices"

	"datastash/event"
	"datastash/plugin"
)

// stream is the format of an output with one destination. Each row's route is its
// header, since a worker cannot know whether its chunk will be the first.
type stream struct {
	format rowFormat
	// first is the first row's header, once that has been taken.
	first *string
}

func (s *stream) Encoder() plugin.Encoder {
	format, fit := s.format, headerFit{ownNames: s.format.ownNames}
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		if format.header != nil && (fit.changed(e) || len(c.Rows) == 0) {
			c.SetRoute(format.header(nil, e))
		}
		c.Data = format.encode(c.Data, e)
		return nil
	})
}

// take returns a chunk's header, and the rows that fit it. It refuses the others.
func (s *stream) take(c *plugin.Chunk) (header string, data []byte) {
	if !s.format.ownNames {
		return c.Rows[0].Route, c.Data
	}
	if s.first == nil {
		s.first = new(c.Rows[0].Route)
	}
	if !slices.ContainsFunc(c.Rows, func(r plugin.Row) bool { return r.Route != *s.first }) {
		return *s.first, c.Data
	}
	for i := range c.Rows {
		if c.Rows[i].Route == *s.first {
			data = append(data, c.Bytes(i, i+1)...)
		} else {
			refuseMisfits(c, i, i+1)
		}
	}
	return *s.first, data
}
