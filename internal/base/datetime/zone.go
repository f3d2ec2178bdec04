package datetime

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Containers and Windows have no zone files.
)

// maxZoneName is longer than any IANA name.
const maxZoneName = 40

const zoneHint = "write an IANA name such as Europe/Paris, UTC, or an offset such as +05:30"

var errLongZone = errors.New("the time zone name is too long; " + zoneHint)

type zoneResult struct {
	zone *time.Location
	err  error
}

// zones also remembers unknown names, since a name may come from every row.
var zones struct {
	sync.RWMutex
	byName map[string]zoneResult
}

// Zone finds a time zone by its IANA name, as UTC, or as an offset such as
// +05:30. It is cheap enough to call for every row.
func Zone(name string) (*time.Location, error) {
	if name == "UTC" {
		return time.UTC, nil
	}
	if len(name) > maxZoneName {
		return nil, errLongZone
	}
	zones.RLock()
	r, ok := zones.byName[name]
	zones.RUnlock()
	if !ok {
		r = rememberZone(strings.Clone(name))
	}
	return r.zone, r.err
}

func rememberZone(name string) zoneResult {
	r := zoneResult{zone: loadZone(name)}
	if r.zone == nil {
		r.err = fmt.Errorf("unknown time zone %q; %s", name, zoneHint)
	}
	zones.Lock()
	defer zones.Unlock()
	if len(zones.byName) >= maxZones {
		maps.DeleteFunc(zones.byName, func(_ string, r zoneResult) bool { return r.err != nil })
		if len(zones.byName) > maxZones/2 {
			zones.byName = nil
		}
	}
	if zones.byName == nil {
		zones.byName = map[string]zoneResult{}
	}
	zones.byName[name] = r
	return r
}

// loadZone returns nil for an unknown name.
func loadZone(name string) *time.Location {
	c := scanner{s: name}
	switch first := c.peek(); {
	case first == '+' || first == '-':
		if offset := c.offset(); c.done() {
			return time.FixedZone(name, int(offset))
		}
	case first >= 'A' && first <= 'Z' && name != "Local": // Zone folders also hold files such as localtime.
		if zone, err := time.LoadLocation(name); err == nil {
			return zone
		}
	}
	return nil
}

// zoneID reads the longest zone name that comes next.
func (c *scanner) zoneID() *time.Location {
	const joiners = "/_+-"
	rest := c.s[c.i:min(len(c.s), c.i+maxZoneName)]
	end := 0
	for end < len(rest) && (isLetter(rest[end]) || isDigit(rest[end]) || strings.IndexByte(joiners, rest[end]) >= 0) {
		end++
	}
	for ; end > 0 && isLetter(rest[0]); end = strings.LastIndexAny(rest[:end], joiners) {
		if zone, err := Zone(rest[:end]); err == nil {
			c.i += end
			return zone
		}
	}
	c.bad = true
	return nil
}

// zoneAbbreviation reads one of the few abbreviations that Joda knows. The
// American ones stand for their region, whatever the season.
func (c *scanner) zoneAbbreviation() *time.Location {
	abbreviation := c.s[c.i:min(len(c.s), c.i+3)]
	name := "UTC"
	switch abbreviation {
	case "UTC", "GMT":
	case "EST", "EDT":
		name = "America/New_York"
	case "CST", "CDT":
		name = "America/Chicago"
	case "MST", "MDT":
		name = "America/Denver"
	case "PST", "PDT":
		name = "America/Los_Angeles"
	default:
		c.require(c.skip('U') && c.skip('T'))
		return time.UTC
	}
	c.i += len(abbreviation)
	zone, err := Zone(name)
	c.require(err == nil)
	return zone
}
