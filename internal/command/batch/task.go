package batch

import (
	"cmp"
	"slices"

	"datastash/internal/base/diag"
	"datastash/internal/command/batch/config"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
	"datastash/plugin"
	"datastash/plugin/role"
)

const kindTask plugin.Kind = "batch task"

// task is a type of task, which adds itself to a job.
type task interface {
	join(l *loader, c *config.Component)
}

type readerOptions struct {
	Inputs   []string `opt:"inputs,required" doc:"The inputs to read, in order."`
	Selector string   `opt:"selector" doc:"Gives a set of parameters for each of its rows, from the tables of the batch before."`
	Threads  int      `opt:"threads" default:"1" min:"1" max:"1024" doc:"How many sets of parameters are read at once."`
}

type writerOptions struct {
	Selector string   `opt:"selector,required" doc:"Gives the rows."`
	Outputs  []string `opt:"outputs,required" doc:"The outputs that get them."`
}

func init() {
	plugin.Register(kindTask, plugin.Doc{Name: "reader", Summary: "Fills the tables of some inputs."},
		func(_ *plugin.Env, o readerOptions) (task, error) { return &reader{readerOptions: o}, nil })
	plugin.Register(kindTask, plugin.Doc{Name: "writer", Summary: "Hands a selector's rows to some outputs."},
		func(*plugin.Env, writerOptions) (task, error) { return new(writer), nil })
}

func (l *loader) tasks() {
	for _, c := range l.Components("tasks") {
		if t, ok := l.builder(kindTask).Build[task](c); ok {
			t.join(l, c)
		}
	}
	if len(l.Section("tasks")) == 0 {
		l.Problems.Add(diag.Warnf(diag.Span{}, "the config has no tasks, so a batch does nothing"))
	}
	slices.SortStableFunc(l.job.readers, func(a, b *reader) int { return cmp.Compare(a.Selector, b.Selector) })
}

type reader struct {
	readerOptions
	selector *selector // may be nil
	inputs   []*input
}

func (r *reader) join(l *loader, c *config.Component) {
	if r.Selector != "" {
		r.selector, _ = l.selectors.find(c.Option("selector"))
	}
	for _, name := range yaml.Items(c.Option("inputs")) {
		if in, ok := l.inputs.find(name); ok {
			r.inputs = append(r.inputs, in)
			r.checkNeeds(l, name, in.Input)
		}
	}
	l.job.readers = append(l.job.readers, r)
}

func (r *reader) checkNeeds(l *loader, name logstash.Value, in role.Input) {
	parameterized, ok := in.(role.Parameterized)
	if !ok {
		return
	}
	for _, need := range parameterized.Needs() {
		if r.Selector == "" {
			l.Problems.Add(diag.Warnf(name.Span, "%s needs {%s}, and this reader has no selector, so it reads nothing", name.Text, need))
		} else if r.selector != nil && !slices.Contains(r.selector.Columns, need) {
			l.Problems.Add(diag.Errorf(name.Span, "%s needs {%s}, which is not a column of the selector %s", name.Text, need, r.Selector).
				Suggest(need, r.selector.Columns))
		}
	}
}

type writer struct {
	selector *selector
	outputs  []*output
}

func (w *writer) join(l *loader, c *config.Component) {
	w.selector, _ = l.selectors.find(c.Option("selector"))
	for _, name := range yaml.Items(c.Option("outputs")) {
		if out, ok := l.outputs.find(name); ok {
			w.outputs = append(w.outputs, out)
		}
	}
	l.job.writers = append(l.job.writers, w)
}
