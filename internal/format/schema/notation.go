package schema

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/base/mem"
)

// Notation is the set of signs, digit groups and units that numbers are written with.
type Notation uint64

const (
	leadingMinus Notation = 1 << iota
	trailingMinus
	brackets
	plusSign
	spaceGroups
	apostropheGroups
	markGroups // by the point or comma that is not the decimal mark
	percent
	firstCurrency // the others follow, in the order of currencyCodes

	minusSigns = leadingMinus | trailingMinus | brackets
	signs      = minusSigns | plusSign
	// commaCurrencies are the dollar, pound, yen and rupee, whose 1,900 is no fraction unless the decimal mark is a comma.
	commaCurrencies = firstCurrency * 0b11101
	groups          = spaceGroups | apostropheGroups | markGroups
	units           = ^(percent - 1)
)

var currencySigns = [...]rune{'$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '₫', '₴', '₦', '₱'}

// currencyCodes are ISO 4217 codes. The first are those of currencySigns.
var currencyCodes = strings.Fields("USD EUR GBP JPY INR KRW RUB TRY ILS VND UAH NGN PHP " +
	"CHF CAD AUD NZD CNY HKD SGD TWD THB IDR MYR SEK NOK DKK ISK PLN CZK HUF RON BRL MXN ARS CLP COP ZAR AED SAR")

const codeLength = 3

// CutCurrencyCode removes a currency code, and the space that sets it apart, from the start or
// the end of s. unit is 0 if there is none.
func CutCurrencyCode(s string) (rest string, unit Notation) {
	if len(s) < codeLength+2 {
		return s, 0
	}
	code, rest := s[:codeLength], s[codeLength:]
	if s[0]-'A' >= 26 {
		code, rest = s[len(s)-codeLength:], s[:len(s)-codeLength]
	}
	if code[0]-'A' >= 26 || code[2]-'A' >= 26 {
		return s, 0
	}
	if index, trimmed := slices.Index(currencyCodes, code), strings.TrimFunc(rest, isSpace); index >= 0 && len(trimmed) < len(rest) {
		return trimmed, firstCurrency << index
	}
	return s, 0
}

func (n Notation) count() int { return bits.OnesCount64(uint64(n)) }

func findUnit(r rune) Notation {
	if r == '%' {
		return percent
	}
	for i, sign := range currencySigns {
		if r == sign {
			return firstCurrency << i
		}
	}
	return 0
}

func isSpace(r rune) bool { return r == ' ' || r == '\u00a0' || r == '\u202f' || r == '\u2009' }
func isMinus(r rune) bool { return r == '-' || r == '\u2212' }

// cutAffixes removes at most one sign and one unit from around a number.
func cutAffixes(s string) (body string, n Notation, ok bool) {
	for s != "" && (s[0]-'0' > 9 || s[len(s)-1]-'0' > 9) {
		first, firstSize := utf8.DecodeRuneInString(s)
		last, lastSize := utf8.DecodeLastRuneInString(s)
		var found Notation
		switch {
		case first == '(' && last == ')':
			found, s = brackets, s[1:len(s)-1]
		case isMinus(first):
			found, s = leadingMinus, s[firstSize:]
		case isMinus(last):
			found, s = trailingMinus, s[:len(s)-lastSize]
		case first == '+':
			found, s = plusSign, s[1:]
		case last == '+':
			found, s = plusSign, s[:len(s)-1]
		case findUnit(first) > percent:
			found, s = findUnit(first), s[firstSize:]
		case findUnit(last) != 0:
			found, s = findUnit(last), s[:len(s)-lastSize]
		default:
			if s, found = CutCurrencyCode(s); found == 0 {
				return s, n, false
			}
		}
		if found&signs != 0 && n&signs != 0 || found&units != 0 && n&units != 0 {
			return s, n, false
		}
		n, s = n|found, strings.TrimFunc(s, isSpace)
	}
	return s, n, s != ""
}

// appendUngrouped writes body without its digit groups, which must be thousands with one separator.
func (f *Format) appendUngrouped(dst []byte, body string) (out []byte, group Notation, ok bool) {
	end := digitsEnd(body, 0)
	dst, rest := append(dst, body[:end]...), body[end:]
	for rest != "" && rest[0] != f.Point() {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case isSpace(r):
			group |= spaceGroups
		case r == '\'' || r == '’':
			group |= apostropheGroups
		case r == '.' || r == ',':
			group |= markGroups
		default:
			return dst, group, false
		}
		if end > 3 || body[0] == '0' || digitsEnd(rest, size) != size+3 {
			return dst, group, false
		}
		dst, rest = append(dst, rest[size:size+3]...), rest[size+3:]
	}
	return append(dst, rest...), group, group.count() <= 1 && (rest == "" || digitsEnd(rest, 1) == len(rest))
}

// readNotated reads a number such as (42.10), 1 250,50-, $5, 5 EUR or 12%. A percentage is its fraction.
func (f *Format) readNotated(c *Cell, s string) (n Notation, ok bool) {
	body, n, ok := cutAffixes(s)
	if !ok || len(body) > 2*MaxDigits || f.doubts(body) && n&commaCurrencies == 0 {
		return n, false
	}
	var buffer [2*MaxDigits + 1]byte
	plain := buffer[:0]
	if n&minusSigns != 0 {
		plain = append(plain, '-')
	}
	plain, group, ok := f.appendUngrouped(plain, body)
	if *c = (Cell{Text: s}); !ok || !c.readNumber(mem.String(plain), f.Point(), strict) {
		return n, false
	}
	if n&plusSign != 0 && n&units == 0 && c.Kind == Integer { // +4930123 and 65+ are no amounts
		return n, false
	}
	if c.Big {
		c.Text = string(plain)
	}
	if n&percent != 0 {
		c.Kind, c.Exp, c.Scale, c.Digits = Decimal, c.Exp-2, c.Scale+2, max(c.Digits-2, 1)
	}
	return n | group, true
}

// ReadNumber reads text as a number in any notation without a unit. It reports false for empty text.
func (f *Format) ReadNumber(c *Cell, text string) bool {
	if f.ReadAs(c, text, Decimal) {
		return c.Kind != Null
	}
	n, ok := f.readNotated(c, trim(text))
	return ok && n&units == 0
}

// ReadAmount is ReadNumber for text that may have a currency or percent sign.
func (f *Format) ReadAmount(c *Cell, text string) bool {
	if f.ReadNumber(c, text) {
		return true
	}
	_, ok := f.readNotated(c, trim(text))
	return ok
}

// Notated sums up the numbers of a column that readNotated reads. They are text until Stats.SettleValues.
type Notated struct {
	Notation     Notation      `json:"notation"`
	IntegerCount int64         `json:"integer_count"`
	DecimalCount int64         `json:"decimal_count"`
	Integers     Span[int64]   `json:"integers"`
	Decimals     Span[float64] `json:"decimals"`
	// IsSettled is set once they count as numbers.
	IsSettled bool `json:"settled,omitempty"`
}

// Count is the number of cells.
func (n *Notated) Count() int64 { return n.IntegerCount + n.DecimalCount }

// HasUnit reports whether a number has a currency or a percent sign.
func (n *Notated) HasUnit() bool { return n.Notation&units != 0 }

// HasMixedUnits reports whether the numbers have several units, so that they cannot be compared without them.
func (n *Notated) HasMixedUnits() bool { return (n.Notation & units).count() > 1 }

func (n *Notated) merge(other *Notated) {
	n.Notation |= other.Notation
	n.IntegerCount += other.IntegerCount
	n.DecimalCount += other.DecimalCount
	n.Integers.merge(other.Integers)
	n.Decimals.merge(other.Decimals)
}

// addNotated counts text, which has no padding, if it is a number in another notation.
func (s *Stats) addNotated(text string, f *Format) bool {
	var c Cell
	n, ok := f.readNotated(&c, text)
	if !ok {
		return false
	}
	s.Numbers.grow(c.Type) // also for a column that is declared a number
	s.Notated.Notation |= n
	// 1,234 needs --type, and 192.168.100.200 is an address.
	if n&markGroups != 0 && n&units == 0 && c.Kind == Integer && (!f.DecimalComma || isIPv4(text)) {
		return true
	}
	if c.Kind == Integer {
		s.Notated.IntegerCount++
		s.Notated.Integers.add(c.N)
	} else {
		s.Notated.DecimalCount++
		s.Notated.Decimals.add(c.Float())
	}
	return true
}

func isIPv4(text string) bool {
	if strings.Count(text, ".") != 3 {
		return false
	}
	for part := range strings.SplitSeq(text, ".") {
		if n := number(part, 1, 3); n < 0 || n > 255 {
			return false
		}
	}
	return true
}

// hasConsistentNotation reports whether the Notated cells are numbers beyond doubt.
func (s *Stats) hasConsistentNotation() bool {
	n, integers := s.Notated.Notation, s.Integers
	if s.Integers.Min < 0 || s.Decimals.Min < 0 {
		n |= leadingMinus
	}
	integers.merge(s.Notated.Integers)
	switch {
	case n&(units|plusSign) != 0 || (n&signs).count() > 1 || (n&groups).count() > 1:
		return false
	case s.Counts[Decimal]+s.Notated.DecimalCount > 0:
		return true
	case n&spaceGroups != 0:
		// Phone numbers and ids, such as 612 345 678, are long or of one length.
		return integers.Min < 1e5 || integers.Min < 1e7 && countDigits(magnitude(integers.Min)) < countDigits(magnitude(integers.Max))
	}
	// (1), (2) and (3) alone are labels.
	return n&(brackets|trailingMinus) == 0 || n&groups != 0 || s.Counts[Integer] > 0
}
