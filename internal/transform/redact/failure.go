package redact

import (
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/plugin"
)

// Step is a filter or codec that did not run to its end on an event.
type Step struct {
	// Subject names it in a message, such as "the json filter".
	Subject string
	Traits  plugin.FilterTraits
	// Removes are the fields of its remove_field.
	Removes []*event.Path
	// Usage covers the step and the filters after it, and Hidden is Usage.HiddenFields.
	Usage  *fieldusage.Usage
	Hidden []*fieldusage.Field
}

// Failure is what an unfinished step left in an event.
type Failure struct {
	subject string
	tags    []string
	// isSkip is set if the step had nothing to do. Leftovers are then removed.
	isSkip bool
	// raw is text that was not parsed, in source. It may hold the value of unparsed.
	raw       string
	source    *event.Path
	unparsed  string
	leftovers []parsedValue
}

// NoteFailure notes that step failed on e, which was given tags.
func (t *Tracker) NoteFailure(e *event.Event, step Step, tags []string) {
	f := Failure{subject: step.Subject, tags: tags, leftovers: findLeftovers(e, step)}
	if parser := step.Traits.Parser; parser != nil && (len(tags) > 0 || !t.isOptional(step)) {
		for _, source := range parser.Sources {
			raw := e.Batch().Text(e.Get(source))
			if name := findUnparsed(e, step, source, raw); name != "" && raw != "" {
				f.raw, f.source, f.unparsed = raw, source, name
			}
		}
	}
	if f.source != nil || len(f.leftovers) > 0 {
		t.addNote(e, note{failure: &f})
	}
}

// NoteSkip notes that step had nothing to parse or convert in e, so that its remove_field did not apply.
func (t *Tracker) NoteSkip(e *event.Event, step Step) {
	if leftovers := findLeftovers(e, step); len(leftovers) > 0 {
		t.addNote(e, note{failure: &Failure{isSkip: true, leftovers: leftovers}})
	}
}

// isOptional reports whether a parser without failure tags is one of several
// on its source, and so is not expected to match every event.
func (t *Tracker) isOptional(step Step) bool {
	sources, parserCount := step.Traits.Parser.Sources, 0
	for _, parser := range t.usage.Parsers() {
		if slices.ContainsFunc(parser.Sources, func(p *event.Path) bool { return covers(sources, p) }) {
			parserCount++
		}
	}
	return step.Traits.Parser.LogLine && parserCount > 1 && !slices.ContainsFunc(sources, func(p *event.Path) bool { return covers(step.Removes, p) })
}

// findLeftovers returns the hidden values in e that step was to remove, mask or rename.
func findLeftovers(e *event.Event, step Step) (leftovers []parsedValue) {
	traits := &step.Traits
	paths := slices.Concat(step.Removes, traits.Removes, traits.Overwrites, traits.Assigns)
	for _, pair := range slices.Concat(traits.Renames, traits.Converts) {
		paths = append(paths, pair[0])
	}
	for _, field := range step.Hidden {
		isOnlyCopy := slices.ContainsFunc(traits.Converts, func(pair [2]*event.Path) bool {
			return slices.ContainsFunc(field.Aliases, func(a fieldusage.Alias) bool { return a.Path.Contains(pair[0]) && pair[0].Contains(a.Path) })
		})
		if value, _ := lookup(e, field.Path, field.Names); !value.IsNull() && !isOnlyCopy && covers(paths, field.Path) {
			leftovers = append(leftovers, parsedValue{field, e.Batch().Clone(value)})
		}
	}
	if traits.OverwritesAny || traits.RemovesAny {
		for _, f := range e.Fields {
			if path := event.PathOf(f.Key.String()); !fieldusage.IsStandard(path) && !f.Value.IsNull() {
				leftovers = append(leftovers, parsedValue{step.Usage.Analyze(path), e.Batch().Clone(f.Value)})
			}
		}
	}
	return leftovers
}

// findUnparsed describes a hidden field that raw may hold, or returns "".
func findUnparsed(e *event.Event, step Step, source *event.Path, raw string) string {
	usage := step.Usage
	// A log line that successful events keep holds their removed values too.
	isLineKept := !usage.Replaces(source) && !covers(step.Traits.Parser.Fields, source)
	for _, parser := range findDependentParsers(step.Traits.Parser, usage) {
		keepsRemoved := parser.LogLine && isLineKept
		for _, field := range step.Hidden {
			if mayProduce(parser, field, usage, raw) && e.Find(field.Path) == nil && (field.Masked || !keepsRemoved) {
				return fmt.Sprintf("the hidden field %q", field.Path)
			}
		}
		if usage.OverwritesAny || usage.RemovesAny && !keepsRemoved {
			return "fields that a later filter removes or masks"
		}
	}
	return ""
}

// findDependentParsers returns first, and the later parsers that read what it produces.
func findDependentParsers(first *plugin.Parser, usage *fieldusage.Usage) []*plugin.Parser {
	parsers := []*plugin.Parser{first}
	for _, later := range usage.Parsers() {
		readsProduct := slices.ContainsFunc(parsers, func(p *plugin.Parser) bool {
			return slices.ContainsFunc(later.Sources, func(source *event.Path) bool {
				return covers(p.Fields, source) || p.Fields == nil && !covers(p.Sources, source) && isUnder(p.Target, source)
			})
		})
		if readsProduct {
			parsers = append(parsers, later)
		}
	}
	return parsers
}

// mayProduce reports whether parser may read field out of raw.
func mayProduce(parser *plugin.Parser, field *fieldusage.Field, usage *fieldusage.Usage, raw string) bool {
	if parser.Fields != nil {
		return covers(parser.Fields, field.Path) || slices.ContainsFunc(parser.Fields, field.Path.Contains)
	}
	if !isUnder(parser.Target, field.Path) {
		return false
	}
	isCreatedElsewhere := field.Assigned || parser.Target == nil && usage.IsCreated(field.Path)
	return !isCreatedElsewhere || strings.Contains(strings.ToLower(raw), strings.ToLower(field.Names[len(field.Names)-1]))
}

func isUnder(target, path *event.Path) bool {
	return target == nil || target.Contains(path) || path.Contains(target)
}

func covers(paths []*event.Path, path *event.Path) bool {
	return slices.ContainsFunc(paths, func(p *event.Path) bool { return p.Contains(path) })
}

// checkFailure returns an error if e still holds what a failure left in it.
func (t *Tracker) checkFailure(e *event.Event, f *Failure) error {
	if f.source != nil && t.holdsRaw(e, f) {
		return f.explain("its unparsed text may hold " + f.unparsed)
	}
	for _, leftover := range f.leftovers {
		if t.isInKeptLogLine(e, leftover) {
			continue
		}
		for _, alias := range leftover.field.Aliases {
			current, exists := lookup(e, alias.Path, alias.Names)
			switch {
			case !exists, metadataPath.Contains(alias.Path), !t.usage.IsWritten(alias.Path):
			case !hasSameContent(e.Batch(), leftover.value, current):
			case f.isSkip:
				e.Remove(alias.Path)
			default:
				return f.explain(fmt.Sprintf("the event still holds %q, which it may have been about to remove or mask", alias.Path))
			}
		}
	}
	return nil
}

// isInKeptLogLine reports whether a removed value leaves in the log line anyway.
func (t *Tracker) isInKeptLogLine(e *event.Event, leftover parsedValue) bool {
	line, _ := e.Get(messagePath).Str()
	return !leftover.field.Masked && strings.Contains(line, e.Batch().Text(leftover.value)) &&
		slices.ContainsFunc(t.usage.Parsers(), func(p *plugin.Parser) bool { return p.LogLine && covers(p.Sources, messagePath) })
}

// holdsRaw reports whether an output would write the unparsed text of f.
func (t *Tracker) holdsRaw(e *event.Event, f *Failure) bool {
	for _, holder := range []*event.Path{f.source, originalPath} {
		if !e.Get(holder).IsNull() && t.usage.IsWritten(holder) {
			return true
		}
	}
	holds := false
	for _, field := range e.Fields {
		walkScalars(field.Value, func(v event.Value) {
			current, _ := v.Str()
			if current == f.raw || len(f.raw) >= minEmbeddedBytes && strings.Contains(current, f.raw) {
				holds = holds || t.usage.IsWritten(e.Batch().Path(field.Key.String()))
			}
		})
	}
	return holds
}

func (f *Failure) explain(consequence string) error {
	alternative := "use --on-error keep"
	if len(f.tags) > 0 {
		alternative = fmt.Sprintf("test for the tag %s in the config, or %s", f.tags[0], alternative)
	}
	return fmt.Errorf("%s failed, and %s; to pass such events on, %s", f.subject, consequence, alternative)
}
