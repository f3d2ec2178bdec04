package filter

import (
	"errors"

	"datastash/event"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type dissectOptions struct {
	Mapping     plugin.Hash[*event.Path, string] `opt:"mapping" doc:"Field => pattern of %{key} parts between literal delimiters."`
	Convert     plugin.Hash[*event.Path, string] `opt:"convert_datatype" enum:"int,float" doc:"Fields to turn into numbers afterwards."`
	FailureTags []string                         `opt:"tag_on_failure" default:"_dissectfailure" doc:"Tags for an event that a pattern does not fit."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "dissect",
		Summary: "Cuts text into fields at literal delimiters.",
		Details: "Each key takes the text up to the next delimiter, and the last key takes the rest.\n\n" +
			"| Key | Effect |\n|---|---|\n" +
			"| `%{a}` | sets `a` |\n" +
			"| `%{}`, `%{?a}` | is not stored |\n" +
			"| `%{+a}`, `%{+a/2}` | appends to `a`, in the order of the numbers, after the delimiter before the key |\n" +
			"| `%{&a}` | sets the field that `a` or `%{?a}` names |\n" +
			"| `%{a->}` | also skips repeats of the next delimiter |\n\n" +
			"Text that is not a number stays and is tagged `_dataconversionuncoercible_FIELD_TYPE`; a missing field " +
			"is tagged `_dataconversionnullvalue_FIELD_TYPE`. Empty text becomes null.",
		Example: `dissect { mapping => { "message" => "%{time} %{+time} [%{level}] %{text}" } }`,
	}, newDissect)
}

type dissect struct {
	dissectOptions
	env         *plugin.Env
	patterns    []*dissectPattern // one for each of Mapping
	conversions []dissectConversion
}

type dissectConversion struct {
	field              *event.Path
	whole              bool
	missingTag, badTag string
}

func newDissect(env *plugin.Env, o dissectOptions) (plugin.Filter, error) {
	d := &dissect{dissectOptions: o, env: env}
	traits := plugin.FilterTraits{Parser: &plugin.Parser{Fields: []*event.Path{}, LogLine: true}}
	var problems []error
	for _, pair := range o.Mapping {
		pattern, err := parseDissect(pair.Value)
		if err != nil {
			problems = append(problems, plugin.BadOption("mapping", "%v", err))
			continue
		}
		d.patterns = append(d.patterns, pattern)
		traits.Reads = append(traits.Reads, pair.Key)
		traits.Parser.Sources = append(traits.Parser.Sources, pair.Key)
		for _, key := range pattern.stored {
			traits.Parser.Fields = append(traits.Parser.Fields, key.field)
			traits.Handles = append(traits.Handles, key.field)
			if key.role != dissectSet {
				traits.Reads = append(traits.Reads, key.field)
			}
		}
	}
	for _, pair := range o.Convert {
		traits.Reads = append(traits.Reads, pair.Key)
		suffix := pair.Key.String() + "_" + pair.Value
		d.conversions = append(d.conversions, dissectConversion{
			field: pair.Key, whole: pair.Value == "int",
			missingTag: "_dataconversionnullvalue_" + suffix, badTag: "_dataconversionuncoercible_" + suffix,
		})
	}
	return plugin.WithTraits(plugin.FilterFunc(d.apply), traits), errors.Join(problems...)
}

func (d *dissect) apply(e *event.Event) {
	// The common options are due once for each match, and before conversions.
	e.Skip()
	for i, pattern := range d.patterns {
		source := e.Find(d.Mapping[i].Key)
		if source == nil {
			continue
		}
		if pattern.match(e.Batch().Text(*source)) && pattern.store(e) == nil {
			d.env.Decorate(e)
		} else {
			e.Fail(d.FailureTags...)
		}
	}
	for _, c := range d.conversions {
		if v := e.Get(c.field); v.IsNull() {
			e.Warn(c.missingTag)
		} else if n, ok := c.convert(rubycompat.Trim(e.Batch().Text(v))); !ok || e.Set(c.field, n) != nil {
			e.Warn(c.badTag)
		}
	}
}

func (c dissectConversion) convert(s string) (event.Value, bool) {
	if s == "" {
		return event.Null(), true
	}
	if c.whole {
		return wholeNumber(s)
	}
	f, ok := event.ParseFloat(s)
	return event.Float(f), ok
}
