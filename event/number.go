package event

import (
	"strconv"
	"strings"

	"datastash/internal/base/mem"
)

// ParseInt reads an optional sign and decimal digits, of any length.
func ParseInt(s string) (Value, bool) {
	if n, scale, ok := mem.ShortNumber(s, '.'); ok && scale == 0 {
		return Int(n), true
	}
	digits, negative := cutSign(s)
	var n int64
	for i := range len(digits) {
		d := digits[i] - '0'
		if d > 9 {
			return Value{}, false
		}
		n = n*10 + int64(d)
	}
	if len(digits) > 18 {
		return parseLongInt(s), true
	}
	if negative {
		n = -n
	}
	return Int(n), digits != ""
}

func parseLongInt(s string) Value {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return Int(n)
	}
	digits, negative := cutSign(s)
	if digits = strings.TrimLeft(digits, "0"); negative {
		return Number("-" + digits)
	}
	return Number(digits)
}

// ParseFloat reads a decimal number with an optional fraction and exponent,
// such as 3, -.5 or 25E-2. It refuses hexadecimal, infinities and overflow.
func ParseFloat(s string) (float64, bool) {
	if n, scale, ok := mem.ShortNumber(s, '.'); ok {
		return float64(n) / powersOfTen[scale], true
	}
	digits, negative := cutSign(s)
	var n int64
	point := -1
	for i := range len(digits) {
		if d := digits[i] - '0'; d <= 9 {
			n = n*10 + int64(d)
		} else if digits[i] == '.' && point < 0 {
			point = i
		} else {
			return parseLongFloat(s)
		}
	}
	if len(digits) > 15 || digits == "" || digits == "." {
		return parseLongFloat(s)
	}
	// Both numbers are exact floats, so their quotient is correctly rounded.
	f := float64(n)
	if point >= 0 {
		f /= powersOfTen[len(digits)-point-1]
	}
	if negative {
		f = -f
	}
	return f, true
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

func parseLongFloat(s string) (float64, bool) {
	if strings.Trim(s, "0123456789+-.eE") != "" {
		return 0, false
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil
}

func cutSign(s string) (digits string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}
