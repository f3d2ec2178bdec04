package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// faultOptions name the messages on which the test_fault filter acts.
type faultOptions struct {
	SleepOn string `opt:"sleep_on" doc:"The message that takes a second."`
	PanicOn string `opt:"panic_on" doc:"The message that causes a panic."`
	DropOn  string `opt:"drop_on" doc:"The message to drop."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{Name: "test_fault"}, func(_ *plugin.Env, o faultOptions) (plugin.Filter, error) {
		return plugin.FilterFunc(func(e *event.Event) {
			switch e.Get(messagePath).String() {
			case o.SleepOn:
				time.Sleep(time.Second)
			case o.PanicOn:
				panic("bug in the filter")
			case o.DropOn:
				e.Drop()
			}
		}), nil
	})
}

func newLineCodec() *plugin.Codec {
	return &plugin.Codec{Decode: func(b *event.Batch, record string) { b.NewEvent().Append(event.MessageKey, event.String(record)) }}
}

type inputFunc func(context.Context, plugin.Sink) error

func (f inputFunc) Run(ctx context.Context, sink plugin.Sink) error { return f(ctx, sink) }

// recordingOutput collects the messages of each delivery that beforeWrite, if set, accepts.
type recordingOutput struct {
	rows        []string
	beforeWrite func(rows []string) error
}

func (*recordingOutput) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(chunk *plugin.Chunk, e *event.Event) error {
		chunk.Data = fmt.Appendln(chunk.Data, e.Get(messagePath).String())
		return nil
	})
}

func (o *recordingOutput) Write(_ context.Context, delivery *plugin.Delivery) error {
	rows := decodeRows(delivery)
	if o.beforeWrite != nil {
		if err := o.beforeWrite(rows); err != nil {
			return err
		}
	}
	o.rows = append(o.rows, rows...)
	return nil
}

func decodeRows(delivery *plugin.Delivery) (rows []string) {
	for _, chunk := range delivery.Chunks {
		rows = append(rows, strings.Fields(string(chunk.Data))...)
	}
	return rows
}

// newTestPlan returns a plan with four workers and one test_fault filter.
func newTestPlan(t *testing.T, filterOptions string, in inputFunc, out plugin.Output) *Plan {
	plan := New(Settings{Workers: 4, DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	plan.AddInput("test", func(*plugin.Env) (plugin.Input, error) { return in, nil })
	plan.AddFilters(&diag.File{Text: "filter { test_fault { " + filterOptions + " } }"})
	plan.AddOutput("test", func(*plugin.Env) (plugin.Output, error) { return out, nil })
	return plan
}

// checkpointedRun sends each line as one block, and stores the offset after it.
type checkpointedRun struct {
	output        recordingOutput
	filterOptions string
	// drainsBlocks makes the input wait for each block's delivery.
	drainsBlocks bool

	store   plugin.Positions
	outcome plugin.Outcome
	// offset is the position on disk after the run.
	offset string
	counts Counts
}

func (r *checkpointedRun) runLines(t *testing.T, text string) error {
	path := filepath.Join(t.TempDir(), "positions.jsonl")
	plan := newTestPlan(t, r.filterOptions, func(_ context.Context, sink plugin.Sink) error { return r.sendLines(sink, text) }, &r.output)
	var err error
	if r.store, err = plan.openPositions(path, ""); err != nil {
		t.Fatal(err)
	}
	runErr := plan.Run(t.Context())
	reopened, err := state.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reopened.Close()
	r.offset, r.counts = string(reopened.Get("offset")), plan.Progress().Counts
	return runErr
}

func (r *checkpointedRun) sendLines(sink plugin.Sink, text string) error {
	stream, err := sink.Stream(plugin.StreamConfig{
		Source: &plugin.Source{Name: "test"}, Codec: newLineCodec(), Store: r.store, Key: "offset",
		Position: func(mark plugin.Mark) []byte { return strconv.AppendInt(nil, mark.Offset, 10) },
	})
	if err != nil {
		return err
	}
	for line := range strings.Lines(text) {
		if _, err := stream.ReadFrom(strings.NewReader(line)); err != nil {
			return err
		}
		if r.drainsBlocks {
			_ = sink.Drain() // Run returns the error
		}
	}
	return stream.Close(func(outcome plugin.Outcome) { r.outcome = outcome })
}

func assertRows(t *testing.T, actual []string, expected ...string) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Errorf("rows = %q, expected %q", actual, expected)
	}
}
