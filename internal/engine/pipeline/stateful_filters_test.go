package pipeline

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/plugin"
)

// joiningFilter drops each event, and emits their joined messages at the final flush.
type joiningFilter struct{ joined string }

func (f *joiningFilter) Filter(b *event.Batch) {
	for _, e := range b.Events {
		f.joined += "+" + e.Get(messagePath).String()
		e.Drop()
	}
}

func (f *joiningFilter) Flush(b *event.Batch, isFinal bool) {
	if isFinal {
		b.NewEvent().Append(event.MessageKey, event.String(f.joined))
	}
}

func init() {
	plugin.RegisterFilter(plugin.Doc{Name: "test_join"}, func(*plugin.Env, struct{}) (plugin.Filter, error) { return new(joiningFilter), nil })
}

func TestFlushedEventsContinueWithTheNextFilter(t *testing.T) {
	var out recordingOutput
	plan := New(Settings{Workers: 4, DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	plan.AddInput("test", func(*plugin.Env) (plugin.Input, error) {
		return inputFunc(func(_ context.Context, sink plugin.Sink) error {
			return sink.Send(plugin.Block{Source: new(plugin.Source), Codec: newLineCodec(), Data: []byte("abc"), Ends: []int32{1, 2, 3}})
		}), nil
	})
	plan.AddFiles(false, &diag.File{Text: `filter {
		test_fault { drop_on => "+a+c" }
		if [message] != "b" { test_join {} } else { test_fault { drop_on => "+a+c" } }
		test_join {}
	}`})
	plan.AddOutput("test", func(*plugin.Env) (plugin.Output, error) { return &out, nil })
	if err := plan.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	assertRows(t, out.rows, "+b++a+c")
	if c := plan.Progress().Counts; c.Read != 3 || c.Added != 2 || c.Written != 1 || c.Dropped != 4 {
		t.Errorf("counts = %+v, expected 3 read, 2 added, 1 written and 4 dropped", c)
	}
}

func TestImportRefusesFlushingFilter(t *testing.T) {
	plan := New(Settings{DataDir: t.TempDir()})
	plan.AddFilters(&diag.File{Text: "filter { test_join {} }"})
	if err := plan.Err(); err == nil || !strings.Contains(err.Error(), "belong to no row") {
		t.Errorf("error = %v, expected a refusal", err)
	}
}
