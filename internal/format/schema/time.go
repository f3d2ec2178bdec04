package schema

import "time"

const secondsPerDay = 24 * 60 * 60

// The years 1 to 9999, in Unix seconds.
const firstSecond, lastSecond = -62135596800, 253402300799

// readISO sets all of the cell but Text, if s is a date with the year first,
// and perhaps a time and an offset. It is narrower than dates.ParseISO, which
// also takes 2024 and 2024-W05, and it tells whether there was an offset.
func (c *Cell) readISO(s string) bool {
	if len(s) < 10 || s[4] != s[7] || s[4] != '-' && s[4] != '/' {
		return false
	}
	century, year, month, day := pair(s, 0), pair(s, 2), pair(s, 5), pair(s, 8)
	if year += century * 100; century > 99 || pair(s, 2) > 99 || year == 0 || month < 1 || month > 12 || day < 1 || day > daysIn(year, month) {
		return false
	}
	seconds := epochDay(year, month, day) * secondsPerDay
	if len(s) == 10 {
		c.Kind, c.N = Date, seconds
		return true
	}
	if len(s) < 16 || s[10] != 'T' && s[10] != ' ' || s[13] != ':' {
		return false
	}
	hour, minute, second, nanos, rest := pair(s, 11), pair(s, 14), 0, 0, s[16:]
	if len(rest) >= 3 && rest[0] == ':' {
		second, rest = pair(rest, 1), rest[3:]
		if end := digitsEnd(rest, 1); end > 1 && end <= 10 && rest[0] == '.' {
			for _, d := range []byte(rest[1:end]) {
				nanos = nanos*10 + int(d-'0')
			}
			nanos, rest = nanos*int(powersOfTen[10-end]), rest[end:]
		}
	}
	offset, ok := readOffset(rest)
	seconds += int64(hour*3600 + minute*60 + second - offset)
	if !ok || hour > 23 || minute > 59 || second > 59 || seconds < firstSecond || seconds > lastSecond {
		return false
	}
	c.Kind, c.Zoned, c.N, c.Nanos, c.Scale = Timestamp, rest != "", seconds, int32(nanos), fractionDigits(int32(nanos))
	return true
}

// pair reads two digits. Anything else gives more than 99.
func pair(s string, i int) int {
	if tens, ones := s[i]-'0', s[i+1]-'0'; tens <= 9 && ones <= 9 {
		return int(tens)*10 + int(ones)
	}
	return 100
}

func readOffset(s string) (seconds int, ok bool) {
	if s == "" || s == "Z" || s == " UTC" {
		return 0, true
	}
	if s[0] == ' ' {
		s = s[1:]
	}
	if len(s) < 3 || s[0] != '+' && s[0] != '-' {
		return 0, false
	}
	hours, minutes := pair(s, 1), 0
	if len(s) == 5 || len(s) == 6 && s[3] == ':' {
		minutes = pair(s, len(s)-2)
	} else if len(s) != 3 {
		return 0, false
	}
	if seconds = hours*3600 + minutes*60; s[0] == '-' {
		seconds = -seconds
	}
	return seconds, hours <= 18 && minutes <= 59
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return int("\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f"[month-1])
}

// epochDay counts from 1970-01-01, in years that start in March so that the
// leap day comes last. It is several times quicker than time.Date.
func epochDay(year, month, day int) int64 {
	if month < 3 {
		year, month = year-1, month+12
	}
	return int64(365*year + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 719469)
}

func fractionDigits(nanos int32) int {
	if nanos == 0 {
		return 0
	}
	digits := 9
	for ; nanos%10 == 0; nanos /= 10 {
		digits--
	}
	return digits
}

// AppendDate writes a date or timestamp as 2024-01-31.
func (c *Cell) AppendDate(dst []byte) []byte {
	year, month, day := time.Unix(c.N, 0).UTC().Date()
	dst = appendPair(appendPair(dst, year/100), year%100)
	return appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
}

// AppendDateTime writes the date, a separator and 10:00:00, with 3, 6 or 9
// decimals if the value needs them.
func (c *Cell) AppendDateTime(dst []byte, separator byte) []byte {
	second := int((c.N - firstSecond) % secondsPerDay)
	dst = appendPair(append(c.AppendDate(dst), separator), second/3600)
	dst = appendPair(append(appendPair(append(dst, ':'), second/60%60), ':'), second%60)
	if c.Nanos != 0 {
		dst = append(dst, '.')
		for i := range (c.Scale + 2) / 3 * 3 {
			dst = append(dst, '0'+byte(c.Nanos/int32(powersOfTen[8-i])%10))
		}
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }
