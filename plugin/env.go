package plugin

import (
	"context"
	"log/slog"
	"sync"

	"datastash/event"
)

// Env is what a plugin may know of its surroundings. Each use of a plugin in
// a config has its own.
type Env struct {
	// Log writes to standard error, with secrets hidden. Its records have the
	// attribute "plugin". Give a position as the attributes "file" and "line":
	// the plain format prints them as the prefix "file:line: ".
	Log *slog.Logger
	// ID is the plugin's id option, or else its name and place, such as http-2.
	ID         string
	PipelineID string
	Hostname   string
	// ECS asks for the field names of ecs_compatibility v8.
	ECS bool
	// Once is set by --once: read what is there, then end.
	Once bool
	// DataDir is the state folder, Logstash's path.data.
	DataDir string
	// BatchSize is the -b flag.
	BatchSize int

	// Finite reports whether all inputs end by themselves, or were told to. Such
	// a run gives up on a dead peer; any other keeps trying. Call it while running.
	Finite func() bool
	// RunContext is for a filter that waits for a server; it ends when the run is
	// given up. FailRun gives the run up, so that the current batch is not
	// delivered. Call both while running.
	RunContext func() context.Context
	FailRun    func(error)
	// TestsTag reports whether a condition of the config tests for a tag. Call it
	// while running.
	TestsTag func(tag string) bool
	// Positions opens an input's store of positions; call it from Open. An empty
	// path means the state folder, where the store is found by the pipeline's id
	// and key. "/dev/null" keeps nothing.
	Positions func(path, key string) (Positions, error)
	// NewCodec builds a codec from its Config text, or from a bare name.
	NewCodec func(config string) (*Codec, error)
	// Decorate applies a filter's add_field and kin one more time.
	Decorate func(*event.Event)
	// Redact replaces, in a message about an event, the values of its hidden
	// fields. A filter calls it while running, before it logs such a message.
	Redact func(e *event.Event, message string) string
	// IsImmutable reports whether no later filter can change what the array or
	// hash in a field holds. A filter calls it while running.
	IsImmutable func(*event.Path) bool

	// PipelineValues is the same map for all plugins of one pipeline. Use a key of a private type.
	PipelineValues *sync.Map

	shared any
}

// Field picks a field's name by ecs_compatibility.
func (e *Env) Field(legacy, ecs string) *event.Path {
	if e.ECS {
		return event.ParsePath(ecs)
	}
	return event.ParsePath(legacy)
}

// Shared lets the workers' copies of one filter share something costly, such
// as a dictionary. Only the first call runs load.
func Shared[T any](env *Env, load func() (T, error)) (T, error) {
	if value, ok := env.shared.(T); ok {
		return value, nil
	}
	value, err := load()
	if err == nil {
		env.shared = value
	}
	return value, err
}
