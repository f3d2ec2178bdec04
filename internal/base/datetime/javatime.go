package datetime

import (
	"fmt"
	"strings"
)

// JavaTime compiles a java.time pattern, as in %{{PATTERN}}. Weeks (Y, w, W, e
// and c) are those of the United States: they start on Sunday, and week 1
// holds 1 January.
func JavaTime(pattern string) (*Pattern, error) {
	p, err := compile(pattern, javaToken, true)
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	return p, nil
}

func javaToken(letter byte, n int) (token, error) {
	t := token{width: n}
	var ok bool
	if i := strings.IndexByte("uyYLwWecFQqgANnSB", letter); i >= 0 {
		t.field = [...]field{
			year, yearOfEra, usWeekYear, month, usWeek, usWeekOfMonth, usWeekday, usWeekday, weekdayInMonth,
			quarter, quarter, julianDay, milliOfDay, nanoOfDay, nano, nanoFraction, dayPeriod,
		}[i]
	} else if strings.IndexByte("VvzOXxZ", letter) >= 0 {
		t.field, t.text = zoneOffset, javaUTC(letter, n)
	} else if t.field, ok = commonField(letter); !ok {
		return t, unknownLetter(letter)
	}
	if !javaAllows(letter, n) {
		return t, fmt.Errorf("java.time has no field %s; change the number of letters", strings.Repeat(string(letter), n))
	}
	if n >= 3 {
		switch t.field {
		case month:
			t.field = monthName
		case usWeekday:
			t.field = weekdayName
		case quarter:
			t.field = quarterName
		}
	}
	return t, nil
}

// javaAllows reports whether java.time has a meaning for a run of n letters.
func javaAllows(letter byte, n int) bool {
	switch letter {
	case 'a', 'F', 'W':
		return n == 1
	case 'd', 'H', 'h', 'K', 'k', 'm', 's', 'w':
		return n <= 2
	case 'D':
		return n <= 3
	case 'z':
		return n <= 4
	case 'S':
		return n <= 9
	case 'u', 'y', 'Y', 'g', 'A', 'N', 'n':
		return n <= 19
	case 'V':
		return n == 2
	case 'O', 'v':
		return n == 1 || n == 4
	case 'B':
		return n == 1 || n == 4 || n == 5
	case 'c':
		return n != 2 && n <= 5
	}
	return n <= 5
}

// javaUTC spells UTC as a run of zone letters does.
func javaUTC(letter byte, n int) string {
	switch {
	case letter == 'X', letter == 'Z' && n == 5:
		return "Z"
	case letter == 'O', letter == 'Z' && n == 4:
		return "GMT"
	case letter == 'x' && n == 1:
		return "+00"
	case letter == 'x' && n%2 == 1:
		return "+00:00"
	case letter == 'x', letter == 'Z':
		return "+0000"
	}
	return utcName(n)
}
