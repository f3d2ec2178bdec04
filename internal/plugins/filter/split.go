package filter

import (
	"slices"
	"sync"

	"datastash/event"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type splitOptions struct {
	Field      *event.Path `opt:"field" default:"message" doc:"The array or text to split."`
	Terminator *string     `opt:"terminator" doc:"Literal text between pieces, by default a line break. One space means any run of whitespace."`
	Target     *event.Path `opt:"target" doc:"Field for each piece. By default it replaces the field itself."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "split",
		Summary: "Makes one event of each element of an array, or each piece of a text.",
		Details: "Null and empty pieces are skipped. An event with no pieces, or whose text has no terminator, goes on " +
			"unchanged. Any other type, a missing field or a target that cannot be written adds the tag `_split_type_failure`.",
		Example: `split { field => "items" }`,
	}, newSplit)
}

const splitFailure = "_split_type_failure"

type splitFilter struct {
	splitOptions
	env              *plugin.Env
	apart            bool // neither of field and target is, or holds, the other
	texts            []string
	forker           forker
	isFieldImmutable func() bool
}

func newSplit(env *plugin.Env, o splitOptions) (plugin.Filter, error) {
	if o.Terminator == nil {
		o.Terminator = new("\n")
	}
	if o.Target == nil {
		o.Target = o.Field
	}
	field, target := o.Field.Names(), o.Target.Names()
	depth := min(len(field), len(target))
	f := &splitFilter{splitOptions: o, env: env, apart: !slices.Equal(field[:depth], target[:depth])}
	f.forker = forker{env: env, edited: []*event.Path{o.Field, o.Target}}
	f.isFieldImmutable = sync.OnceValue(func() bool { return f.forker.isImmutable(o.Field) })
	traits := plugin.FilterTraits{Handles: []*event.Path{o.Target}, Converts: [][2]*event.Path{{o.Field, o.Target}}}
	if !f.apart {
		traits.Handles = nil
	}
	return plugin.WithTraits(plugin.FilterFunc(f.apply), traits), nil
}

func (f *splitFilter) apply(e *event.Event) {
	whole := e.Get(f.Field)
	if kind := whole.Kind(); kind != event.KindString && kind != event.KindArray {
		e.Fail(splitFailure)
		return
	}
	pieces := f.pieces(e.Batch(), whole)
	if len(pieces) == 0 {
		e.Skip()
		return
	}
	// The event itself becomes the first piece, and the model for the others.
	if e.Set(f.Target, pieces[0]) != nil {
		e.Fail(splitFailure)
		return
	}
	if f.apart && whole.Kind() == event.KindArray {
		f.forkBeside(e, whole, pieces[1:])
		return
	}
	for _, piece := range pieces[1:] {
		*f.forker.fork(e).Find(f.Target) = piece
	}
}

// forkBeside is for events that each keep the array. Most configs remove it at
// once, and a copy for each would then waste the square of its size in memory.
// So once one fork has lost it to the common options, the next only borrows it.
func (f *splitFilter) forkBeside(e *event.Event, array event.Value, pieces []event.Value) {
	b := e.Batch()
	*e.Find(f.Field) = event.Null()
	isImmutable := f.isFieldImmutable()
	borrow := false
	for _, piece := range pieces {
		fork, own := f.forker.fork(e), array
		if !borrow && !isImmutable {
			own = b.Clone(array)
		}
		*fork.Find(f.Field), *fork.Find(f.Target) = own, piece
		f.env.Decorate(fork)
		fork.Skip()
		kept := fork.Find(f.Field)
		if borrow && kept != nil && !isImmutable {
			*kept = b.Clone(*kept)
		}
		borrow = kept == nil
	}
	*e.Find(f.Field) = array
}

func (f *splitFilter) pieces(b *event.Batch, whole event.Value) []event.Value {
	s, isText := whole.Str()
	if !isText {
		pieces := b.Values(len(whole.Array()))
		for _, item := range whole.Array() {
			if s, isText := item.Str(); item.IsNull() || isText && s == "" {
				continue
			}
			pieces = append(pieces, b.Clone(item))
		}
		return pieces
	}
	f.texts = rubycompat.Split(f.texts, s, *f.Terminator)
	pieces := b.Values(len(f.texts))
	for _, piece := range f.texts {
		if piece != "" && len(piece) < len(s) {
			pieces = append(pieces, event.String(piece))
		}
	}
	return pieces
}
