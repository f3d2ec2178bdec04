package codec

import (
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/transform/redact"
	"datastash/plugin"
)

type jsonOptions struct {
	Charset
	Target *event.Path `opt:"target" doc:"The field to put each object in. Without it, the object's fields are the event's."`
}

type jsonLinesOptions struct {
	jsonOptions
	Delimiter options.Delimiter `opt:"delimiter" default:"\\n" doc:"What ends a line."`
}

const jsonDetails = "An object is one event, and an array of objects is one event for each. Blank text gives none. " +
	"Anything else goes to `message`, with the tag `_jsonparsefailure`. Numbers keep every digit, and keys their order."

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "json",
		Summary: "Reads JSON, and writes each event as compact JSON with no line end.",
		Details: jsonDetails + " A file or other stream is cut into lines first.",
		Example: `json { target => "order" }`,
	}, func(env *plugin.Env, o jsonOptions) (*plugin.Codec, error) {
		return newJSON(o, originalField(env), "")
	})
	plugin.RegisterCodec(plugin.Doc{
		Name:    "json_lines",
		Summary: "Reads and writes one JSON object on each line.",
		Details: jsonDetails,
		Example: `json_lines { charset => "UTF-16" }`,
		Ignored: []string{"decode_size_limit_bytes"},
	}, func(_ *plugin.Env, o jsonLinesOptions) (*plugin.Codec, error) {
		return newJSON(o.jsonOptions, original{}, string(o.Delimiter))
	})
}

func newJSON(o jsonOptions, original original, delimiter string) (*plugin.Codec, error) {
	if o.Target != nil {
		// A target that takes a hash on an empty event takes one on every event.
		var b event.Batch
		if err := b.NewEvent().Set(o.Target, event.Hash(b.NewObject(0))); err != nil {
			return nil, plugin.BadOption("target", "%v", err)
		}
	}
	var parser *plugin.Parser
	if original.path != nil {
		parser = &plugin.Parser{Sources: []*event.Path{original.path}, Target: o.Target, Redact: redact.JSON(o.Target)}
	}
	return &plugin.Codec{
		Parser:    parser,
		Charset:   o.Charset.Name(),
		Delimiter: delimiter,
		Lines:     delimiter != "",
		Decode:    jsonDecoder{o.Target, original}.decode,
		Encode:    func(dst []byte, e *event.Event) []byte { return append(e.AppendJSON(dst), delimiter...) },
	}, nil
}

type jsonDecoder struct {
	target   *event.Path
	original original
}

func (d jsonDecoder) decode(b *event.Batch, record string) {
	v, _ := b.ParseJSON(record) // a fault gives null
	notObject := func(v event.Value) bool { return v.Kind() != event.KindObject }
	switch {
	case v.Kind() == event.KindObject:
		d.original.keep(d.newEvent(b, v), record)
	case v.Kind() == event.KindArray && !slices.ContainsFunc(v.Array(), notObject):
		for _, item := range v.Array() {
			if e := d.newEvent(b, item); d.original.path != nil {
				d.original.keep(e, b.Text(item)) // not the record, which holds the other events too
			}
		}
	case strings.TrimSpace(record) != "":
		e := b.NewEvent()
		e.Append(event.MessageKey, event.String(record))
		e.Fail("_jsonparsefailure")
	}
}

func (d jsonDecoder) newEvent(b *event.Batch, object event.Value) *event.Event {
	e := b.NewEvent()
	if d.target == nil {
		e.Absorb(object.Object())
	} else {
		_ = e.Set(d.target, object) // newJSON has tried it
	}
	return e
}
