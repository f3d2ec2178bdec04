package datetime

import (
	"errors"
	"time"
)

// The reasons why a text that fits a format is no timestamp.
var (
	ErrShortYear   = errors.New("the year has two digits, but the pattern has yyyy; add a pattern with yy, or check the order of day and year")
	ErrSkippedTime = errors.New("the local time does not exist, since daylight saving skips it; if the source ignores daylight saving, set timezone to a fixed offset")
)

// ExplainFailure returns why Parse failed on s, or nil if s does not fit the format or is an impossible date.
func (p *Parser) ExplainFailure(s string, zone *time.Location) error {
	if p.format == isoFormat {
		if _, ok := ParseISO(s, time.UTC); ok {
			return ErrSkippedTime
		}
	}
	if p.format != jodaFormat {
		return nil
	}
	for _, lang := range p.languages {
		v := parts{zone: zone}
		if !p.readParts(&v, s, lang) {
			continue
		}
		if v.isYearShort {
			return ErrShortYear
		}
		v.zone = time.UTC
		if _, ok := v.instant(p.now); ok {
			return ErrSkippedTime
		}
	}
	return nil
}
