package output

import (
	"datastash/event"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

// httpRowEncoder returns what writes one event in the configured format.
func httpRowEncoder(o httpOptions, contentType string) (func(dst []byte, e *event.Event) []byte, error) {
	if !o.TypedMapping.IsNull() && (len(o.Mapping) > 0 || o.Format == "message") {
		return nil, plugin.BadOption("typed_mapping", "typed_mapping goes with neither mapping nor the format message")
	}
	if o.Format == "message" {
		if o.Message == nil {
			return nil, plugin.BadOption("format", "the format message needs the option message").
				WithHint(`for example, message => "%%{id}: %%{note}"`)
		}
		if !httpclient.IsJSON(contentType) {
			return func(dst []byte, e *event.Event) []byte { return httpclient.AppendText(dst, o.Message, e) }, nil
		}
		return func(dst []byte, e *event.Event) []byte {
			dst, _ = httpclient.AppendJSON(dst, o.Message, e)
			return dst
		}, nil
	}
	fields := func(e *event.Event) *event.Object { return &e.Object }
	if len(o.Mapping) > 0 {
		hash := new(event.Object)
		for _, pair := range o.Mapping {
			hash.Append(event.KeyOf(pair.Key), pair.Value)
		}
		fill, err := httpclient.ParseMapping(event.Hash(hash), httpclient.AllText)
		if err != nil {
			return nil, plugin.BadOption("mapping", "%v", err)
		}
		fields = func(e *event.Event) *event.Object { return fill(e).Object() }
	}
	if !o.TypedMapping.IsNull() {
		fill, err := parseTypedMapping(o.TypedMapping)
		if err != nil {
			return nil, plugin.BadOption("typed_mapping", "typed_mapping: %v", err)
		}
		fields = func(e *event.Event) *event.Object { return fill(e).Object() }
	}
	if o.Format == "form" {
		return func(dst []byte, e *event.Event) []byte { return httpclient.AppendForm(dst, fields(e).Fields) }, nil
	}
	return func(dst []byte, e *event.Event) []byte { return fields(e).AppendJSON(dst) }, nil
}

func parseTypedMapping(v event.Value) (_ httpclient.Mapping, err error) {
	if v.Kind() != event.KindObject {
		if v, err = httpclient.ParseMappingJSON(v.String()); err != nil {
			return nil, err
		}
	}
	return httpclient.ParseMapping(v, httpclient.TypedFields)
}
