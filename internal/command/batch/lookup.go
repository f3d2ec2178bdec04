package batch

import (
	"datastash/internal/base/diag"
	"datastash/internal/command/batch/column"
	"datastash/internal/command/batch/config"
	"datastash/internal/command/batch/mapping"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
	"datastash/internal/transform/pycompat"
	"datastash/plugin/role"
)

// lookupOptions are those of every index and column.
type lookupOptions struct {
	Path      pycompat.Template `opt:"path,required" doc:"Where the value is, in the extractor's language. {name} is the current value of an index."`
	Extractor string            `opt:"extractor" doc:"The extractor's name. It may be left out if there is only one."`
}

type columnOptions struct {
	Processors logstash.Value `opt:"processors" doc:"Changes to make to the value before it is cast."`
}

func (l *loader) indexes() (all mapping.Lookups) {
	for _, c := range l.Components("indexes") {
		var o lookupOptions
		values, ok := l.builder(mapping.KindIndex).Build[mapping.Index](c, &o)
		all = append(all, l.lookup(c, o, ok, values))
	}
	return all
}

func (l *loader) columns() (all mapping.Lookups) {
	for _, c := range l.Components("columns") {
		var o lookupOptions
		cast, ok := l.builder(column.Kind).Build[column.Cast](c, &o, new(columnOptions))
		_, sound := l.processors(c)
		all = append(all, l.lookup(c, o, ok && sound, func(e role.Extractor, path role.Path, _ []role.Path) (role.Query, error) {
			query, err := e.Compile(path)
			if query == nil {
				return nil, err
			}
			processors, _ := l.processors(c)
			return column.Query(query, processors, cast), err
		}))
	}
	return all
}

// processors builds a column's processors for one worker.
func (l *loader) processors(c *config.Component) (all []role.Processor, sound bool) {
	sound = true
	for _, v := range yaml.Items(c.Option("processors")) {
		processor, ok := l.builder(role.KindProcessor).Build[role.Processor](l.Nested("of "+c.Name, v))
		all, sound = append(all, processor), sound && ok
	}
	return all, sound
}

// lookup has no Compile if its options are at fault.
func (l *loader) lookup(c *config.Component, o lookupOptions, ok bool, compile mapping.Index) *mapping.Lookup {
	lookup := &mapping.Lookup{Name: c.Name, Path: o.Path, Span: c.Option("path").Span}
	name := c.Option("extractor")
	if name.Kind == logstash.Null && len(l.extractors.names) == 1 {
		name.Text = l.extractors.names[0]
	} else if name.Kind == logstash.Null {
		l.Problems.Add(diag.Errorf(c.Span, "%s names no extractor", c.Name).WithHint("add extractor: NAME here, or under defaults"))
		return lookup
	}
	if extractor, found := l.extractors.find(name); found && ok {
		lookup.Compile = func(prefixes ...role.Path) (role.Query, error) { return compile(extractor, o.Path.Text, prefixes) }
	}
	return lookup
}

// check compiles a path. Batchout meets a bad one only when it uses it, and even
// then runs on with some.
func (l *loader) check(lookup *mapping.Lookup, used bool) {
	if lookup.Compile == nil {
		return
	}
	if query, err := lookup.Compile(); err != nil {
		problem := diag.Errorf(lookup.Span, "%v", err)
		problem.Warning = !l.strict && (query != nil || !used)
		l.Problems.Add(problem)
	}
}
