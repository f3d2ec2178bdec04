package datetime

import (
	"math"
	"strconv"
	"time"
)

// Options adjust a Parser. The zero value is the date filter's default.
type Options struct {
	// Locale is the language of month and weekday names: en, fr-FR or de_DE.
	// If it is empty, the system's language is tried first, then English.
	Locale string
	// Now settles two-digit and missing years. If it is nil, time.Now does.
	Now func() time.Time
}

type format uint8

const (
	jodaFormat format = iota
	isoFormat
	unixFormat
	unixMilliFormat
	tai64nFormat
)

// Parser reads one format of the date filter. Digits beyond milliseconds are
// cut off.
type Parser struct {
	format    format
	steps     []step
	languages []*language
	now       func() time.Time
}

// NewParser compiles ISO8601, UNIX, UNIX_MS, TAI64N or a Joda pattern.
func NewParser(format string, o Options) (*Parser, error) {
	languages, err := languagesFor(o.Locale)
	if err != nil {
		return nil, err
	}
	p := &Parser{languages: languages, now: o.Now}
	if p.now == nil {
		p.now = time.Now
	}
	switch format {
	case "ISO8601":
		p.format = isoFormat
	case "UNIX":
		p.format = unixFormat
	case "UNIX_MS":
		p.format = unixMilliFormat
	case "TAI64N":
		p.format = tai64nFormat
	default:
		pattern, err := Joda(format)
		if err != nil {
			return nil, err
		}
		p.steps = plan(pattern.tokens)
	}
	return p, nil
}

// Parse reads a string. zone applies if s names none; a nil zone is UTC.
func (p *Parser) Parse(s string, zone *time.Location) (time.Time, bool) {
	switch p.format {
	case isoFormat:
		t, ok := ParseISO(s, zone)
		if extra := t.Nanosecond() % 1e6; extra != 0 {
			t = t.Add(-time.Duration(extra))
		}
		return t, ok
	case unixFormat:
		return parseUnix(s)
	case unixMilliFormat:
		return parseUnixMilli(s)
	case tai64nFormat:
		return parseTAI64N(s)
	}
	for _, lang := range p.languages {
		if t, ok := p.parseJoda(s, zone, lang); ok {
			return t, true
		}
	}
	return time.Time{}, false
}

// ParseInt reads an integer, which only UNIX and UNIX_MS take.
func (p *Parser) ParseInt(n int64) (time.Time, bool) {
	switch {
	case p.format == unixFormat && n <= maxUnix && n >= -maxMillis/1000:
		return fromMillis(n * 1000)
	case p.format == unixMilliFormat:
		return fromMillis(n)
	}
	return time.Time{}, false
}

// ParseFloat reads a float, which only UNIX and UNIX_MS take.
func (p *Parser) ParseFloat(f float64) (time.Time, bool) {
	if size := math.Abs(f); math.IsNaN(f) || size > maxMillis {
		return time.Time{}, false
	} else if p.format != unixFormat || size < 0.001 {
		return p.ParseInt(int64(f))
	}
	// Go by the shortest decimal: the float nearest to 1.001 is just below it.
	var buf [32]byte
	return parseUnix(string(strconv.AppendFloat(buf[:0], f, 'f', -1, 64)))
}
