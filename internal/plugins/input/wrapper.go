package input

import (
	"encoding/json"

	"datastash/event"
	"datastash/internal/connector/syslog"
	"datastash/plugin"
)

// wrapper is what an input adds to the user's codec. The rejects file and the
// disk queue keep it with a row, so that a later run decodes the row the same.
type wrapper struct {
	ECS    bool            `json:"ecs,omitempty"`
	Syslog *syslog.Options `json:"syslog,omitempty"`
	Beats  *BeatsFields    `json:"beats,omitempty"`
	Kafka  *kafkaEnvelope  `json:"kafka,omitempty"`
	// Target is where the decoded fields go.
	Target string `json:"target,omitempty"`
	// Blank makes one empty event of any record, with Tag if that is set.
	Blank bool   `json:"blank,omitempty"`
	Tag   string `json:"tag,omitempty"`
}

func (w wrapper) around(inner *plugin.Codec) (_ *plugin.Codec, err error) {
	codec, env := *inner, &plugin.Env{ECS: w.ECS}
	switch {
	case w.Syslog != nil:
		codec.NewFilter, err = syslog.NewParsers(env, *w.Syslog)
	case w.Beats != nil:
		codec = plugin.Codec{Config: inner.Config, Parser: inner.Parser, Decode: newBeatsDecoder(env, inner, *w.Beats).decode}
	case w.Kafka != nil:
		codec.Text, codec.Lines, codec.NewCutter, codec.Decode = false, false, nil, w.Kafka.newDecoder(inner)
	case w.Target != "":
		codec.Text, codec.Decode = false, decodeUnder(inner, event.ParsePath(w.Target))
	case w.Blank:
		codec = plugin.Codec{Config: inner.Config, Decode: func(b *event.Batch, _ string) {
			if e := b.NewEvent(); w.Tag != "" {
				e.Warn(w.Tag)
			}
		}}
	}
	text, _ := json.Marshal(w) // text and booleans always encode
	codec.Wrapper = string(text)
	return &codec, err
}

// wrapping is embedded by the inputs that use a wrapper.
type wrapping struct{}

// Rewrap puts a wrapper that was kept around a codec again.
func (wrapping) Rewrap(codec *plugin.Codec, kept []byte) (*plugin.Codec, error) {
	var w wrapper
	if err := json.Unmarshal(kept, &w); err != nil {
		return nil, err
	}
	return w.around(codec)
}
