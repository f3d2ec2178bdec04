package filter

import (
	"strconv"
	"time"

	"datastash/event"
	"datastash/internal/transform/dictionary"
	"datastash/plugin"
)

type translateOptions struct {
	Source     *event.Path                      `opt:"source,required" alias:"field" doc:"Field to look up, by its text. Of an array, the first element."`
	Target     *event.Path                      `opt:"target" alias:"destination" doc:"Field for the result: by default translation, or the source with ECS."`
	Dictionary plugin.Hash[string, event.Value] `opt:"dictionary" doc:"Keys and their translations, which may be of any type."`
	Path       string                           `opt:"dictionary_path" doc:"A .yml, .yaml, .json or two-column .csv file, in place of dictionary. Its separator is a comma, a semicolon or a tab."`
	Interval   time.Duration                    `opt:"refresh_interval" default:"300" doc:"How often to check the file for changes; 0 is never."`
	Refresh    string                           `opt:"refresh_behaviour" default:"merge" enum:"merge,replace" doc:"With merge, keys that a changed file has lost still match."`
	Override   *bool                            `opt:"override" doc:"Replace a target that exists. It is always so when the target is the source."`
	Exact      bool                             `opt:"exact" default:"true" doc:"If false, keys are replaced wherever they occur in the text."`
	Regex      bool                             `opt:"regex" doc:"Keys are regular expressions, and the first that matches wins."`
	Fallback   *event.Template                  `opt:"fallback" doc:"The result when no key matches."`
	IterateOn  *event.Path                      `opt:"iterate_on" doc:"An array to translate element by element: the source itself, or hashes that each hold the source and get the target."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "translate",
		Summary: "Looks a field up in a dictionary.",
		Details: "Keys match as they are written, numbers too. In YAML, `yes`, `no` and `01234` are text. " +
			"If a changed file cannot be read, a warning says why and the old dictionary stays. " +
			"A target that cannot be written, or a regular expression that takes over a second, adds the tag `_translatefailure`.",
		Example: `translate { source => "country" target => "name" dictionary => { "fr" => "France" } fallback => "unknown" }`,
		Ignored: []string{"yaml_dictionary_code_point_limit", "yaml_load_strategy"},
	}, newTranslate)
}

type translate struct {
	translateOptions
	env        *plugin.Env
	file       *dictionary.File // nil if the dictionary is in the config
	dictionary *dictionary.Dictionary
	inPlace    bool
	// apply reports whether the common options are due.
	apply func(e *event.Event) (bool, error)
	// elements holds the source and the target within each hash of IterateOn.
	elements [][2]*event.Path
}

func newTranslate(env *plugin.Env, o translateOptions) (plugin.Filter, error) {
	if o.Target == nil {
		o.Target = env.Field("translation", o.Source.String())
	}
	t := &translate{translateOptions: o, env: env, inPlace: samePath(o.Source, o.Target)}
	if t.inPlace && o.Override != nil && !*o.Override {
		return nil, plugin.BadOption("override", "the target is the source, so override => false would never translate").
			WithHint("remove override, or name another target")
	}
	switch {
	case o.IterateOn == nil:
		t.apply = t.single
	case samePath(o.IterateOn, o.Source):
		t.apply = t.eachValue
	default:
		t.apply = t.eachHash
	}
	traits := plugin.FilterTraits{Handles: []*event.Path{o.Target}, Converts: [][2]*event.Path{{o.Source, o.Target}}}
	return plugin.WithTraits(t, traits), t.load()
}

func (t *translate) load() (err error) {
	mode := dictionary.Exact
	if !t.Exact {
		mode = dictionary.Substring
	} else if t.Regex {
		mode = dictionary.Regex
	}
	if t.Path == "" {
		var entries []dictionary.Entry
		for _, pair := range t.Dictionary {
			entries = append(entries, dictionary.Entry(pair))
		}
		if t.dictionary, err = dictionary.New(mode, entries); err != nil {
			return plugin.BadOption("dictionary", "%v", err)
		}
		return nil
	}
	if len(t.Dictionary) > 0 {
		return plugin.BadOption("dictionary_path", "it takes dictionary or dictionary_path, not both")
	}
	t.file, err = plugin.Shared(t.env, func() (*dictionary.File, error) {
		file := &dictionary.File{Path: t.Path, Mode: mode, Interval: t.Interval, Merge: t.Refresh == "merge"}
		_, err := file.Current()
		return file, err
	})
	if err != nil {
		return plugin.BadOption("dictionary_path", "%v", err)
	}
	return nil
}

func (t *translate) Filter(b *event.Batch) {
	if t.file != nil {
		var err error
		if t.dictionary, err = t.file.Current(); err != nil {
			t.env.Log.Warn("translate keeps its old dictionary", "error", err)
		}
	}
	for _, e := range b.Events {
		if done, err := t.apply(e); err != nil {
			e.Fail("_translatefailure")
		} else if !done {
			e.Skip()
		}
	}
}

func (t *translate) lookup(e *event.Event, v event.Value) (event.Value, bool, error) {
	result, found, err := t.dictionary.Lookup(e.Batch(), e.Batch().Text(v))
	if !found && err == nil && t.Fallback != nil {
		return event.String(t.Fallback.Text(e)), true, nil
	}
	return result, found, err
}

// due returns the source, or nil if it is missing or the target must stay.
func (t *translate) due(e *event.Event) *event.Value {
	if t.inPlace || t.Override != nil && *t.Override || e.Find(t.Target) == nil {
		return e.Find(t.Source)
	}
	return nil
}

func (t *translate) single(e *event.Event) (bool, error) {
	source := t.due(e)
	if source == nil {
		return false, nil
	}
	result, found, err := t.lookup(e, firstValue(*source))
	if !found {
		return t.inPlace, err
	}
	return true, e.Set(t.Target, result)
}

func (t *translate) eachValue(e *event.Event) (bool, error) {
	source := t.due(e)
	if source == nil {
		return false, nil
	}
	items := e.Batch().Items(*source)
	results, done := e.Batch().Values(len(items)), t.inPlace
	for _, item := range items {
		result, found, err := t.lookup(e, item)
		if err != nil {
			return false, err
		}
		results, done = append(results, result), done || found
	}
	return done, e.Set(t.Target, event.Array(results))
}

func (t *translate) eachHash(e *event.Event) (done bool, err error) {
	items := e.Get(t.IterateOn).Array()
	for i := range items {
		if i == len(t.elements) {
			element := event.PathOf(strconv.Itoa(i)).Under(t.IterateOn)
			t.elements = append(t.elements, [2]*event.Path{t.Source.Under(element), t.Target.Under(element)})
		}
		source := e.Get(t.elements[i][0])
		if source.IsNull() {
			continue
		}
		result, found, err := t.lookup(e, source)
		if found {
			err = e.Set(t.elements[i][1], result)
		}
		if err != nil {
			return false, err
		}
		done = done || found || t.inPlace
	}
	return done, nil
}
