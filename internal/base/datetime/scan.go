package datetime

// scanner reads text from left to right. A failed read sets bad, which stays
// set, so that a caller can read several parts and check once.
type scanner struct {
	s   string
	i   int
	bad bool
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }

// done reports whether all of the text was read without a fault.
func (c *scanner) done() bool { return !c.bad && c.i == len(c.s) }

func (c *scanner) require(ok bool) {
	if !ok {
		c.bad = true
	}
}

// peek returns the next byte, or 0 at the end.
func (c *scanner) peek() byte {
	if uint(c.i) < uint(len(c.s)) {
		return c.s[c.i]
	}
	return 0
}

// skip passes b, which is not 0, if it comes next.
func (c *scanner) skip(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.i++
	return true
}

// sign passes an optional + or - and returns 1 or -1.
func (c *scanner) sign() int {
	if !c.skip('+') && c.skip('-') {
		return -1
	}
	return 1
}

// digitsAhead counts the digits that come next.
func (c *scanner) digitsAhead() int {
	i := c.i
	for i < len(c.s) && isDigit(c.s[i]) {
		i++
	}
	return i - c.i
}

// number reads from least to most digits; most is at most 9.
func (c *scanner) number(least, most int) int {
	n, i, s := 0, c.i, c.s
	for end := min(len(s), i+most); i < end && isDigit(s[i]); i++ {
		n = n*10 + int(s[i]-'0')
	}
	c.require(i-c.i >= least)
	c.i = i
	return n
}

// fraction reads from one to most decimals as billionths, cutting off the rest.
func (c *scanner) fraction(most int) int {
	start := c.i
	n := c.number(1, min(most, 9))
	n *= billionths[c.i-start]
	for c.i-start < most && isDigit(c.peek()) {
		c.i++
	}
	return n
}

// billionths is the worth of the last decimal, by the number of decimals.
var billionths = [...]int{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// offset reads Z, +hh, +hhmm or +hh:mm[:ss] as seconds east of UTC.
func (c *scanner) offset() int64 {
	if c.skip('Z') || c.skip('z') {
		return 0
	}
	c.require(c.peek() == '+' || c.peek() == '-')
	sign := c.sign()
	h, m, s := c.number(2, 2), 0, 0
	if c.skipColonBeforeDigit() {
		if m = c.number(2, 2); c.skipColonBeforeDigit() {
			s = c.number(2, 2)
		}
	} else if isDigit(c.peek()) {
		m = c.number(2, 2)
	}
	seconds, ok := clock(h, m, s)
	c.require(ok)
	return int64(sign) * seconds
}

func (c *scanner) skipColonBeforeDigit() bool {
	return c.i+1 < len(c.s) && isDigit(c.s[c.i+1]) && c.skip(':')
}

// word reads ASCII letters.
func (c *scanner) word() string {
	start := c.i
	for isLetter(c.peek()) {
		c.i++
	}
	return c.s[start:c.i]
}
