package datetime

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
	"time"
)

const (
	// maxUnix is the last UNIX second; a greater number is taken for milliseconds.
	maxUnix   = math.MaxInt32
	maxMillis = maxYear * 365 * secondsPerDay * 1000
)

func fromMillis(ms int64) (time.Time, bool) {
	if ms > maxMillis || ms < -maxMillis {
		return time.Time{}, false
	}
	return time.UnixMilli(ms).UTC(), true
}

// count reads digits as a number of up to 18 digits.
func (c *scanner) count() int64 {
	var n int64
	c.require(isDigit(c.peek()))
	for ; isDigit(c.peek()) && n < 1e17; c.i++ {
		n = n*10 + int64(c.peek()-'0')
	}
	return n
}

func parseUnix(s string) (time.Time, bool) {
	c := scanner{s: s}
	sign := int64(c.sign())
	seconds, ms := c.count(), 0
	if c.skip('.') && isDigit(c.peek()) {
		ms = c.fraction(len(s)) / 1e6
	}
	if !c.done() || sign*seconds > maxUnix || seconds > maxMillis/1000 {
		return time.Time{}, false
	}
	return fromMillis(sign * (seconds*1000 + int64(ms)))
}

func parseUnixMilli(s string) (time.Time, bool) {
	c := scanner{s: s}
	ms := int64(c.sign()) * c.count()
	if !c.done() {
		return time.Time{}, false
	}
	return fromMillis(ms)
}

func parseTAI64N(s string) (time.Time, bool) {
	const epochLabel = 1<<62 + 10
	var raw [12]byte
	if s = strings.TrimPrefix(s, "@"); len(s) != 2*len(raw) {
		return time.Time{}, false
	}
	_, err := hex.Decode(raw[:], []byte(s))
	seconds := int64(binary.BigEndian.Uint64(raw[:8]) - epochLabel)
	ns := binary.BigEndian.Uint32(raw[8:])
	if err != nil || ns >= 1e9 || seconds > maxMillis/1000 || seconds < -maxMillis/1000 {
		return time.Time{}, false
	}
	return fromMillis(seconds*1000 + int64(ns/1e6))
}
