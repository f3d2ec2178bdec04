package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/connector/subprocess"
	"datastash/plugin"
)

type pipeOptions struct {
	subprocess.Options
	Format       string        `opt:"format" default:"json_lines" enum:"json_lines,line" doc:"What the program reads and writes: whole events as JSON, or the text of one field."`
	Source       *event.Path   `opt:"source" doc:"With format line, the field to send. Without it, message."`
	Target       *event.Path   `opt:"target" doc:"With format line, the field for the answer. Without it, source."`
	Timeout      time.Duration `opt:"timeout" default:"30" doc:"The longest wait for one answer, after which the program is ended."`
	FlushTimeout time.Duration `opt:"flush_timeout" default:"3" doc:"A program that is silent this long is taken to buffer its output, and then runs once for each batch. 0 does so from the start."`
	Ordered      bool          `opt:"ordered" default:"false" doc:"Run one copy of the program, which sees all events in order, instead of one for each worker."`
}

const (
	pipeFailureTag = "_pipefailure"
	// After this many failures with no answer between them, the fault is taken
	// to be the program's, and each batch gets only one more try.
	pipeMaxFailures = 10
)

func init() {
	plugin.RegisterFilter(plugin.Doc{
		UsesHost: true,
		Name:     "pipe",
		Summary:  "Passes events through a program in any language.",
		Details: "The program reads one line for each event, and writes one line in answer. With `json_lines`, an object " +
			"replaces the event's fields, an array of objects makes several events, and `null` drops the event. " +
			"`@metadata` is not sent, and stays.\n\n" +
			"If the program dies, hangs or gives an answer that cannot be used, the row is set aside, and the program " +
			"is started again for the rest; it may then see a row twice.",
		Example: `pipe { command => ["sed", "-u", "s/colour/color/g"] format => "line" source => "note" }`,
	}, newPipe)
}

type pipeFilter struct {
	pipeOptions
	client   subprocess.LineClient
	failures int

	asked []*event.Event
	lines []byte
	ends  []int // of each asked event's line, after a leading 0
}

func newPipe(env *plugin.Env, o pipeOptions) (plugin.Filter, error) {
	command, err := o.Check()
	switch {
	case err != nil:
		return nil, err
	case o.Timeout <= 0:
		return nil, plugin.BadOption("timeout", "timeout must be more than 0")
	case o.Format == "line":
		o.Source = cmp.Or(o.Source, event.ParsePath("message"))
		o.Target = cmp.Or(o.Target, o.Source)
	case o.Source != nil || o.Target != nil:
		return nil, errors.New(`source and target go with format => "line"`)
	}
	return &pipeFilter{
		pipeOptions: o,
		client:      subprocess.LineClient{Command: command, Log: env.Log, Timeout: o.Timeout, FlushTimeout: o.FlushTimeout},
	}, nil
}

func (f *pipeFilter) Traits() plugin.FilterTraits {
	traits := plugin.FilterTraits{Ordered: f.Ordered, Stateful: f.Ordered, Effects: true, OverwritesAny: f.Target == nil, RemovesAny: f.Target == nil}
	if f.Target != nil {
		traits.Assigns = []*event.Path{f.Target}
	}
	return traits
}

func (f *pipeFilter) Close() error { return f.client.Close() }

func (f *pipeFilter) Filter(b *event.Batch) {
	f.asked, f.lines, f.ends = f.asked[:0], f.lines[:0], append(f.ends[:0], 0)
	for _, e := range b.Events {
		f.add(e)
	}
	for next := 0; next < len(f.asked); {
		answered, err := f.ask(next, len(f.asked), false)
		if next += answered; err == nil {
			return
		}
		if !errors.Is(err, subprocess.ErrLineCountMismatch) && !errors.Is(err, subprocess.ErrTimeout) {
			// Answers may have died in the program's buffer, so try the suspect alone.
			if _, err = f.ask(next, next+1, true); err == nil {
				next++
				continue
			}
		}
		end := next + 1
		if f.failures++; errors.Is(err, subprocess.ErrTimeout) {
			f.failures += pipeMaxFailures / 2
		}
		if f.failures >= pipeMaxFailures || errors.Is(err, subprocess.ErrLineCountMismatch) {
			end = len(f.asked)
		}
		for ; next < end; next++ {
			f.asked[next].Reject(pipeFailureTag, err)
		}
	}
}

func (f *pipeFilter) add(e *event.Event) {
	switch {
	case f.Source == nil:
		f.lines = e.AppendJSON(f.lines)
	case e.Get(f.Source).IsNull():
		e.Skip()
		return
	default:
		text := e.Batch().Text(e.Get(f.Source))
		if strings.ContainsAny(strings.TrimSuffix(text, "\r"), "\r\n") {
			e.Reject(pipeFailureTag, fmt.Errorf("%s holds a line break; use format json_lines", f.Source))
			return
		}
		f.lines = append(f.lines, text...)
	}
	f.lines = append(f.lines, '\n')
	f.asked, f.ends = append(f.asked, e), append(f.ends, len(f.lines))
}

// ask sends the events from first up to end, and applies the answers that come.
func (f *pipeFilter) ask(first, end int, last bool) (answered int, err error) {
	answers, err := f.client.RoundTrip(f.lines[f.ends[first]:f.ends[end]], last, f.plausible)
	for i, answer := range answers {
		f.failures = 0
		if err := f.apply(f.asked[first+i], answer); err != nil {
			f.asked[first+i].Reject(pipeFailureTag, fmt.Errorf("the answer of %s: %w", f.client.Command, err))
		}
	}
	return len(answers), err
}

// plausible catches a stray message among JSON answers, which would shift the rest.
func (f *pipeFilter) plausible(answer string) bool {
	answer = strings.TrimSpace(answer)
	return f.Source != nil || answer == "null" || answer == "[]" || strings.HasPrefix(answer, "{") || strings.HasPrefix(answer, "[{")
}

func (f *pipeFilter) apply(e *event.Event, answer string) error {
	if !utf8.ValidString(answer) {
		return errors.New("it is not valid UTF-8")
	}
	if f.Target != nil {
		return e.Set(f.Target, event.String(answer))
	}
	v, err := e.Batch().ParseJSON(answer)
	if err != nil {
		return err
	}
	objects := e.Batch().Items(v)
	if slices.ContainsFunc(objects, func(v event.Value) bool { return v.Object() == nil }) {
		return errors.New("it must be an object, an array of objects, or null")
	}
	if len(objects) == 0 {
		e.Drop()
		return nil
	}
	e.Fields = e.Fields[:0]
	for _, more := range objects[1:] {
		e.Fork().Absorb(more.Object())
	}
	e.Absorb(objects[0].Object())
	return nil
}
