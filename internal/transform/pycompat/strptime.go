package pycompat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"datastash/internal/base/datetime"
)

// Moment is a date and time as they were written.
type Moment struct {
	// Wall is the clock's reading, as if in UTC.
	Wall time.Time
	// Offset is in seconds east of UTC. It counts only if Zoned is set.
	Offset int
	Zoned  bool
}

// TimeFormat is a compiled strptime format.
type TimeFormat struct {
	pattern *regexp.Regexp
	verbs   []rune // the directive behind each group
}

const (
	monthNames = "january|february|march|april|may|june|july|august|september|october|november|december"
	monthShort = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
	dayNames   = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
	dayShort   = "mon|tue|wed|thu|fri|sat|sun"
)

// directivePatterns holds what each directive matches. Each takes only numbers in its
// range, which is how 1112 can be split under %m%d.
var directivePatterns = map[rune]string{
	'Y': `\d{4}`,
	'G': `\d{4}`,
	'y': `\d\d`,
	'm': `1[0-2]|0?[1-9]`,
	'I': `1[0-2]|0?[1-9]`,
	'd': `3[01]|[12]\d|[0 ]?[1-9]`,
	'H': `2[0-3]|[01]?\d`,
	'M': `[0-5]?\d`,
	'S': `[0-5]?\d`,
	'f': `\d{1,6}`,
	'j': `36[0-6]|3[0-5]\d|[0-2]?\d?\d`,
	'U': `5[0-3]|[0-4]?\d`,
	'W': `5[0-3]|[0-4]?\d`,
	'V': `5[0-3]|[0-4]?\d`,
	'w': `[0-6]`,
	'u': `[1-7]`,
	'z': `[+-]\d\d:?\d\d(?::?\d\d)?|Z`,
	'Z': `utc|gmt`,
	'p': `am|pm`,
	'B': monthNames,
	'b': monthShort,
	'A': dayNames,
	'a': dayShort,
}

// CompileTimeFormat reads a strptime format, with English names.
func CompileTimeFormat(format string) (*TimeFormat, error) {
	format = strings.NewReplacer("%%", "%%", "%c", "%a %b %d %H:%M:%S %Y", "%x", "%m/%d/%y",
		"%X", "%H:%M:%S", "%T", "%H:%M:%S", "%F", "%Y-%m-%d").Replace(format)
	f, pattern := new(TimeFormat), `(?i)^`
	for runes := []rune(format); len(runes) > 0; runes = runes[1:] {
		switch r := runes[0]; {
		case unicode.IsSpace(r):
			pattern = strings.TrimSuffix(pattern, `\s+`) + `\s+`
		case r != '%':
			pattern += regexp.QuoteMeta(string(r))
		case len(runes) > 1 && runes[1] == '%':
			pattern, runes = pattern+"%", runes[1:]
		case len(runes) == 1 || directivePatterns[runes[1]] == "":
			return nil, fmt.Errorf("%s is not a strptime directive", string(runes[:min(2, len(runes))]))
		default:
			runes = runes[1:]
			pattern, f.verbs = pattern+"("+directivePatterns[runes[0]]+")", append(f.verbs, runes[0])
		}
	}
	var err error
	f.pattern, err = regexp.Compile(pattern + `$`)
	return f, err
}

// reading is what the directives found.
type reading struct {
	year, month, day, yearDay   int
	hour, minute, second, micro int
	week, weekday               int  // Monday is 0
	weekVerb                    rune // U, W or V, if a week was given
	clock12, afternoon          bool
}

// Parse reads the whole of text.
func (f *TimeFormat) Parse(text string) (m Moment, ok bool) {
	groups := f.pattern.FindStringSubmatch(text)
	if groups == nil {
		return m, false
	}
	r := reading{year: 1900, month: 1, day: 1, yearDay: -1, weekday: -1}
	for i, verb := range f.verbs {
		switch verb {
		case 'z':
			if m.Offset, m.Zoned = datetime.ParseOffset(groups[i+1]); !m.Zoned {
				return m, false
			}
		case 'Z':
			m.Zoned = true
		default:
			r.set(verb, strings.ToLower(strings.TrimSpace(groups[i+1])))
		}
	}
	if r.clock12 {
		if r.hour %= 12; r.afternoon {
			r.hour += 12
		}
	}
	day, ok := r.date()
	m.Wall = day.Add(time.Duration(r.hour*3600+r.minute*60+r.second)*time.Second + time.Duration(r.micro)*time.Microsecond)
	return m, ok
}

func (r *reading) set(verb rune, text string) {
	n, _ := strconv.Atoi(text)
	among := func(names string) int {
		return slices.IndexFunc(strings.Split(names, "|"), func(name string) bool { return strings.HasPrefix(text, name) })
	}
	switch verb {
	case 'Y', 'G':
		r.year = n
	case 'y':
		r.year = 1969 + (n+31)%100
	case 'm':
		r.month = n
	case 'b', 'B':
		r.month = among(monthShort) + 1
	case 'd':
		r.day = n
	case 'j':
		r.yearDay = n
	case 'H', 'I':
		r.hour, r.clock12 = n, verb == 'I'
	case 'p':
		r.afternoon = text == "pm"
	case 'M':
		r.minute = n
	case 'S':
		r.second = n
	case 'f':
		r.micro, _ = strconv.Atoi((text + "00000")[:6])
	case 'U', 'W', 'V':
		r.week, r.weekVerb = n, verb
	case 'a', 'A':
		r.weekday = among(dayShort)
	case 'w', 'u':
		r.weekday = (n + 6) % 7
	}
}

func (r *reading) date() (time.Time, bool) {
	january := func(day int) time.Time { return time.Date(r.year, 1, day, 0, 0, 0, 0, time.UTC) }
	if r.yearDay >= 0 {
		return january(r.yearDay), january(r.yearDay).Year() == r.year
	}
	if r.weekVerb == 0 || r.weekday < 0 {
		day := time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
		return day, day.Day() == r.day
	}
	// Week 1 is the one that holds 7 January, or 4 January in ISO 8601.
	anchor, shift := 7, 0
	switch r.weekVerb {
	case 'V':
		anchor = 4
	case 'U':
		shift = 1 // weeks start on Sunday
	}
	start := anchor - (int(january(anchor).Weekday())+6+shift)%7
	return january(start + 7*(r.week-1) + (r.weekday+shift)%7), true
}
