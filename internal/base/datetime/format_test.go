package datetime

import (
	"strings"
	"testing"
	"time"
)

func at(t testing.TB, s string) time.Time {
	t.Helper()
	v, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAppendISO(t *testing.T) {
	for want, v := range map[string]time.Time{
		"2017-02-23T10:00:00.000Z":       at(t, "2017-02-23T12:00:00+02:00"),
		"2017-02-23T10:00:00.120Z":       at(t, "2017-02-23T10:00:00.12Z"),
		"2017-02-23T10:00:00.000010Z":    at(t, "2017-02-23T10:00:00.00001Z"),
		"1969-12-31T23:59:59.999000001Z": time.Unix(-1, 999000001),
		"0001-01-01T00:00:00.000Z":       {},
		"+12017-01-01T00:00:00.000Z":     time.Date(12017, 1, 1, 0, 0, 0, 0, time.UTC),
		"-0044-03-15T00:00:00.000Z":      time.Date(-44, 3, 15, 0, 0, 0, 0, time.UTC),
	} {
		if got := string(AppendISO([]byte(">"), v)); got != ">"+want {
			t.Errorf("got %s, want %s", got, want)
		}
		if back, ok := ParseISO(want, nil); !ok || !back.Equal(v) {
			t.Errorf("%s reads back as %v", want, back)
		}
	}
}

func TestAppend(t *testing.T) {
	const may = "2016-05-04T15:02:01.045678Z"
	for _, c := range []struct {
		compile             func(string) (*Pattern, error)
		pattern, time, want string
	}{
		{Joda, "YYYY.MM.dd", "2016-01-01T01:00:00+03:00", "2015.12.31"},
		{Joda, "HH:mm:ss.SSS h a yy-M-d D", may, "15:02:01.045 3 PM 16-5-4 125"},
		{Joda, "S SS SSSSSS ddd yyyyy G C", may, "0 04 045000 004 02016 AD 20"},
		{Joda, "k K h H", "2016-05-04T00:00:00Z", "24 0 12 0"},
		{Joda, "E EEEE EEEEE MMM MMMM", "2016-09-07T00:00:00Z", "Wed Wednesday Wednesday Sep September"},
		{Joda, "xxxx.ww e YYYY", "2016-01-02T00:00:00Z", "2015.53 6 2016"},
		{Joda, "Z ZZ ZZZ z", may, "+0000 +00:00 UTC UTC"},
		{Joda, "h 'o''clock' '' [yyyy年]", may, "3 o'clock ' [2016年]"},
		{JavaTime, "EEE d MMM uuuu X xxx Z x VV O", may, "Wed 4 May 2016 Z +00:00 +0000 +00 UTC GMT"},
		{JavaTime, "YYYY-ww yyyy e W", "2018-12-31T12:00:00Z", "2019-01 2018 2 6"},
		{JavaTime, "YYYY-w", "2016-01-02T12:00:00Z", "2016-1"},
		{JavaTime, "YYYY-w", "2016-01-03T12:00:00Z", "2016-2"},
		{JavaTime, "SSSSSS n A", may, "045678 45678000 54121045"},
		{JavaTime, "Q QQQ QQQQ MMMMM B", may, "2 Q2 2nd quarter M in the afternoon"},
		{JavaTime, "MMM ppd[ HH]", may, "May  4 15"},
	} {
		p, err := c.compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(p.Append(nil, at(t, c.time))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.pattern, got, c.want)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, c := range []struct {
		compile       func(string) (*Pattern, error)
		pattern, want string
	}{
		{Joda, "yyyy-MM-ddTHH", "write 'T' in single quotes"},
		{Joda, "uuuu", "u is not a pattern letter"},
		{Joda, "", "empty"},
		{JavaTime, "HHH", "no field HHH"},
		{JavaTime, "C", "C is not a pattern letter"},
		{JavaTime, "yyyy 'at", "not closed"},
		{JavaTime, "yyyy]", "reserved"},
		{JavaTime, "pp", "pads"},
	} {
		if _, err := c.compile(c.pattern); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.pattern, err, c.want)
		}
	}
}
