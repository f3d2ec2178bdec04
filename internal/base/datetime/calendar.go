package datetime

import "time"

const secondsPerDay = 24 * 60 * 60

// maxYear keeps every parsed instant within a 64-bit count of milliseconds.
const maxYear = 292_000_000

// epochDay counts the days from 1970-01-01 to a date.
func epochDay(y, m, d int) int64 {
	return time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func isLeap(y int) bool { return y%4 == 0 && (y%100 != 0 || y%400 == 0) }

// weekdayOf numbers an epoch day from Monday, 1. Day 0 is a Thursday.
func weekdayOf(day int64) int { return int((day%7+10)%7) + 1 }

// calendarDate is epochDay for a date that may not exist.
func calendarDate(y, m, d int) (int64, bool) {
	if m < 1 || m > 12 || d < 1 {
		return 0, false
	}
	last := [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[m-1]
	if m == 2 && isLeap(y) {
		last++
	}
	return epochDay(y, m, d), d <= last
}

// ordinalDate is the epoch day of the nth day of a year.
func ordinalDate(y, n int) (int64, bool) {
	return epochDay(y, 1, n), n >= 1 && (n <= 365 || n == 366 && isLeap(y))
}

// weekDate is the epoch day of weekday d (Monday is 1) in an ISO week.
func weekDate(y, w, d int) (int64, bool) {
	monday := firstMonday(y) + int64(w-1)*7
	return monday + int64(d-1), w >= 1 && d >= 1 && d <= 7 && monday < firstMonday(y+1)
}

// firstMonday starts ISO week 1, the week that holds 4 January.
func firstMonday(y int) int64 {
	fourth := epochDay(y, 1, 4)
	return fourth + int64(1-weekdayOf(fourth))
}

// clock is the second of the day at a time that may not exist.
func clock(h, m, s int) (int64, bool) {
	return int64(h)*3600 + int64(m)*60 + int64(s), h < 24 && m < 60 && s < 60
}
