package filter

import (
	"time"

	"datastash/event"
	"datastash/internal/connector/rubyhost"
	"datastash/plugin"
)

type aggregateOptions struct {
	TaskID           *event.Template `opt:"task_id,required" doc:"The id of an event's task, such as %{order}. Filters with the same text share their maps. An event that lacks the field is skipped."`
	Code             string          `opt:"code,required" doc:"Ruby code that uses event, map and map_meta."`
	MapAction        string          `opt:"map_action" default:"create_or_update" enum:"create,update,create_or_update" doc:"Run the code only if the task has no map, only if it has one, or always."`
	EndOfTask        bool            `opt:"end_of_task" default:"false" doc:"Delete the task's map after the code."`
	MapsPath         string          `opt:"aggregate_maps_path" doc:"A file that keeps the pipeline's pending maps from the end of one run to the next. Only one filter may have it."`
	WarningThreshold int             `opt:"map_count_warning_threshold" default:"5000" min:"0" doc:"Log a warning when there are more maps than this. 0 logs none."`

	Timeout           time.Duration `opt:"timeout" doc:"The time after its first event at which a task expires. Without it, 1800 seconds."`
	InactivityTimeout time.Duration `opt:"inactivity_timeout" doc:"The time after its last event at which a task expires."`
	TimestampField    string        `opt:"timeout_timestamp_field" doc:"A timestamp field by which timeouts are measured, instead of the clock."`
	PushOnTimeout     bool          `opt:"push_map_as_event_on_timeout" default:"false" doc:"Emit the map of an expired task as an event."`
	PushPrevious      bool          `opt:"push_previous_map_as_event" default:"false" doc:"Emit the previous task's map as an event when a new task starts."`
	TimeoutCode       string        `opt:"timeout_code" doc:"Ruby code to run on each emitted event."`
	TaskIDField       string        `opt:"timeout_task_id_field" doc:"The field of an emitted event that gets the task's id."`
	TimeoutTags       []string      `opt:"timeout_tags" doc:"Tags to add to each emitted event."`
	RubyHostOptions
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		UsesHost: true,
		Name:     "aggregate",
		Summary:  "Combines the events of one task in a Ruby hash.",
		Details: "It needs Ruby, like the ruby filter, and runs the pipeline on one worker. Of the filters with one `task_id`, only one " +
			"may have the timeout and push options. [Ruby](../ruby.md#aggregate) says what happens to pending maps.",
		Example: `aggregate { task_id => "%{order}" code => "map['total'] = map.fetch('total', 0) + event.get('price')" push_previous_map_as_event => true }`,
	}, func(env *plugin.Env, o aggregateOptions) (plugin.Filter, error) {
		return newRubyFilter(env, func() (*rubyhost.Program, error) { return o.newProgram(env) })
	})
}

func (o aggregateOptions) newProgram(env *plugin.Env) (*rubyhost.Program, error) {
	if err := o.check(rubyhost.FindAggregations(env)); err != nil {
		return nil, err
	}
	usage, err := rubyhost.Analyze(rubyhost.Source{Option: "code", Text: o.Code, Parameters: "event, map, map_meta, &new_event_block"})
	if err != nil {
		return nil, err
	}
	usage.IsStateful, usage.SharesState = true, true
	if o.TimeoutCode != "" {
		// Its event is a new one, so it only creates fields.
		emitted, err := rubyhost.Analyze(rubyhost.Source{Option: "timeout_code", Text: o.TimeoutCode, Parameters: "event"})
		if err != nil {
			return nil, err
		}
		usage.HasMutator = usage.HasMutator || emitted.HasMutator
		usage.Converts = append(append(usage.Converts, emitted.Assigns...), emitted.Converts...)
	}
	aggregation := &rubyhost.Aggregation{
		TaskID: o.TaskID.String(), MapAction: o.MapAction, EndOfTask: o.EndOfTask, MapsPath: o.MapsPath, WarningThreshold: o.WarningThreshold,
		HasTimeoutOptions: o.hasTimeoutOptions(), Timeout: o.Timeout.Seconds(), InactivityTimeout: o.InactivityTimeout.Seconds(),
		TimeoutCode: o.TimeoutCode, TimeoutTags: o.TimeoutTags, TimeoutTaskIDField: o.TaskIDField, TimeoutTimestampField: o.TimestampField,
		PushOnTimeout: o.PushOnTimeout, PushPrevious: o.PushPrevious, IsFlushed: o.PushOnTimeout || o.PushPrevious || o.MapsPath != "",
	}
	return &rubyhost.Program{
		Definition: rubyhost.Definition{Kind: rubyhost.KindAggregate, Code: o.Code, Aggregation: aggregation},
		Usage:      usage, Timeout: o.CodeTimeout, TaskID: o.TaskID, Tag: "_aggregateexception",
	}, nil
}

func (o aggregateOptions) hasTimeoutOptions() bool {
	return o.Timeout != 0 || o.InactivityTimeout != 0 || o.PushOnTimeout || o.PushPrevious ||
		o.TimestampField+o.TimeoutCode+o.TaskIDField != "" || len(o.TimeoutTags) > 0
}

// check compares the options with each other, and with the pipeline's earlier aggregate filters.
func (o aggregateOptions) check(earlier []*rubyhost.Aggregation) error {
	if o.TaskID.Static() {
		return plugin.BadOption("task_id", "task_id %q names no field", o.TaskID).WithHint(`write task_id => "%%{field}"`)
	}
	if o.Timeout != 0 && o.InactivityTimeout > o.Timeout {
		return plugin.BadOption("inactivity_timeout", "inactivity_timeout (%v) is longer than timeout (%v)", o.InactivityTimeout, o.Timeout)
	}
	for _, other := range earlier {
		if other.MapsPath != "" && o.MapsPath != "" {
			return plugin.BadOption("aggregate_maps_path", "an earlier filter has aggregate_maps_path").WithHint("keep one; its file holds all maps")
		}
		if other.HasTimeoutOptions && o.hasTimeoutOptions() && other.TaskID == o.TaskID.String() {
			return plugin.BadOption("task_id", "an earlier filter with task_id %q has timeout or push options", o.TaskID).
				WithHint("move all of them to one filter")
		}
	}
	return nil
}
