package datetime

import (
	"slices"
	"strconv"
	"time"
)

// AppendISO appends t in UTC, as in 2017-02-23T10:00:00.000Z. The fraction has
// 6 or 9 digits when t needs them.
func AppendISO(dst []byte, t time.Time) []byte {
	t = t.UTC()
	y, mo, d := t.Date()
	h, mi, s := t.Clock()
	if uint(y) <= 9999 {
		dst = append(dst, tens(y/100), ones(y/100), tens(y%100), ones(y))
	} else {
		if y > 0 {
			dst = append(dst, '+')
		}
		dst = appendPadded(dst, int64(y), 4)
	}
	ns := t.Nanosecond()
	ms := ns / 1e6
	dst = append(dst, '-', tens(int(mo)), ones(int(mo)), '-', tens(d), ones(d),
		'T', tens(h), ones(h), ':', tens(mi), ones(mi), ':', tens(s), ones(s),
		'.', tens(ms/10), ones(ms/10), ones(ms))
	if rest := int64(ns % 1e6); rest%1e3 != 0 {
		dst = appendPadded(dst, rest, 6)
	} else if rest != 0 {
		dst = appendPadded(dst, rest/1e3, 3)
	}
	return append(dst, 'Z')
}

func tens(n int) byte { return '0' + byte(uint(n)/10) }
func ones(n int) byte { return '0' + byte(uint(n)%10) }

// appendPadded appends n with at least width digits.
func appendPadded(dst []byte, n int64, width int) []byte {
	if width == 2 && uint64(n) < 100 {
		return append(dst, tens(int(n)), ones(int(n)))
	}
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	for rest := n; rest >= 10; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

// moment is a time with its common fields worked out once.
type moment struct {
	time.Time
	year, month, day, hour, minute, second int
}

// Append appends t as the pattern writes it, in UTC and in English.
func (p *Pattern) Append(dst []byte, t time.Time) []byte { return p.AppendLocal(dst, t.UTC()) }

// AppendLocal is Append in t's own zone, for a Joda pattern.
func (p *Pattern) AppendLocal(dst []byte, t time.Time) []byte {
	m, utc := moment{Time: t}, t.Location() == time.UTC
	y, mo, d := m.Date()
	m.year, m.month, m.day = y, int(mo), d
	m.hour, m.minute, m.second = m.Clock()
	for i := range p.tokens {
		tok := &p.tokens[i]
		start := len(dst)
		switch {
		case !utc && tok.field == zoneOffset:
			dst = t.AppendFormat(dst, [...]string{"-0700", "-07:00"}[min(tok.width, 2)-1])
		case !utc && tok.field == zoneID:
			dst = append(dst, t.Location().String()...)
		case !utc && tok.field == zoneAbbreviation:
			dst = t.AppendFormat(dst, "MST")
		case tok.text != "":
			dst = append(dst, tok.text...)
		case tok.field == milliFraction:
			dst = appendFraction(dst, m.Nanosecond()/1e6*1e6, tok.width)
		case tok.field == nanoFraction:
			dst = appendFraction(dst, m.Nanosecond(), tok.width)
		case tok.width == 2 && tok.field.isYear():
			n := m.number(tok.field)
			dst = appendPadded(dst, max(n, -n)%100, 2)
		case tok.field.numeric():
			dst = appendPadded(dst, m.number(tok.field), tok.width)
		default:
			dst = append(dst, m.name(tok.field, tok.width)...)
		}
		for len(dst)-start < tok.pad {
			dst = slices.Insert(dst, start, ' ')
		}
	}
	return dst
}

// appendFraction appends the first width decimals of ns nanoseconds.
func appendFraction(dst []byte, ns, width int) []byte {
	for range width {
		dst = append(dst, ones(ns/1e8))
		ns = ns % 1e8 * 10
	}
	return dst
}

func (m *moment) number(f field) int64 {
	var n int
	switch f {
	case year:
		n = m.year
	case yearOfEra:
		n = max(m.year, 1-m.year)
	case century:
		n = max(m.year, -m.year) / 100
	case month:
		n = m.month
	case day:
		n = m.day
	case yearDay:
		n = m.YearDay()
	case weekYear:
		n, _ = m.ISOWeek()
	case week:
		_, n = m.ISOWeek()
	case weekday:
		n = weekdayOf(epochDay(m.year, m.month, m.day))
	case hour23:
		n = m.hour
	case hour24:
		n = (m.hour+23)%24 + 1
	case hour11:
		n = m.hour % 12
	case hour12:
		n = (m.hour+11)%12 + 1
	case minute:
		n = m.minute
	case second:
		n = m.second
	case usWeekYear:
		n = m.saturday().Year()
	case usWeek:
		n = (m.saturday().YearDay() + 6) / 7
	case usWeekOfMonth:
		n = (m.day + 12 - int(m.Weekday())) / 7
	case usWeekday:
		n = int(m.Weekday()) + 1
	case weekdayInMonth:
		n = (m.day + 6) / 7
	case quarter:
		n = (m.month + 2) / 3
	case nano:
		n = m.Nanosecond()
	case julianDay:
		const modifiedJulianEpoch = 40587
		return epochDay(m.year, m.month, m.day) + modifiedJulianEpoch
	case milliOfDay:
		return m.number(nanoOfDay) / 1e6
	case nanoOfDay:
		return int64(m.hour*3600+m.minute*60+m.second)*1e9 + int64(m.Nanosecond())
	}
	return int64(n)
}

// saturday is the last day of m's US week, which decides the week's year.
func (m *moment) saturday() time.Time {
	return m.Add(time.Duration(time.Saturday-m.Weekday()) * 24 * time.Hour)
}

func (m *moment) name(f field, width int) string {
	switch f {
	case monthName:
		full := time.Month(m.month).String()
		return byWidth(width, full[:3], full, full[:1])
	case weekdayName:
		full := m.Weekday().String()
		return byWidth(width, full[:3], full, full[:1])
	case quarterName:
		q := (m.month - 1) / 3
		full := [...]string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}[q]
		return byWidth(width, [...]string{"Q1", "Q2", "Q3", "Q4"}[q], full, full[:1])
	case halfDay:
		return [...]string{"AM", "PM"}[m.hour/12]
	case era:
		if m.year < 1 {
			return byWidth(width, "BC", "Before Christ", "B")
		}
		return byWidth(width, "AD", "Anno Domini", "A")
	}
	return m.dayPeriod(width)
}

func (m *moment) dayPeriod(width int) string {
	switch {
	case m.hour == 0 && m.minute == 0:
		return byWidth(width, "midnight", "midnight", "mi")
	case m.hour == 12 && m.minute == 0:
		return byWidth(width, "noon", "noon", "n")
	case m.hour < 6 || m.hour >= 21:
		return "at night"
	case m.hour < 12:
		return "in the morning"
	case m.hour < 18:
		return "in the afternoon"
	}
	return "in the evening"
}

func byWidth(width int, short, full, narrow string) string {
	switch width {
	case fullName:
		return full
	case narrowName:
		return narrow
	}
	return short
}
