package schedule

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFirst(t *testing.T) {
	monday := time.Date(2030, 1, 7, 10, 0, 30, 0, time.UTC)
	for _, c := range []struct{ kind, text, want string }{
		{"cron", "* * * * * UTC", "01-07 10:01:00"},
		{"cron", "*/20 * * * * * UTC", "01-07 10:00:40"},
		{"cron", "0 6 * * * America/Chicago", "01-07 12:00:00"},
		{"cron", "0 0 * * 7 UTC", "01-13 00:00:00"},
		{"cron", "0 0 * * 5-7 UTC", "01-11 00:00:00"},
		{"cron", "0 0 * * wed UTC", "01-09 00:00:00"},
		{"cron", "@daily UTC", "01-08 00:00:00"},
		{"every", "1h", "01-07 10:00:30"},
		{"in", "1h30m", "01-07 11:30:30"},
		{"in", "90", "01-07 10:02:00"},
		{"at", "2030/01/08 12:00:00 +0100", "01-08 11:00:00"},
		{"at", "2030-01-08T12:00:00Z", "01-08 12:00:00"},
		{"at", "2001-01-01 00:00:00", "01-07 10:00:30"},
	} {
		s, err := Parse(c.kind, c.text)
		if got := s.First(monday).UTC().Format("01-02 15:04:05"); err != nil || got != c.want {
			t.Errorf("%s %q: got %s, %v; want %s", c.kind, c.text, got, err, c.want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, c := range [][2]string{
		{"cron", ""}, {"cron", "* * *"}, {"cron", "0 0 30 2 *"}, {"cron", "* * * * * Mars/Base"}, {"cron", "TZ=UTC"},
		{"every", "0s"}, {"every", "often"}, {"in", ""}, {"in", "-5s"}, {"at", "noon"}, {"when", "1h"},
	} {
		if _, err := Parse(c[0], c[1]); err == nil {
			t.Errorf("%q was accepted", c)
		}
	}
}

func TestSlowJobSkipsTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 55*time.Second)
		defer cancel()
		s, _ := Parse("every", "10s")
		start := time.Now()
		var seconds []float64
		s.Run(ctx, func() error {
			if seconds = append(seconds, time.Since(start).Seconds()); len(seconds) == 2 {
				time.Sleep(25 * time.Second)
			}
			return nil
		})
		if want := []float64{0, 10, 40, 50}; !slices.Equal(seconds, want) {
			t.Errorf("ran at %v, want %v", seconds, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("*/5 1-3 * * 5-7 UTC")
	f.Add("1h30m")
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []string{"cron", "every", "at", "in"} {
			now := time.Now()
			if s, err := Parse(kind, text); err == nil && s.First(now).Before(now) {
				t.Errorf("%s %q starts in the past", kind, text)
			}
		}
	})
}
