package schema

import (
	"testing"
	"time"
)

// FuzzSpelled checks that a date is read as the day that was written, or not at all.
func FuzzSpelled(f *testing.F) {
	f.Add(uint32(1735657445), "1/2/2024 0:00 PM")
	f.Add(uint32(1706745600), "30 Feb 2024")
	f.Fuzz(func(t *testing.T, second uint32, other string) {
		var c Cell
		new(Stats).Add(other, &Format{})
		new(Format).ReadAs(&c, other, Timestamp)
		for _, layout := range []string{"2/1/2006 15:04:05", "01-02-2006 3:04:05 PM", "2 Jan 2006, 15:04:05", "January 2, 2006 15:04:05", "2006/1/2 15:04:05"} {
			var s Stats
			text := time.Unix(int64(second), 0).UTC().Format(layout)
			s.Add(text, &Format{})
			order, _ := s.Settle()
			settled := s.Type().Kind == Timestamp
			if read := new(Format).In(order).ReadAs(&c, text, Timestamp); read != settled || read && c.N != int64(second) {
				t.Errorf("%q: settled %v, read %v as %v", text, settled, read, c.Time())
			}
		}
	})
}
