// Package config reads a Batchout YAML file into named components, and builds
// each from the registry. It knows no role and no type.
//
// Batchout ignores keys that it does not know, so here they are warnings, unless
// they look like a slip.
package config

import (
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
)

// Config is a job's file.
type Config struct {
	// Problems collects all that is wrong with it.
	Problems diag.List
	sections []logstash.Entry
}

// Read parses a file with the given sections, besides defaults. It reports
// false if there is no point in looking further.
func Read(file *diag.File, sections []string) (*Config, bool) {
	c := new(Config)
	root, ok := yaml.Read(file, &c.Problems)
	if !ok {
		return c, false
	}
	c.sections = c.Mapping(root, "the config")
	c.warnUnknown(c.sections, append(slices.Clip(sections), "defaults"))
	c.warnUnknown(c.Section("defaults"), sections)
	return c, true
}

func (c *Config) warnUnknown(entries []logstash.Entry, known []string) {
	for _, e := range entries {
		if !slices.Contains(known, e.Name) && !strings.HasPrefix(e.Name, "x-") {
			what := fmt.Sprintf("there is no section %q", e.Name)
			c.Problems.Add(unknown(e, what, known, entries, "start the name with x- if it only holds anchors"))
		}
	}
}

// unknown reports a key. It is an error if the key is a slip for one that is
// not given, since a job without its processors could ship what they mask.
func unknown(e logstash.Entry, what string, known []string, given []logstash.Entry, hint string) *diag.Problem {
	near, ok := diag.Closest(e.Name, known)
	if _, has := yaml.Find(given, near); ok && !has && diag.IsSlip(e.Name, near) {
		return diag.Errorf(e.Span, "%s", what).Suggest(e.Name, known)
	}
	return diag.Warnf(e.Span, "%s, so it is ignored", what).WithHint("%s", hint).Suggest(e.Name, known)
}

// Section returns the entries of a section, in written order.
func (c *Config) Section(name string) []logstash.Entry {
	e, ok := yaml.Find(c.sections, name)
	if !ok {
		return nil
	}
	return c.Mapping(e.Value, name)
}

// Mapping returns the entries of v, which must be a mapping or empty.
func (c *Config) Mapping(v logstash.Value, what string) []logstash.Entry {
	if v.Kind != logstash.Hash && v.Kind != logstash.Null {
		c.Problems.Add(diag.Errorf(v.Span, "%s must be a mapping", what).WithHint("write one `name: value` to a line, with no dash before it"))
	}
	return v.Entries
}

// Components returns those of a section, with the section's defaults.
func (c *Config) Components(section string) []*Component {
	var defaults []logstash.Entry
	if e, ok := yaml.Find(c.Section("defaults"), section); ok {
		defaults = c.Mapping(e.Value, "defaults."+section)
	}
	var all []*Component
	for _, e := range c.Section(section) {
		all = append(all, c.component(e, defaults))
	}
	return all
}

// Nested returns a component that is written inside another, and so gets no
// defaults.
func (c *Config) Nested(name string, v logstash.Value) *Component {
	return c.component(logstash.Entry{Name: name, Span: v.Span, Value: v}, nil)
}
