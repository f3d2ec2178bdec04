package datetime

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []string{
		"yyyyMMddHHmmssSSS", "EEEE, d MMMM y h:m:s.SSS a Z", "xxxx-'W'ww-e kk:mm:ss,SSSSSS ZZZ",
		"G YYYY DDD KK a mm ss SSS z", "x w EEE H m s SSS ZZ",
	} {
		writer, _ := Joda(pattern)
		reader := parserAt(t, pattern, "en", june2020)
		for range 2000 {
			want := time.UnixMilli(r.Int64N(3e14) - 6e13)
			text := string(writer.Append(nil, want))
			if got, ok := reader.Parse(text, nil); !ok || !got.Equal(want) {
				t.Fatalf("%s: %q reads as %v, want %v", pattern, text, got, want.UTC())
			}
		}
	}
}

// Whatever a zone's clocks showed reads back as that instant or, in a repeated
// hour, as an earlier one that looks the same.
func TestWallTimeRoundTrip(t *testing.T) {
	const layout = "2006-01-02T15:04:05"
	r := rand.New(rand.NewPCG(3, 4))
	for _, name := range []string{"America/New_York", "Europe/Dublin", "Africa/Casablanca", "Australia/Lord_Howe", "Pacific/Apia"} {
		zone := zoneNamed(t, name)
		for range 4000 {
			want := time.Unix(r.Int64N(8e9)-3e9, 0).In(zone)
			if _, change := want.ZoneBounds(); !change.IsZero() && r.IntN(2) == 0 {
				want = change.Add(time.Duration(r.IntN(4*3600)-2*3600) * time.Second)
			}
			text := want.Format(layout)
			if got, ok := ParseISO(text, zone); !ok || got.After(want) || got.In(zone).Format(layout) != text {
				t.Fatalf("%s in %s reads as %v, want %v", text, name, got, want.UTC())
			}
		}
	}
}

func FuzzISO(f *testing.F) {
	for _, s := range []string{"2017-02-23T10:00:00.5+02:00", "2017-W08-4", "20170223T1000Z", "Thu Feb 23 10:11:12 2017"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		ParseDate(s)
		ParseDateTime(s)
		got, ok := ParseISO(s, time.UTC)
		if !ok {
			return
		}
		if std, err := time.Parse(time.RFC3339Nano, s); err == nil && !std.Equal(got) {
			t.Fatalf("%q reads as %v; package time says %v", s, got, std)
		}
		if back, ok := ParseISO(string(AppendISO(nil, got)), time.UTC); max(got.Year(), -got.Year()) <= maxYear && (!ok || !back.Equal(got)) {
			t.Fatalf("%v reads back as %v", got, back)
		}
	})
}

func FuzzParser(f *testing.F) {
	for _, c := range samples {
		f.Add(c.format, c.text)
	}
	f.Add("G CCyy-DDD xx ww e k K h a 'x''' z", "AD 2017-054 17 08 4 1 1 1 AM x' PST")
	zone := zoneNamed(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, format, s string) {
		if pattern, err := JavaTime(format); err == nil {
			pattern.Append(nil, time.Unix(int64(len(s))*1e9, 1))
		}
		p, err := NewParser(format, Options{Locale: "en"})
		if err != nil {
			return
		}
		got, ok := p.Parse(s, zone)
		if got.Nanosecond()%1e6 != 0 || !ok && !got.IsZero() {
			t.Fatalf("%q on %q gives %v, %v", format, s, got, ok)
		}
		if pattern, err := Joda(format); err == nil {
			pattern.Append(nil, got)
		}
	})
}
