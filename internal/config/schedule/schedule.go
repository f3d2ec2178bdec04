// Package schedule says when an input polls: by cron line, at an interval, at
// a time or after a delay, written as Logstash's configs do.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"datastash/internal/base/retry"

	"github.com/robfig/cron/v3"

	"datastash/internal/base/datetime"
	"datastash/internal/config/options"
)

// Schedule is a series of times. The zero Schedule runs once, at once. As an
// option's type it reads a cron line.
type Schedule struct {
	cron  cron.Schedule
	every time.Duration
	delay time.Duration
	at    time.Time
}

// Parse reads a schedule of the kind cron, every, at or in.
func Parse(kind, text string) (s Schedule, err error) {
	switch text = strings.TrimSpace(text); kind {
	case "cron":
		s.cron, err = parseCron(text)
	case "every":
		if s.every, err = parseDuration(text); err == nil && s.every == 0 {
			err = errors.New("the interval must be more than 0")
		}
	case "in":
		s.delay, err = parseDuration(text)
	case "at":
		s.at, err = parseTime(text)
	default:
		err = fmt.Errorf("%q is not one of cron, every, at and in", kind)
	}
	return s, err
}

// UnmarshalText reads a cron line.
func (s *Schedule) UnmarshalText(text []byte) (err error) {
	*s, err = Parse("cron", string(text))
	return err
}

// Finite reports whether the schedule runs only once.
func (s Schedule) Finite() bool { return s.cron == nil && s.every == 0 }

// First returns the first time for a run that starts now. An interval starts
// at once, and so does a time that has passed.
func (s Schedule) First(now time.Time) time.Time {
	switch {
	case s.cron != nil:
		return s.cron.Next(now)
	case s.at.After(now):
		return s.at
	}
	return now.Add(s.delay)
}

// Run calls job at each time, until job fails, no time is left or ctx ends;
// the last two return nil. Calls never overlap: times that pass during one
// are skipped.
func (s Schedule) Run(ctx context.Context, job func() error) error {
	for next := s.First(time.Now()); ctx.Err() == nil && retry.Sleep(ctx, time.Until(next)) == nil; {
		if err := job(); err != nil || s.Finite() {
			return err
		}
		if s.cron != nil {
			next = s.cron.Next(next.Add(max(0, time.Since(next))))
		} else {
			next = next.Add(time.Since(next).Truncate(s.every) + s.every)
		}
	}
	return nil
}

// parseCron reads five fields, or six with seconds first, and perhaps a zone.
func parseCron(text string) (cron.Schedule, error) {
	fields, zone := cutZone(text)
	if len(fields) >= 5 {
		fields[len(fields)-1] = sundayAsZero(fields[len(fields)-1])
	}
	const layout = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor
	if strings.Contains(text, "TZ=") {
		return nil, errors.New(`write the zone last, as in "0 6 * * * Europe/Paris"`)
	}
	s, err := cron.NewParser(layout).Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf(`%q is not a cron line such as "*/5 * * * *": %v`, text, err)
	}
	if spec, ok := s.(*cron.SpecSchedule); ok {
		spec.Location = zone
	}
	if s.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("the time %q never comes", text)
	}
	return s, nil
}

// sundayAsZero respells day 7, which the parser lacks.
func sundayAsZero(days string) string {
	list := strings.Split(days, ",")
	for i, day := range list {
		if day == "7" {
			list[i] = "0"
		} else if from, ok := strings.CutSuffix(day, "-7"); ok {
			list[i] = from + "-6,0"
		}
	}
	return strings.Join(list, ",")
}

// cutZone splits text into words, and takes off the last if it is a time zone.
func cutZone(text string) ([]string, *time.Location) {
	words := strings.Fields(text)
	if last := len(words) - 1; last > 0 {
		if zone, err := datetime.Zone(words[last]); err == nil {
			return words[:last], zone
		}
	}
	return words, time.Local
}

func parseTime(text string) (time.Time, error) {
	words, zone := cutZone(text)
	t, ok := datetime.ParseISO(strings.ReplaceAll(strings.Join(words, "T"), "/", "-"), zone)
	if !ok {
		return t, fmt.Errorf(`%q is not a time such as "2030-12-31 23:30:00 UTC"`, text)
	}
	return t, nil
}

// parseDuration reads sums such as 1h30m.
func parseDuration(text string) (sum time.Duration, err error) {
	for _, term := range regexp.MustCompile(`[\d.]+[^\d.]*|.*`).FindAllString(text, -1) {
		d, err := options.ParseDuration(term)
		if err != nil {
			return 0, err
		}
		sum += min(d, math.MaxInt64/2-sum)
	}
	return sum, nil
}
