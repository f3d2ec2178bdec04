package rubyhost

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"datastash/event"
	"datastash/plugin"
)

// Kind selects the Ruby class that runs a filter.
type Kind string

// The kinds of filter.
const (
	KindInline    Kind = "inline"
	KindScript    Kind = "script"
	KindAggregate Kind = "aggregate"
)

// Definition is what Ruby knows of a filter. Most keys are the names of options.
type Definition struct {
	Kind Kind `json:"kind"`
	// Register sets CodeTimeout, in seconds, and HasMutator.
	HasMutator   bool            `json:"has_mutator"`
	CodeTimeout  float64         `json:"code_timeout"`
	Code         string          `json:"code"`
	Init         string          `json:"init,omitempty"`
	Path         string          `json:"path,omitempty"`
	Script       string          `json:"script,omitempty"`
	ScriptParams json.RawMessage `json:"script_params,omitempty"`
	*Aggregation
}

// Aggregation is the part of a Definition for KindAggregate. Timeouts are in seconds.
type Aggregation struct {
	TaskID                string   `json:"task_id"`
	MapAction             string   `json:"map_action"`
	EndOfTask             bool     `json:"end_of_task"`
	MapsPath              string   `json:"aggregate_maps_path,omitempty"`
	WarningThreshold      int      `json:"map_count_warning_threshold"`
	HasTimeoutOptions     bool     `json:"has_timeout_options"`
	Timeout               float64  `json:"timeout,omitempty"`
	InactivityTimeout     float64  `json:"inactivity_timeout,omitempty"`
	TimeoutCode           string   `json:"timeout_code,omitempty"`
	TimeoutTags           []string `json:"timeout_tags"`
	TimeoutTaskIDField    string   `json:"timeout_task_id_field,omitempty"`
	TimeoutTimestampField string   `json:"timeout_timestamp_field,omitempty"`
	PushOnTimeout         bool     `json:"push_map_as_event_on_timeout"`
	PushPrevious          bool     `json:"push_previous_map_as_event"`
	// IsFlushed is set if the filter is a plugin.FlushingFilter.
	IsFlushed bool `json:"is_flushed"`
}

// Program is one filter of a config, which the copies of all workers share.
type Program struct {
	Definition
	Usage   Usage
	Timeout time.Duration
	// TaskID, if set, gives each event's task. An event for which it stays as written is skipped.
	TaskID *event.Template
	// Tag marks an event on which the code raised. With TagsMessage, a second tag has the message.
	Tag         string
	TagsMessage bool

	env   *plugin.Env
	pool  *pool
	index int
	// loggedFailures holds the class and line of each exception that has been logged.
	loggedFailures sync.Map
	// stallCount is the number of crashes and timeouts since the last event without one.
	stallCount atomic.Int32
}

// Register adds the program to the processes of env's pipeline. Call it once, at load.
func (p *Program) Register(env *plugin.Env) error {
	if p.Timeout <= 0 {
		return plugin.BadOption("code_timeout", "code_timeout must be more than 0")
	}
	p.env, p.pool = env, getPool(env)
	p.CodeTimeout, p.HasMutator = p.Timeout.Seconds(), p.Usage.HasMutator
	p.pool.isStateful = p.pool.isStateful || p.Usage.IsStateful
	p.index, p.pool.programs = len(p.pool.programs), append(p.pool.programs, p)
	return nil
}

// FindAggregations returns those of the aggregate filters that env's pipeline has registered.
func FindAggregations(env *plugin.Env) (all []*Aggregation) {
	for _, program := range getPool(env).programs {
		if program.Aggregation != nil {
			all = append(all, program.Aggregation)
		}
	}
	return all
}

// codeError is an exception in the user's code.
type codeError struct {
	// origin is the exception's class and line.
	origin, message string
	isTimeout       bool
}

func (e *codeError) Error() string { return fmt.Sprintf("%s: %s", e.origin, e.message) }

// readMessages logs the messages of a result, and returns its exception, if any. Both are
// redacted for e, unless that is nil, so call it while e still has its hidden values.
func (p *Program) readMessages(e *event.Event, result []event.Value) (failure *codeError) {
	redact := func(v event.Value) string {
		if e == nil {
			return strings.Clone(v.String())
		}
		return strings.Clone(p.env.Redact(e, v.String()))
	}
	for operation := range slices.Chunk(result, 3) {
		switch code := operation[0].Int(); code {
		case opLog:
			p.env.Log.Log(context.Background(), slog.Level(operation[1].Int()), redact(operation[2]))
		case opFail, opTimeOut:
			failure = &codeError{strings.Clone(operation[1].String()), redact(operation[2]), code == opTimeOut}
		}
	}
	return failure
}
