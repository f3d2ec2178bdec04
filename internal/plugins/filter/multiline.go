package filter

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/transform/grok"
	"datastash/plugin"
)

type multilineOptions struct {
	Pattern         string          `opt:"pattern,required" doc:"A grok pattern for the lines that belong to another line."`
	What            string          `opt:"what,required" enum:"previous,next" doc:"Which line those belong to."`
	Negate          bool            `opt:"negate" doc:"Join the lines that do not match instead."`
	Source          *event.Path     `opt:"source" default:"message" doc:"The field that holds the line."`
	StreamIdentity  *event.Template `opt:"stream_identity" default:"%{host}.%{path}.%{type}" doc:"Only lines for which this is equal are joined. The default also separates files by [log][file][path]."`
	AllowDuplicates bool            `opt:"allow_duplicates" default:"true" doc:"Keep a line that the event already has."`
	MaxAge          time.Duration   `opt:"max_age" default:"5" doc:"End an event once its stream has been idle this long."`
	Directories     []string        `opt:"patterns_dir" doc:"Directories or files of named patterns, as for the grok filter."`
}

const multilineMaxLines, multilineMaxBytes = 10_000, 10 << 20

var originalPath = event.PathOf("event", "original")

var errMultilineAfterParser = errors.New("the multiline filter cannot join an event whose raw text holds hidden values; put it before the parser, or use the multiline codec")

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "multiline",
		Summary: "Joins events that hold related lines, such as those of a stack trace.",
		Details: "Prefer the multiline codec, which loses nothing in a crash. This filter drops each line and emits the joined events once a second, " +
			"so a killed run [loses what it holds](../guarantees.md#state-in-filters).\n\n" +
			"An event with a matching line gets the tag `multiline` and the common options. It keeps its first `@timestamp`, and any other field " +
			"whose values differ becomes an array. An event ends at 10,000 lines or 10 MiB. One that was already parsed into hidden fields is rejected.",
		Example: `multiline { pattern => "^\s" what => "previous" }`,
	}, newMultiline)
}

type multilineFilter struct {
	multilineOptions
	env      *plugin.Env
	pattern  *regex.Regexp
	pending  map[string]*lineGroup
	complete []*lineGroup
	// groupCount numbers the groups, so that they are emitted in input order.
	groupCount int
}

// lineGroup is the events that become one. It points into no batch.
type lineGroup struct {
	fields, metadata event.Object
	lines            []string
	index, byteCount int
	hasMatch         bool
	// hasOriginal is set if [event][original] held the line too. It is joined alike, so that a later parser can redact it.
	hasOriginal bool
	lastUpdate  time.Time
}

func newMultiline(env *plugin.Env, o multilineOptions) (plugin.Filter, error) {
	library, err := plugin.Shared(env, func() (*grok.Library, error) { return grok.OpenLibrary(env, o.Directories, "*") })
	if err != nil {
		return nil, err
	}
	pattern, err := library.Compile(o.Pattern, grok.Options{})
	if err != nil {
		return nil, grok.BadOption("pattern", o.Pattern, err)
	}
	if o.StreamIdentity.String() == "%{host}.%{path}.%{type}" {
		o.StreamIdentity, err = event.ParseTemplate(o.StreamIdentity.String() + ".%{[log][file][path]}")
	}
	return &multilineFilter{multilineOptions: o, env: env, pattern: pattern.Regexp(), pending: map[string]*lineGroup{}}, err
}

func (f *multilineFilter) Traits() plugin.FilterTraits {
	return plugin.FilterTraits{Ordered: true, Stateful: true}
}

func (f *multilineFilter) Filter(b *event.Batch) {
	now := time.Now()
	for _, e := range b.Events {
		switch line, isText := e.Get(f.Source).Str(); {
		case !isText:
			e.Skip()
		case e.Trace != 0: // the runner cannot redact an event that outlives its batch
			e.Reject("_multilinefailure", errMultilineAfterParser)
		default:
			f.addLine(e, line, now)
			e.Drop()
		}
	}
}

func (f *multilineFilter) addLine(e *event.Event, line string, now time.Time) {
	isMatch, _ := f.pattern.Match(line) // a timeout counts as no match
	isMatch = isMatch != f.Negate
	stream := f.StreamIdentity.Text(e)
	if !isMatch && f.What == "previous" {
		f.completeGroup(stream)
	}
	group := f.pending[stream]
	if group == nil {
		f.groupCount++
		group = &lineGroup{index: f.groupCount}
		f.pending[strings.Clone(stream)] = group
	}
	if f.AllowDuplicates || !slices.Contains(group.lines, line) {
		group.lines = append(group.lines, strings.Clone(line))
		group.byteCount += len(line)
	}
	_ = e.Set(f.Source, event.Null()) // the field exists, and keeps its position
	if original := e.Find(originalPath); original != nil && event.Equal(*original, event.String(line)) {
		*original, group.hasOriginal = event.Null(), true
	}
	mergeFields(&group.fields, &e.Object)
	mergeFields(&group.metadata, e.Metadata())
	group.hasMatch, group.lastUpdate = group.hasMatch || isMatch, now
	if !isMatch && f.What == "next" || len(group.lines) >= multilineMaxLines || group.byteCount >= multilineMaxBytes {
		f.completeGroup(stream)
	}
}

func (f *multilineFilter) completeGroup(stream string) {
	if group := f.pending[stream]; group != nil {
		f.complete = append(f.complete, group)
		delete(f.pending, stream)
	}
}

// mergeFields adds detached copies of source's fields to target. Differing values form an array.
func mergeFields(target, source *event.Object) {
	for _, field := range source.Fields {
		switch existing := target.Lookup(field.Key); {
		case existing == nil:
			target.Append(field.Key, field.Value.Detach())
		case field.Key == event.TimestampKey || event.Equal(*existing, field.Value):
		case existing.Object() != nil && field.Value.Object() != nil:
			mergeFields(existing.Object(), field.Value.Object())
		default:
			items := listItems(*existing)
			for _, item := range listItems(field.Value) {
				if !slices.ContainsFunc(items, func(other event.Value) bool { return event.Equal(other, item) }) {
					items = append(items, item.Detach())
				}
			}
			*existing = event.Array(items)
		}
	}
}

func listItems(value event.Value) []event.Value {
	if value.Kind() == event.KindArray {
		return value.Array()
	}
	return []event.Value{value}
}

func (f *multilineFilter) Flush(b *event.Batch, isFinal bool) {
	streams := slices.SortedFunc(maps.Keys(f.pending), func(x, y string) int { return cmp.Compare(f.pending[x].index, f.pending[y].index) })
	for _, stream := range streams {
		if isFinal || time.Since(f.pending[stream].lastUpdate) >= f.MaxAge {
			f.completeGroup(stream)
		}
	}
	for _, group := range f.complete {
		e := b.NewEvent()
		e.Fields = append(e.Fields, group.fields.Fields...)
		for _, field := range group.metadata.Fields {
			e.Metadata().Put(field.Key, field.Value)
		}
		_ = e.Set(f.Source, event.String(strings.Join(group.lines, "\n"))) // each merged event had the field
		if group.hasOriginal {
			_ = e.Set(originalPath, e.Get(f.Source))
		}
		if !group.hasMatch {
			continue
		}
		if !e.HasTag("multiline") {
			e.AddTag("multiline")
		}
		f.env.Decorate(e)
	}
	f.complete = nil
}
