package filtertest

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/config/logstash"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// suiteRun is the input and the output of one suite's pipeline.
type suiteRun struct {
	suite       *Suite
	codec       *plugin.Codec
	inputFields []event.Field
	streams     []inputStream
	// starts has the source and offset at which each case's lines begin.
	starts []caseStart
	// actual has the events of each case.
	actual [][]event.Value
}

type inputStream struct {
	source *plugin.Source
	text   string
}

type caseStart struct {
	sourceID string
	offset   int64
}

// runSuite returns the events that came out of each case's lines. The log shows why a row was rejected.
func (c *Config) runSuite(ctx context.Context, suite *Suite) ([][]event.Value, error) {
	codec, fields, err := c.describeInput(suite)
	if err != nil {
		return nil, err
	}
	run := &suiteRun{suite: suite, inputFields: fields, starts: make([]caseStart, len(suite.cases)), actual: make([][]event.Value, len(suite.cases))}
	settings := c.settings
	settings.Workers, settings.RejectHandler = 1, func([]pipeline.RejectedRow) error { return nil }
	plan := pipeline.New(settings)
	plan.AddInput("test", func(env *plugin.Env) (in plugin.Input, err error) {
		if run.codec, err = env.NewCodec(codec); err == nil {
			run.prepareStreams()
		}
		return run, err
	})
	plan.AddConfig(&logstash.Config{Filters: c.filters})
	plan.AddOutput("test", func(*plugin.Env) (plugin.Output, error) { return collector{run}, nil })
	err = plan.Run(ctx)
	return run.actual, cmp.Or(err, ctx.Err())
}

func (r *suiteRun) Traits() plugin.InputTraits { return plugin.InputTraits{Finite: true} }

// Run sends the streams.
func (r *suiteRun) Run(ctx context.Context, sink plugin.Sink) error {
	for _, s := range r.streams {
		if err := r.send(ctx, sink, s.source, s.text); err != nil {
			return err
		}
	}
	return nil
}

// prepareStreams joins consecutive cases with the same fields, so that they share a CSV header.
func (r *suiteRun) prepareStreams() {
	cases := r.suite.cases
	for first, end := 0, 0; first < len(cases); first = end {
		fields := expandReferences(slices.Concat(r.inputFields, cases[first].fields))
		source := &plugin.Source{Name: r.suite.Name + " (input)", ID: plugin.NewID(), Fields: toSourceFields(fields)}
		var text strings.Builder
		for ; end < len(cases); end++ {
			isAlike := text.Len() > 0 && cases[end].lines != nil && event.Equal(fields, expandReferences(slices.Concat(r.inputFields, cases[end].fields)))
			if end > first && !isAlike {
				break
			}
			r.starts[end] = caseStart{source.ID, int64(text.Len())}
			for _, line := range cases[end].lines {
				text.WriteString(r.prepareLine(line) + cmp.Or(r.codec.Delimiter, "\n"))
			}
		}
		r.streams = append(r.streams, inputStream{source, text.String()})
	}
}

// send streams text. Without any, it sends one event that has only the source's fields.
func (r *suiteRun) send(ctx context.Context, sink plugin.Sink, source *plugin.Source, text string) error {
	config := plugin.StreamConfig{Source: source, Codec: r.codec, Table: true}
	if text == "" {
		text, config.Table = "\n", false
		config.Codec = &plugin.Codec{Decode: func(b *event.Batch, _ string) { b.NewEvent() }}
	}
	stream, err := plugin.OpenStream(ctx, sink, config)
	if err == nil {
		_, err = stream.ReadFrom(strings.NewReader(text))
	}
	if err == nil {
		err = stream.Close(nil)
	}
	return err
}

// prepareLine puts a JSON object on one line, and expands the references among its keys.
func (r *suiteRun) prepareLine(line string) string {
	if r.codec.Name != "json" && r.codec.Name != "json_lines" {
		return line
	}
	if v, err := new(event.Batch).ParseJSON(line); err == nil && v.Object() != nil {
		return expandReferences(v.Fields()).String()
	}
	return line
}

func toSourceFields(hash event.Value) (fields []plugin.SourceField) {
	e := new(event.Batch).NewEvent()
	e.Put(event.TimestampKey, event.Now())
	e.Put(event.VersionKey, event.String("1"))
	e.Absorb(hash.Object())
	for _, f := range e.Fields {
		fields = append(fields, plugin.SourceField{Path: event.PathOf(f.Key.String()), Value: f.Value})
	}
	for _, f := range e.Metadata().Fields {
		fields = append(fields, plugin.SourceField{Path: event.PathOf("@metadata", f.Key.String()), Value: f.Value})
	}
	return fields
}

// collector is the output that fills suiteRun.actual.
type collector struct{ run *suiteRun }

func (c collector) Write(context.Context, *plugin.Delivery) error { return nil }

func (c collector) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(_ *plugin.Chunk, e *event.Event) error {
		copied := event.Hash(&e.Object).Detach()
		if c.run.suite.exportsMetadata && len(e.Metadata().Fields) > 0 {
			copied.Object().Append(event.MetadataKey, event.Hash(e.Metadata()).Detach())
		}
		index := len(c.run.starts) - 1 // flushed events belong to no case
		for i := range c.run.starts {
			if start := &c.run.starts[i]; start.sourceID == e.Batch().SourceID && start.offset <= e.Offset {
				index = i
			}
		}
		c.run.actual[index] = append(c.run.actual[index], copied)
		return nil
	})
}
