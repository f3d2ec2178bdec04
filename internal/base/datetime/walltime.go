package datetime

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// instant finds when the clocks of zone showed wall, given in seconds as if it
// were UTC. It fails if they skipped it, and takes the first of two showings.
func instant(wall, ns int64, zone *time.Location) (time.Time, bool) {
	if zone == nil || zone == time.UTC {
		return time.Unix(wall, ns).UTC(), true
	}
	if offset, ok := historyOf(zone).steadyOffset(wall); ok {
		return time.Unix(wall-offset, ns).UTC(), true
	}
	before, after := offsetAt(wall-secondsPerDay, zone), offsetAt(wall+secondsPerDay, zone)
	for _, offset := range [...]int64{before, after} {
		if offsetAt(wall-offset, zone) == offset {
			return time.Unix(wall-offset, ns).UTC(), true
		}
	}
	return time.Time{}, false
}

func offsetAt(unix int64, zone *time.Location) int64 {
	_, offset := time.Unix(unix, 0).In(zone).Zone()
	return int64(offset)
}

// history lists a zone's offsets from 1900 to 2100. Package time works most
// recent years out from the text of a rule on every call, which is slow.
type history struct {
	starts  []int64 // when each offset took effect, then the end of the list
	offsets []int64
}

// maxZones bounds each cache of zones. The IANA database has about 600.
const maxZones = 2048

var (
	histories    sync.Map // *time.Location to *history
	historyCount atomic.Int32
	noHistory    history
)

func historyOf(zone *time.Location) *history {
	if h, ok := histories.Load(zone); ok {
		return h.(*history)
	}
	if historyCount.Load() >= maxZones {
		return &noHistory
	}
	h := newHistory(zone)
	if _, known := histories.LoadOrStore(zone, h); !known {
		historyCount.Add(1)
	}
	return h
}

func newHistory(zone *time.Location) *history {
	h := &history{}
	at, last := epochDay(1900, 1, 1)*secondsPerDay, epochDay(2100, 1, 1)*secondsPerDay
	for at < last {
		if offset := offsetAt(at, zone); len(h.offsets) == 0 || offset != h.offsets[len(h.offsets)-1] {
			h.starts, h.offsets = append(h.starts, at), append(h.offsets, offset)
		}
		_, end := time.Unix(at, 0).In(zone).ZoneBounds()
		if end.IsZero() {
			break
		}
		if end.Unix() > at {
			at = end.Unix()
		} else { // ZoneBounds ends a leap year one day early.
			at += secondsPerDay
		}
	}
	h.starts = append(h.starts, last)
	return h
}

// steadyOffset returns the offset at wall, unless it changes within a day.
func (h *history) steadyOffset(wall int64) (int64, bool) {
	next, _ := slices.BinarySearch(h.starts, wall-secondsPerDay)
	if next == 0 || next == len(h.starts) || h.starts[next] <= wall+secondsPerDay {
		return 0, false
	}
	return h.offsets[next-1], true
}
