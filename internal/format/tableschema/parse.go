package tableschema

import (
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
	"datastash/internal/format/csv"
)

// maxKeys bounds the keys of a schema, whose number is part of a keyset.Position.Index.
const maxKeys = 256

var (
	schemaProperties = []string{"fields", "fieldsMatch", "missingValues", "primaryKey", "uniqueKeys", "foreignKeys"}
	fieldsMatchModes = []string{matchExact, matchEqual, matchSubset, matchSuperset, matchPartial}
)

// parser collects all the problems of a descriptor.
type parser struct {
	problems diag.List
	schema   *Schema
	batch    event.Batch
	// patternCount counts the patterns so far.
	patternCount int
}

// Parse compiles a descriptor in JSON or YAML. The error is a diag.List.
func Parse(file *diag.File) (*Schema, error) {
	p := &parser{schema: &Schema{fieldsMatch: matchExact, descriptor: file.Text}}
	if root, ok := readTree(file, &p.problems); ok {
		p.parseSchema(root)
	}
	for _, problem := range p.problems {
		problem.Warning = false // a property that is given twice would lose a rule
	}
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	return p.schema, nil
}

func (p *parser) addError(span diag.Span, format string, args ...any) *diag.Problem {
	problem := diag.Errorf(span, format, args...)
	p.problems.Add(problem)
	return problem
}

func (p *parser) refuse(span diag.Span, part string) {
	p.addError(span, "datastash does not enforce %s", part).WithHint("remove it from the schema, and check it with another tool")
}

// checkProperties refuses a misspelt property, whose rule would be lost. Others are metadata, which the standard allows.
func (p *parser) checkProperties(n node, known []string) {
	for _, entry := range n.Entries {
		isMisspelt := func(name string) bool {
			return len(name) > 4 && diag.IsSlip(entry.Name, name) || strings.EqualFold(strings.ReplaceAll(entry.Name, "_", ""), name)
		}
		if index := slices.IndexFunc(known, isMisspelt); index >= 0 && !slices.Contains(known, entry.Name) {
			p.addError(entry.Span, "the standard has no property %q", entry.Name).WithHint("did you mean %q?", known[index])
		}
	}
}

func (p *parser) parseSchema(root node) {
	fields, _ := yaml.Find(root.Entries, "fields")
	if count := len(fields.Value.Items); count == 0 || count > csv.MaxColumns {
		problem := p.addError(root.Span, `a Table Schema needs "fields", a list of 1 to %d objects`, csv.MaxColumns)
		problem.Hint = "`datastash validate --emit-schema FILE` prints one to start from; of a data package or resource, give only its \"schema\""
		return
	}
	p.checkProperties(root, schemaProperties)
	missingValues := []string{""}
	if entry, ok := yaml.Find(root.Entries, "missingValues"); ok {
		missingValues = p.getMissingValues(entry)
	}
	for _, item := range fields.Value.Items {
		p.parseField(item, missingValues)
	}
	for _, entry := range root.Entries {
		switch entry.Name {
		case "fieldsMatch":
			if items := entry.Value.Items; len(items) == 1 { // as the profile of version 2.0 has it
				entry.Value = items[0]
			}
			p.schema.fieldsMatch = p.getChoice(entry, fieldsMatchModes)
		case "primaryKey":
			key := p.parseKey(RulePrimaryKey, entry.Value)
			for _, index := range key.Fields {
				p.schema.Fields[index].isRequired = true
			}
			p.addKey(key)
		case "uniqueKeys":
			for _, item := range p.getItems(entry) {
				p.addKey(p.parseKey(RuleUniqueKeys, item))
			}
		case "foreignKeys":
			if len(yaml.Items(entry.Value)) > 0 {
				p.refuse(entry.Span, entry.Name)
			}
		}
	}
	if len(p.schema.Keys) > maxKeys {
		p.addError(root.Span, "the schema has %d unique keys, and the limit is %d", len(p.schema.Keys), maxKeys)
	}
}

// parseKey reads one field's name, or a list of names.
func (p *parser) parseKey(rule Rule, n node) Key {
	key, names := Key{Rule: rule}, p.schema.listNames()
	for _, item := range yaml.Items(n) {
		if index := slices.Index(names, item.Text); index >= 0 && item.Scalar() {
			key.Fields = append(key.Fields, index)
		} else {
			p.addError(item.Span, "%s names the field %q, which the schema does not have", rule, item.Text).Suggest(item.Text, names)
		}
	}
	slices.Sort(key.Fields)
	key.Fields = slices.Compact(key.Fields)
	return key
}

func (p *parser) addKey(key Key) {
	isKnown := slices.ContainsFunc(p.schema.Keys[:min(len(p.schema.Keys), maxKeys)], func(other Key) bool { return slices.Equal(other.Fields, key.Fields) })
	if len(key.Fields) > 0 && !isKnown {
		p.schema.Keys = append(p.schema.Keys, key)
	}
}

func (s *Schema) listNames() []string {
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	return names
}

// getText returns a scalar as it is written, so that YAML's NO and 007 stay text.
func (p *parser) getText(name string, n node) string {
	if !n.Scalar() {
		p.addError(n.Span, "%s must be a string", name)
	}
	return n.Text
}

func (p *parser) getChoice(entry logstash.Entry, choices []string) string {
	if !slices.Contains(choices, entry.Value.Text) {
		p.addError(entry.Value.Span, "%s must be one of %s", entry.Name, strings.Join(choices, ", ")).Suggest(entry.Value.Text, choices)
		return choices[0]
	}
	return entry.Value.Text
}

func (p *parser) getBool(entry logstash.Entry) bool {
	if entry.Value.Kind != logstash.Bool {
		p.addError(entry.Value.Span, "%s must be true or false", entry.Name)
		return false
	}
	return convertNode(entry.Value).Bool()
}

func (p *parser) getItems(entry logstash.Entry) []node {
	if entry.Value.Kind != logstash.Array {
		p.addError(entry.Value.Span, "%s must be a list", entry.Name)
	}
	return entry.Value.Items
}

// getLabelledItems returns a list in which an item may be an object with a value and a label.
func (p *parser) getLabelledItems(entry logstash.Entry) []node {
	items := slices.Clone(p.getItems(entry))
	for i, item := range items {
		if inner, ok := yaml.Find(item.Entries, "value"); ok {
			items[i] = inner.Value
		}
	}
	return items
}

func (p *parser) getTexts(name string, items []node) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = p.getText("an item of "+name, item)
	}
	return texts
}

func (p *parser) getMissingValues(entry logstash.Entry) []string {
	return p.getTexts(entry.Name, p.getLabelledItems(entry))
}
