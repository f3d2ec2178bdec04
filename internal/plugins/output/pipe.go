package output

import (
	"context"
	"errors"
	"os"

	"datastash/event"
	"datastash/internal/connector/subprocess"
	"datastash/plugin"
)

type pipeOptions struct {
	subprocess.Options
	Codec         *plugin.Codec   `opt:"codec" default:"json_lines" doc:"How each event is written."`
	MessageFormat *event.Template `opt:"message_format" doc:"A line to write instead of using the codec."`
	PerBatch      *bool           `opt:"per_batch" doc:"Run the program once for each batch of rows. Without it: true, unless all inputs end by themselves."`
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "pipe",
		Summary: "Writes events to the standard input of a program.",
		Details: "Rows count as delivered once the program has read them all and ended with status 0. Otherwise the run " +
			"ends with an error, and the next run sends them again.\n\n" +
			"A run that ends by itself, as under `--once`, starts the program once, and takes its positions back if the " +
			"program fails. Any other run starts it for each batch, so it must append, not overwrite. " +
			"What the program writes goes to standard output.",
		Example: `pipe { command => ["sort", "-o", "names.txt"] codec => line { format => "%{Name}" } }`,
		Ignored: []string{"ttl"},
	}, func(env *plugin.Env, o pipeOptions) (plugin.Output, error) {
		command, err := o.Check()
		return &pipeOutput{format: codecFormat(o.Codec, o.MessageFormat), pipeOptions: o, env: env, command: command}, err
	})
}

type pipeOutput struct {
	stream
	pipeOptions
	env     *plugin.Env
	command subprocess.Command
	process *subprocess.Process
	// rewind holds the positions from before the running program got its first row.
	rewind map[pipePlace][]byte
	saved  map[plugin.Positions]map[string][]byte
}

type pipePlace struct {
	store plugin.Positions
	key   string
}

func (o *pipeOutput) Write(ctx context.Context, d *plugin.Delivery) (err error) {
	fresh := o.process == nil
	if fresh {
		if o.process, err = o.command.Start(os.Stdout); err != nil {
			return err
		}
		o.rewind, o.saved = map[pipePlace][]byte{}, map[plugin.Positions]map[string][]byte{}
	}
	defer context.AfterFunc(ctx, o.process.Stop)()
	perBatch := o.PerBatch == nil && !o.env.Finite() || o.PerBatch != nil && *o.PerBatch
	for _, c := range d.Chunks {
		if !perBatch {
			o.remember(c.Position)
		}
		header, data := o.take(c)
		if fresh {
			data, fresh = append([]byte(header), data...), false
		}
		if err := o.process.Write(data); err != nil {
			return err
		}
	}
	if perBatch {
		return o.end()
	}
	return nil
}

func (o *pipeOutput) remember(p plugin.Position) {
	if p.Store == nil {
		return
	}
	if _, known := o.saved[p.Store]; !known {
		o.saved[p.Store] = p.Store.All()
	}
	o.rewind[pipePlace{p.Store, p.Key}] = o.saved[p.Store][p.Key]
}

// end waits for the program's verdict on all the rows that it was given.
func (o *pipeOutput) end() error {
	if o.process == nil {
		return nil
	}
	o.process.CloseInput()
	err := o.process.Wait()
	if o.process = nil; err != nil {
		for place, value := range o.rewind {
			err = errors.Join(err, place.store.Put(place.key, value))
		}
	}
	return err
}

func (o *pipeOutput) HasStagedRows() bool { return o.process != nil }

func (o *pipeOutput) Finish(ctx context.Context) error {
	if o.process != nil {
		defer context.AfterFunc(ctx, o.process.Stop)()
	}
	return o.end()
}

func (o *pipeOutput) Close() error { return o.end() }
