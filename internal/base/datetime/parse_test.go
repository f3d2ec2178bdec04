package datetime

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"
)

// check compares a result with want: a UTC time that may leave out trailing
// zero parts, or "" for a failure.
func check(t *testing.T, label string, got time.Time, ok bool, want string) {
	t.Helper()
	const zero = "0000-01-01T00:00:00.000"
	if want != "" {
		want += zero[min(len(want), len(zero)):] + "Z"
	}
	text := ""
	if ok {
		text = string(AppendISO(nil, got))
	}
	if text != want || got.Location() != time.UTC {
		t.Errorf("%s: got %q in %v, want %q", label, text, got.Location(), want)
	}
}

func zoneNamed(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// parserAt makes a parser whose clock stands at now.
func parserAt(t testing.TB, format, locale, now string) *Parser {
	t.Helper()
	fixed := at(t, now)
	p, err := NewParser(format, Options{Locale: locale, Now: func() time.Time { return fixed }})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const june2020 = "2020-06-15T12:00:00Z"

func TestParseISO(t *testing.T) {
	for in, want := range map[string]string{
		"2017": "2017", "2017-02": "2017-02", "2017-02-23": "2017-02-23", "20170223": "2017-02-23",
		"2017-054": "2017-02-23", "2016-366": "2016-12-31", "2017054T10": "2017-02-23T10",
		"2017-W08": "2017-02-20", "2017-W08-4": "2017-02-23", "2017W084": "2017-02-23", "2015-W53-6": "2016-01-02",
		"2017-02-23T10":                   "2017-02-23T10",
		"2017-02-23T10.5":                 "2017-02-23T10:30",
		"2017-02-23T10:30,5":              "2017-02-23T10:30:30",
		"2017-02-23T10:00:00,25Z":         "2017-02-23T10:00:00.25",
		"2017-02-23t10:00:00.1234567891z": "2017-02-23T10:00:00.123456789",
		"2017-02-23T10:00:00+01":          "2017-02-23T09",
		"2017-02-23T10:00:00-0330":        "2017-02-23T13:30",
		"2017-02-23 10:00:00":             "2017-02-23T10",
		"2017-02-23 10:00:00.120+01:00":   "2017-02-23T09:00:00.12",
		"20170223T100000Z":                "2017-02-23T10",
	} {
		got, ok := ParseISO(in, time.UTC)
		check(t, in, got, ok, want)
	}
	for _, in := range []string{
		"", " 2017-02-23", "2017-02-23 ", "23/02/2017", "17-02-23", "2017-", "2017-02-30", "1900-02-29", "2017-13", "2017-366",
		"2017-000", "2017-W53", "2017-W08-8", "201702", "2017054", "1487844000", "2017 10:00", "2017-02-23 10", "2017-02-23Z",
		"2017-02-23T", "2017-02-23T24:00", "2017-02-23T10:60", "2017-02-23T10:00:60", "2017-02-23T10:00:00.",
		"2017-02-23T10:00+1", "2017-02-23T10:00+01:", "2017-02-23T10:00+24", "2017-02-23T10:00Zx",
	} {
		got, ok := ParseISO(in, time.UTC)
		check(t, in, got, ok, "")
	}
}

func TestWallTimes(t *testing.T) {
	for _, c := range [][3]string{
		{"America/New_York", "2017-01-15T12:00", "2017-01-15T17"},
		{"America/New_York", "2017-07-15T12:00", "2017-07-15T16"},
		{"America/New_York", "2017-07-15T12:00Z", "2017-07-15T12"},
		{"America/New_York", "2017-11-05T01:30", "2017-11-05T05:30"},
		{"America/New_York", "2150-07-15T12:00", "2150-07-15T16"},
		{"Europe/Berlin", "2017-03-26T02:00", ""},
		{"Europe/Berlin", "2017-03-26T03:00", "2017-03-26T01"},
		{"Europe/Berlin", "2017-10-29T02:30", "2017-10-29T00:30"},
		{"Europe/Berlin", "2017-10-29T03:00", "2017-10-29T02"},
		{"Australia/Lord_Howe", "2017-10-01T02:15", ""},
		{"Pacific/Apia", "2011-12-30T12:00", ""},
		{"Etc/GMT+5", "2017-02-23T10:00", "2017-02-23T15"},
		{"+05:30", "2017-02-23T10:00", "2017-02-23T04:30"},
	} {
		got, ok := ParseISO(c[1], zoneNamed(t, c[0]))
		check(t, c[0]+" "+c[1], got, ok, c[2])
	}
}

func TestCSVConversions(t *testing.T) {
	for in, want := range map[string]string{
		"2017-02-23": "2017-02-23T03", "Feb 23 2017": "2017-02-23T03", "Thursday, february 23, 2017": "2017-02-23T03",
		"2017-10-15": "2017-10-15T03", // Midnight was skipped.
		"2017-02-30": "", "Foo 23 2017": "", "Feb 23 17": "", "2017-02": "", "2017-02-23T10:00:00": "", "": "",
	} {
		got, ok := parseDate(in, zoneNamed(t, "America/Sao_Paulo"))
		check(t, in, got, ok, want)
	}
	if got, ok := ParseDate("2017-02-23"); !ok || !got.Equal(time.Date(2017, 2, 23, 0, 0, 0, 0, time.Local)) {
		t.Errorf("local midnight is %v", got)
	}
	for in, want := range map[string]string{
		"2017-02-23T10:00:00+02:00": "2017-02-23T08", "2017-02-23 10:00:00": "2017-02-23T10", "2017-02-23": "2017-02-23",
		"Thu Feb 23 10:11:12 2017": "2017-02-23T10:11:12", "Feb  3 10:11:12 2017": "2017-02-03T10:11:12",
		"2017": "", "Feb 23 2017 2017": "", "Feb 30 10:11:12 2017": "", "Feb 23 25:11:12 2017": "", "": "",
	} {
		got, ok := ParseDateTime(in)
		check(t, in, got, ok, want)
	}
}

func TestParse(t *testing.T) {
	for _, c := range [][3]string{
		{"ISO8601", "1969-02-23T10:00:00.123999Z", "1969-02-23T10:00:00.123"},
		{"UNIX", "1487844000.2509", "2017-02-23T10:00:00.25"},
		{"UNIX", "-1.5", "1969-12-31T23:59:58.5"},
		{"UNIX", "+2147483647", "2038-01-19T03:14:07"},
		{"UNIX", "2147483648", ""},
		{"UNIX", "-99999999999999999", ""},
		{"UNIX", "1.4e9", ""},
		{"UNIX", "", ""},
		{"UNIX_MS", "1487844000123", "2017-02-23T10:00:00.123"},
		{"UNIX_MS", "1487844000123.9", ""},
		{"UNIX_MS", "18446744073709551617", ""},
		{"TAI64N", "@4000000058aeb2aa0ee6b280", "2017-02-23T10:00:00.25"},
		{"TAI64N", "4000000058AEB2AA00000000", "2017-02-23T10"},
		{"TAI64N", "4000000058aeb2aaffffffff", ""},
		{"TAI64N", "4000000058aeb2aa0000000g", ""},
		{"TAI64N", "f000000058aeb2aa00000000", ""},
		{"dd/MM/yyyy", "3/2/2017", "2017-02-03"},
		{"dd/MM/yyyy", "29/02/2017", ""},
		{"dd/MM/yyyy", "003/02/2017", ""},
		{"dd/MM/yyyy", "23/02/17", ""},
		{"dd/MM/yyyy", "23/02/0017", "0017-02-23"},
		{"dd/MM/yyyy", "23/02/2017 ", ""},
		{"YYYY-MM", "2016-05", "2016-05"},
		{"yyyyMMddHHmmssSSS", "20170223101112013", "2017-02-23T10:11:12.013"},
		{"yyMMdd", "170223", "2017-02-23"},
		{"yy", "39", "2039"},
		{"yy", "40", "1940"},
		{"yy", "7", "0007"},
		{"yy", "1850", "1850"},
		{"CCyy", "1817", "1817"},
		{"YYYY G", "1 BC", "0000"},
		{"yyyy D", "2016 366", "2016-12-31"},
		{"yyyy D", "2017 366", ""},
		{"xxxx-'W'ww-e", "2015-W53-6", "2016-01-02"},
		{"xxxx ww", "2019 01", "2018-12-31"},
		{"xxxx ww EEE", "2017 08 Thu", "2017-02-23"},
		{"xxxx ww", "2017 53", ""},
		{"xxxx ww e", "2017 08 8", ""},
		{"EEE yyyy-MM-dd", "Monday 2017-02-23", "2017-02-23"},
		{"MMMM d yyyy", "SEP 7 2015", "2015-09-07"},
		{"MMM d yyyy", "september 7 2015", "2015-09-07"},
		{"MMM d yyyy", "Sept 7 2015", ""},
		{"MMM d yyyy", "sEp 7 2015", ""},
		{"MMM d yyyy", "Sep  7 2015", ""},
		{"HH:mm", "24:00", ""},
		{"mm:ss", "00:60", ""},
		{"hh", "12", "2020"},
		{"hh", "13", ""},
		{"hh", "00", ""},
		{"h a", "12 pm", "2020-01-01T12"},
		{"K a", "11 PM", "2020-01-01T23"},
		{"K", "12", ""},
		{"kk:mm", "24:10", "2020-01-01T00:10"},
		{"kk", "00", ""},
		{"s.SSS", "0.7", "2020-01-01T00:00:00.7"},
		{"s.SSS", "0.1234", ""},
		{"s.SSSSSS", "0.123999", "2020-01-01T00:00:00.123"},
		{"H Z", "10 +05:30", "2020-01-01T04:30"},
		{"HZZ", "10-02", "2020-01-01T12"},
		{"H Z", "10 UTC", ""},
		{"H ZZZ", "10 Europe/Madrid", "2020-01-01T09"},
		{"ZZZ-H", "America/Port-au-Prince-10", "2020-01-01T15"},
		{"H ZZZ", "10 Nowhere", ""},
		{"M H z", "7 10 PST", "2020-07-01T17"},
		{"z H", "UT 10", "2020-01-01T10"},
		{"H z", "10 CET", ""},
		{"h 'o''clock'", "3 O'Clock", "2020-01-01T03"},
	} {
		got, ok := parserAt(t, c[0], "en", june2020).Parse(c[1], nil)
		check(t, c[0]+" on "+c[1], got, ok, c[2])
	}
}

func TestZoneAppliesOnlyWithoutOne(t *testing.T) {
	for _, c := range [][3]string{{"H'Z'", "10Z", "2020-01-01T01"}, {"HZ", "10Z", "2020-01-01T10"}, {"H z", "10 GMT", "2020-01-01T10"}} {
		got, ok := parserAt(t, c[0], "en", june2020).Parse(c[1], zoneNamed(t, "Asia/Tokyo"))
		check(t, c[0], got, ok, c[2])
	}
}

func TestMissingYear(t *testing.T) {
	for _, c := range [][3]string{
		{june2020, "Dec 31", "2020-12-31"},
		{june2020, "Feb 29", "2020-02-29"},
		{"2021-06-01T00:00:00Z", "Feb 29", ""},
		{"2021-01-20T00:00:00Z", "Dec 31", "2020-12-31"},
		{"2021-01-20T00:00:00Z", "Nov 30", "2021-11-30"},
		{"2020-12-20T00:00:00Z", "Jan 1", "2021-01-01"},
	} {
		got, ok := parserAt(t, "MMM d", "en", c[0]).Parse(c[1], time.UTC)
		check(t, c[1]+" seen on "+c[0], got, ok, c[2])
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		format string
		n      float64
		want   string
	}{
		{"UNIX", 1487844000, "2017-02-23T10"},
		{"UNIX", 1.001, "1970-01-01T00:00:01.001"},
		{"UNIX", -1.5, "1969-12-31T23:59:58.5"},
		{"UNIX", 1e-300, "1970"},
		{"UNIX", 2147483648, ""},
		{"UNIX", -1e17, ""},
		{"UNIX", math.NaN(), ""},
		{"UNIX_MS", 1487844000123.9, "2017-02-23T10:00:00.123"},
		{"UNIX_MS", 1487844000123, "2017-02-23T10:00:00.123"},
		{"UNIX_MS", 1.5e300, ""},
		{"yyyyMMdd", 20170223, ""},
		{"ISO8601", 2017, ""},
	} {
		p, label := parserAt(t, c.format, "en", june2020), fmt.Sprint(c.format, " ", c.n)
		got, ok := p.ParseFloat(c.n)
		check(t, label, got, ok, c.want)
		if c.n == math.Trunc(c.n) && c.n < 1e18 {
			got, ok = p.ParseInt(int64(c.n))
			check(t, label, got, ok, c.want)
		}
	}
}

func TestLocales(t *testing.T) {
	for _, c := range [][4]string{
		{"fr-FR", "d MMMM yyyy", "14 février 2016", "2016-02-14"},
		{"fr-FR", "d MMMM yyyy", "14 February 2016", ""},
		{"fr", "d MMM yyyy", "14 FÉVR 2016", "2016-02-14"},
		{"fr", "EEE. d MMM. yyyy", "dim. 14 févr. 2016", "2016-02-14"},
		{"de_DE", "d. MMMM yyyy", "3. März 2016", "2016-03-03"},
		{"pt-BR", "EEEE, d 'de' MMMM 'de' yyyy", "terça-feira, 1 de Março de 2016", "2016-03-01"},
		{"nb_NO", "d. MMM yyyy", "1. des. 2016", "2016-12-01"},
		{"cs", "MMMM yyyy", "červenec 2016", "2016-07"},
		{"ru", "d MMMM yyyy", "9 мая 2016", "2016-05-09"},
		{"tr", "MMMM yyyy", "NİSAN 2016", "2016-04"},
		{"ja", "yyyy年MMMd日 ah時", "2016年11月3日 午後3時", "2016-11-03T15"},
	} {
		got, ok := parserAt(t, c[1], c[0], june2020).Parse(c[2], nil)
		check(t, c[2], got, ok, c[3])
	}
	if _, err := NewParser("ISO8601", Options{Locale: "xx"}); err == nil || !strings.Contains(err.Error(), `unknown locale "xx"`) {
		t.Errorf("unknown locale: %v", err)
	}
}

func TestSystemLocaleThenEnglish(t *testing.T) {
	t.Setenv("LC_ALL", "de_DE.UTF-8")
	for _, in := range []string{"Dez 2016", "Dec 2016"} {
		got, ok := parserAt(t, "MMM yyyy", "", june2020).Parse(in, nil)
		check(t, in, got, ok, "2016-12")
	}
}

func TestEveryNameHasOneMeaning(t *testing.T) {
	for _, s := range spellings {
		lang := findLanguage(s.code)
		for count, list := range map[int]*names{12: &lang.months, 7: &lang.weekdays, 2: &lang.halfDays} {
			seen := map[int]bool{}
			for _, bucket := range list {
				for _, n := range bucket {
					c := scanner{s: n.text}
					if got := c.name(list, false); got != n.number || !c.done() {
						t.Errorf("%s: %q reads as %d, want %d", s.code, n.text, got, n.number)
					}
					seen[n.number] = true
				}
			}
			if len(seen) != count {
				t.Errorf("%s has %d names, want %d", s.code, len(seen), count)
			}
		}
	}
}

func TestUnknownZones(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "Nowhere", "Europe", "%{tz}", "+5", "+24:00", "+05:30x", strings.Repeat("A", 99)} {
		if _, err := Zone(name); err == nil || !strings.Contains(err.Error(), "Europe/Paris") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestZoneCacheIsBounded(t *testing.T) {
	paris := zoneNamed(t, "Europe/Paris")
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			for i := range maxZones {
				if _, err := Zone(fmt.Sprint("bad", worker, i)); err == nil {
					t.Error("a bad name was found")
				}
			}
		})
	}
	wg.Wait()
	if n := len(zones.byName); n > maxZones {
		t.Errorf("%d names are cached", n)
	}
	if zoneNamed(t, "Europe/Paris") != paris {
		t.Error("bad names pushed out a good one")
	}
}
