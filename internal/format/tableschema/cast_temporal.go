package tableschema

import (
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

const (
	formatAny = "any"
	// timePrefix puts a time on a day, so that it is read and compared as a timestamp.
	timePrefix = "2000-01-02T"
	// supportedDirectives leaves out those of strptime that depend on a locale or name a zone.
	supportedDirectives = "YymdejaAbBHIpMSfzFT%"
)

// anyTimePatterns are tried for a time in the format any, after the default.
var anyTimePatterns = []string{"%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I:%M:%S %p", "%I %p", "%I%p"}

func (n *notation) castTemporal(v *value, text string, b *event.Batch) bool {
	kind := schema.Timestamp
	if n.fieldType == typeDate {
		kind = schema.Date
	}
	switch {
	case n.format == formatAny && n.fieldType != typeTime:
		return plainFormat.ReadAs(&v.Cell, text, kind) && v.Kind == kind
	case n.format == formatAny:
		for _, pattern := range anyTimePatterns {
			if n.castPattern(v, text, pattern) {
				return true
			}
		}
	case n.format != "":
		return n.castPattern(v, text, n.format)
	}
	if n.fieldType == typeTime {
		text = b.Keep(append(append(b.Buffer(len(timePrefix)+len(text)), timePrefix...), text...))
	}
	if kind == schema.Date && len(text) != len("2000-01-02") || kind == schema.Timestamp && (len(text) < 19 || text[16] != ':' || strings.Contains(text[11:], " ")) {
		return false
	}
	v.SetValue(event.String(text))
	return v.Kind == kind && text[4] == '-'
}

// castPattern reads text as strptime does.
func (n *notation) castPattern(v *value, text, pattern string) bool {
	parsed, err := timefmt.Parse(text, pattern)
	if err != nil || parsed.Year() < 1000 {
		return false
	}
	// The library reads February 30 as March 1, which then is written with other digits.
	var buffer [64]byte
	if !hasSameSymbols(text, mem.String(timefmt.AppendFormat(buffer[:0], parsed, pattern))) {
		return false
	}
	year, month, day := parsed.Date()
	switch n.fieldType {
	case typeDate:
		v.Cell = schema.Cell{Kind: schema.Date, N: time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()}
		return true
	case typeTime:
		parsed = time.Date(2000, time.January, 2, parsed.Hour(), parsed.Minute(), parsed.Second(), parsed.Nanosecond(), parsed.Location())
	}
	v.SetValue(event.Time(parsed))
	v.Zoned = strings.Contains(pattern, "%z")
	return v.Kind == schema.Timestamp
}

// hasSameSymbols compares two spellings of a time, without letter case, padding, and the notation of an offset.
func hasSameSymbols(a, b string) bool {
	isIgnored := func(r rune) bool { return r == '0' || r == ' ' || r == ':' || r == '+' || r == '-' || r == 'Z' }
	for {
		a, b = strings.TrimLeftFunc(a, isIgnored), strings.TrimLeftFunc(b, isIgnored)
		if a == "" || b == "" || a[0]|0x20 != b[0]|0x20 {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}
