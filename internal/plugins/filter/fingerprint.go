package filter

import (
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/transform/digest"
	"datastash/plugin"
)

type fingerprintOptions struct {
	Source     []*event.Path `opt:"source" default:"message" doc:"Fields to hash. Unless they are concatenated, the last one that is present wins."`
	Target     *event.Path   `opt:"target" doc:"Field for the result: by default fingerprint, or [event][hash] with ECS. Name the source to mask it."`
	Method     string        `opt:"method" default:"SHA1" enum:"SHA1,SHA256,SHA384,SHA512,MD5,MURMUR3,MURMUR3_128,IPV4_NETWORK,UUID,PUNCTUATION" doc:"How to make the fingerprint."`
	Key        *string       `opt:"key" doc:"Secret that turns SHA and MD5 into an HMAC. For IPV4_NETWORK, the number of bits to keep."`
	Base64     bool          `opt:"base64encode" doc:"Write digests in Base64 instead of hexadecimal."`
	JoinSource bool          `opt:"concatenate_sources" doc:"Hash the names and values of all sources together."`
	JoinAll    bool          `opt:"concatenate_all_fields" doc:"Hash the names and values of all fields together."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "fingerprint",
		Summary: "Hashes fields, to identify a row or to mask a value.",
		Details: "An array gives an array of fingerprints, and a null that is masked in place stays null. Without a secret `key`, a hash of guessable text, such as a " +
			"phone number, can be undone by trying every value.\n\n" +
			"A row whose fingerprint cannot be made or written is set aside, unless the config tests for the tag " +
			"`_fingerprintfailure`. `IPV4_NETWORK`, which also takes IPv6, and `PUNCTUATION` leave an empty value empty.",
		Example: `fingerprint { source => "email" target => "email" method => "SHA256" key => "a long secret" }`,
	}, newFingerprint)
}

type fingerprint struct {
	fingerprintOptions
	method    digest.Method
	isInPlace bool
}

func newFingerprint(env *plugin.Env, o fingerprintOptions) (plugin.Filter, error) {
	if o.Target == nil {
		o.Target = env.Field("fingerprint", "[event][hash]")
	}
	f := &fingerprint{fingerprintOptions: o}
	traits := plugin.FilterTraits{Masks: o.Source}
	if !slices.ContainsFunc(o.Source, func(p *event.Path) bool { return samePath(p, o.Target) }) {
		traits.Handles, traits.Replaces = []*event.Path{o.Target}, []*event.Path{o.Target}
	} else {
		f.isInPlace, traits.Overwrites = true, []*event.Path{o.Target}
	}
	apply := f.eachSource
	switch {
	case o.Method == "UUID":
		apply, traits = f.random, plugin.FilterTraits{Effects: true, Handles: []*event.Path{o.Target}, Assigns: []*event.Path{o.Target}}
	case o.Method == "PUNCTUATION":
		f.sortSources()
	case o.JoinAll:
		apply, traits.Masks = f.allFields, nil
	case o.JoinSource:
		f.sortSources()
		apply = f.joinedSources
	}
	if o.Method != "UUID" {
		var key []byte
		if o.Key != nil {
			key = []byte(*o.Key)
		}
		var err error
		if f.method, err = digest.NewMethod(o.Method, key, o.Base64); err != nil {
			return nil, plugin.BadOption("key", "%v", err).WithHint("for example, key => 24")
		}
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		if err := apply(e); err != nil {
			e.Reject("_fingerprintfailure", err)
		}
	}), traits), nil
}

func (f *fingerprint) sortSources() {
	slices.SortFunc(f.Source, func(a, b *event.Path) int { return strings.Compare(a.String(), b.String()) })
}

func (f *fingerprint) random(e *event.Event) error { return e.Set(f.Target, uuidValue(e.Batch())) }

func (f *fingerprint) eachSource(e *event.Event) error {
	for _, source := range f.Source {
		if err := fingerprintField(e, f.method, source, f.Target); err != nil {
			return err
		}
	}
	return nil
}

// fingerprintField writes the fingerprint of source, if it is there, to target.
func fingerprintField(e *event.Event, method digest.Method, source, target *event.Path) error {
	v := e.Find(source)
	if v == nil {
		return source.Err()
	}
	mayHoldNull := v.IsNull() || v.Kind() == event.KindArray
	keepsNull := mayHoldNull && source.Contains(target) && target.Contains(source)
	if keepsNull && v.IsNull() {
		return nil // otherwise all rows without a value would share one hash
	}
	result, err := method.Each(e.Batch(), *v)
	for i := 0; keepsNull && err == nil && i < len(v.Array()); i++ {
		if v.Array()[i].IsNull() {
			result.Array()[i] = event.Null()
		}
	}
	if err != nil {
		return fmt.Errorf("cannot mask %s: %w", source, err)
	}
	return e.Set(target, result)
}

func (f *fingerprint) joinedSources(e *event.Event) error {
	if f.isInPlace && !slices.ContainsFunc(f.Source, func(source *event.Path) bool { return !e.Get(source).IsNull() }) {
		return nil
	}
	b := e.Batch()
	joined := b.Buffer(256)
	for _, source := range f.Source {
		joined = append(append(append(joined, '|'), source.String()...), '|')
		joined = digest.AppendText(joined, b, e.Get(source))
	}
	return f.writeJoined(e, joined)
}

func (f *fingerprint) allFields(e *event.Event) error {
	b := e.Batch()
	joined := b.Buffer(1024)
	if len(e.Fields) > 0 {
		joined = digest.AppendText(append(joined, '|'), b, event.Hash(&e.Object))
	}
	return f.writeJoined(e, joined)
}

func (f *fingerprint) writeJoined(e *event.Event, joined []byte) error {
	b := e.Batch()
	result, err := f.method(b, event.String(b.Keep(append(joined, '|'))))
	if err != nil {
		return fmt.Errorf("cannot fingerprint the concatenated fields: %w", err)
	}
	return e.Set(f.Target, result)
}
