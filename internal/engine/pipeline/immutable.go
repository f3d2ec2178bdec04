package pipeline

import (
	"slices"
	"strings"

	"datastash/internal/config/options"

	"datastash/event"
	"datastash/internal/config/logstash"
)

// runnerPaths are edited by the runner: it adds tags, and redacts [event][original].
var runnerPaths = []*event.Path{event.PathOf("tags"), event.PathOf("event")}

// isImmutable is Env.IsImmutable for a filter instance.
func (p *Plan) isImmutable(instance *pluginInstance, path *event.Path) bool {
	later := p.filters[slices.Index(p.filters, instance)+1:]
	for _, alias := range p.getUsage().Analyze(path).Aliases {
		mayEdit := func(filter *pluginInstance) bool { return filter.mayEdit(alias.Path) }
		if !alias.Copied && (overlaps(runnerPaths, alias.Path) || instance.mayEditByCommonOptions(alias.Path) || slices.ContainsFunc(later, mayEdit)) {
			return false
		}
	}
	return true
}

// mayEdit reports whether the filter may change what the array or hash at path holds.
func (instance *pluginInstance) mayEdit(path *event.Path) bool {
	t := &instance.traits
	isBeneath := func(other *event.Path) bool { return path.Contains(other) && !other.Contains(path) }
	if !instance.hasTraits || t.OverwritesAny || t.EditsAll || instance.mayEditByCommonOptions(path) ||
		slices.ContainsFunc(slices.Concat(t.Handles, t.Assigns), isBeneath) || overlaps(t.Removes, path) {
		return true
	}
	return slices.ContainsFunc(instance.block.Options, func(option logstash.Entry) bool {
		return !listsPairs(option.Value, t.Renames) && option.Name != "remove_field" && option.Name != "add_field" && namesField(option.Value, path)
	})
}

// listsPairs reports whether v, a hash or a flat array, holds exactly the references of pairs.
func listsPairs(v logstash.Value, pairs [][2]*event.Path) bool {
	entries, _ := options.Entries(v)
	return len(pairs) > 0 && slices.EqualFunc(entries, pairs, func(entry logstash.Entry, pair [2]*event.Path) bool {
		return entry.Name == pair[0].String() && entry.Value.Text == pair[1].String()
	})
}

// mayEditByCommonOptions reports whether add_field or remove_field may name a field beneath path.
func (instance *pluginInstance) mayEditByCommonOptions(path *event.Path) bool {
	names := slices.Clone(instance.common.RemoveField)
	for _, added := range instance.common.AddField {
		names = append(names, added.Key)
	}
	return slices.ContainsFunc(names, func(name *event.Template) bool {
		return !name.Static() || path.Contains(name.Path(nil)) && !name.Path(nil).Contains(path)
	})
}

// namesField reports whether an option's value may name path, or a field above or beneath it.
func namesField(v logstash.Value, path *event.Path) bool {
	names := func(text string) bool { return overlaps([]*event.Path{event.ParsePath(text)}, path) }
	return v.Scalar() && names(v.Text) ||
		slices.ContainsFunc(v.Items, func(item logstash.Value) bool { return namesField(item, path) }) ||
		slices.ContainsFunc(v.Entries, func(entry logstash.Entry) bool {
			return strings.Contains(entry.Name, "%{") || names(entry.Name) || namesField(entry.Value, path)
		})
}

func overlaps(paths []*event.Path, path *event.Path) bool {
	return slices.ContainsFunc(paths, func(p *event.Path) bool { return p.Contains(path) || path.Contains(p) })
}
