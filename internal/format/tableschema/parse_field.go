package tableschema

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/base/regex"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
	"datastash/internal/format/schema"
)

var (
	orderedTypes = []fieldType{typeInteger, typeNumber, typeDate, typeTime, typeDatetime, typeYear, typeYearMonth}
	sizedTypes   = []fieldType{typeString, typeArray, typeObject, typeList, typeGeoJSON}

	// applicableTypes has the types that each property and constraint is for, unless it is for all.
	applicableTypes = map[string][]fieldType{
		"decimalChar": {typeNumber}, "groupChar": {typeNumber, typeInteger}, "bareNumber": {typeNumber, typeInteger},
		"trueValues": {typeBoolean}, "falseValues": {typeBoolean}, "delimiter": {typeList}, "itemType": {typeList},
		"categories": {typeString, typeInteger}, "pattern": {typeString}, "minLength": sizedTypes, "maxLength": sizedTypes,
		"minimum": orderedTypes, "maximum": orderedTypes, "exclusiveMinimum": orderedTypes, "exclusiveMaximum": orderedTypes,
	}
	fieldProperties = []string{
		"name", "type", "format", "constraints", "missingValues", "categories",
		"decimalChar", "groupChar", "bareNumber", "trueValues", "falseValues", "delimiter", "itemType",
	}
	constraintNames = []string{
		"required", "unique", "enum", "pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
	}
	namedFormats = map[fieldType][]string{typeString: {"email", "uri", "binary", "uuid"}, typeGeoPoint: {"array", "object"}}
	itemTypes    = []string{"string", "integer", "boolean", "number", "datetime", "date", "time"}
)

func (p *parser) parseField(n node, missingValues []string) {
	f := &Field{missingValues: missingValues, maxLength: -1, delimiter: ",", itemType: typeString}
	p.schema.Fields = append(p.schema.Fields, f)
	name, hasName := yaml.Find(n.Entries, "name")
	if !hasName {
		p.addError(n.Span, `field %d must be an object with a "name"`, len(p.schema.Fields))
		return
	}
	f.Name = p.getText(name.Name, name.Value)
	p.checkProperties(n, fieldProperties)
	if entry, ok := yaml.Find(n.Entries, "type"); ok {
		if f.fieldType = fieldType(slices.Index(typeNames, p.getChoice(entry, typeNames))); typeNames[f.fieldType] != entry.Value.Text {
			return
		}
	}
	for _, entry := range n.Entries {
		if slices.Contains(constraintNames, entry.Name) {
			p.addError(entry.Span, "%s is a constraint", entry.Name).WithHint(`move it into the field's "constraints"`)
		} else if p.checkApplicable(f, entry) {
			p.parseProperty(f, entry)
		}
	}
	if f.groupChar == cmp.Or(f.decimalChar, ".") && f.fieldType == typeNumber {
		p.addError(name.Value.Span, "the field %q has %q as both its groupChar and its decimalChar", f.Name, f.groupChar).WithHint("set decimalChar too")
	}
	if entry, ok := yaml.Find(n.Entries, "categories"); ok {
		p.parseEnum(f, RuleCategories, p.getLabelledItems(entry))
	}
	constraints, hasConstraints := yaml.Find(n.Entries, "constraints")
	if hasConstraints && constraints.Value.Kind != logstash.Hash && constraints.Value.Kind != logstash.Null {
		p.addError(constraints.Value.Span, "constraints must be an object")
	}
	for _, entry := range constraints.Value.Entries {
		if p.checkApplicable(f, entry) {
			p.parseConstraint(f, entry)
		}
	}
}

func (p *parser) checkApplicable(f *Field, entry logstash.Entry) bool {
	types, isLimited := applicableTypes[entry.Name]
	if !isLimited || slices.Contains(types, f.fieldType) {
		return true
	}
	var names []string
	for _, t := range types {
		names = append(names, typeNames[t])
	}
	p.addError(entry.Span, "datastash does not enforce %s for the type %s", entry.Name, typeNames[f.fieldType]).
		WithHint("remove it, or set the type of %q to one of %s", f.Name, strings.Join(names, ", "))
	return false
}

func (p *parser) parseProperty(f *Field, entry logstash.Entry) {
	switch entry.Name {
	case "format":
		p.parseFormat(f, entry)
	case "missingValues":
		f.missingValues = p.getMissingValues(entry)
	case "decimalChar":
		if f.decimalChar = p.getText(entry.Name, entry.Value); f.decimalChar == "." {
			f.decimalChar = ""
		}
	case "groupChar":
		f.groupChar = p.getText(entry.Name, entry.Value)
	case "bareNumber":
		f.hasAffixes = !p.getBool(entry)
	case "trueValues":
		f.trueValues = p.getTexts(entry.Name, p.getItems(entry))
	case "falseValues":
		f.falseValues = p.getTexts(entry.Name, p.getItems(entry))
	case "delimiter":
		f.delimiter = cmp.Or(p.getText(entry.Name, entry.Value), ",")
	case "itemType":
		f.itemType = fieldType(slices.Index(typeNames, p.getChoice(entry, itemTypes)))
	case "arrayItem": // an extension of the Python library
		p.refuse(entry.Span, entry.Name)
	}
}

var directivePattern = regexp.MustCompile(`%.?`)

func (p *parser) parseFormat(f *Field, entry logstash.Entry) {
	format := strings.TrimPrefix(p.getText(entry.Name, entry.Value), "fmt:")
	switch {
	case format == "default" || format == "":
		return
	case f.fieldType.isTemporal() && format != formatAny:
		directives := directivePattern.FindAllString(format, -1)
		if directives == nil {
			p.addError(entry.Value.Span, "the format %q is no strptime pattern", format).WithHint(`write it like "%%d/%%m/%%Y %%H:%%M"`)
		}
		for _, directive := range directives {
			if len(directive) != 2 || !strings.Contains(supportedDirectives, directive[1:]) {
				p.refuse(entry.Value.Span, "the directive "+directive)
			}
		}
	case !f.fieldType.isTemporal() && !slices.Contains(namedFormats[f.fieldType], format):
		p.refuse(entry.Value.Span, "the format "+strconv.Quote(format)+" for the type "+typeNames[f.fieldType])
		return
	}
	f.format = format
}

func (p *parser) parseConstraint(f *Field, entry logstash.Entry) {
	switch rule := Rule(entry.Name); rule {
	case RuleRequired:
		f.isRequired = p.getBool(entry)
	case RuleUnique:
		if p.getBool(entry) {
			p.addKey(Key{Rule: rule, Fields: []int{len(p.schema.Fields) - 1}})
		}
	case RuleEnum:
		p.parseEnum(f, rule, p.getItems(entry))
	case RulePattern:
		p.parsePattern(f, entry.Value)
	case RuleMinLength:
		f.minLength = p.getLength(entry)
	case RuleMaxLength:
		f.maxLength = p.getLength(entry)
	case RuleMinimum, RuleMaximum, RuleExclusiveMinimum, RuleExclusiveMaximum:
		if v, ok := p.castConstant(f, rule, entry.Value); ok && v.Kind == schema.Text {
			p.addError(entry.Value.Span, "%s must be a finite number", rule)
		} else if ok {
			f.bounds = append(f.bounds, bound{rule: rule, cell: v.Cell, text: entry.Value.Text, allowed: allowedComparisons[rule]})
		}
	case "jsonSchema":
		p.refuse(entry.Span, entry.Name)
	default:
		p.addError(entry.Span, "the standard has no constraint %q", entry.Name).Suggest(entry.Name, constraintNames)
	}
}

func (p *parser) getLength(entry logstash.Entry) int {
	length, err := strconv.Atoi(entry.Value.Text)
	if err != nil || length < 0 {
		p.addError(entry.Value.Span, "%s must be an integer of at least 0", entry.Name)
	}
	return length
}

// castConstant reads a value of a constraint: a JSON value, or a string in the field's format or else in the default one.
func (p *parser) castConstant(f *Field, rule Rule, n node) (v value, ok bool) {
	if n.Kind != logstash.String {
		ok = f.castValue(&v, convertNode(n), &p.batch)
	}
	if !ok && n.Scalar() {
		ok = f.castText(&v, n.Text, &p.batch) || f.castDefault(&v, n.Text, &p.batch)
	}
	if !ok {
		p.addError(n.Span, "%s has a value that is not %s", rule, f.describe())
	}
	return v, ok
}

func (p *parser) parseEnum(f *Field, rule Rule, items []node) {
	categories := f.enum
	f.enum, f.enumRule, f.enumTexts = new(stringSet), rule, nil
	for _, item := range items {
		v, ok := p.castConstant(f, rule, item)
		if !ok {
			continue
		}
		key := v.Text
		if f.fieldType != typeString {
			key = string(v.appendKey(nil))
		}
		if categories != nil && !categories.contains(key) {
			p.addError(item.Span, "enum has a value that is not among the categories")
		}
		f.enum.add(key)
		text := convertNode(item).String()
		if item.Scalar() {
			text = item.Text
		}
		f.enumTexts = append(f.enumTexts, schema.Excerpt(text))
	}
}

var (
	escapePattern      = regexp.MustCompile(`(?s)\\.`)
	subtractionPattern = regexp.MustCompile(`\[[^\]]+-\[`)
)

// parsePattern compiles a pattern that must match the whole value. As in XML Schema, \d and \w cover Unicode.
func (p *parser) parsePattern(f *Field, n node) {
	f.patternRaw = p.getText("pattern", n)
	for _, escape := range escapePattern.FindAllString(f.patternRaw, -1) {
		if strings.Contains("iIcC", escape[1:]) {
			p.refuse(n.Span, "the pattern class "+escape)
			return
		}
	}
	if subtractionPattern.MatchString(escapePattern.ReplaceAllString(f.patternRaw, "_")) {
		p.refuse(n.Span, "the subtraction of character classes")
		return
	}
	_, err := regex.Compile(f.patternRaw)
	if err == nil {
		f.pattern, err = regex.Compile(`\A(?u:` + f.patternRaw + `)\z`)
	}
	if err != nil {
		p.addError(n.Span, "the pattern cannot be compiled: %v", err)
		return
	}
	const maxFixedPatterns = 64 // which bounds the time and memory that a descriptor can take
	if p.patternCount++; p.patternCount <= maxFixedPatterns {
		f.fixedPattern = compileFixedPattern(f.patternRaw)
	}
}
