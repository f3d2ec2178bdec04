package logging

import (
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// Status is how far some work has come.
type Status struct {
	Rows int64
	// Done is of Total, in any unit. Total is 0 if it is not known.
	Done, Total int64
}

// ShowProgress draws a bar on a terminal, and elsewhere logs a line every ten
// seconds, until stop is called. Short or idle work shows nothing.
func ShowProgress(log *slog.Logger, status func() Status) (stop func()) {
	period := 10 * time.Second
	if stderr.terminal {
		period = 250 * time.Millisecond
	}
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer stderr.setBar("")
		began, last := time.Now(), Status{}
		for tick := time.NewTicker(period); ; {
			select {
			case <-quit:
				return
			case <-tick.C:
			}
			switch now := status(); {
			case !stderr.terminal && now != last:
				log.Info("progress: " + now.describe(time.Since(began)))
				last = now
			case stderr.terminal && now.Total > 0 && (now != last || now.Done < now.Total):
				filled := int(24 * min(now.Done, now.Total) / now.Total)
				stderr.setBar("[" + strings.Repeat("=", filled) + strings.Repeat(" ", 24-filled) + "] " + now.describe(time.Since(began)))
				last = now
			case stderr.terminal && now.Rows-last.Rows > 100:
				stderr.setBar(now.describe(time.Since(began)))
				last = now
			default:
				stderr.setBar("")
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

func (s Status) describe(took time.Duration) string {
	text := fmt.Sprintf("%d rows, %.0f a second", s.Rows, float64(s.Rows)/took.Seconds())
	if s.Done <= 0 || s.Done >= s.Total {
		return text
	}
	left := time.Duration(float64(took) * float64(s.Total-s.Done) / float64(s.Done))
	return fmt.Sprintf("%d%%, %s, %s left", 100*s.Done/s.Total, text, left.Round(time.Second))
}
