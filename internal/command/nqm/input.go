package nqm

import (
	"cmp"
	"context"
	"io"
	"strings"

	"datastash/internal/format"

	"datastash/event"
	"datastash/internal/command/importer"
	"datastash/plugin"
)

const (
	// A block holds whole requests, and at least blockRows rows unless the
	// source is slow. Beyond blockBytes, a request has fewer than bulkCount rows.
	blockRows  = 16
	blockBytes = 4 << 20
)

// input streams the records of the job's range to a hub.
type input struct {
	*Job
	hub *Hub
}

func (in *input) Traits() plugin.InputTraits { return plugin.InputTraits{Finite: true} }

func (in *input) Run(ctx context.Context, sink plugin.Sink) error {
	sink.Expect(max(in.file.Size, 0))
	r := in.records(io.MultiReader(in.head.Reader(), in.rest))
	block := plugin.Block{Source: &plugin.Source{Name: in.Name, ID: plugin.NewID()}, Codec: in.codec(), Delimiter: in.lineEnd}
	rows, shown := 0, int64(0)
	send := func() error {
		if len(block.Ends) == 0 {
			return nil
		}
		read, last := in.file.BytesRead(), r.from.Offset
		sink.Advance(read - shown)
		block.Done = func(outcome plugin.Outcome) {
			if outcome.Err == nil {
				in.hub.settled.settle(last)
			}
		}
		err := sink.Send(block)
		block.Data, block.Ends, rows, shown = block.Data[:0], block.Ends[:0], 0, read
		return err
	}
	padding := " \t\r\n\"" + in.delimiter
	for r.skip(in.start); r.number < in.end && ctx.Err() == nil && r.next(); {
		if len(block.Ends) == 0 {
			block.Offset, block.Line = r.from.Offset, r.from.Line
		}
		block.Data = append(block.Data, r.text...)
		block.Ends = append(block.Ends, int32(len(block.Data)))
		in.hub.settled.expect(r.from.Offset, r.number)
		if strings.TrimLeft(r.text, padding) != "" {
			rows++
		}
		if rows%in.bulkCount == 0 && (rows >= blockRows || r.drained()) || len(block.Data)+16*len(block.Ends) >= blockBytes {
			if err := send(); err != nil {
				return err
			}
		}
	}
	if ctx.Err() != nil {
		return importer.ErrInterrupted
	}
	if err := cmp.Or(r.err, in.checkUnchanged(ctx)); err != nil {
		return in.fault(err)
	}
	return send()
}

// codec makes events whose values have the types of the config's schema.
func (j *Job) codec() *plugin.Codec {
	toValue := func(c *column, text string) event.Value {
		switch {
		case c.kind != numberField:
			return event.String(text)
		case text == "":
			return event.Null()
		}
		return event.Number(text)
	}
	return format.NewCodec(func() format.Decoder { return j.newDecoder(j.getNames(), toValue) }, importer.RejectTag)
}
