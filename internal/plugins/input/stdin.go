package input

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"datastash/event"
	"datastash/plugin"
)

type stdinOptions struct {
	Codec *plugin.Codec `opt:"codec" default:"line" doc:"How each line becomes an event."`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "stdin",
		Summary: "Reads standard input to its end.",
		Details: "What has been read cannot be read again, so a crash loses the rows that were under way.",
		Example: `stdin { codec => json_lines }`,
	}, func(env *plugin.Env, o stdinOptions) (plugin.Input, error) { return &stdinInput{env, o.Codec}, nil })
}

type stdinInput struct {
	env   *plugin.Env
	codec *plugin.Codec
}

func (in *stdinInput) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: true, ReadsStdin: true, ReadsWholeFiles: true}
}

func (in *stdinInput) Run(ctx context.Context, sink plugin.Sink) error {
	host := plugin.SourceField{Path: in.env.Field("host", "[host][hostname]"), Value: event.String(in.env.Hostname)}
	// What has been read is delivered, even if the run is being stopped.
	stream, err := plugin.OpenStream(context.WithoutCancel(ctx), sink, plugin.StreamConfig{
		Source: &plugin.Source{Name: "stdin", ID: plugin.NewID(), Fields: []plugin.SourceField{host}},
		Codec:  in.codec, Table: true,
	})
	if err != nil {
		return err
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		sink.Expect(info.Size())
	}
	if _, err := stream.ReadFrom(&stdinReader{ctx: ctx, sink: sink, atLineEnd: true}); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return stream.Close(nil)
}

// stdinReader reads until ctx ends, and then to the end of the line, so that no
// row is torn. A read of standard input cannot be called off, so it is left
// behind in a goroutine, with a buffer of its own.
type stdinReader struct {
	ctx       context.Context
	sink      plugin.Sink
	buffer    []byte
	atLineEnd bool
}

func (r *stdinReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		if r.atLineEnd {
			return 0, io.EOF
		}
		p = p[:1]
	}
	if len(r.buffer) < len(p) {
		r.buffer = make([]byte, len(p))
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = os.Stdin.Read(r.buffer[:len(p)])
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-r.ctx.Done():
		select {
		case err = <-done:
		case <-time.After(100 * time.Millisecond):
			return 0, r.ctx.Err()
		}
	}
	if n > 0 {
		r.atLineEnd = r.buffer[n-1] == '\n'
		r.sink.Advance(int64(n))
	}
	return copy(p, r.buffer[:n]), err
}
