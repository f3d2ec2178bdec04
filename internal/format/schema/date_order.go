package schema

import (
	"strings"
	"time"
)

// Order says which comes first in a date such as 01/02/2024.
type Order uint8

// The orders. With none, only a date that has one reading is read.
const (
	NoOrder Order = iota
	DayFirst
	MonthFirst
)

// Spelled counts the dates of a column that are not ISO 8601, such as
// 31/12/2024 and 5 Jan 2027. They are text until Stats.Settle.
type Spelled struct {
	Dates      int64 `json:"Dates"`
	Timestamps int64 `json:"Timestamps"`
	// Open counts those that have two readings. DayFirst and MonthFirst count
	// those in digits that have only that one.
	Open       int64 `json:"Open"`
	DayFirst   int64 `json:"DayFirst"`
	MonthFirst int64 `json:"MonthFirst"`
	// Marks has a bit for each separator of the dates in digits.
	Marks uint8 `json:"Marks"`
	// Seconds spans the dates as read with the day first, and with the month first.
	Seconds [2]Span[int64] `json:"Seconds"`
}

func (s *Spelled) merge(other Spelled) {
	*s = Spelled{s.Dates + other.Dates, s.Timestamps + other.Timestamps,
		s.Open + other.Open, s.DayFirst + other.DayFirst, s.MonthFirst + other.MonthFirst, s.Marks | other.Marks, s.Seconds}
	s.Seconds[0].merge(other.Seconds[0])
	s.Seconds[1].merge(other.Seconds[1])
}

// Count is the number of cells.
func (s *Spelled) Count() int64 { return s.Dates + s.Timestamps }

// doubtful reports whether the dates leave their order open, or contradict each other.
func (s *Spelled) doubtful() bool {
	return s.DayFirst > 0 && s.MonthFirst > 0 || s.Open > 0 && (s.DayFirst+s.MonthFirst == 0 || s.Marks&(s.Marks-1) != 0)
}

func (s *Spelled) add(text string, f *Format) {
	var d spelling
	if !d.parse(trim(text), f) {
		return
	}
	var c Cell
	var fits [2]bool
	for i, order := range [2]Order{DayFirst, MonthFirst} {
		if fits[i] = d.read(&c, order); fits[i] {
			s.Seconds[i].add(c.N)
		}
	}
	switch dayFirst, monthFirst := fits[0], fits[1]; {
	case !dayFirst && !monthFirst:
		return
	case d.mark == 0 || d.day == d.month:
	case !monthFirst:
		s.DayFirst++
	case !dayFirst:
		s.MonthFirst++
	default:
		s.Open++
	}
	if s.Marks |= d.mark; c.Kind == Date {
		s.Dates++
	} else {
		s.Timestamps++
	}
}

// HasAmbiguousDates reports whether most values are dates that could be day-first or month-first.
// Call it after Settle.
func (s *Stats) HasAmbiguousDates() bool {
	return 2*s.Spelled.Count() > s.Counts[Text] && s.Spelled.Count()+s.times() > s.Values()/2
}

// Settle counts the Spelled cells as dates, unless they are doubtful. Call it
// after a source's last cell, and read the column with the Order that it returns.
// spelled is false if no cell has changed its kind.
func (s *Stats) Settle() (order Order, spelled bool) {
	d := s.Spelled
	if d.Count() == 0 || d.doubtful() {
		return NoOrder, false
	}
	s.Spelled = Spelled{}
	s.Counts[Text] -= d.Count()
	s.Counts[Date] += d.Dates
	s.Counts[Timestamp] += d.Timestamps
	if s.Times.Kind = max(s.Times.Kind, Date); d.Timestamps > 0 {
		s.Times.Kind = Timestamp
	}
	switch {
	case d.DayFirst > 0:
		order = DayFirst
	case d.MonthFirst > 0:
		order = MonthFirst
	}
	s.Seconds.merge(d.Seconds[min(d.MonthFirst, 1)])
	return order, true
}

// In returns the format for a column whose dates have an order.
func (f Format) In(order Order) *Format {
	f.order = order
	return &f
}

// readSpelled reads a date in the format's order or, without one, if it has one reading.
func (f *Format) readSpelled(c *Cell, s string) bool {
	var d spelling
	switch {
	case !d.parse(s, f):
		return false
	case d.mark == 0 || f.order != NoOrder:
		return d.read(c, f.order)
	}
	return (d.day == d.month || max(d.day, d.month) > 12) && (d.read(c, DayFirst) || d.read(c, MonthFirst))
}

// spelling is a date taken apart. If its order is open, mark is the bit of its
// separator, and day is whichever number comes first.
type spelling struct {
	year, month, day, second int
	timed                    bool
	mark                     uint8
}

// parse takes 31/12/2024, 2024/1/5, 5 Jan 2027 and January 5, 2027, each with
// or without a time. A year of two digits would be a guess, and 2024.1.5 may be
// a version. A format that names its own order is not second-guessed.
func (d *spelling) parse(s string, f *Format) bool {
	if len(s) < len("1/2/2024") || len(s) > len("30. September 2024, 10:00:00 AM") || mayEndName[s[len(s)-1]]&2 == 0 {
		return false
	}
	first, gap, s := token(s)
	second, gap2, s := token(s)
	if gap == "" || gap2 == "" {
		return false
	}
	third, gap3, clock := token(s)
	if d.timed = clock != ""; d.timed && (gap3 != " " && gap3 != ", " || !d.parseClock(clock)) || !d.timed && gap3 != "" {
		return false
	}
	d.year, d.day, d.month = number(third, 4, 4), number(first, 1, 2), number(second, 1, 2)
	mark := strings.Index("/-.", gap)
	switch digits := gap == gap2 && len(gap) == 1 && mark >= 0; {
	case d.day > 0 && d.month > 0:
		d.mark = 1 << max(mark, 0)
		return digits && d.year >= 1000 && f.layouts == nil
	case d.day > 0:
		d.month = monthNamed(second)
	case len(first) == 4 && d.year < 0:
		d.year, d.day = number(first, 4, 4), number(third, 1, 2)
		return digits && gap != "." && d.year >= 1000 && d.month > 0 && d.day > 0
	default:
		d.day, d.month = d.month, monthNamed(first)
	}
	return d.year >= 1000 && d.month > 0 && d.day > 0
}

// parseClock takes 9:05, 09:05:30 and 9:05 PM.
func (d *spelling) parseClock(s string) bool {
	s, half, _ := strings.Cut(s, " ")
	hours, s, _ := strings.Cut(s, ":")
	minutes, seconds, long := strings.Cut(s, ":")
	hour, minute, second := number(hours, 1, 2), number(minutes, 2, 2), 0
	if long {
		second = number(seconds, 2, 2)
	}
	if pm := strings.EqualFold(half, "PM"); half != "" {
		if hour < 1 || hour > 12 || !pm && !strings.EqualFold(half, "AM") {
			return false
		}
		if hour %= 12; pm {
			hour += 12
		}
	}
	d.second = hour*3600 + minute*60 + second
	return min(hour, minute, second) >= 0 && hour <= 23 && max(minute, second) <= 59
}

// read sets the cell if the day exists.
func (d *spelling) read(c *Cell, order Order) bool {
	day, month := d.day, d.month
	if d.mark != 0 && order == MonthFirst {
		day, month = month, day
	}
	if month > 12 || day > daysIn(d.year, month) {
		return false
	}
	if c.Kind, c.N = Date, epochDay(d.year, month, day)*secondsPerDay+int64(d.second); d.timed {
		c.Kind = Timestamp
	}
	return true
}

// token cuts a word and the separators after it.
func token(s string) (word, gap, rest string) {
	separates := func(c byte) bool { return c == ' ' || c >= ',' && c <= '/' }
	i := 0
	for i < len(s) && !separates(s[i]) {
		i++
	}
	j := i
	for j < min(len(s), i+2) && separates(s[j]) {
		j++
	}
	return s[:i], s[i:j], s[j:]
}

// number reads so many digits. Anything else is negative.
func number(s string, least, most int) (n int) {
	if len(s) < least || len(s) > most || digitsEnd(s, 0) != len(s) {
		return -1
	}
	for _, digit := range []byte(s) {
		n = n*10 + int(digit-'0')
	}
	return n
}

// monthNamed reads an English month, whole or cut to three letters or more.
func monthNamed(s string) int {
	for m := time.January; len(s) >= 3 && m <= time.December; m++ {
		if name := m.String(); len(s) <= len(name) && strings.EqualFold(s, name[:len(s)]) {
			return int(m)
		}
	}
	return -1
}
