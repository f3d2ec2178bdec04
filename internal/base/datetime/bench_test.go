package datetime

import (
	"testing"
	"time"
)

var samples = []struct{ name, format, zone, text string }{
	{"iso", "ISO8601", "UTC", "2017-02-23T10:00:00.123Z"},
	{"iso_zone", "ISO8601", "Europe/Berlin", "2017-02-23T10:00:00"},
	{"date", "dd/MM/yyyy", "UTC", "23/02/2017"},
	{"zone", "yyyy-MM-dd HH:mm:ss", "America/New_York", "2017-02-23 10:00:00"},
	{"apache", "dd/MMM/yyyy:HH:mm:ss Z", "UTC", "23/Feb/2017:10:00:00 -0800"},
	{"syslog", "MMM dd HH:mm:ss", "UTC", "Jun 05 07:08:09"},
	{"zone_name", "yyyy-MM-dd HH:mm ZZZ", "UTC", "2017-02-23 10:00 Europe/Madrid"},
	{"unix", "UNIX", "UTC", "1487844000.25"},
	{"unix_ms", "UNIX_MS", "UTC", "1487844000123"},
	{"tai64n", "TAI64N", "UTC", "@4000000058aeb2aa0ee6b280"},
}

func TestNoAllocations(t *testing.T) {
	pattern, _ := Joda("EEE xxxx.ww MMM dd HH:mm:ss.SSS Z")
	buf := make([]byte, 0, 64)
	for _, c := range samples {
		p := parserAt(t, c.format, "en", june2020)
		allocations := testing.AllocsPerRun(10, func() {
			zone, _ := Zone(c.zone)
			v, ok := p.Parse(c.text, zone)
			if !ok {
				t.Fatalf("%s does not parse", c.text)
			}
			p.Parse("never", zone)
			p.ParseFloat(1487844000.25)
			ParseDate("Feb 23 2017")
			ParseDateTime(c.text)
			AppendISO(buf, v)
			pattern.Append(buf, v)
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", c.name, allocations)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range samples {
		b.Run(c.name, func(b *testing.B) {
			p, _ := NewParser(c.format, Options{Locale: "en"})
			zone := zoneNamed(b, c.zone)
			for b.Loop() {
				p.Parse(c.text, zone)
			}
		})
	}
}

func BenchmarkAppendISO(b *testing.B) {
	buf, t := make([]byte, 0, 64), time.UnixMilli(1487844000123)
	for b.Loop() {
		AppendISO(buf, t)
	}
}

func BenchmarkAppend(b *testing.B) {
	buf, t := make([]byte, 0, 64), time.UnixMilli(1487844000123)
	p, _ := Joda("YYYY.MM.dd")
	for b.Loop() {
		p.Append(buf, t)
	}
}
