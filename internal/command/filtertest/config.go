package filtertest

import (
	"cmp"
	"fmt"
	"slices"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/engine/pipeline"
)

// Config is the config under test.
type Config struct {
	settings pipeline.Settings
	filters  []logstash.Node
	inputs   []*logstash.Plugin
}

// ParseConfig parses files. An unset variable in an input or output is no error.
func ParseConfig(settings pipeline.Settings, files []*diag.File) (*Config, error) {
	settings.Syntax = pipeline.New(settings).Syntax
	parsed, problems := logstash.Parse(settings.Syntax, files...)
	if parsed == nil {
		return nil, problems.Err()
	}
	config := &Config{settings: settings, filters: parsed.Filters}
	logstash.Walk(parsed.Inputs, func(block *logstash.Plugin) { config.inputs = append(config.inputs, block) }, nil)
	logstash.Walk(slices.Concat(parsed.Inputs, parsed.Outputs), func(block *logstash.Plugin) {
		problems = slices.DeleteFunc(problems, func(p *diag.Problem) bool {
			return p.Span.File == block.Span.File && p.Span.Start >= block.Span.Start && p.Span.End <= block.Span.End
		})
	}, nil)
	// A test must neither read nor replace the maps of real runs.
	logstash.Walk(parsed.Filters, func(block *logstash.Plugin) {
		block.Options = slices.DeleteFunc(block.Options, func(option logstash.Entry) bool { return option.Name == "aggregate_maps_path" })
	}, nil)
	return config, problems.Err()
}

// describeInput returns the suite's codec, and the fields that the input of its input_plugin adds.
func (c *Config) describeInput(suite *Suite) (codec string, fields []event.Field, err error) {
	if suite.inputID == "" {
		return cmp.Or(suite.codec, "line"), nil, nil
	}
	index := slices.IndexFunc(c.inputs, func(block *logstash.Plugin) bool {
		return slices.ContainsFunc(block.Options, func(option logstash.Entry) bool { return option.Name == "id" && option.Value.Text == suite.inputID })
	})
	if index < 0 {
		return "", nil, fmt.Errorf("%s: input_plugin is %q, but no input of the config has id => %[2]q", suite.Name, suite.inputID)
	}
	for _, option := range c.inputs[index].Options {
		switch v := option.Value; option.Name {
		case "codec":
			codec = v.Span.Text()
			if v.Plugin != nil {
				codec = v.Plugin.Span.Text()
			}
		case "type":
			fields = append(fields, event.Field{Key: event.KeyOf("type"), Value: event.String(v.Text)})
		case "tags":
			fields = append(fields, event.Field{Key: event.TagsKey, Value: event.Array(new(event.Batch).Items(options.Literal(v)))})
		case "add_field":
			entries, _ := options.Entries(v)
			for _, entry := range entries {
				fields = append(fields, event.Field{Key: event.KeyOf(entry.Name), Value: options.Literal(entry.Value)})
			}
		}
	}
	return cmp.Or(codec, suite.codec, "line"), fields, nil
}
