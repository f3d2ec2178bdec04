// Package batch runs Batchout jobs: documents become rows of scratch tables,
// SQL selects from those, and outputs write the results.
//
// The built-in components are in the packages below this one. This one connects those
// that a config names, and runs them batch by batch.
package batch

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/batch/config"
	_ "datastash/internal/command/batch/extractor"
	_ "datastash/internal/command/batch/input"
	"datastash/internal/command/batch/mapping"
	_ "datastash/internal/command/batch/output"
	"datastash/internal/config/logstash"
	"datastash/internal/connector/sqlite"
	"datastash/plugin"
	"datastash/plugin/role"
)

// Job is a loaded config. It has touched no file and no server until it runs.
type Job struct {
	db      *sqlite.DB
	pool    *workerPool
	inputs  []*input
	outputs []*output
	readers []*reader
	writers []*writer
}

// input is an input with its map and its table.
type input struct {
	role.Input
	name    string
	mapping *mapping.Map
	table   *sqlite.Table
}

type output struct {
	role.Output
	name string
}

// loader holds what a config has defined so far.
type loader struct {
	*config.Config
	job    *Job
	custom []*plugin.Definition
	strict bool

	extractors section[role.Extractor]
	inputs     section[*input]
	outputs    section[*output]
	selectors  section[*selector]
}

// Load builds a job from the registered types and the custom ones. The job is
// nil unless all problems are warnings. With strict, a path that can only give
// NULL is an error.
func Load(file *diag.File, custom []*plugin.Definition, strict bool) (*Job, diag.List) {
	c, ok := config.Read(file, []string{"inputs", "extractors", "indexes", "columns", "maps", "selectors", "outputs", "tasks"})
	if !ok {
		return nil, c.Problems
	}
	// The one transaction never ends, since nothing is kept.
	db, err := sqlite.Open("", "pragma page_size = 16384; pragma cache_size = -65536; pragma journal_mode = off; pragma synchronous = off; begin")
	if err != nil {
		return nil, diag.List{diag.Errorf(diag.Span{}, "cannot open the scratch database: %v", err)}
	}
	l := &loader{Config: c, job: &Job{db: db}, custom: custom, strict: strict}
	l.extractors = l.build("extractors", role.KindExtractor, func(_ string, e role.Extractor) role.Extractor { return e })
	l.inputs = l.build("inputs", role.KindInput, func(name string, in role.Input) *input { return &input{Input: in, name: name} })
	l.outputs = l.build("outputs", role.KindOutput, func(name string, out role.Output) *output { return &output{out, name} })
	l.selectors = l.build("selectors", kindSelector, func(_ string, s *selector) *selector { return s })
	l.job.inputs, l.job.outputs = l.inputs.all(), l.outputs.all()
	l.tables(mapping.Reader{Indexes: l.indexes(), Columns: l.columns(), Problems: &c.Problems})
	l.tasks()
	if c.Problems.Err() != nil {
		db.Close()
		return nil, c.Problems
	}
	var maps []*mapping.Map
	for _, in := range l.job.inputs {
		maps = append(maps, in.mapping)
	}
	l.job.pool = newWorkerPool(runtime.GOMAXPROCS(0), maps)
	return l.job, c.Problems
}

// Close ends the connections of the inputs and outputs, and frees the tables.
func (j *Job) Close() (err error) {
	end := func(component any) {
		if closer, ok := component.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	for _, in := range j.inputs {
		end(in.Input)
	}
	for _, out := range j.outputs {
		end(out.Output)
	}
	j.db.Close()
	return err
}

// builder lets a custom type hide a registered one of its name.
func (l *loader) builder(kind plugin.Kind) config.Builder {
	custom := slices.DeleteFunc(slices.Clone(l.custom), func(d *plugin.Definition) bool { return d.Kind != kind })
	return config.Builder{Kind: kind, Types: append(custom, plugin.All(kind)...)}
}

// section is the components of one role.
type section[T any] struct {
	role     string
	problems *diag.List
	// names has all that the config defines, and built those without a fault.
	names []string
	built map[string]T
}

func (l *loader) build[C, T any](name string, kind plugin.Kind, wrap func(name string, component C) T) section[T] {
	s := section[T]{role: strings.TrimSuffix(name, "s"), problems: &l.Problems, built: map[string]T{}}
	for _, c := range l.Components(name) {
		s.names = append(s.names, c.Name)
		if component, ok := l.builder(kind).Build[C](c); ok {
			s.built[c.Name] = wrap(c.Name, component)
		}
	}
	return s
}

func (s section[T]) all() (all []T) {
	for _, name := range s.names {
		if component, ok := s.built[name]; ok {
			all = append(all, component)
		}
	}
	return all
}

// find follows a reference. If it reports false, the problems say why.
func (s section[T]) find(name logstash.Value) (T, bool) {
	if !slices.Contains(s.names, name.Text) {
		s.problems.Add(diag.Errorf(name.Span, "there is no %s %q", s.role, name.Text).
			WithHint("define it under %ss", s.role).Suggest(name.Text, s.names))
	}
	component, ok := s.built[name.Text]
	return component, ok
}

// tables gives each input its map and its table, and compiles the queries.
func (l *loader) tables(maps mapping.Reader) {
	byInput, used := map[string]*mapping.Map{}, mapping.Lookups{}
	for _, e := range l.Section("maps") {
		if !slices.Contains(l.inputs.names, e.Name) {
			l.Problems.Add(diag.Warnf(e.Span, "there is no input %q, so its map is ignored", e.Name).Suggest(e.Name, l.inputs.names))
			continue
		}
		byInput[e.Name] = maps.Read(e.Value)
		used = append(used, byInput[e.Name].Lookups()...)
	}
	for _, lookup := range slices.Concat(maps.Indexes, maps.Columns) {
		l.check(lookup, slices.Contains(used, lookup))
	}
	for _, e := range l.Section("inputs") {
		m := byInput[e.Name]
		if m == nil {
			m = new(mapping.Map)
			l.Problems.Add(diag.Warnf(e.Span, "the input %s has no map, so it gives no rows", e.Name).WithHint("list its columns under maps"))
		}
		table, err := l.job.db.CreateTable(e.Name, maps.Columns.Names(), m.Columns.Names())
		if err != nil {
			l.Problems.Add(diag.Errorf(e.Span, "the table %s cannot be made: %v", e.Name, err).WithHint("SQL does not tell names apart by letter case"))
			return
		}
		if in, ok := l.inputs.built[e.Name]; ok {
			in.mapping, in.table = m, table
		}
	}
	for _, s := range l.selectors.all() {
		if problem := s.prepareQuery(l.job.db, slices.Concat(l.inputs.names, maps.Columns.Names())); problem != nil {
			l.Problems.Add(problem)
		}
	}
}
