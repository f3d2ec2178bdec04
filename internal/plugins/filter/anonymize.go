package filter

import (
	"datastash/event"
	"datastash/internal/transform/digest"
	"datastash/plugin"
)

type anonymizeOptions struct {
	Fields    []*event.Path `opt:"fields,required" doc:"Fields to replace."`
	Key       string        `opt:"key,required" doc:"Secret for the HMAC. For IPV4_NETWORK, the number of bits to keep. MURMUR3 does not use it."`
	Algorithm string        `opt:"algorithm" default:"SHA1" enum:"SHA1,SHA256,SHA384,SHA512,MD5,MURMUR3,IPV4_NETWORK" doc:"How to hash."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "anonymize",
		Summary: "Replaces fields with a keyed hash, so that equal values stay equal.",
		Details: "Arrays are hashed element by element, and null stays null. A row with a field that cannot be replaced is set aside, " +
			"unless the config tests for the tag `_anonymizefailure`.",
		Example: `anonymize { fields => ["name", "email"] algorithm => "SHA256" key => "a long secret" }`,
	}, newAnonymize)
}

func newAnonymize(_ *plugin.Env, o anonymizeOptions) (plugin.Filter, error) {
	method, err := digest.NewMethod(o.Algorithm, []byte(o.Key), false)
	if err != nil {
		return nil, plugin.BadOption("key", "%v", err).WithHint("for example, key => 24")
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		// One failure does not spare the other fields: the config may keep the row.
		for _, field := range o.Fields {
			if err := fingerprintField(e, method, field, field); err != nil {
				e.Reject("_anonymizefailure", err)
			}
		}
	}), plugin.FilterTraits{Masks: o.Fields, Overwrites: o.Fields}), nil
}
