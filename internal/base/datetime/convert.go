package datetime

import (
	"strings"
	"time"
)

// ParseDate reads 2017-02-23 or "[Thursday, ]Feb 23[,] 2017" as the start of
// that day in the system's zone.
func ParseDate(s string) (time.Time, bool) { return parseDate(s, time.Local) }

func parseDate(s string, zone *time.Location) (time.Time, bool) {
	c := scanner{s: s}
	var y, m, d int
	if isDigit(c.peek()) {
		y = c.number(4, 4)
		c.require(c.skip('-'))
		m = c.number(1, 2)
		c.require(c.skip('-'))
		d = c.number(1, 2)
	} else {
		m, d = c.monthAndDay()
		y = c.number(4, 4)
	}
	days, ok := calendarDate(y, m, d)
	if !ok || !c.done() {
		return time.Time{}, false
	}
	// Where daylight saving skips midnight, the day starts when the gap ends.
	const step = 15 * 60
	for wall := days * secondsPerDay; wall < (days+1)*secondsPerDay; wall += step {
		if t, ok := instant(wall, 0, zone); ok {
			return t, true
		}
	}
	return time.Time{}, false
}

// ParseDateTime reads ISO 8601, "2017-02-23 10:00:00" or
// "[Thu ]Feb 23 10:11:12 2017". Text with no offset is in UTC.
func ParseDateTime(s string) (time.Time, bool) {
	c := scanner{s: s}
	if !isLetter(c.peek()) {
		if len(s) < len("20170223") { // A year or a month alone is no timestamp.
			return time.Time{}, false
		}
		return ParseISO(s, time.UTC)
	}
	m, d := c.monthAndDay()
	c.require(c.digitsAhead() <= 2 && strings.Contains(s, ":"))
	sinceMidnight := c.isoTime()
	c.separator()
	days, ok := calendarDate(c.number(4, 4), m, d)
	if !ok || !c.done() {
		return time.Time{}, false
	}
	return time.Unix(days*secondsPerDay, sinceMidnight).UTC(), true
}

// monthAndDay reads "[Thursday, ]Feb 23, " in English. The month is 0 if unknown.
func (c *scanner) monthAndDay() (m, d int) {
	word := c.word()
	for w := time.Sunday; w <= time.Saturday; w++ {
		if abbreviates(word, w.String()) {
			c.separator()
			word = c.word()
			break
		}
	}
	for i := time.January; i <= time.December && m == 0; i++ {
		if abbreviates(word, i.String()) {
			m = int(i)
		}
	}
	c.separator()
	d = c.number(1, 2)
	c.separator()
	return m, d
}

// abbreviates reports whether word is three or more leading letters of name.
func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && word[0]&^0x20 == name[0] &&
		strings.EqualFold(word, name[:len(word)])
}

// separator reads an optional comma and one or more spaces.
func (c *scanner) separator() {
	c.skip(',')
	c.require(c.peek() == ' ')
	for c.skip(' ') {
	}
}
