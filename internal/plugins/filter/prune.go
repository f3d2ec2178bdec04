package filter

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/plugin"
)

type pruneOptions struct {
	WhitelistNames  []string                    `opt:"whitelist_names" doc:"Regular expressions, one of which a field's name must match."`
	BlacklistNames  []string                    `opt:"blacklist_names" doc:"Regular expressions that a field's name must not match. By default, names with an unfilled %{} are removed."`
	WhitelistValues plugin.Hash[string, string] `opt:"whitelist_values" doc:"Field => regular expression that its value must match."`
	BlacklistValues plugin.Hash[string, string] `opt:"blacklist_values" doc:"Field => regular expression that its value must not match."`
	Interpolate     bool                        `opt:"interpolate" doc:"Fill in the %{} placeholders in all of these."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "prune",
		Summary: "Removes fields by patterns for their names or values.",
		Details: "Names are those of top-level fields, `@timestamp` and `tags` included. Patterns match anywhere " +
			"unless they are anchored. An array loses the elements that offend, and goes if none remain.\n\n" +
			"If a pattern takes over a second, or is invalid once filled in, the row is set aside, unless the config " +
			"tests for the tag `_prunefailure`.",
		Example: `prune { whitelist_names => ["^sku$", "^price"] }`,
	}, newPrune)
}

type prune struct {
	whitelist, blacklist []*regexTemplate
	values               []pruneValueRule
	interpolate          bool
	// verdicts remembers, by place, the names that were last judged.
	verdicts []pruneVerdict
}

type pruneValueRule struct {
	field   func(*event.Event) *event.Path
	pattern *regexTemplate
	wanted  bool // whether a value must match, or must not
}

type pruneVerdict struct {
	key  event.Key
	keep bool
}

func newPrune(_ *plugin.Env, o pruneOptions) (plugin.Filter, error) {
	traits := plugin.FilterTraits{RemovesAny: len(o.WhitelistNames) > 0 || o.Interpolate}
	for _, pattern := range o.BlacklistNames {
		name := strings.TrimSuffix(strings.TrimPrefix(pattern, "^"), "$")
		isLiteral := regexp.QuoteMeta(name) == name
		if isLiteral {
			traits.Removes = append(traits.Removes, event.PathOf(name))
		}
		traits.RemovesAny = traits.RemovesAny || !isLiteral || len(name)+2 != len(pattern)
	}
	for _, pair := range slices.Concat(o.WhitelistValues, o.BlacklistValues) {
		traits.Removes = append(traits.Removes, event.ParsePath(pair.Key))
	}
	if o.BlacklistNames == nil {
		o.BlacklistNames = []string{`%\{[^}]+\}`}
	}
	p := &prune{interpolate: o.Interpolate}
	var problems []error
	check := func(option string, err error) {
		if err != nil {
			problems = append(problems, plugin.BadOption(option, "%s: %v", option, err))
		}
	}
	for _, pattern := range o.WhitelistNames {
		t, err := p.compile(pattern)
		check("whitelist_names", err)
		p.whitelist = append(p.whitelist, t)
	}
	for _, pattern := range o.BlacklistNames {
		t, err := p.compile(pattern)
		check("blacklist_names", err)
		p.blacklist = append(p.blacklist, t)
	}
	for _, pair := range o.WhitelistValues {
		check("whitelist_values", p.addValueRule(pair.Key, pair.Value, true))
	}
	for _, pair := range o.BlacklistValues {
		check("blacklist_values", p.addValueRule(pair.Key, pair.Value, false))
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		if err := p.apply(e); err != nil {
			e.Reject("_prunefailure", fmt.Errorf("prune: %w", err))
		}
	}), traits), errors.Join(problems...)
}

func (p *prune) compile(pattern string) (*regexTemplate, error) {
	if p.interpolate {
		return newRegexTemplate(pattern)
	}
	re, err := regex.Compile(pattern)
	return &regexTemplate{fixed: re}, err
}

func (p *prune) addValueRule(name, pattern string, wanted bool) (err error) {
	path := event.ParsePath(name)
	rule := pruneValueRule{field: func(*event.Event) *event.Path { return path }, wanted: wanted}
	if p.interpolate {
		template, err := event.ParseTemplate(name)
		if err != nil {
			return err
		}
		rule.field = template.Path
	}
	rule.pattern, err = p.compile(pattern)
	p.values = append(p.values, rule)
	return err
}

// apply removes nothing until all is judged, since a placeholder may name a
// field that is to go.
func (p *prune) apply(e *event.Event) error {
	if err := p.judgeNames(e); err != nil {
		return err
	}
	offending := make([]*event.Path, 0, 8)
	for _, rule := range p.values {
		field := rule.field(e)
		if keep, err := rule.judge(e, e.Find(field)); err != nil {
			return err
		} else if !keep {
			offending = append(offending, field)
		}
	}
	kept := e.Fields[:0]
	for i, f := range e.Fields {
		if p.verdicts[i].keep {
			kept = append(kept, f)
		}
	}
	e.Fields = kept
	for _, field := range offending {
		e.Remove(field)
	}
	return nil
}

func (p *prune) judgeNames(e *event.Event) error {
	for i, f := range e.Fields {
		if i == len(p.verdicts) {
			p.verdicts = append(p.verdicts, pruneVerdict{})
		}
		if p.verdicts[i].key == f.Key && !p.interpolate {
			continue
		}
		white, errWhite := pruneMatches(e, f.Key.String(), p.whitelist...)
		black, errBlack := pruneMatches(e, f.Key.String(), p.blacklist...)
		if err := cmp.Or(errWhite, errBlack); err != nil {
			return err
		}
		p.verdicts[i] = pruneVerdict{f.Key, (white || len(p.whitelist) == 0) && !black}
	}
	return nil
}

// judge reports whether v may stay, after taking out of an array what may not.
func (r pruneValueRule) judge(e *event.Event, v *event.Value) (keep bool, err error) {
	if v == nil {
		return true, nil
	}
	offends := func(v event.Value) bool {
		if v.IsNull() || v.Kind() == event.KindObject || err != nil {
			return false
		}
		var matches bool
		matches, err = pruneMatches(e, e.Batch().Text(v), r.pattern)
		return matches != r.wanted
	}
	if items := v.Array(); len(items) > 0 {
		*v = event.Array(slices.DeleteFunc(items, offends))
		return len(v.Array()) > 0, err
	}
	keep = v.Kind() == event.KindArray || !offends(*v)
	return keep, err
}

func pruneMatches(e *event.Event, s string, patterns ...*regexTemplate) (bool, error) {
	for _, pattern := range patterns {
		re, err := pattern.compile(e)
		if err != nil {
			return false, err
		}
		if matches, err := re.Match(s); matches || err != nil {
			return matches, err
		}
	}
	return false, nil
}
