package input

import (
	"context"

	"datastash/event"
	"datastash/plugin"
)

type generatorOptions struct {
	Message string        `opt:"message" default:"Hello world!" doc:"The text of each event."`
	Lines   []string      `opt:"lines" doc:"Several texts, sent in turn, in place of message."`
	Count   int64         `opt:"count" min:"0" doc:"How many times to send them. 0 is for ever, or once under --once."`
	Threads int64         `opt:"threads" default:"1" min:"1" doc:"How many generators to act as; each sends count times."`
	Codec   *plugin.Codec `opt:"codec" default:"plain" doc:"How each text becomes an event."`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "generator",
		Summary: "Makes events from fixed text, for trials and benchmarks.",
		Details: "`sequence` is the number of the pass, from 0.",
		Example: `generator { lines => ["a,1", "b,2"] count => 3 }`,
	}, func(env *plugin.Env, o generatorOptions) (plugin.Input, error) {
		if o.Count == 0 && env.Once {
			o.Count = 1
		}
		if o.Lines == nil {
			o.Lines = []string{o.Message}
		}
		return &generatorInput{env, o}, nil
	})
}

type generatorInput struct {
	env *plugin.Env
	generatorOptions
}

func (g *generatorInput) Traits() plugin.InputTraits { return plugin.InputTraits{Finite: g.Count > 0} }

func (g *generatorInput) Run(ctx context.Context, sink plugin.Sink) error {
	// A record's offset tells its pass, since each line takes a line end too.
	var pass []byte
	var passEnds []int32
	for _, line := range g.Lines {
		pass = append(append(pass, line...), '\n')
		passEnds = append(passEnds, int32(len(pass)))
	}
	codec, sequence := *g.Codec, g.env.Field("sequence", "[event][sequence]")
	codec.Text = false
	codec.Decode = func(b *event.Batch, record string) {
		made := len(b.Events)
		g.Codec.Decode(b, record)
		for _, e := range b.Events[made:] {
			_ = e.Set(sequence, event.Int(e.Offset/int64(len(pass))/g.Threads)) // the event's own value is in the way, and stays
		}
	}
	host := plugin.SourceField{Path: g.env.Field("host", "[host][name]"), Value: event.String(g.env.Hostname)}
	block := plugin.Block{Source: &plugin.Source{Name: "generator", ID: plugin.NewID(), Fields: []plugin.SourceField{host}}, Codec: &codec, Delimiter: "\n"}
	// Blocks grow from one pass, so that a slow pipeline still stops soon.
	for sent, passes := int64(0), int64(1); len(pass) > 0 && ctx.Err() == nil && (g.Count == 0 || sent < g.Count*g.Threads); {
		if g.Count > 0 {
			passes = min(passes, g.Count*g.Threads-sent)
		}
		block.Data, block.Ends = block.Data[:0], block.Ends[:0]
		for range passes {
			for _, end := range passEnds {
				block.Ends = append(block.Ends, int32(len(block.Data))+end)
			}
			block.Data = append(block.Data, pass...)
		}
		block.Offset, block.Line = sent*int64(len(pass)), sent*int64(len(passEnds))
		if err := sink.Send(block); err != nil {
			return err
		}
		sent += passes
		passes = max(min(sent/16, int64(2048/len(passEnds)), int64(128<<10/len(pass))), 1)
	}
	return nil
}
