package options

import (
	"errors"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/plugin"
)

// Decoder fills option structs and collects what is wrong.
type Decoder struct {
	Problems *diag.List
	// Codec builds a codec for an option of that type.
	Codec func(v logstash.Value, problems *diag.List) *plugin.Codec
	// Fields, if set, collects the field references of the options and their templates.
	Fields *[]*event.Path
}

// Decode fills the structs that targets point to from one block. It reports
// whether all went well.
func (d Decoder) Decode(block *logstash.Plugin, doc plugin.Doc, targets ...any) bool {
	var problems diag.List
	all := Describe(targets...)
	given := map[string][]logstash.Entry{}
	for _, e := range block.Options {
		i := slices.IndexFunc(all, func(o Option) bool { return o.Name == e.Name || slices.Contains(o.Aliases, e.Name) })
		switch {
		case i >= 0:
			if earlier := given[all[i].Name]; earlier != nil && earlier[0].Name != e.Name {
				problems.Add(diag.Errorf(e.Span, "%s and %s are two names for one option", earlier[0].Name, e.Name).
					WithHint("keep only %s", all[i].Name))
				continue
			}
			given[all[i].Name] = append(given[all[i].Name], e)
		case doc.Refused[e.Name] != "":
			problems.Add(diag.Errorf(e.Span, "%s cannot honour the option %q", block.Name, e.Name).WithHint("%s", doc.Refused[e.Name]))
		case !slices.Contains(doc.Ignored, e.Name):
			problems.Add(unknown(block, e, all))
		}
	}
	isResolved := true
	for _, o := range all {
		c := converter{Decoder: Decoder{&problems, d.Codec, d.Fields}, option: o}
		switch {
		case logstash.Value{Entries: given[o.Name]}.HasUnresolved():
			isResolved = false // any further problem with the value would be false
		case len(given[o.Name]) == 1 && o.leftEmpty(given[o.Name][0].Value):
		case given[o.Name] != nil:
			c.set(o.field, combine(given[o.Name], isHash(o.field.Type())))
		case o.Required && !slices.ContainsFunc(problems, func(p *diag.Problem) bool { return strings.Contains(p.Hint, `"`+o.Name+`"?`) }):
			problems.Add(diag.Errorf(block.NameSpan, "%s needs the option %q", block.Name, o.Name).WithHint("%s", o.explain()))
		case o.Default != "":
			c.set(o.field, defaultValue(o))
		}
	}
	for _, p := range problems {
		d.Problems.Add(p)
	}
	return len(problems) == 0 && isResolved
}

// leftEmpty reports whether v is the empty name of a field that need not be
// named. As in Logstash, target => "" is no target.
func (o Option) leftEmpty(v logstash.Value) bool {
	return o.Type() == "field" && !o.Required && o.Default == "" && v.Kind == logstash.String && v.Text == ""
}

func (o Option) explain() string {
	if len(o.Enum) > 0 {
		return o.Doc + " Values: " + strings.Join(o.Enum, ", ") + "."
	}
	return o.Doc
}

func unknown(block *logstash.Plugin, e logstash.Entry, all []Option) *diag.Problem {
	var names []string
	for _, o := range all {
		names = append(names, o.Name)
	}
	return diag.Errorf(e.Span, "%s has no option %q", block.Name, e.Name).
		WithHint("`datastash plugins %s` lists its options", block.Name).Suggest(e.Name, names)
}

func defaultValue(o Option) logstash.Value {
	file := &diag.File{Name: "the default of " + o.Name, Text: o.Default}
	if kind := o.Type(); kind != "array" && kind != "hash" || !strings.ContainsAny(o.Default[:1], "[{") {
		return logstash.Value{Text: o.Default, Span: diag.Span{File: file, End: len(o.Default)}}
	}
	v, err := logstash.ParseValue(logstash.Settings{}, file)
	if err != nil {
		panic(err)
	}
	return v
}

// combine merges the values of an option that is written more than once.
func combine(given []logstash.Entry, hash bool) logstash.Value {
	v := given[0].Value
	for _, e := range given[1:] {
		next := e.Value
		if hash && (v.Kind == logstash.Hash || next.Kind == logstash.Hash) {
			a, okA := Entries(v)
			b, okB := Entries(next)
			if okA && okB {
				v = logstash.Value{Kind: logstash.Hash, Span: next.Span, Entries: collect(slices.Concat(a, b), true)}
				continue
			}
		}
		v = join(v, next, true)
	}
	return v
}

// join makes one list of two values. If dedupe, equal scalars stay one.
func join(a, b logstash.Value, dedupe bool) logstash.Value {
	if dedupe && a.Scalar() && b.Scalar() && a.Text == b.Text {
		return a
	}
	return logstash.Value{Kind: logstash.Array, Span: b.Span, Items: slices.Concat(items(a), items(b))}
}

func items(v logstash.Value) []logstash.Value {
	if v.Kind == logstash.Array {
		return v.Items
	}
	return []logstash.Value{v}
}

// Entries reads a hash, or a flat array of keys and values.
func Entries(v logstash.Value) ([]logstash.Entry, bool) {
	if v.Kind != logstash.Array {
		return v.Entries, v.Kind == logstash.Hash
	}
	if len(v.Items) == 1 {
		return Entries(v.Items[0])
	}
	var all []logstash.Entry
	for pair := range slices.Chunk(v.Items, 2) {
		if len(pair) < 2 || !pair[0].Scalar() {
			return nil, false
		}
		all = append(all, logstash.Entry{Name: pair[0].Text, Span: pair[0].Span, Value: pair[1]})
	}
	return collect(all, false), true
}

// collect gives a repeated key the list of its values.
func collect(all []logstash.Entry, dedupe bool) (merged []logstash.Entry) {
	places := map[string]int{}
	for _, e := range all {
		if i, ok := places[e.Name]; ok {
			merged[i].Value = join(merged[i].Value, e.Value, dedupe)
		} else {
			places[e.Name], merged = len(merged), append(merged, e)
		}
	}
	return merged
}

// Blame turns a constructor's error into problems that point into the block.
func (d Decoder) Blame(block *logstash.Plugin, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			d.Blame(block, err)
		}
		return
	}
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		d.Problems.Add(problem)
		return
	}
	problem := diag.Errorf(block.NameSpan, "%s: %v", block.Name, err)
	if bad, ok := errors.AsType[*plugin.OptionError](err); ok {
		problem.Hint = bad.Hint
		if i := slices.IndexFunc(block.Options, func(e logstash.Entry) bool { return e.Name == bad.Option }); i >= 0 {
			problem.Span = block.Options[i].Span
			if quoted := block.Options[i].Value.Span; bad.Line > 0 && quoted.End-quoted.Start >= 2 {
				problem.Span = diag.Span{File: quoted.File, Start: quoted.Start + 1, End: quoted.End - 1}.Locate(bad.Line, bad.Column)
			}
		}
	}
	d.Problems.Add(problem)
}
