package app

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"datastash/internal/base/logging"
	"datastash/internal/engine/pipeline"
)

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The
// second ends the process, which loses nothing: positions follow delivery.
func untilSignal(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		slog.Info("stopping once what was read is delivered; a second signal stops at once")
		cancel()
		<-signals
		slog.Warn("stopped at once; what was not delivered is read again by the next run")
		os.Exit(int(failed))
	}()
	return ctx
}

// planFlags adds the flags of every command that runs a plan.
func planFlags(cmd *cobra.Command, s *pipeline.Settings) {
	flags := cmd.Flags()
	flags.StringVar(&s.Rejects, "rejects", "", "write the rows that are set aside to `FILE` (default: in the state folder)")
	flags.Var((*onError)(&s.OnError), "on-error", "a bad row is set aside (reject), passed on with a tag (keep) or stops the run (fail)")
	flags.StringVar(&s.DataDir, "path.data", "", "keep positions and rejects in `FOLDER` (default: $XDG_STATE_HOME/datastash)")
	flags.IntVarP(&s.Workers, "pipeline.workers", "w", 0, "use `N` workers (default: one for each core)")
}

type onError pipeline.OnError

func (o *onError) String() string { return string(*o) }
func (o *onError) Type() string   { return "reject|keep|fail" }

func (o *onError) Set(text string) error {
	if !slices.Contains([]pipeline.OnError{pipeline.Reject, pipeline.Keep, pipeline.Fail}, pipeline.OnError(text)) {
		return fmt.Errorf("it must be reject, keep or fail")
	}
	*o = onError(text)
	return nil
}

func withProgress(progress func() pipeline.Progress, work func() error) error {
	defer logging.ShowProgress(slog.Default(), func() logging.Status {
		now := progress()
		return logging.Status{Rows: now.Read, Done: now.Bytes, Total: now.Expected}
	})()
	return work()
}

// withSummary shows the progress of work, ends with the line whose counts add
// up, and returns the exit status.
func withSummary(progress func() pipeline.Progress, work func() error) error {
	err := withProgress(progress, work)
	now := progress()
	if err != nil && now.Read == 0 {
		return err
	} else if err != nil && err != failed {
		printError(err)
	}
	logEscapedFormulas(now.EscapedFormulas)
	if now.SetAside > 0 && !slog.Default().Enabled(context.Background(), slog.LevelInfo) {
		slog.Error(summary(now))
	} else {
		slog.Info(summary(now))
	}
	switch {
	case err != nil:
		return failed
	case now.SetAside > 0:
		return setAside
	}
	return nil
}

// logEscapedFormulas logs the line that precedes the summary if cellCount is not 0.
func logEscapedFormulas(cellCount int64) {
	switch {
	case cellCount == 1:
		slog.Info("1 CSV cell escaped as a formula, with a leading '")
	case cellCount > 1:
		slog.Info(fmt.Sprintf("%d CSV cells escaped as formulas, with a leading '", cellCount))
	}
}

func summary(p pipeline.Progress) string {
	line := fmt.Sprintf("%d read, ", p.Read)
	if p.Added > 0 {
		line += fmt.Sprintf("%d added, ", p.Added)
	}
	line += fmt.Sprintf("%d written, %d dropped, %d set aside", p.Written, p.Dropped, p.SetAside)
	if p.SetAside > 0 && p.Rejects != "" {
		line += " in " + p.Rejects
	}
	for _, tag := range slices.Sorted(maps.Keys(p.Tags)) {
		line += fmt.Sprintf("; %d tagged %s", p.Tags[tag], tag)
	}
	return line
}
