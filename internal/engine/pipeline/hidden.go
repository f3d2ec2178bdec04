package pipeline

import (
	"fmt"
	"slices"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/internal/config/logstash"
	"datastash/internal/transform/redact"
	"datastash/plugin"
)

// maxCachedUsages bounds a worker's cache of ways through the config's conditions.
const maxCachedUsages = 1024

// codecParser stands for a codec that failed, and left its record in message.
var codecParser = &plugin.Parser{Sources: []*event.Path{messagePath}}

var messagePath = event.PathOf("message")

// hiddenValues is a worker's state for keeping hidden values from the outputs.
type hiddenValues struct {
	*redact.Tracker
	// conditions are the tests of the filter section, and outcomes has one byte for each.
	conditions []compiledCondition
	outcomes   []byte
	// stable caches whether no filter changes or hides a field, by its name.
	stable map[string]bool
	usages map[usageKey]redact.Step
	// readsKeys is set if a filter takes the names of fields from the data.
	readsKeys bool
}

type compiledCondition struct {
	expr *logstash.Expr
	test test
}

type usageKey struct {
	start    *pluginInstance
	outcomes string
}

func (r *runner) newHiddenValues() hiddenValues {
	h := hiddenValues{Tracker: redact.NewTracker(r.getUsage()), stable: map[string]bool{}, usages: map[usageKey]redact.Step{}}
	h.readsKeys = slices.ContainsFunc(r.filters, func(instance *pluginInstance) bool {
		return !instance.hasTraits || instance.traits.OverwritesAny || instance.traits.Parser != nil && instance.traits.Parser.Fields == nil && instance.headerSpec == nil
	})
	var visit func(nodes []logstash.Node)
	visit = func(nodes []logstash.Node) {
		for _, node := range nodes {
			branching, _ := node.(*logstash.If)
			for i := 0; branching != nil && i < len(branching.Branches); i++ {
				if x := branching.Branches[i].Test; x != nil {
					test, _ := compileTest(x) // checked at load
					h.conditions = append(h.conditions, compiledCondition{x, test})
				}
				visit(branching.Branches[i].Body)
			}
		}
	}
	if h.Hides() {
		visit(r.config.Filters)
	}
	return h
}

// describeStep returns what the filter start, and those after it, would do to
// e. A nil start is before all filters.
func (w *worker) describeStep(start *pluginInstance, e *event.Event) redact.Step {
	h := &w.hidden
	h.outcomes = h.outcomes[:0]
	for _, c := range h.conditions {
		predicted := outcomeUnknown
		if w.isDecided(c.expr, e, w.isStable) {
			predicted = evaluate(c.test, e)
		}
		h.outcomes = append(h.outcomes, byte(predicted))
	}
	step, isCached := h.usages[usageKey{start, string(h.outcomes)}]
	if isCached {
		return step
	}
	var block *logstash.Plugin
	if start != nil {
		block, step.Traits = start.block, start.traits
		step.Subject = fmt.Sprintf("the %s filter", start.name)
		for _, name := range start.common.RemoveField {
			if name.Static() {
				step.Removes = append(step.Removes, name.Path(nil))
			}
		}
	}
	step.Usage = w.collectUsage(block, func(x *logstash.Expr) outcome {
		return outcome(h.outcomes[slices.IndexFunc(h.conditions, func(c compiledCondition) bool { return c.expr == x })])
	})
	step.Hidden = step.Usage.HiddenFields()
	if len(h.usages) >= maxCachedUsages {
		clear(h.usages)
	}
	h.usages[usageKey{start, string(h.outcomes)}] = step
	return step
}

func (w *worker) isStable(name string) bool {
	isStable, isCached := w.hidden.stable[name]
	if !isCached {
		isStable = !w.getUsage().IsModified(event.ParsePath(name))
		w.hidden.stable[name] = isStable
	}
	return isStable
}

// tracksRaw reports whether the hidden values that parser reads from events must be redacted later.
func (w *worker) tracksRaw(parser *plugin.Parser, events []*event.Event) bool {
	return parser != nil && !w.KeepRawText && w.sample == nil && w.hidden.Tracks(parser, events, w.task.codec.Text)
}

// recordUnfinished records the events on which a filter instance failed. nil means the codec.
func (w *worker) recordUnfinished(instance *pluginInstance) {
	for _, unfinished := range w.batch.Unfinished {
		e := unfinished.Event
		if !w.hidden.Hides() || e.Dropped() || w.OnError == Keep || slices.ContainsFunc(unfinished.Tags, w.keeps) {
			continue
		}
		if instance != nil && instance.block != nil {
			w.hidden.NoteFailure(e, w.describeStep(instance, e), unfinished.Tags)
			continue
		}
		step := w.describeStep(nil, e)
		step.Subject, step.Traits.Parser = "the codec", codecParser
		w.hidden.NoteFailure(e, step, unfinished.Tags)
	}
	w.batch.Unfinished = w.batch.Unfinished[:0]
}

// recordSkipped records the events in which a parser or converter found nothing to read.
func (w *worker) recordSkipped(instance *pluginInstance, events []*event.Event) {
	for i := 0; instance.traits.Converts != nil && i < len(events); i++ {
		if !events[i].Succeeded() {
			w.hidden.NoteUnconverted(events[i])
		}
	}
	if instance.block == nil || len(instance.common.RemoveField) == 0 || instance.traits.Parser == nil && instance.traits.Converts == nil || !w.hidden.HasHiddenNames() {
		return
	}
	for _, e := range events {
		if !e.Succeeded() && !e.Failed() && !e.Dropped() {
			w.hidden.NoteSkip(e, w.describeStep(instance, e))
		}
	}
}

// recordBypassed records that e takes none of branches, because a condition failed.
func (w *worker) recordBypassed(e *event.Event, branches []branch) {
	if !w.hidden.Hides() || w.keeps(conditionFailure) {
		return
	}
	for i := range branches {
		for _, s := range branches[i].body {
			w.recordBypassedStep(e, s)
		}
	}
}

func (w *worker) recordBypassedStep(e *event.Event, s *step) {
	for _, inner := range s.series {
		w.recordBypassedStep(e, inner)
	}
	w.recordBypassed(e, s.branches)
	if s.filter != nil {
		step := w.describeStep(s.pluginInstance, e)
		step.Subject = "the condition around " + step.Subject
		w.hidden.NoteFailure(e, step, []string{conditionFailure})
	}
}

// protectHidden redacts the raw text in events, and rejects each record that
// would still carry a hidden value. isRouted says that w.targets is filled in.
func (w *worker) protectHidden(events []*event.Event, isRouted bool) {
	h := &w.hidden
	checksKeys := h.HasHiddenNames() && (h.readsKeys || !w.task.codec.Text) && w.OnError != Keep
	if !checksKeys && !h.HasNotes() {
		return
	}
	getHidden := func(e *event.Event) []*fieldusage.Field { return w.describeStep(nil, e).Hidden }
	for _, e := range events {
		if isRouted && len(w.targets[e.Index]) == 0 {
			continue
		}
		err := h.Finish(e)
		if err == nil && checksKeys {
			err = h.CheckKeyCase(e, getHidden)
		}
		if err == nil && checksKeys && h.readsKeys && !w.KeepRawText && !w.hasTestedTag(e) {
			err = h.CheckUnparsed(e, getHidden)
		}
		if err != nil {
			w.rejectRecord(e.Record, err.Error(), err)
		}
	}
}

func (w *worker) hasTestedTag(e *event.Event) bool {
	tags := e.Lookup(event.TagsKey)
	return tags != nil && slices.ContainsFunc(e.Batch().Items(*tags), func(tag event.Value) bool { return w.testsTag(tag.String()) })
}

// redactMessage is Env.Redact.
func (p *Plan) redactMessage(e *event.Event, message string) string {
	usage := p.getUsage()
	var paths []*event.Path
	for _, field := range p.getHiddenFields() {
		for _, alias := range field.Aliases {
			paths = append(paths, alias.Path)
		}
	}
	for i := 0; (usage.OverwritesAny || usage.RemovesAny) && i < len(e.Fields); i++ {
		if path := event.PathOf(e.Fields[i].Key.String()); !fieldusage.IsStandard(path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return message
	}
	return redact.Message(e, append(paths, codecParser.Sources...), message)
}
