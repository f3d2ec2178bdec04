// Package app is datastash's command line. A custom build is a main that
// imports its own plugins and calls Main.
package app

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"

	"datastash/internal/base/diag"
	"datastash/internal/base/logging"
	_ "datastash/internal/plugins/codec"
	_ "datastash/internal/plugins/filter"
	_ "datastash/internal/plugins/input"
	_ "datastash/internal/plugins/output"
)

// status is an error that only sets the exit status: the command has already
// said why.
type status int

const (
	failed   status = 1
	misused  status = 2
	setAside status = 3
)

func (s status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// commands holds the subcommands. Each adds itself from its own file, and does
// its work in RunE.
var commands []func() *cobra.Command

// Main runs the command line and exits.
func Main() {
	// A closed pipe is then an error from Write, which can be explained.
	signal.Ignore(syscall.SIGPIPE)
	slog.SetDefault(logging.Logger(slog.LevelInfo, false))
	root := rootCommand()
	root.SilenceErrors, root.SilenceUsage = true, true
	for _, command := range commands {
		root.AddCommand(command())
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(datastash completion bash)"
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // without it, cobra accepts any shell
	}
	// Whatever fails before a command begins is a matter of usage.
	begun := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		begun = err == nil
		return err
	}
	stopProfile := profile(os.Getenv("DATASTASH_CPU_PROFILE"))
	cmd, err := root.ExecuteC()
	stopProfile()
	if err != nil && !begun {
		err = usageError{err}
	}
	os.Exit(int(report(cmd, err)))
}

// profile writes a CPU profile to path, if one is given.
func profile(path string) (stop func()) {
	if path == "" {
		return func() {}
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		slog.Warn("no profile is written: " + err.Error())
	}
	return pprof.StopCPUProfile
}

// report prints err and returns the exit status.
func report(cmd *cobra.Command, err error) status {
	if err == nil {
		return 0
	}
	if s, ok := errors.AsType[status](err); ok {
		return s
	}
	if usage, ok := err.(usageError); ok {
		printError(usage.error)
	} else {
		printError(err)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "   hint: `%s --help` shows the usage\n", cmd.CommandPath())
		return misused
	}
	return failed
}

func printError(err error) {
	switch err.(type) {
	case *diag.Problem, diag.List:
		fmt.Fprintln(os.Stderr, err)
	default:
		fmt.Fprintln(os.Stderr, "error:", diag.Redact(err.Error()))
	}
}
