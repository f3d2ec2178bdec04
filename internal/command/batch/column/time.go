package column

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
)

type timeOptions struct {
	Parser   string      `opt:"parser" default:"iso" enum:"iso,unix,custom" doc:"How the value is written: ISO 8601, seconds since 1970, or as format says."`
	Format   string      `opt:"format" doc:"A strptime format, for the custom parser."`
	Timezone event.Value `opt:"timezone" default:"UTC" doc:"The zone that times are converted to, or taken to be in. Null leaves them as they are."`
}

func init() {
	plugin.Register(Kind, plugin.Doc{Name: "datetime", Summary: "A date and time, as ISO 8601 text."},
		func(_ *plugin.Env, o timeOptions) (Cast, error) { return o.cast(parseISO, appendDateTime) })
	plugin.Register(Kind, plugin.Doc{Name: "date", Summary: "A date, as YYYY-MM-DD."},
		func(_ *plugin.Env, o timeOptions) (Cast, error) { return o.cast(parseISODate, appendDate) })
}

type timeParser func(text string) (pycompat.Moment, error)

func (o timeOptions) cast(iso timeParser, write func([]byte, pycompat.Moment) []byte) (Cast, error) {
	parse, err := o.parser(iso)
	if err != nil {
		return nil, err
	}
	var zone *time.Location
	if !o.Timezone.IsNull() {
		if zone, err = datetime.Zone(o.Timezone.String()); err != nil {
			return nil, plugin.BadOption("timezone", "%v", err)
		}
	}
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		m, err := parse(strings.TrimSpace(pycompat.StrIn(b, v)))
		if err != nil {
			return v, err
		}
		if zone != nil {
			m = inZone(m, zone)
		}
		if year := m.Wall.Year(); year < 1 || year > 9999 {
			return v, errYear
		}
		return event.String(b.Keep(write(b.Buffer(40), m))), nil
	}, nil
}

func (o timeOptions) parser(iso timeParser) (timeParser, error) {
	switch {
	case o.Parser == "iso":
		return iso, nil
	case o.Parser == "unix":
		return parseUnix, nil
	case o.Format == "":
		return nil, plugin.BadOption("parser", "the custom parser needs a format").WithHint("for example, format: '%%d/%%m/%%Y'")
	}
	format, err := pycompat.CompileTimeFormat(o.Format)
	if err != nil {
		return nil, plugin.BadOption("format", "%v", err)
	}
	mismatch := fmt.Errorf("the value is not a time in the format %s", o.Format)
	return func(text string) (pycompat.Moment, error) {
		if m, ok := format.Parse(text); ok {
			return m, nil
		}
		return pycompat.Moment{}, mismatch
	}, nil
}

var (
	errDate     = errors.New("the value is not an ISO 8601 date, such as 2024-03-01")
	errDateTime = errors.New("the value is not an ISO 8601 time, such as 2024-03-01T10:00:00Z")
	errUnix     = errors.New("the value is not a count of seconds before the year 10000")
	errYear     = errors.New("the year is not between 1 and 9999")
)

func parseISODate(text string) (pycompat.Moment, error) {
	day, ok := datetime.ParseISO(text, time.UTC)
	if !ok || !isWholeDate(text) {
		return pycompat.Moment{}, errDate
	}
	return pycompat.Moment{Wall: day}, nil
}

// isWholeDate tells a calendar or week date from a year, a month or an ordinal date.
func isWholeDate(text string) bool {
	if strings.ContainsAny(text, "Tt ") {
		return false
	}
	return len(text) == 10 || len(text) == 8 && text[4] != '-' || strings.Contains(text, "W")
}

func parseISO(text string) (m pycompat.Moment, err error) {
	date, ok := text, true
	if end := strings.IndexAny(text, "Tt "); end >= 0 {
		date = text[:end]
		if i := strings.IndexAny(text[end:], "Zz+-"); i >= 0 {
			m.Offset, ok = datetime.ParseOffset(text[end+i:])
			m.Zoned, text = true, strings.TrimSuffix(text[:end+i], " ")
		}
	}
	if ok {
		m.Wall, ok = datetime.ParseISO(text, time.UTC)
	}
	if !ok || !isWholeDate(date) {
		return m, errDateTime
	}
	return m, nil
}

func parseUnix(text string) (pycompat.Moment, error) {
	const year10000 = 253402300800
	seconds, ok := parseFloat(text)
	if !ok || !(math.Abs(seconds) < year10000) {
		return pycompat.Moment{}, errUnix
	}
	whole, fraction := math.Modf(seconds)
	return pycompat.Moment{Wall: time.Unix(int64(whole), int64(math.RoundToEven(fraction*1e6))*1e3).UTC(), Zoned: true}, nil
}

// inZone converts a time that has an offset. One without is taken to be in the
// zone, with the offset before the change if the clocks skip or repeat it.
func inZone(m pycompat.Moment, zone *time.Location) pycompat.Moment {
	const day = 24 * 3600
	offsetAt := func(unix int64) int {
		_, offset := time.Unix(unix, 0).In(zone).Zone()
		return offset
	}
	wall := m.Wall.Unix()
	if m.Zoned {
		offset := offsetAt(wall - int64(m.Offset))
		return pycompat.Moment{Wall: m.Wall.Add(time.Duration(offset-m.Offset) * time.Second), Offset: offset, Zoned: true}
	}
	before, after := offsetAt(wall-day), offsetAt(wall+day)
	if m.Offset, m.Zoned = before, true; offsetAt(wall-int64(before)) != before && offsetAt(wall-int64(after)) == after {
		m.Offset = after
	}
	return m
}

func appendDate(dst []byte, m pycompat.Moment) []byte { return m.Wall.AppendFormat(dst, time.DateOnly) }

func appendDateTime(dst []byte, m pycompat.Moment) []byte {
	dst = m.Wall.Truncate(time.Second).AppendFormat(dst, time.RFC3339) // the layout with a fast path
	dst = dst[:len(dst)-len("Z")]
	if m.Wall.Nanosecond() >= 1e3 {
		dst = m.Wall.AppendFormat(dst, ".000000")
	}
	if !m.Zoned {
		return dst
	}
	sign, offset := byte('+'), m.Offset
	if offset < 0 {
		sign, offset = '-', -offset
	}
	pair := func(before byte, n int) { dst = append(dst, before, byte('0'+n/10), byte('0'+n%10)) }
	pair(sign, offset/3600)
	pair(':', offset/60%60)
	if offset%60 != 0 {
		pair(':', offset%60)
	}
	return dst
}
