package tableschema

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/format/schema"
)

var (
	defaultTrueValues  = []string{"true", "True", "TRUE", "1"}
	defaultFalseValues = []string{"false", "False", "FALSE", "0"}

	// Its Unicode classes take a millisecond to compile.
	getEmailPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL\pN!#$%&'*+/=?^_\x60{|}~-]+(\.[\pL\pN!#$%&'*+/=?^_\x60{|}~-]+)*` +
			`@([\pL\pN]([\pL\pN-]*[\pL\pN])?\.)+[\pL\pN][\pL\pN-]*\pL$`)
	})
	uriPattern      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:([^\x00-\x20"<>\\^\x60{|}%]|%[0-9A-Fa-f]{2})*$`)
	uuidPattern     = regexp.MustCompile(`^([[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:xdigit:]]{32})$`)
	durationPattern = regexp.MustCompile(`^-?P(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)$`)
)

// castText reads text, which is not a missing value, into v. It reports whether text has the type.
func (n *notation) castText(v *value, text string, b *event.Batch) bool {
	switch n.fieldType {
	case typeAny:
		v.setText(text)
		return true
	case typeString:
		v.setText(text)
		return n.format == "" || hasStringFormat(text, n.format)
	case typeInteger, typeNumber:
		return n.castNumber(v, text, b)
	case typeBoolean:
		return n.castBoolean(v, text)
	case typeDate, typeTime, typeDatetime:
		return n.castTemporal(v, text, b)
	case typeYear:
		year, ok := parseDigits(text)
		v.Cell = schema.Cell{Kind: schema.Integer, N: year}
		return ok && len(text) == 4
	case typeYearMonth:
		yearText, monthText, _ := strings.Cut(text, "-")
		year, isYear := parseDigits(yearText)
		month, _ := parseDigits(monthText)
		v.Cell = schema.Cell{Kind: schema.Integer, N: 100*year + month, Text: text}
		return isYear && len(yearText) == 4 && len(monthText) == 2 && month >= 1 && month <= 12
	case typeDuration:
		v.setText(text)
		return durationPattern.MatchString(text) && !strings.HasSuffix(text, "P") && !strings.HasSuffix(text, "T")
	case typeList:
		items := b.Values(strings.Count(text, n.delimiter) + 1)[:0]
		for item := range strings.SplitSeq(text, n.delimiter) {
			items = append(items, event.String(item))
		}
		return n.castList(v, items, b)
	case typeGeoPoint:
		if n.format == "" {
			longitude, latitude, _ := strings.Cut(text, ",")
			v.setText(text)
			return isPosition(event.String(longitude), event.String(latitude))
		}
	}
	parsed, err := b.ParseJSON(text)
	return err == nil && (parsed.Kind() == event.KindArray || parsed.Kind() == event.KindObject) && n.castValue(v, parsed, b)
}

// castDefault is castText without the format and the other properties.
func (n *notation) castDefault(v *value, text string, b *event.Batch) bool {
	if n.fieldType < typeInteger || n.fieldType > typeDatetime {
		return false
	}
	plain := notation{fieldType: n.fieldType}
	return plain.castText(v, text, b)
}

// castValue is castText for a value that is neither text nor null.
func (n *notation) castValue(v *value, source event.Value, b *event.Batch) bool {
	kind := source.Kind()
	switch n.fieldType {
	case typeAny:
		v.setNested(source)
		return true
	case typeInteger, typeNumber, typeYear:
		if !source.IsNumber() || !numberNotation.castNumber(v, b.Text(source), b) {
			return false
		}
		return n.fieldType == typeNumber || v.As(schema.Integer) && (n.fieldType == typeInteger || v.N >= 0 && v.N <= 9999)
	case typeBoolean:
		v.SetValue(source)
		return kind == event.KindBool
	case typeDatetime:
		v.SetValue(source)
		return kind == event.KindTime && v.Kind == schema.Timestamp
	case typeDate:
		v.SetValue(source)
		v.Zoned = false
		return kind == event.KindTime && v.As(schema.Date)
	case typeList:
		return kind == event.KindArray && n.castList(v, append(b.Values(len(source.Array()))[:0], source.Array()...), b)
	}
	v.setNested(source)
	switch n.fieldType {
	case typeObject:
		return kind == event.KindObject
	case typeArray:
		return kind == event.KindArray
	case typeGeoJSON:
		return isGeoJSON(source)
	case typeGeoPoint:
		if n.format == "object" {
			return len(source.Fields()) == 2 && isPosition(getProperty(source, "lon"), getProperty(source, "lat"))
		}
		items := source.Array()
		return len(items) == 2 && isPosition(items[0], items[1])
	}
	return false
}

// castList casts items in place.
func (n *notation) castList(v *value, items []event.Value, b *event.Batch) bool {
	itemNotation := notation{fieldType: n.itemType}
	for i, item := range items {
		text, isText := item.Str()
		if isText && !itemNotation.castText(v, text, b) || !isText && !itemNotation.castValue(v, item, b) {
			return false
		}
		items[i] = itemNotation.convertValue(v, b)
	}
	v.setNested(event.Array(items))
	return true
}

func (n *notation) castBoolean(v *value, text string) bool {
	trueValues, falseValues := n.getBooleanTexts()
	v.Cell = schema.Cell{Kind: schema.Boolean}
	if slices.Contains(falseValues, text) {
		return true
	}
	v.N = 1
	return slices.Contains(trueValues, text)
}

func (n *notation) getBooleanTexts() (trueValues, falseValues []string) {
	trueValues, falseValues = n.trueValues, n.falseValues
	if trueValues == nil {
		trueValues = defaultTrueValues
	}
	if falseValues == nil {
		falseValues = defaultFalseValues
	}
	return trueValues, falseValues
}

func hasStringFormat(text, format string) bool {
	switch format {
	case "email":
		return getEmailPattern().MatchString(text)
	case "uri":
		return uriPattern.MatchString(text)
	case "uuid":
		return uuidPattern.MatchString(text)
	}
	_, err := base64.StdEncoding.DecodeString(text)
	return err == nil
}

// parseDigits reads 1 to 4 digits.
func parseDigits(text string) (number int64, ok bool) {
	if text == "" || len(text) > 4 || !isDigits(text) {
		return 0, false
	}
	for i := range len(text) {
		number = 10*number + int64(text[i]-'0')
	}
	return number, true
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return true
}
