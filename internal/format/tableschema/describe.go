package tableschema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
)

// Violation explains a broken rule. Message names the column and the rule.
type Violation struct{ Message, Hint string }

var boundPhrases = map[Rule]string{
	RuleMinimum: "at least", RuleMaximum: "at most", RuleExclusiveMinimum: "greater than", RuleExclusiveMaximum: "less than",
}

// Describe explains the rule that the field at index violates in the current row. Unless quotesValue is set, it reveals no value.
func (c *Checker) Describe(index int, rule Rule, quotesValue bool) Violation {
	f := &c.fields[index]
	subject := "the value"
	if quotesValue {
		subject = schema.Excerpt(f.text)
	}
	var predicate string
	hint := fmt.Sprintf("correct the value, or change the field's %s in the schema", rule)
	switch rule {
	case RuleRequired:
		subject, predicate, hint = "the value", "is missing", "fill it in; the field is required, or is part of the primaryKey"
	case RuleType:
		predicate = "is not " + f.describe()
		hint = "correct the value, or change the field's type or format; if it means null, add it to missingValues"
	case RuleEnum, RuleCategories:
		predicate = "is not one of " + joinFirst(f.enumTexts)
	case RulePattern:
		predicate = "does not match " + f.patternRaw
	case RuleMinLength:
		predicate = "is shorter than " + diag.Plural(f.minLength, f.getLengthUnit())
	case RuleMaxLength:
		predicate = "is longer than " + diag.Plural(f.maxLength, f.getLengthUnit())
	default:
		b := f.bounds[slices.IndexFunc(f.bounds, func(b bound) bool { return b.rule == rule })]
		predicate = "is not " + boundPhrases[rule] + " " + b.text
	}
	return Violation{fmt.Sprintf("column %s: %s %s (%s)", f.Name, subject, predicate, rule), hint}
}

// DescribeDuplicate explains that the current row repeats the key at keyIndex of firstRow, such as "line 2".
func (c *Checker) DescribeDuplicate(keyIndex int, firstRow string, quotesValue bool) Violation {
	key := c.schema.Keys[keyIndex]
	var names, values []string
	for _, index := range key.Fields {
		names, values = append(names, c.fields[index].Name), append(values, schema.Excerpt(c.fields[index].text))
	}
	noun, subject := "column", "the value"
	if len(names) > 1 {
		noun = "columns"
	}
	if quotesValue {
		subject = strings.Join(values, ", ")
	}
	return Violation{
		fmt.Sprintf("%s %s: %s repeats that of %s (%s)", noun, strings.Join(names, ", "), subject, firstRow, key.Rule),
		"correct or remove one of the rows; `import --dedupe` keeps the first",
	}
}

func (f *Field) getLengthUnit() string {
	if f.fieldType == typeString {
		return "character"
	}
	return "item"
}

var typeDescriptions = [...]string{
	typeAny: "a value", typeString: "a string", typeInteger: "an integer of up to 64 bits", typeNumber: "a number", typeBoolean: "a boolean",
	typeDate: "a date", typeTime: "a time", typeDatetime: "a datetime", typeYear: "a year like 2024", typeYearMonth: "a yearmonth like 2024-01",
	typeDuration: "a duration like P1DT2H", typeGeoPoint: "a geopoint", typeGeoJSON: "GeoJSON", typeObject: "a JSON object", typeArray: "a JSON array",
}

var defaultExamples = map[fieldType]string{typeDate: "2024-01-31", typeTime: "15:00:00", typeDatetime: "2024-01-31T15:00:00", typeGeoPoint: `"lon, lat"`}

// describe names a value of the notation, with an article.
func (n *notation) describe() string {
	text := ""
	switch {
	case n.fieldType == typeList:
		return fmt.Sprintf("a list of %s items between %q", typeNames[n.itemType], n.delimiter)
	case n.fieldType == typeBoolean:
		text = ": " + joinFirst(slices.Concat(n.getBooleanTexts()))
	case n.format != "":
		text = " in the format " + n.format
	case defaultExamples[n.fieldType] != "":
		text = " like " + defaultExamples[n.fieldType]
	case n.decimalChar != "":
		text = " with the decimalChar " + strconv.Quote(n.decimalChar)
	}
	return typeDescriptions[n.fieldType] + text
}

func joinFirst(texts []string) string {
	const maxListed = 10
	if len(texts) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:maxListed], ", "), len(texts)-maxListed)
	}
	return strings.Join(texts, ", ")
}
