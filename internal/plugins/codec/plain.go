package codec

import (
	"datastash/event"
	"datastash/internal/config/options"
	"datastash/plugin"
)

type plainOptions struct {
	Charset
	Format *event.Template `opt:"format" doc:"What to write for an event. Without it: the timestamp, host and message, parted by spaces."`
}

type lineOptions struct {
	plainOptions
	Delimiter options.Delimiter `opt:"delimiter" default:"\\n" doc:"What ends a line."`
}

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "plain",
		Summary: "Reads text into message, and writes text with no line end.",
		Details: "A file or other stream is cut into lines; a whole message, such as an HTTP body, is one event.",
		Example: `plain { charset => "Windows-1252" }`,
	}, newPlain)
	plugin.RegisterCodec(plugin.Doc{
		Name:    "line",
		Summary: "Reads each line into message, and writes one line for each event.",
		Example: `line { format => "%{Sku}: %{Price}" }`,
	}, newLine)
}

func newPlain(env *plugin.Env, o plainOptions) (*plugin.Codec, error) {
	original := originalField(env)
	codec := &plugin.Codec{
		Charset: o.Charset.Name(),
		Text:    true,
		Decode: func(b *event.Batch, record string) {
			e := b.NewEvent()
			e.Append(event.MessageKey, event.String(record))
			original.keep(e, record)
		},
	}
	if o.Format != nil {
		codec.Encode = o.Format.Append
		return codec, nil
	}
	rest, err := event.ParseTemplate("%{host} %{message}")
	codec.Encode = func(dst []byte, e *event.Event) []byte {
		if timestamp := e.Lookup(event.TimestampKey); timestamp != nil {
			dst = append(timestamp.AppendText(dst), ' ')
		}
		return rest.Append(dst, e)
	}
	return codec, err
}

func newLine(env *plugin.Env, o lineOptions) (*plugin.Codec, error) {
	codec, err := newPlain(env, o.plainOptions)
	if err != nil {
		return nil, err
	}
	encode := codec.Encode
	codec.Lines, codec.Delimiter = true, string(o.Delimiter)
	codec.Encode = func(dst []byte, e *event.Event) []byte { return append(encode(dst, e), o.Delimiter...) }
	return codec, nil
}
