package importer

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"datastash/event"
	"datastash/internal/command/importer/destination"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/storage"
	"datastash/plugin"
)

// pairReader reads lines of key=value pairs.
type pairReader struct{}

func (*pairReader) Describe() *format.Description {
	return &format.Description{Label: "pairs", TextCells: true}
}

func (*pairReader) NewCutter() plugin.Cutter { return &csv.Cutter{Separator: " "} }

func (*pairReader) NewDecoder() format.Decoder {
	return func(e *event.Event, record string) *format.RowIssue {
		for pair := range strings.FieldsSeq(record) {
			key, value, _ := strings.Cut(pair, "=")
			e.Append(event.KeyOf(key), event.String(value))
		}
		return nil
	}
}

// memoryOutput collects rows as JSON.
type memoryOutput struct{ text strings.Builder }

func (o *memoryOutput) Encoder() plugin.Encoder { return o }

func (*memoryOutput) Encode(c *plugin.Chunk, e *event.Event) error {
	c.Data = e.AppendJSON(c.Data)
	return nil
}

func (o *memoryOutput) Write(_ context.Context, d *plugin.Delivery) error {
	for _, chunk := range d.Chunks {
		o.text.Write(chunk.Data)
	}
	return nil
}

// countingFS serves one text as a regular file, and counts the bytes that are read.
type countingFS struct {
	text      string
	byteCount atomic.Int64
}

func (*countingFS) Glob(_ context.Context, pattern string) ([]string, error) {
	return []string{pattern}, nil
}

func (f *countingFS) Open(_ context.Context, _ string, o storage.Options) (io.ReadCloser, storage.Metadata, error) {
	metadata := storage.Metadata{Size: int64(len(f.text)), Version: "1", Regular: true, IsRange: true}
	return io.NopCloser(io.TeeReader(strings.NewReader(f.text[o.Offset:]), f)), metadata, nil
}

func (f *countingFS) Write(p []byte) (int, error) {
	f.byteCount.Add(int64(len(p)))
	return len(p), nil
}

var (
	testOutput = new(memoryOutput)
	testFS     = &countingFS{text: "id,name\n" + strings.Repeat("1,Ann\n", 200_000)}
)

func init() {
	format.Register(format.Format{
		Name: "pairs", Priority: format.TextPriority,
		Detect: func(location, _ string, _ *format.Options) bool { return strings.HasSuffix(location, ".pairs") },
		Open: func(context.Context, *storage.Object, *format.Options) (format.Reader, error) {
			return new(pairReader), nil
		},
		New: func() format.Reader { return new(pairReader) },
	})
	destination.Register(destination.Kind{
		Matches: func(to string) bool { return to == "memory:" },
		NewTarget: func(*destination.Options, *destination.Table) (*destination.Target, error) {
			testOutput.text.Reset()
			return &destination.Target{Typed: true, Output: testOutput}, nil
		},
	})
	storage.Register("counted", testFS)
	storage.Register("pairs", &countingFS{text: "id=1 name=Ann\nid=2 day=2024-01-31\n"})
}

func importLocation(t *testing.T, location, to string) pipeline.Counts {
	d, o := destination.Options{To: to}, Options{}
	o.ConfigureFor(&d)
	job, err := Inspect(t.Context(), []string{location}, o)
	must(t, err)
	defer job.Close()
	job.Destination = d
	plan, err := job.Plan(pipeline.Settings{DataDir: t.TempDir()})
	must(t, err)
	must(t, plan.Run(t.Context()))
	return plan.Progress().Counts
}

func TestFormatAndDestinationNeedOnlyRegistration(t *testing.T) {
	importLocation(t, "pairs://host/people.pairs", "memory:")
	const expected = `{"id":1,"name":"Ann","day":null}{"id":2,"name":null,"day":"2024-01-31"}`
	if actual := testOutput.text.String(); actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func TestDatabaseLoadReadsSourceTwice(t *testing.T) {
	testFS.byteCount.Store(0)
	counts := importLocation(t, "counted://host/people.csv", filepath.Join(t.TempDir(), "out.db"))
	if byteCount, limit := testFS.byteCount.Load(), 2*int64(len(testFS.text)); counts.Written != 200_000 || byteCount > limit {
		t.Errorf("wrote %d rows and read %d bytes, expected 200000 rows and at most %d bytes", counts.Written, byteCount, limit)
	}
}
