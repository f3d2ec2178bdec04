package app

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"datastash/internal/base/diag"
	"datastash/internal/base/logging"
	"datastash/internal/base/version"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/engine/monitor"
	"datastash/internal/engine/settings"
	"datastash/internal/engine/supervisor"
)

var shorthands = map[string]string{
	"path.config": "f", "config.string": "e", "config.test_and_exit": "t", "pipeline.workers": "w", "pipeline.batch.size": "b",
	"config.reload.automatic": "r", "path.logs": "l", "node.name": "n",
}

func rootCommand() *cobra.Command {
	var source settings.Source
	var extra []string
	cmd := &cobra.Command{
		Use:   "datastash",
		Short: "Get messy CSV, JSON, XML and log files into APIs, databases and clean files",
		Long: "datastash gets messy CSV, JSON, XML and log files into APIs, databases and clean files.\n" +
			"Without a command it runs a Logstash config. Each long flag is also a key of logstash.yml.\n\n" +
			"Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but rows were set aside.",
		Example: "  datastash -f sales.conf --once            run a config to the end of its files\n" +
			"  datastash -f sales.conf -t                only check it\n" +
			"  datastash import sales.csv --to shop.db   load a file, with no config\n" +
			"  datastash validate sales.csv              find what is wrong with a file",
		Version: version.Number,
		Args:    refuseArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if source.Flags, err = givenSettings(cmd.Flags(), extra); err != nil {
				return err
			}
			return runConfigs(cmd, source)
		},
	}
	cmd.SetVersionTemplate("datastash {{.Version}}\n")
	flags := cmd.Flags()
	for _, o := range settings.Describe() {
		flag := addSettingFlag(flags, o)
		for _, alias := range o.Aliases {
			flags.AddFlag(&pflag.Flag{Name: alias, Value: &setting{kind: o.Type()}, NoOptDefVal: flag.NoOptDefVal, Hidden: true})
		}
	}
	for name, short := range map[string]string{"pipeline.batch.delay": "u", "pipeline.ordered": ""} {
		flags.VarPF(new(setting), name, short, "").Hidden = true
	}
	for _, name := range []string{"pipeline.unsafe_shutdown", "config.debug"} {
		flags.AddFlag(&pflag.Flag{Name: name, Value: new(setting), NoOptDefVal: "true", Hidden: true})
	}
	flags.StringVar(&source.Dir, "path.settings", os.Getenv("LS_SETTINGS_DIR"), "the folder that holds logstash.yml and pipelines.yml")
	flags.StringArrayVarP(&extra, "setting", "S", nil, "any setting, as `KEY=VALUE`")
	flags.BoolP("version", "V", false, "print the version")
	cmd.MarkFlagsMutuallyExclusive("path.config", "config.string")
	cmd.MarkFlagsMutuallyExclusive("config.string", "config.reload.automatic")
	return cmd
}

func addSettingFlag(flags *pflag.FlagSet, o options.Option) *pflag.Flag {
	flag := flags.VarPF(&setting{o.Default, o.Type()}, o.Name, shorthands[o.Name], o.Doc)
	if o.Type() == "boolean" {
		flag.NoOptDefVal = "true"
	}
	return flag
}

// setting is a flag that package settings reads.
type setting struct{ text, kind string }

func (s *setting) String() string        { return s.text }
func (s *setting) Set(text string) error { s.text = text; return nil }

func (s *setting) Type() string {
	if s.kind == "boolean" {
		return "bool"
	}
	return s.kind
}

func refuseArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if name, ok := diag.Closest(args[0], names); ok {
		return fmt.Errorf("there is no command %q; did you mean %q?", args[0], name)
	} else if cmd.Flags().Changed("path.config") {
		return fmt.Errorf("-f takes one path, but %q follows; put a glob in quotes", args[0])
	}
	return fmt.Errorf("there is no command %q; run a config with -f, or load a file with import", args[0])
}

func givenSettings(flags *pflag.FlagSet, extra []string) (all []logstash.Entry, err error) {
	for _, pair := range extra {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("-S %s: write it as KEY=VALUE", pair)
		}
		all = append(all, settings.Flag(name, value))
	}
	flags.Visit(func(flag *pflag.Flag) {
		if _, ok := flag.Value.(*setting); ok {
			all = append(all, settings.Flag(flag.Name, flag.Value.String()))
		}
	})
	var problems diag.List
	if (settings.Source{Flags: all}).Load(&problems); problems.Err() != nil {
		printError(problems.Err())
		return nil, misused
	}
	return all, nil
}

func runConfigs(cmd *cobra.Command, source settings.Source) error {
	var problems diag.List
	process, pipelines := source.Load(&problems)
	if err := problems.Err(); err != nil {
		return err
	}
	if len(pipelines) == 0 && source.Dir != "" {
		return usagef("there is no config to run, since %s is missing or empty; write it, or give -f FILE or -e CONFIG", filepath.Join(source.Dir, "pipelines.yml"))
	} else if len(pipelines) == 0 {
		return usagef("there is no config to run; give -f FILE, -e CONFIG, or --path.settings with a pipelines.yml")
	}
	if err := startLog(process); err != nil {
		return err
	}
	a, err := supervisor.New(source, process, pipelines, &problems)
	if err == nil {
		err = problems.Err()
	}
	if err != nil {
		return err
	}
	for _, warning := range problems {
		slog.Warn(warning.Error())
	}
	if process.Test {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "Configuration OK")
		return err
	}
	if process.Monitored() {
		server, err := monitor.Start(process, a.Status)
		if err != nil {
			return err
		}
		defer server.Close()
		slog.Info("monitoring is at http://" + server.Addr)
	}
	ctx := untilSignal(cmd.Context())
	return withSummary(a.Progress, func() error {
		if err := a.Run(ctx); !errors.Is(err, supervisor.ErrLogged) {
			return err
		}
		return failed
	})
}

func startLog(process settings.Process) error {
	var also []io.Writer
	if dir := process.LogDir; dir != "" && !process.Test {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		file, err := os.OpenFile(filepath.Join(dir, "datastash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		also = append(also, file)
	}
	slog.SetDefault(logging.Logger(logging.Levels[process.LogLevel], process.LogFormat == "json", also...))
	return nil
}
