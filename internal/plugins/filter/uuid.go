package filter

import (
	"encoding/binary"
	"math/rand/v2"
	"uuid"

	"datastash/event"
	"datastash/plugin"
)

type uuidOptions struct {
	Target    *event.Path `opt:"target,required" doc:"Field for the UUID."`
	Overwrite bool        `opt:"overwrite" doc:"Replace a value that is already there."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "uuid",
		Summary: "Gives each event a random version 4 UUID.",
		Details: "A row that is read again gets another UUID; `fingerprint` makes an id that stays the same. " +
			"A target that cannot be written adds the tag `_uuidfailure`.",
		Example: `uuid { target => "id" }`,
	}, newUUID)
}

func newUUID(_ *plugin.Env, o uuidOptions) (plugin.Filter, error) {
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		if (o.Overwrite || e.Get(o.Target).IsNull()) && e.Set(o.Target, uuidValue(e.Batch())) != nil {
			e.Fail("_uuidfailure")
		}
	}), plugin.FilterTraits{Effects: true, Handles: []*event.Path{o.Target}, Replaces: []*event.Path{o.Target}}), nil
}

// uuidValue makes a random version 4 UUID. The bits come from the runtime's
// ChaCha8 generator, which the system seeds; uuid.NewV4 takes over twice as long.
func uuidValue(b *event.Batch) event.Value {
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80
	text, _ := id.AppendText(b.Buffer(36)) // it never fails
	return event.String(b.Keep(text))
}
