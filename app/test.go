package app

import (
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"datastash/internal/base/diag"
	"datastash/internal/command/filtertest"
	"datastash/internal/engine/settings"
)

// testSettings are the settings that change what filters do.
var testSettings = []string{"path.config", "pipeline.ecs_compatibility", "config.support_escapes", "pipeline.redact_message", "on-error", "path.data"}

func init() {
	commands = append(commands, func() *cobra.Command {
		cmd := &cobra.Command{
			Use:   "test CASES... -f CONFIG",
			Short: "Test a config's filters against expected events",
			Long: "Runs the test files of logstash-filter-verifier, or directories of them, against the filters of a config.\n" +
				"No input or output is opened, and the time zone is UTC. Exit status 1 means that an event differs.",
			Example: "  datastash test tests/ -f sales.conf",
			Args:    cobra.MinimumNArgs(1),
			RunE:    runTests,
		}
		for _, o := range settings.Describe() {
			if slices.Contains(testSettings, o.Name) {
				addSettingFlag(cmd.Flags(), o)
			}
		}
		_ = cmd.MarkFlagRequired("path.config") // the flag exists
		return cmd
	})
}

func runTests(cmd *cobra.Command, paths []string) error {
	flags, err := givenSettings(cmd.Flags(), nil)
	if err != nil {
		return err
	}
	var problems diag.List
	process, pipelines := settings.Source{Flags: flags}.Load(&problems)
	if err := problems.Err(); err != nil {
		return err
	} else if len(pipelines) == 0 {
		return usagef("-f is empty; give the path of a config")
	}
	files, err := pipelines[0].Files()
	if err != nil {
		return err
	}
	suites, err := filtertest.ReadSuites(paths)
	if err != nil {
		return err
	}
	time.Local = time.UTC
	if err := os.Setenv("TZ", "UTC"); err != nil { // for Ruby
		return err
	}
	config, err := filtertest.ParseConfig(pipelines[0].Plan(process.DataDir, true), files)
	if err != nil {
		return err
	}
	failedCount, err := config.Run(untilSignal(cmd.Context()), suites, cmd.OutOrStdout())
	if err == nil && failedCount > 0 {
		return failed
	}
	return err
}
