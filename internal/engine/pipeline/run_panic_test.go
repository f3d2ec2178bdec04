package pipeline

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"datastash/event"
	"datastash/plugin"
)

// panickingPlugin is an input and an output that panics in one stage.
type panickingPlugin struct{ stage string }

func (p panickingPlugin) enterStage(stage string) error {
	if stage == p.stage {
		panic("bug in " + stage)
	}
	return nil
}

func (p panickingPlugin) Open(context.Context) error   { return p.enterStage("Open") }
func (p panickingPlugin) Finish(context.Context) error { return p.enterStage("Finish") }
func (p panickingPlugin) Close() error                 { return p.enterStage("Close") }

func (p panickingPlugin) Write(context.Context, *plugin.Delivery) error { return p.enterStage("Write") }

func (p panickingPlugin) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(*plugin.Chunk, *event.Event) error { return nil })
}

func (p panickingPlugin) Run(_ context.Context, sink plugin.Sink) error {
	codec := &plugin.Codec{Decode: func(b *event.Batch, _ string) { b.NewEvent() }}
	stream, err := sink.Stream(plugin.StreamConfig{Source: &plugin.Source{Name: "test"}, Codec: codec})
	if err != nil {
		return err
	}
	if _, err := stream.ReadFrom(panickingReader{p, strings.NewReader("row\n")}); err != nil {
		return err
	}
	if err := stream.Close(func(plugin.Outcome) { _ = p.enterStage("Done") }); err != nil {
		return err
	}
	return p.enterStage("Run")
}

type panickingReader struct {
	plugin panickingPlugin
	text   *strings.Reader
}

func (r panickingReader) Read(p []byte) (int, error) {
	_ = r.plugin.enterStage("Read")
	return r.text.Read(p)
}

// batchingOutput is written from its own goroutine.
type batchingOutput struct{ panickingPlugin }

func (batchingOutput) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

func TestPanicOutsideWorkersFailsRun(t *testing.T) {
	for _, stage := range []string{"Open", "Run", "Read", "Write", "Done", "Finish", "Close"} {
		faulty := panickingPlugin{stage}
		for _, outputs := range [][]plugin.Output{{faulty}, {batchingOutput{faulty}, batchingOutput{faulty}}} {
			plan := New(Settings{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
			plan.AddInput("faulty", func(*plugin.Env) (plugin.Input, error) { return faulty, nil })
			for _, output := range outputs {
				plan.AddOutput("faulty", func(*plugin.Env) (plugin.Output, error) { return output, nil })
			}
			if err := plan.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "bug in "+stage) {
				t.Errorf("a panic in %s with %d outputs returned %v", stage, len(outputs), err)
			}
		}
	}
}
