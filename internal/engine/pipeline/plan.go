// Package pipeline builds a plan from a config, or from components, and runs it.
//
// Inputs hand over blocks of records. Workers decode, filter and encode whole
// blocks at once. One writer takes the blocks in input order, has the outputs
// deliver them, and then commits positions, file appends and rejects together.
// So every row is delivered, dropped by the config or rejected before any
// position passes it, and no result depends on block size or worker count.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"datastash/internal/base/diag"
	"datastash/internal/config/fieldusage"
	"datastash/internal/config/headerfilter"
	"datastash/internal/config/logstash"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// OnError is what becomes of a row that is not safe to pass on.
type OnError string

// The choices of --on-error.
const (
	Reject OnError = "reject"
	Keep   OnError = "keep"
	Fail   OnError = "fail"
)

// Settings are a plan's flags. The zero Settings are the defaults.
type Settings struct {
	ID        string
	Workers   int
	BatchSize int
	Once      bool
	ECS       bool
	OnError   OnError
	// KeepRawText leaves hidden values in message and [event][original], as Logstash does.
	KeepRawText bool
	// Rejects is the file for rejected rows; empty picks one in DataDir.
	Rejects string
	DataDir string
	Queue   Queue
	Syntax  logstash.Settings
	Log     *slog.Logger
	// RejectHandler, if set, takes the rejected rows instead of a file. It is
	// called before and after each delivery and before a database commits, also
	// with no rows. Its error stops the run.
	RejectHandler func([]RejectedRow) error
	// CheckRejectCount, if set, is given the number of rejected rows after each delivery. Its error stops the run.
	CheckRejectCount func(count int64) error
	// NewContract, if set, makes each worker's filter that checks and shapes the events
	// after the config's filters. An event that those have given a failure tag is then rejected.
	NewContract func() plugin.Filter
	// Repeatable cuts a stream into the same batches in every run, whatever the
	// timing, for a source that never pauses for long and keeps no position.
	Repeatable bool
}

// RejectedRow is a line of a rejects file. Source, an ID, and Offset identify its record.
type RejectedRow struct {
	Source string
	Offset int64
	Line   []byte
	// LineNumber counts from 1. Record is valid only during the call of RejectHandler.
	LineNumber int64
	Record     string
	// Cause is the error that a codec, filter or encoder gave, if one did.
	Cause error
}

// Plan is one pipeline. Add its components, check Err, and Run it once.
type Plan struct {
	Settings
	hostname string
	problems diag.List
	config   logstash.Config
	text     []string // of each block, to tell pipelines apart

	inputs  []*input
	filters []*pluginInstance
	// lineReaders are the header filters that read message.
	lineReaders []*pluginInstance
	outputs     []*output
	instances   map[*logstash.Plugin]*pluginInstance
	ids         map[string]diag.Span
	counted     map[string]int
	// wholeFileCodec is the codec of the input being loaded, if that has NewStream.
	wholeFileCodec *logstash.Plugin
	// tested holds every comparison of the config.
	tested []*logstash.Expr
	// getUsage returns what all filters do to fields, and getHiddenFields its
	// hidden fields. They must not be called before the config is complete.
	getUsage        func() *fieldusage.Usage
	getHiddenFields func() []*fieldusage.Field

	mu        sync.Mutex
	stores    []*state.Store
	storeKeys map[string]int

	progress progress
	stopping atomic.Bool
	// runContext and failRun are set by Run, for plugin.Env.
	runContext context.Context
	failRun    func(error)
	// optionFields holds the []*event.Path that the options of each *logstash.Plugin name.
	optionFields sync.Map
	// values is Env.PipelineValues.
	values sync.Map
}

// pluginInstance is one configured plugin in a plan.
type pluginInstance struct {
	name  string
	env   *plugin.Env
	block *logstash.Plugin
	meter Meter
	// asOutput is set if the plugin is an output.
	asOutput *output

	// These are a filter's. spare is the copy that was built to check it.
	definition *plugin.Definition
	traits     plugin.FilterTraits
	common     FilterOptions
	spare      plugin.Filter
	hasTraits  bool
	isFlusher  bool
	// newCopy replaces definition for a filter that is no registered plugin.
	newCopy func() (plugin.Filter, error)
	// headerSpec is set for a header filter, and followsStateful if a stateful filter precedes it.
	headerSpec      headerfilter.Spec
	followsStateful bool
}

type input struct {
	*pluginInstance
	plugin.Input
	InputOptions
	traits plugin.InputTraits
	// bare inputs' events get no @timestamp or @version.
	bare bool
}

type output struct {
	*pluginInstance
	plugin.Output
	traits plugin.OutputTraits
	index  int
	// destination is the index of the first output that writes where this one does.
	destination int
}

// New starts an empty plan.
func New(s Settings) *Plan {
	s.ID, s.OnError = cmp.Or(s.ID, "main"), cmp.Or(s.OnError, Reject)
	s.Workers, s.BatchSize = cmp.Or(s.Workers, runtime.GOMAXPROCS(0)), cmp.Or(s.BatchSize, 125)
	s.Log = cmp.Or(s.Log, slog.Default())
	if s.Syntax.Env == nil {
		s.Syntax.Env = os.LookupEnv
	}
	p := &Plan{
		Settings: s, instances: map[*logstash.Plugin]*pluginInstance{}, ids: map[string]diag.Span{},
		counted: map[string]int{}, storeKeys: map[string]int{},
	}
	p.getUsage = sync.OnceValue(func() *fieldusage.Usage {
		return p.collectUsage(nil, func(*logstash.Expr) outcome { return outcomeUnknown })
	})
	p.getHiddenFields = sync.OnceValue(func() []*fieldusage.Field { return p.getUsage().HiddenFields() })
	p.hostname, _ = os.Hostname() // without one, host is empty
	if dir, err := state.Dir(s.DataDir); err == nil {
		p.DataDir = dir
	} else {
		p.problems.Add(&diag.Problem{Message: err.Error()})
	}
	return p
}

// AddInput adds an input that is no registered plugin. Its events get no
// @timestamp or @version.
func (p *Plan) AddInput(name string, build func(*plugin.Env) (plugin.Input, error)) {
	instance := p.newInstance(plugin.KindInput, &logstash.Plugin{Name: name})
	if in, err := build(instance.env); p.recordBuildError(err) {
		p.inputs = append(p.inputs, &input{pluginInstance: instance, Input: in, traits: traitsOf[plugin.InputTraits](in), bare: true})
	}
}

// AddOutput adds an output that is no registered plugin, and gets every event.
func (p *Plan) AddOutput(name string, build func(*plugin.Env) (plugin.Output, error)) {
	instance := p.newInstance(plugin.KindOutput, &logstash.Plugin{Name: name})
	if out, err := build(instance.env); p.recordBuildError(err) {
		p.config.Outputs = append(p.config.Outputs, instance.block)
		p.addOutput(instance, out)
	}
}

func (p *Plan) recordBuildError(err error) bool {
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		p.problems.Add(problem)
	} else if err != nil {
		p.problems.Add(&diag.Problem{Message: err.Error()})
	}
	return err == nil
}

func (p *Plan) addOutput(instance *pluginInstance, out plugin.Output) {
	o := &output{pluginInstance: instance, Output: out, traits: traitsOf[plugin.OutputTraits](out), index: len(p.outputs), destination: len(p.outputs)}
	for _, other := range p.outputs {
		if o.traits.WritesStdout && other.traits.WritesStdout || o.traits.Path != "" && o.traits.Path == other.traits.Path {
			o.destination = other.destination
		}
	}
	instance.asOutput = o
	p.outputs = append(p.outputs, o)
}

func traitsOf[T, P any](component P) (traits T) {
	if described, ok := any(component).(interface{ Traits() T }); ok {
		return described.Traits()
	}
	return traits
}

// newInstance creates an instance whose default id is its name and a sequence number.
func (p *Plan) newInstance(kind plugin.Kind, block *logstash.Plugin) *pluginInstance {
	p.counted[string(kind)+block.Name]++
	env := &plugin.Env{
		Log: p.Log.With("plugin", block.Name), ID: fmt.Sprintf("%s-%d", block.Name, p.counted[string(kind)+block.Name]),
		PipelineID: p.ID, Hostname: p.hostname, ECS: p.ECS, Once: p.Once, DataDir: p.DataDir, BatchSize: p.BatchSize,
		Finite: func() bool { return p.stopping.Load() || p.Finite() }, Positions: p.openPositions, PipelineValues: &p.values,
		RunContext: func() context.Context { return p.runContext }, FailRun: func(err error) { p.failRun(err) }, TestsTag: p.testsTag,
	}
	env.NewCodec = func(config string) (*plugin.Codec, error) { return p.parseCodec(env, config) }
	p.instances[block] = &pluginInstance{name: block.Name, env: env, block: block}
	return p.instances[block]
}

// Finite reports whether every input ends by itself.
func (p *Plan) Finite() bool {
	return !slices.ContainsFunc(p.inputs, func(in *input) bool { return !in.traits.Finite })
}

// ReadsStdin reports whether an input consumes standard input.
func (p *Plan) ReadsStdin() bool {
	return slices.ContainsFunc(p.inputs, func(in *input) bool { return in.traits.ReadsStdin })
}

// Link is one end of a connection between pipelines.
type Link struct {
	Address string
	Sends   bool
	Span    diag.Span
}

// Links returns the addresses that the plan listens at and sends to.
func (p *Plan) Links() (all []Link) {
	for _, in := range p.inputs {
		if in.traits.Address != "" {
			all = append(all, Link{in.traits.Address, false, in.block.NameSpan})
		}
	}
	for _, o := range p.outputs {
		for _, address := range o.traits.SendTo {
			all = append(all, Link{address, true, o.block.NameSpan})
		}
	}
	return all
}

// Problems returns the plan's errors and warnings.
func (p *Plan) Problems() diag.List {
	p.checkLoops()
	return p.problems
}

// Err returns all that keeps the plan from running.
func (p *Plan) Err() error { return p.Problems().Err() }
