package datetime

import (
	"strings"
	"time"
)

// step reads one token of a Joda pattern.
type step struct {
	token
	digits    int  // the most digits to read
	packed    bool // another number follows directly
	beforeDot bool // a literal dot follows
}

func plan(tokens []token) []step {
	steps := make([]step, len(tokens))
	for i, t := range tokens {
		s := step{token: t, digits: t.width}
		if i+1 < len(tokens) {
			next := tokens[i+1]
			s.packed = next.field.numeric()
			s.beforeDot = next.field == literal && next.text[0] == '.'
		}
		switch {
		case t.field.isYear() && !s.packed:
			s.digits = 9
		case t.field == yearDay:
			s.digits = max(t.width, 3)
		case t.field != weekday && t.field != century && t.field != milliFraction && !t.field.isYear():
			s.digits = max(t.width, 2)
		}
		if t.field != milliFraction {
			s.digits = min(s.digits, 9)
		}
		steps[i] = s
	}
	return steps
}

// fieldSet holds one bit for each field that a Joda pattern can read.
type fieldSet uint64

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

// parts are the fields read from a text, before they become an instant.
type parts struct {
	value    [milliFraction + 1]int
	read     fieldSet
	twoDigit fieldSet // years that lack their century
	// isYearShort is set if a year of three or more letters has two unsigned digits.
	isYearShort bool
	pm, bc      bool
	offset      int64
	zone        *time.Location
}

func (v *parts) set(f field, n int) {
	v.value[f] = n
	v.read |= 1 << f
}

func (v *parts) get(f field, absent int) int {
	if v.read.has(f) {
		return v.value[f]
	}
	return absent
}

func (p *Parser) parseJoda(s string, zone *time.Location, lang *language) (time.Time, bool) {
	v := parts{zone: zone}
	if !p.readParts(&v, s, lang) || v.isYearShort {
		return time.Time{}, false
	}
	return v.instant(p.now)
}

// readParts reads s into v, and reports whether all of s fits the pattern.
func (p *Parser) readParts(v *parts, s string, lang *language) bool {
	c := scanner{s: s}
	for i := 0; i < len(p.steps) && !c.bad; i++ {
		switch st := &p.steps[i]; st.field {
		case literal:
			if len(st.text) == 1 && c.i < len(s) && s[c.i] == st.text[0] {
				c.i++
			} else {
				c.literal(st.text)
			}
		case year, yearOfEra, weekYear:
			v.readYear(&c, st)
		case milliFraction:
			v.set(milliFraction, c.fraction(st.digits)/1e6)
		case monthName:
			v.set(month, c.name(&lang.months, st.beforeDot))
		case weekdayName:
			v.set(weekday, c.name(&lang.weekdays, st.beforeDot))
		case halfDay:
			v.pm = c.name(&lang.halfDays, st.beforeDot) == 2
		case era:
			v.bc = c.name(&lang.eras, st.beforeDot) == 1
		case zoneOffset:
			v.offset = c.offset()
			v.read |= 1 << zoneOffset
		case zoneID:
			v.zone = c.zoneID()
		case zoneAbbreviation:
			v.zone = c.zoneAbbreviation()
		default:
			v.set(st.field, c.number(1, st.digits))
		}
	}
	return c.done()
}

// literal reads text in either letter case, as Joda does.
func (c *scanner) literal(text string) {
	end := min(c.i+len(text), len(c.s))
	c.require(c.s[c.i:end] == text || strings.EqualFold(c.s[c.i:end], text))
	c.i = end
}

func (v *parts) readYear(c *scanner, st *step) {
	start, sign, least := c.i, 1, 1
	if st.width == 2 && st.packed {
		least = 2
	} else if st.field != yearOfEra || st.width == 2 {
		sign = c.sign()
	}
	signed := c.i > start
	n := c.number(least, st.digits)
	c.require(n <= maxYear)
	f := st.field
	if f == yearOfEra {
		f = year
	}
	v.set(f, sign*n)
	v.isYearShort = v.isYearShort || st.width > 2 && !signed && c.i-start == 2
	if v.twoDigit &^= 1 << f; st.width == 2 && !signed && c.i-start == 2 {
		v.twoDigit |= 1 << f
	}
}

func (v *parts) instant(now func() time.Time) (time.Time, bool) {
	days, dateOK := v.date(now)
	seconds, timeOK := v.timeOfDay()
	if !dateOK || !timeOK {
		return time.Time{}, false
	}
	wall, ns := days*secondsPerDay+seconds, int64(v.value[milliFraction])*1e6
	if v.read.has(zoneOffset) {
		return instant(wall-v.offset, ns, time.UTC)
	}
	return instant(wall, ns, v.zone)
}

// date is the epoch day. A day of the month or year outranks a week and a
// weekday that contradict it.
func (v *parts) date(now func() time.Time) (int64, bool) {
	wd, w := v.get(weekday, 1), v.get(week, 1)
	if wd < 1 || wd > 7 || w < 1 || w > 53 || v.value[century] > maxYear/100 {
		return 0, false
	}
	switch has := v.read.has; {
	case has(yearDay) && !(has(month) && has(day)):
		return ordinalDate(v.fullYear(year, weekYear, now), v.value[yearDay])
	case !has(day) && (has(week) || has(weekYear) && !has(month)):
		return weekDate(v.fullYear(weekYear, year, now), w, wd)
	}
	days, ok := calendarDate(v.fullYear(year, weekYear, now), v.get(month, 1), v.get(day, 1))
	if v.read.has(weekday) && !v.read.has(day) {
		days += int64(wd - weekdayOf(days))
	}
	return days, ok
}

// fullYear is the year in field f, else in other, else the current one.
func (v *parts) fullYear(f, other field, now func() time.Time) int {
	if !v.read.has(f) {
		f = other
	}
	y := v.value[f]
	if !v.read.has(f) || v.twoDigit.has(f) {
		y = v.guessYear(f, now())
	}
	if v.bc && y > 0 {
		return 1 - y
	}
	return y
}

func (v *parts) guessYear(f field, now time.Time) int {
	if v.zone == nil {
		now = now.UTC()
	} else {
		now = now.In(v.zone)
	}
	thisYear, thisMonth, _ := now.Date()
	switch {
	case v.read.has(century):
		return v.value[century]*100 + v.get(f, thisYear%100)
	case v.read.has(f):
		first := thisYear - 80
		return first + (v.value[f]-first%100+100)%100
	case thisMonth == time.January && v.value[month] == 12:
		return thisYear - 1
	case thisMonth == time.December && v.value[month] == 1:
		return thisYear + 1
	}
	return thisYear
}

// timeOfDay is the second of the day. A 24-hour field outranks AM and PM.
func (v *parts) timeOfDay() (int64, bool) {
	k, h := v.get(hour24, 24), v.get(hour12, 12)
	if k < 1 || k > 24 || h < 1 || h > 12 || v.value[hour11] > 11 {
		return 0, false
	}
	hour := v.get(hour11, h%12)
	if v.read.has(hour24) {
		hour = k % 24
	} else if v.pm {
		hour += 12
	}
	return clock(v.get(hour23, hour), v.value[minute], v.value[second])
}
