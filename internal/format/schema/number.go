package schema

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"datastash/internal/base/mem"
)

// strictness selects the number formats that readNumber accepts.
type strictness bool

const (
	// strict leaves as text what may be a code: 007, +4930123, 12E5, 3., and
	// whole numbers beyond 64 bits.
	strict strictness = true
	loose  strictness = false
)

// intDigits is how many digits always fit an int64.
const intDigits = 18

// maxExponent keeps every number within the range of a float.
const maxExponent = 307

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

func countDigits(n uint64) int {
	digits := bits.Len64(n) * 1233 >> 12 // about log10(2)
	if n >= powersOfTen[digits] {
		digits++
	}
	return max(digits, 1)
}

// plainNumber reads the usual spelling, -123.45, in one loop. It gives up on
// any other, and on one that a float might not hold.
func plainNumber(s string, point byte) (n int64, digits, scale int, ok bool) {
	if n, scale, ok = mem.ShortNumber(s, point); ok {
		digits = len(s) - scale - min(scale, 1)
		return n, digits, scale, s[0] != '0' || digits == 1
	}
	if len(s) > floatDigits || s == "" {
		return 0, 0, 0, false
	}
	negative := s[0] == '-'
	if negative {
		s = s[1:]
	}
	digits = len(s)
	for i := range len(s) {
		if d := s[i] - '0'; d <= 9 {
			n = n*10 + int64(d)
		} else if s[i] == point && scale == 0 && i+1 < len(s) {
			digits, scale = i, len(s)-i-1
		} else {
			return 0, 0, 0, false
		}
	}
	if negative {
		n = -n
	}
	return n, digits, scale, digits == 1 || digits > 1 && s[0] != '0'
}

// numeral is the parts of a number's text.
type numeral struct {
	sign            byte
	whole, fraction string // whole may hold the other mark between its thousands
	point, grouped  bool
	exponent        string // with its sign
}

func splitNumeral(s string, point byte) (p numeral, ok bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		p.sign, s = s[0], s[1:]
	}
	end := digitsEnd(s, 0)
	if end >= 1 && end <= 3 && s[0] != '0' {
		for end < len(s) && s[end] == point^'.'^',' && digitsEnd(s, end+1) == end+4 {
			p.grouped, end = true, end+4
		}
	}
	p.whole, s = s[:end], s[end:]
	if p.point = s != "" && s[0] == point; p.point {
		end = digitsEnd(s, 1)
		p.fraction, s = s[1:end], s[end:]
	}
	if len(s) > 1 && s[0]|0x20 == 'e' {
		p.exponent, s = s[1:], ""
	}
	return p, s == "" && len(p.whole)+len(p.fraction) > 0
}

func digitsEnd(s string, i int) int {
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	return i
}

// IsLongInteger reports whether s has over 18 digits and no leading zero. It is text if
// it exceeds 64 bits, but a database's decimal column may hold it.
func IsLongInteger(s string) bool {
	s = strings.TrimPrefix(s, "-")
	return len(s) > intDigits && s[0] != '0' && digitsEnd(s, 0) == len(s)
}

// ParseNonFinite reads the usual spellings of NaN and the infinities.
func ParseNonFinite(s string) (float64, bool) {
	switch s {
	case "NaN", "nan":
		return math.NaN(), true
	case "Infinity", "infinity", "Inf", "inf":
		return math.Inf(1), true
	case "-Infinity", "-infinity", "-Inf", "-inf":
		return math.Inf(-1), true
	}
	return 0, false
}

func (p *numeral) mayBeCode() bool {
	return p.sign == '+' || len(p.whole) > 1 && p.whole[0] == '0' || p.point && p.fraction == "" ||
		p.grouped && !p.point || // 1.234 may be a fraction in another notation
		!p.point && p.exponent != "" && p.exponent[0] >= '0' && (len(p.whole) > 1 || p.whole == "0" || p.exponent[0] == '0')
}

// power returns the exponent's value.
func (p *numeral) power() (int, bool) {
	if p.exponent == "" {
		return 0, true
	}
	start := 0
	if p.exponent[0] == '-' || p.exponent[0] == '+' {
		start = 1
	}
	if len(p.exponent) == start || len(p.exponent) > 5 || digitsEnd(p.exponent, start) != len(p.exponent) {
		return 0, false
	}
	n, err := strconv.Atoi(p.exponent)
	return n, err == nil
}

// appendDigits writes the digits without the point and leading zeros.
func (p *numeral) appendDigits(dst []byte) []byte {
	for _, part := range [...]string{p.whole, p.fraction} {
		for i := range len(part) {
			if part[i] >= '0' && (part[i] != '0' || len(dst) > 0) {
				dst = append(dst, part[i])
			}
		}
	}
	return dst
}

// readNumber sets all of the cell but Text, if s is a number.
func (c *Cell) readNumber(s string, point byte, r strictness) bool {
	if n, digits, scale, ok := plainNumber(s, point); ok {
		c.Kind, c.N, c.Exp, c.Digits, c.Scale = Integer, n, int32(-scale), digits, scale
		if scale > 0 {
			c.Kind = Decimal
		}
		return true
	}
	p, ok := splitNumeral(s, point)
	power, okPower := p.power()
	if !ok || !okPower || len(s) > 2*MaxDigits || r == strict && p.mayBeCode() {
		return false
	}
	var buffer [2 * MaxDigits]byte
	digits := p.appendDigits(buffer[:0])
	power -= len(p.fraction)
	size := len(digits) + power
	t := Type{Kind: Decimal, Digits: max(size, 1), Scale: max(-power, 0), Precise: !survivesFloat(digits, size)}
	n, fits := coefficient(digits, p.sign == '-')
	if !p.point && p.exponent == "" {
		if fits {
			t.Kind, t.Precise = Integer, t.Digits > floatDigits
		} else if r == strict {
			return false
		}
	}
	if size > maxExponent || size < -maxExponent || t.tooLong() {
		return false
	}
	c.Type, c.N, c.Exp, c.Big = t, n, int32(power), !fits
	return true
}

func coefficient(digits []byte, negative bool) (int64, bool) {
	var n uint64
	for _, d := range digits {
		n = n*10 + uint64(d-'0')
	}
	if negative {
		return int64(-n), len(digits) <= intDigits+1 && n <= 1<<63
	}
	return int64(n), len(digits) <= intDigits+1 && n < 1<<63
}

// survivesFloat reports whether 0.digits × 10^size is what its float prints as.
func survivesFloat(digits []byte, size int) bool {
	text := strings.TrimRight(mem.String(digits), "0")
	if len(text) <= floatDigits || len(text) > floatDigits+2 {
		return len(text) <= floatDigits
	}
	var in, out [32]byte
	written := append(append(append(in[:0], text[0], '.'), text[1:]...), 'e')
	f, _ := strconv.ParseFloat(mem.String(strconv.AppendInt(written, int64(size-1), 10)), 64)
	return strings.HasPrefix(mem.String(strconv.AppendFloat(out[:0], f, 'e', -1, 64)), mem.String(written))
}

// appendCoefficient writes the digits of N, or of a Big number, without a sign.
func (c *Cell) appendCoefficient(dst []byte) (out []byte, negative bool) {
	if !c.Big {
		return strconv.AppendUint(dst, magnitude(c.N), 10), c.N < 0
	}
	p, ok := splitNumeral(c.Text, '.')
	if !ok {
		p, _ = splitNumeral(c.Text, ',')
	}
	return p.appendDigits(dst), p.sign == '-'
}

// appendNumber writes plain digits, with as many decimals as were written.
func (c *Cell) appendNumber(dst []byte) []byte {
	if c.Exp == 0 && !c.Big {
		return strconv.AppendInt(dst, c.N, 10)
	}
	var buffer [2 * MaxDigits]byte
	digits, negative := c.appendCoefficient(buffer[:0])
	if negative {
		dst = append(dst, '-')
	}
	switch whole := len(digits) + int(c.Exp); {
	case c.Exp >= 0 && digits[0] == '0':
		return append(dst, '0')
	case c.Exp >= 0:
		return appendZeros(append(dst, digits...), int(c.Exp))
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// Float returns the float nearest to a number.
func (c *Cell) Float() float64 {
	if !c.Big && c.Exp <= 0 && c.Exp >= -intDigits && magnitude(c.N) <= 1<<53 {
		// Both are exact floats, so their quotient is correctly rounded.
		return float64(c.N) / float64(int64(powersOfTen[-c.Exp]))
	}
	var buffer [64]byte
	f, _ := strconv.ParseFloat(mem.String(c.appendNumber(buffer[:0])), 64)
	return f
}

// Scaled returns a number times 10^scale, if that is a whole number of 64 bits.
func (c *Cell) Scaled(scale int) (int64, bool) {
	switch shift := scale + int(c.Exp); {
	case c.Big || shift > intDigits || shift < -intDigits:
		n, ok := c.BigScaled(scale)
		return n.Int64(), ok && n.IsInt64()
	case shift == 0:
		return c.N, true
	case shift > 0:
		factor := int64(powersOfTen[shift])
		return c.N * factor, magnitude(c.N) <= uint64(math.MaxInt64/factor)
	default:
		factor := int64(powersOfTen[-shift])
		return c.N / factor, c.N%factor == 0
	}
}

// BigScaled is Scaled for any size.
func (c *Cell) BigScaled(scale int) (*big.Int, bool) {
	r, _ := new(big.Rat).SetString(string(c.appendNumber(nil)) + "e" + strconv.Itoa(scale))
	return r.Num(), r.IsInt()
}

// Decimals counts a number's digits after the point, without trailing zeros.
func (c *Cell) Decimals() int {
	var buffer [2 * MaxDigits]byte
	digits, _ := c.appendCoefficient(buffer[:0])
	kept := len(strings.TrimRight(mem.String(digits), "0"))
	if kept == 0 {
		return 0
	}
	return max(c.Scale-(len(digits)-kept), 0)
}
