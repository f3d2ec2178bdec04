// Package tableschema enforces a Frictionless Table Schema, version 1 or 2.
//
// Parse compiles a descriptor, and refuses by name each part of the standard that is
// not enforced. Schema.Match maps a source's columns to the fields. Each goroutine then
// has a Checker, which casts the values of a row, tests their constraints, and adds the
// row's keys to a keyset.Set. Validation and imports differ only in how they report.
package tableschema

import (
	"encoding/json"
	"slices"

	"datastash/internal/base/diag"
	"datastash/internal/base/regex"
	"datastash/internal/format/schema"
)

// Schema is a compiled descriptor. It is immutable, and as JSON it is that descriptor.
type Schema struct {
	Fields []*Field
	// Keys holds each set of fields that must be unique, once.
	Keys []Key

	fieldsMatch string
	// descriptor is the text that was parsed, in JSON or YAML.
	descriptor string
}

// Key is a set of fields whose values no two rows may share.
type Key struct {
	Rule Rule
	// Fields are indexes in Schema.Fields.
	Fields []int
}

// Rule names what a value violates, as the standard spells it.
type Rule string

// The rules. RuleType covers a field's format too.
const (
	RuleType             Rule = "type"
	RuleRequired         Rule = "required"
	RuleEnum             Rule = "enum"
	RuleCategories       Rule = "categories"
	RulePattern          Rule = "pattern"
	RuleMinimum          Rule = "minimum"
	RuleMaximum          Rule = "maximum"
	RuleExclusiveMinimum Rule = "exclusiveMinimum"
	RuleExclusiveMaximum Rule = "exclusiveMaximum"
	RuleMinLength        Rule = "minLength"
	RuleMaxLength        Rule = "maxLength"
	RuleUnique           Rule = "unique"
	RulePrimaryKey       Rule = "primaryKey"
	RuleUniqueKeys       Rule = "uniqueKeys"
)

type fieldType uint8

const (
	typeAny fieldType = iota
	typeString
	typeInteger
	typeNumber
	typeBoolean
	typeDate
	typeTime
	typeDatetime
	typeYear
	typeYearMonth
	typeDuration
	typeGeoPoint
	typeGeoJSON
	typeObject
	typeArray
	typeList
)

var typeNames = []string{
	"any", "string", "integer", "number", "boolean", "date", "time", "datetime",
	"year", "yearmonth", "duration", "geopoint", "geojson", "object", "array", "list",
}

func (t fieldType) isTemporal() bool { return t == typeDate || t == typeTime || t == typeDatetime }

// Field is one column of a Schema.
type Field struct {
	Name string
	notation
	missingValues []string

	isRequired bool
	// enum holds the key of each allowed value, and is nil if all are. enumRule is RuleEnum or RuleCategories.
	enum       *stringSet
	enumRule   Rule
	enumTexts  []string
	pattern    *regex.Regexp
	patternRaw string
	// fixedPattern is nil unless pattern has that form.
	fixedPattern fixedPattern
	bounds       []bound
	// maxLength is negative if there is none.
	minLength, maxLength int
}

// notation is a type, and how its values are written.
type notation struct {
	fieldType fieldType
	// format is empty for the default.
	format string
	// decimalChar is empty for a point. hasAffixes is the inverse of bareNumber.
	decimalChar, groupChar string
	hasAffixes             bool
	// trueValues and falseValues are nil for the defaults.
	trueValues, falseValues []string
	// delimiter and itemType are those of a list.
	delimiter string
	itemType  fieldType
}

// bound is a minimum or a maximum, with its text in the descriptor.
type bound struct {
	rule Rule
	cell schema.Cell
	text string
	// allowed has the results of comparing a value with cell that pass, indexed by result + 1.
	allowed [3]bool
}

var allowedComparisons = map[Rule][3]bool{
	RuleMinimum: {false, true, true}, RuleExclusiveMinimum: {false, false, true},
	RuleMaximum: {true, true, false}, RuleExclusiveMaximum: {true, false, false},
}

// Kind returns the kind of the column that holds the field's values. It is schema.Null for the type any.
func (f *Field) Kind() schema.Kind {
	switch f.fieldType {
	case typeAny:
		return schema.Null
	case typeInteger, typeYear:
		return schema.Integer
	case typeNumber:
		return schema.Decimal
	case typeBoolean:
		return schema.Boolean
	case typeDate:
		return schema.Date
	case typeDatetime:
		return schema.Timestamp
	}
	return schema.Text
}

// ColumnType returns the type of the column that holds the field's values.
func (f *Field) ColumnType() schema.Type {
	return schema.Type{Kind: f.Kind(), Nested: f.fieldType > typeGeoPoint || f.fieldType == typeGeoPoint && f.format != ""}
}

// IsInKey reports whether the field at index is part of one of the Keys.
func (s *Schema) IsInKey(index int) bool {
	return slices.ContainsFunc(s.Keys, func(key Key) bool { return slices.Contains(key.Fields, index) })
}

// MarshalJSON returns a JSON descriptor as it is, and a YAML one as a string.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if json.Valid([]byte(s.descriptor)) {
		return []byte(s.descriptor), nil
	}
	return json.Marshal(s.descriptor)
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (s *Schema) UnmarshalJSON(data []byte) error {
	file := &diag.File{Name: "schema"}
	if json.Unmarshal(data, &file.Text) != nil {
		file.Text = string(data)
	}
	parsed, err := Parse(file)
	if err == nil {
		*s = *parsed
	}
	return err
}
