package sqldb

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/format/schema"
)

// Servers round, cut or reinterpret some text without an error. This file finds such text first.

var (
	// A date or an offset beside a time would be dropped, and the year 24 would become 2024.
	timePattern      = regexp.MustCompile(`^ *-?(\d+ )?[\d:.]+( ?[AaPp][Mm])? *$`)
	zonedTimePattern = regexp.MustCompile(`^ *[\d:.]+( ?[AaPp][Mm])? ?(Z|UTC|[-+][\d:]+)? *$`)
	yearPattern      = regexp.MustCompile(`^\d{4}$`)
	// intervalPatterns has, by the last field of an interval type, the values without a finer one.
	intervalPatterns = map[string]*regexp.Regexp{
		"year":   newIntervalPattern(`years?`),
		"month":  newIntervalPattern(`years?|mon(th)?s?|-\d+`),
		"day":    newIntervalPattern(`years?|mon(th)?s?|weeks?|days?`),
		"hour":   newIntervalPattern(`years?|mon(th)?s?|weeks?|days?|hours?|:00(:00)?`),
		"minute": newIntervalPattern(`years?|mon(th)?s?|weeks?|days?|hours?|min(ute)?s?|:\d\d(:00)?`),
	}
	numberPattern       = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)
	arrayElementPattern = regexp.MustCompile(`(?s)"(\\.|[^"\\])*"|(\\.|[^{},"\\\s])(\\.|[^{},"\\])*`)
	arrayEscapePattern  = regexp.MustCompile(`(?s)\\(.)`)
	arrayEscaper        = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func newIntervalPattern(units string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(\d+|( *[-+]?\d+ *(` + units + `))+) *$`)
}

// fitText reports whether the column keeps s. Servers cut trailing spaces beyond a length,
// and round the fraction of a foreign type, such as time or money.
func (c *column) fitText(s string) bool {
	switch {
	case c.pattern != nil && !c.pattern.MatchString(s):
		return false
	case c.hasNumericAffinity:
		return !isNumeral(s) || isCanonicalNumber(s)
	case c.hasMembers: // MySQL takes any other number for an index.
		return !isNumeral(s) || strings.Contains(c.declared, "'"+s+"'")
	case c.scale != unlimited:
		_, fraction, _ := strings.Cut(s, ".")
		fraction = strings.TrimSuffix(fraction, strings.TrimLeft(fraction, "0123456789"))
		return len(strings.TrimRight(fraction, "0")) <= c.scale
	}
	return len(s) <= c.bytes && (len(s) <= c.chars || utf8.RuneCountInString(s) <= c.chars)
}

func (c *column) isJSON() bool { return c.declared == "jsonb" || c.declared == "json" }

// startsNested reports whether s starts as a JSON array or object does.
func startsNested(s string) bool { return s != "" && (s[0] == '{' || s[0] == '[') }

func isNumeral(s string) bool { return s != "" && s[0] <= '9' && numberPattern.MatchString(s) }

// isCanonicalNumber reports whether SQLite prints s again after storing it as a number.
func isCanonicalNumber(s string) bool {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) == s
	}
	f, _ := strconv.ParseFloat(s, 64) // a value out of range fails the comparison
	return strings.Contains(s, ".") && strconv.FormatFloat(f, 'f', -1, 64) == s
}

// convertArray returns the Postgres literal of a JSON array or of a literal, and
// whether the column keeps each element.
func (c *column) convertArray(text string) (literal string, fits bool) {
	if strings.HasPrefix(text, "[") {
		var batch event.Batch
		if array, err := batch.ParseJSON(text); err == nil {
			text = string(appendArrayLiteral(nil, &batch, array, strings.HasPrefix(c.declared, "json")))
		}
	}
	element := *c
	element.storage = c.elementStorage
	if c.scale == unlimited && c.chars == unlimited && c.bytes == unlimited && c.elementStorage != asFloat && c.elementStorage != asDate {
		return text, true
	}
	for _, item := range arrayElementPattern.FindAllString(text[max(strings.IndexByte(text, '{'), 0):], -1) {
		if item = strings.TrimSpace(item); strings.EqualFold(item, "null") {
			continue
		} else if item[0] == '"' {
			item = item[1 : len(item)-1]
		}
		if !element.fitElement(arrayEscapePattern.ReplaceAllString(item, "$1")) {
			return text, false
		}
	}
	return text, true
}

func (c *column) fitElement(text string) bool {
	if c.kind() == schema.Text {
		return c.fitText(text)
	}
	var cell schema.Cell
	_, isNonFinite := schema.ParseNonFinite(text)
	return isNonFinite || new(schema.Format).ReadAs(&cell, text, c.kind()) && (c.zoned || !cell.Zoned) && c.convertCell(&cell)
}

func appendArrayLiteral(dst []byte, batch *event.Batch, array event.Value, holdsJSON bool) []byte {
	dst = append(dst, '{')
	for i, item := range batch.Items(array) {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch {
		case item.IsNull():
			dst = append(dst, "NULL"...)
		case holdsJSON:
			dst = append(dst, `"`+arrayEscaper.Replace(string(item.AppendJSON(nil)))+`"`...)
		case item.Kind() == event.KindArray:
			dst = appendArrayLiteral(dst, batch, item, false)
		default:
			dst = append(dst, `"`+arrayEscaper.Replace(string(item.AppendText(nil)))+`"`...)
		}
	}
	return append(dst, '}')
}
