package settings

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/config/yaml"
)

// Source is where settings come from. Flags win over the folder's logstash.yml;
// an entry of its pipelines.yml wins over both.
type Source struct {
	Flags []logstash.Entry
	Dir   string
}

// Flag is a setting from the command line.
func Flag(name, value string) logstash.Entry {
	file := &diag.File{Name: "command line", Text: "--" + name + " " + value}
	return logstash.Entry{
		Name: name, Span: diag.Span{File: file, End: len(name) + 2},
		Value: logstash.Value{Text: value, Span: diag.Span{File: file, Start: len(name) + 3, End: len(file.Text)}},
	}
}

// Load returns the settings. There are no pipelines if no config is named.
func (s Source) Load(problems *diag.List) (process Process, pipelines []Pipeline) {
	if info, err := os.Stat(s.Dir); s.Dir != "" && (err != nil || !info.IsDir()) {
		problems.Add(&diag.Problem{Message: "--path.settings: " + s.Dir + " is not a folder", Hint: "name the folder that holds logstash.yml or pipelines.yml"})
	}
	entries := flatten("", s.read("logstash.yml", problems), problems)
	if named := func(e logstash.Entry) bool { return e.Name == "path.config" || e.Name == "config.string" }; slices.ContainsFunc(s.Flags, named) {
		entries = slices.DeleteFunc(entries, named)
	}
	entries = yaml.Overlay(entries, s.Flags...)
	var main Pipeline
	decode(entries, problems, &process, &main)
	list := s.read("pipelines.yml", problems)
	if main.Path != "" || main.Text != "" || slices.ContainsFunc(s.Flags, func(e logstash.Entry) bool { return e.Name == "config.string" }) {
		if len(list.Items) > 0 {
			problems.Add(&diag.Problem{Warning: true, Message: "pipelines.yml is not used, since a config is named"})
		}
		return process, []Pipeline{main}
	}
	for _, item := range yaml.Items(list) {
		own := flatten("", item, problems)
		var p Pipeline
		if !decode(own, problems, &p) || !decode(yaml.Overlay(slices.Clone(entries), own...), problems, new(Process), &p) {
			continue
		}
		if (p.Path == "") == (p.Text == "") {
			problems.Add(diag.Errorf(item.Span, "a pipeline needs either path.config or config.string"))
		} else if slices.ContainsFunc(pipelines, func(other Pipeline) bool { return other.ID == p.ID }) {
			problems.Add(diag.Errorf(item.Span, "there is already a pipeline %q", p.ID).WithHint("give each a pipeline.id of its own"))
		}
		// A path that leads nowhere from here is taken from the settings folder.
		if beside := filepath.Join(s.Dir, p.Path); p.Path != "" && !filepath.IsAbs(p.Path) && !exists(p.Path) && exists(beside) {
			p.Path = beside
		}
		pipelines = append(pipelines, p)
	}
	return process, pipelines
}

// read returns a file's tree, or null if there is no such file.
func (s Source) read(name string, problems *diag.List) logstash.Value {
	if s.Dir != "" {
		file, err := ReadFile(filepath.Join(s.Dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			problems.Add(&diag.Problem{Message: err.Error()})
		} else if err == nil {
			if v, ok := yaml.Read(file, problems); ok {
				return v
			}
		}
	}
	return logstash.Value{Kind: logstash.Null}
}

// flatten turns nested keys into dotted ones, and expands ${NAME}.
func flatten(prefix string, v logstash.Value, problems *diag.List) (all []logstash.Entry) {
	if v.Kind != logstash.Hash && v.Kind != logstash.Null {
		problems.Add(diag.Errorf(v.Span, "expected settings here").WithHint("write each as name: value"))
	}
	for _, e := range v.Entries {
		switch e.Name = prefix + e.Name; {
		case e.Value.Kind == logstash.Null:
		case e.Value.Kind == logstash.Hash:
			all = append(all, flatten(e.Name+".", e.Value, problems)...)
		case e.Name == "config.string": // the config's own reader expands it
			all = append(all, e)
		default:
			text, unset := logstash.Expand(e.Value.Text, os.LookupEnv)
			for _, name := range unset {
				problems.Add(diag.Errorf(e.Value.Span, "the variable %s is not set", name).WithHint("set it, or give a default: ${%s:value}", name))
			}
			if e.Value.Text = text; e.Value.Kind == logstash.Bool {
				e.Value = yaml.Typed(e.Value)
			}
			all = append(all, e)
		}
	}
	return yaml.Overlay(nil, all...)
}

func decode(entries []logstash.Entry, problems *diag.List, targets ...any) bool {
	names := slices.Clone(known.Ignored)
	for _, o := range options.Describe(targets...) {
		names = append(append(names, o.Name), o.Aliases...)
	}
	block, ok := &logstash.Plugin{Name: "datastash"}, true
	for _, e := range entries {
		switch {
		case slices.Contains(names, e.Name) || known.Refused[e.Name] != "" && e.Value.Text != "false":
			block.Options = append(block.Options, e)
		case slices.ContainsFunc(unused, func(start string) bool { return strings.HasPrefix(e.Name, start) }):
			if e.Value.Text == "true" {
				problems.Add(&diag.Problem{Span: e.Span, Warning: true, Message: e.Name + " has no effect", Hint: "api.enabled serves monitoring"})
			}
		default:
			ok = false
			problems.Add(diag.Errorf(e.Span, "there is no setting %q here", e.Name).WithHint("`datastash --help` lists them").Suggest(e.Name, names))
		}
	}
	return options.Decoder{Problems: problems}.Decode(block, known, targets...) && ok
}

// Describe lists every setting.
func Describe() []options.Option {
	return slices.SortedFunc(slices.Values(options.Describe(new(Pipeline), new(Process))), func(a, b options.Option) int { return cmp.Compare(a.Name, b.Name) })
}
