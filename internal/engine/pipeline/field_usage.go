package pipeline

import (
	"slices"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/fieldusage"
	"datastash/internal/config/logstash"
)

// outcome is what is known of a condition before an event reaches it.
type outcome byte

const (
	outcomeUnknown outcome = iota
	outcomeTrue
	outcomeFalse
)

// sourceFieldNames are the fields that all rows of a file share.
var sourceFieldNames = []string{"[type]", "[path]", "[log][file][path]", "[@metadata][path]"}

// collectUsage returns what the filters from start on do to fields. A nil start
// is before all filters. predict leaves out the branches that are not taken.
func (p *Plan) collectUsage(start *logstash.Plugin, predict func(*logstash.Expr) outcome) *fieldusage.Usage {
	usage, hasStarted := new(fieldusage.Usage), start == nil
	var absent []*event.Path
	addOperands := func(x *logstash.Expr) {
		for _, v := range [...]*logstash.Value{&x.Left, &x.Right} {
			if v.Kind == logstash.Field {
				usage.Named = append(usage.Named, event.ParsePath(v.Text))
			}
		}
	}
	var visit func(nodes []logstash.Node, isConditional bool)
	visit = func(nodes []logstash.Node, isConditional bool) {
		for _, node := range nodes {
			switch node := node.(type) {
			case *logstash.Plugin:
				hasStarted = hasStarted || node == start
				if hasStarted {
					filter := p.instances[node].describe(isConditional)
					filter.IsTableReader, filter.Absent = node == start, absent
					usage.Add(filter)
					p.addNames(usage, node)
					usage.OptionTexts = appendTexts(usage.OptionTexts, logstash.Value{Entries: node.Options})
				}
			case *logstash.If:
				if !hasStarted {
					// The event takes the branch that holds start, whatever its test.
					for _, b := range node.Branches {
						if !hasStarted {
							visit(b.Body, false)
						}
					}
					continue
				}
				mayBeTaken := false // an earlier branch
				for _, b := range node.Branches {
					predicted := outcomeTrue
					if b.Test != nil {
						predicted = predict(b.Test)
						b.Test.Walk(addOperands)
					}
					mayBeTaken = mayBeTaken || predicted == outcomeUnknown
					if predicted != outcomeFalse {
						outer := absent
						if x := b.Test; x != nil && x.Op == "!" && x.Args[0].Op == "" && x.Args[0].Left.Kind == logstash.Field {
							absent = append(slices.Clone(outer), event.ParsePath(x.Args[0].Left.Text))
						}
						visit(b.Body, isConditional || mayBeTaken)
						absent = outer
					}
					if predicted == outcomeTrue {
						break
					}
				}
			}
		}
	}
	visit(p.config.Filters, false)
	logstash.Walk(p.config.Outputs, func(block *logstash.Plugin) { p.addNames(usage, block) }, addOperands)
	for _, o := range p.outputs {
		usage.Written = append(usage.Written, o.traits.Fields...)
		usage.WritesAll = usage.WritesAll || o.traits.Fields == nil
	}
	return usage
}

// addNames adds the fields that the options of block name to usage.
func (p *Plan) addNames(usage *fieldusage.Usage, block *logstash.Plugin) {
	if fields, ok := p.optionFields.Load(block); ok {
		usage.Named = append(usage.Named, fields.([]*event.Path)...)
	}
}

// appendTexts appends the text of each scalar in v.
func appendTexts(texts []string, v logstash.Value) []string {
	for _, item := range v.Items {
		texts = appendTexts(texts, item)
	}
	for _, entry := range v.Entries {
		texts = appendTexts(append(texts, entry.Name), entry.Value)
	}
	return append(texts, v.Text)
}

// fileUsage is a usage, with the tests of an event that it depends on.
type fileUsage struct {
	*fieldusage.Usage
	// checks report whether another event gives the same results.
	checks []func(*event.Event) bool
}

// collectFileUsage is collectUsage from a filter's step on, for the rows of the same file as e.
// Files that are alike get the same pointer.
func (p *Plan) collectFileUsage(s *step, e *event.Event) *fieldusage.Usage {
	if last := s.fileUsage; last.Usage != nil && !slices.ContainsFunc(last.checks, func(check func(*event.Event) bool) bool { return !check(e) }) {
		return last.Usage
	}
	var checks []func(*event.Event) bool
	usage := p.collectUsage(s.block, func(x *logstash.Expr) outcome {
		predicted := p.predictForFile(s.pluginInstance, x, e)
		checks = append(checks, func(other *event.Event) bool { return p.predictForFile(s.pluginInstance, x, other) == predicted })
		return predicted
	})
	exists := func(path *event.Path) bool {
		isFound := e.Find(path) != nil
		checks = append(checks, func(other *event.Event) bool { return (other.Find(path) != nil) == isFound })
		return isFound || slices.ContainsFunc(p.inputs, func(in *input) bool { return in.addsField(path) })
	}
	usage.DeleteRequirements(exists)
	usage.Named = slices.DeleteFunc(slices.Concat(usage.Named, usage.Written), func(path *event.Path) bool { return path == nil || exists(path) })
	s.fileUsage = fileUsage{usage, checks}
	return usage
}

// predictForFile returns the outcome of x for all rows of the same file as e.
func (p *Plan) predictForFile(instance *pluginInstance, x *logstash.Expr, e *event.Event) outcome {
	isShared := func(name string) bool { return slices.Contains(sourceFieldNames, name) }
	if instance.block == nil || !p.isDecided(x, e, isShared) {
		return outcomeUnknown // a codec's filter runs before the source's fields are set
	}
	test, _ := compileTest(x) // checked at load
	return evaluate(test, e)
}

func (in *input) addsField(path *event.Path) bool {
	return slices.ContainsFunc(in.AddField, func(added addedField) bool { return !added.Key.Static() || path.Contains(added.Key.Path(nil)) })
}

func evaluate(test test, e *event.Event) outcome {
	switch holds, err := test(e); {
	case err != nil:
		return outcomeUnknown
	case holds:
		return outcomeTrue
	}
	return outcomeFalse
}

// isDecided reports whether x reads only tags of inputs, and fields that e has
// and for whose names isStable reports true.
func (p *Plan) isDecided(x *logstash.Expr, e *event.Event, isStable func(name string) bool) bool {
	decided := true
	x.Walk(func(x *logstash.Expr) {
		for _, v := range [...]*logstash.Value{&x.Left, &x.Right} {
			switch {
			case v.Kind != logstash.Field:
			case v.Text == "[tags]":
				decided = decided && p.isInputTag(x.Left.Text)
			default:
				decided = decided && e.Find(e.Batch().Path(v.Text)) != nil && isStable(v.Text)
			}
		}
	})
	return decided
}

func (p *Plan) isInputTag(tag string) bool {
	return slices.ContainsFunc(p.inputs, func(in *input) bool {
		return slices.ContainsFunc(in.Tags, func(t *event.Template) bool { return t.String() == tag })
	})
}

func (instance *pluginInstance) describe(isConditional bool) fieldusage.Filter {
	return fieldusage.Filter{
		Traits: instance.traits, HasTraits: instance.hasTraits, Conditional: isConditional,
		RemoveField: instance.common.RemoveField, AddField: instance.common.AddField, Locate: instance.locateField,
	}
}

// locateField returns the location at which the filter's options name path.
func (instance *pluginInstance) locateField(path *event.Path) diag.Span {
	span := instance.block.NameSpan
	for _, option := range instance.block.Options {
		for _, v := range append([]logstash.Value{option.Value}, option.Value.Items...) {
			if v.Text == path.String() {
				span = v.Span
			}
		}
	}
	return span
}
