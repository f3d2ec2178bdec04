package datetime

import "time"

// ParseISO reads ISO 8601: a calendar, week or ordinal date, with or without
// hyphens; then optionally T or a space, a time, and an offset. Text with no
// offset is in zone, and a nil zone is UTC. Nanoseconds are kept.
func ParseISO(s string, zone *time.Location) (time.Time, bool) {
	c := scanner{s: s}
	days, whole := c.isoDate()
	var sinceMidnight int64
	if c.skip('T') || c.skip('t') {
		sinceMidnight = c.isoTime()
	} else if c.skip(' ') {
		// Only a whole date and a time with minutes: "2017 10" is no timestamp.
		c.require(whole && c.i+2 < len(s) && (s[c.i+1] == ':' || s[c.i+2] == ':'))
		sinceMidnight = c.isoTime()
	} else {
		c.require(c.done())
	}
	wall := days*secondsPerDay + sinceMidnight/1e9
	if c.i < len(s) {
		wall, zone = wall-c.offset(), time.UTC
	}
	if !c.done() {
		return time.Time{}, false
	}
	return instant(wall, sinceMidnight%1e9, zone)
}

// isoDate reads a date as an epoch day. whole is false if it names no day.
func (c *scanner) isoDate() (days int64, whole bool) {
	var y int
	if isDigit(c.peek()) {
		y = c.number(4, 4)
	} else {
		y = c.sign() * c.number(4, 9)
		c.require(c.peek() == '-' && max(y, -y) <= maxYear)
	}
	hyphens := c.skip('-')
	var ok bool
	switch n := c.digitsAhead(); {
	case n == 0 && c.skip('W'):
		w, d := c.number(2, 2), 1
		if whole = hyphens && c.skip('-') || !hyphens && isDigit(c.peek()); whole {
			d = c.number(1, 1)
		}
		days, ok = weekDate(y, w, d)
	case n == 3 && (hyphens || c.i+n < len(c.s)): // Seven bare digits are more likely an id.
		days, ok = ordinalDate(y, c.number(3, 3))
		whole = true
	case hyphens:
		m, d := c.number(1, 2), 1
		if whole = c.skip('-'); whole {
			d = c.number(1, 2)
		}
		days, ok = calendarDate(y, m, d)
	case n == 4:
		days, ok = calendarDate(y, c.number(2, 2), c.number(2, 2))
		whole = true
	default:
		days, ok = calendarDate(y, 1, 1)
	}
	c.require(ok)
	return days, whole
}

// isoTime reads a time of day as nanoseconds since midnight. A fraction
// belongs to the last part given, so 10.5 is half past ten.
func (c *scanner) isoTime() int64 {
	h, m, s := c.number(1, 2), 0, 0
	unit := int64(3600)
	if c.skip(':') {
		m, unit = c.number(1, 2), 60
		if c.skip(':') {
			s, unit = c.number(1, 2), 1
		}
	} else if isDigit(c.peek()) {
		m, unit = c.number(2, 2), 60
		if isDigit(c.peek()) {
			s, unit = c.number(2, 2), 1
		}
	}
	seconds, ok := clock(h, m, s)
	c.require(ok)
	if c.skip('.') || c.skip(',') {
		return seconds*1e9 + unit*int64(c.fraction(len(c.s)))
	}
	return seconds * 1e9
}

// ParseOffset reads Z, +01, +0100, +01:00, +010030 or +01:00:30 as seconds east of UTC.
func ParseOffset(s string) (seconds int, ok bool) {
	if len(s) == len("+010030") {
		s = s[:3] + ":" + s[3:5] + ":" + s[5:]
	}
	c := scanner{s: s}
	offset := c.offset()
	return int(offset), c.done()
}
