package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"datastash/internal/base/logging"
	"datastash/internal/command/batch"
	"datastash/internal/command/batch/script"
	"datastash/internal/config/options"
	"datastash/internal/engine/settings"
	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
)

func init() { commands = append(commands, batchCommand) }

type batchJob struct {
	batch.Settings
	config, level, rejects, dataDir string
	modules                         []string
	test                            bool
}

// moreModules is what a bare -I gives. The names that follow it are arguments.
const moreModules = "..."

func batchCommand() *cobra.Command {
	job := &batchJob{MaxWait: time.Second}
	cmd := &cobra.Command{
		Use:   "batch -c FILE",
		Short: "Run a Batchout job: JSON, XML and text into tables",
		Long: `Run a Batchout job: JSON, XML and text into tables.

Each batch reads the job's inputs into tables, runs its SQL and writes the
results. Without -n or --until-done, batches go on until a signal, and a job that
reads only files waits for one to change. A value that cannot be extracted or cast
is NULL; it is recorded in the rejects file, and the exit status is 3.`,
		Example: `  datastash batch -c job.yml -n 1
  datastash batch -c job.yml -t
  datastash batch -c pages.yml --until-done -W 0
  datastash batch -c job.yml --import-from hhmm_to_minutes`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && job.modules == nil {
				return usagef("batch takes no argument %q; name the config with -c", args[0])
			}
			for _, name := range job.modules {
				if name != moreModules {
					args = append(args, name)
				}
			}
			return job.run(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&job.config, "config", "c", "", "the job's YAML `FILE`")
	flags.IntVarP(&job.Batches, "num-batches", "n", -1, "run `N` batches; a negative number has no end")
	flags.BoolVar(&job.UntilDone, "until-done", false, "stop when a batch finds nothing new")
	flags.VarP((*batchWait)(&job.MinWait), "min-wait-sec", "w", "wait at least this long between batches")
	flags.VarP((*batchWait)(&job.MaxWait), "max-wait-sec", "W", "wait at most this long between batches")
	flags.StringVarP(&job.level, "log-level", "l", "20", "log from this `LEVEL` up: 10 debug, 20 info, 30 warn, 40 error or 50 fatal")
	flags.StringArrayVarP(&job.modules, "import-from", "I", nil, "load component types from each `NAME`.star")
	flags.Lookup("import-from").NoOptDefVal = moreModules
	flags.BoolVarP(&job.test, "test", "t", false, "check the config, and exit")
	flags.StringVar(&job.rejects, "rejects", "", "write what is set aside to `FILE` (default: in the state folder)")
	flags.StringVar(&job.dataDir, "path.data", "", "keep rejects in `FOLDER` (default: $XDG_STATE_HOME/datastash)")
	_ = cmd.MarkFlagRequired("config") // the flag exists
	return cmd
}

type batchWait time.Duration

func (w *batchWait) String() string { return fmt.Sprint(time.Duration(*w).Seconds()) }
func (w *batchWait) Type() string   { return "SECONDS" }

func (w *batchWait) Set(text string) (err error) {
	*(*time.Duration)(w), err = options.ParseDuration(text)
	return err
}

// logLevel takes Python's numbers, or a name.
func (j *batchJob) logLevel() (slog.Level, error) {
	if n, err := strconv.Atoi(j.level); err == nil {
		return slog.Level((n - 20) * 4 / 10), nil
	}
	if level, ok := logging.Levels[strings.ToLower(j.level)]; ok {
		return level, nil
	}
	return 0, usagef("--log-level must be a number from 10 to 50, or debug, info, warn, error or fatal")
}

func (j *batchJob) run(cmd *cobra.Command, modules []string) error {
	level, err := j.logLevel()
	if err != nil {
		return err
	}
	slog.SetDefault(logging.Logger(level, false))
	file, err := settings.ReadFile(j.config)
	if err != nil {
		return err
	}
	custom, err := script.Import(modules, filepath.Dir(j.config))
	if err != nil {
		return err
	}
	job, problems := batch.Load(file, custom, j.test)
	if job == nil {
		return problems
	}
	for _, warning := range problems {
		slog.Warn(warning.Error())
	}
	if j.test {
		_, err := fmt.Println("Configuration OK")
		return errors.Join(err, job.Close())
	}
	dir, err := state.Dir(j.dataDir)
	if err != nil && j.rejects == "" {
		return err
	}
	j.Rejects = rejects.SelectFile(j.rejects, dir, state.RunName("batch"))
	return j.runBatches(untilSignal(cmd.Context()), job)
}

func (j *batchJob) runBatches(ctx context.Context, job *batch.Job) error {
	var c batch.Counts
	stop := logging.ShowProgress(slog.Default(), func() logging.Status { return logging.Status{Rows: c.Rows.Load()} })
	err := errors.Join(job.Run(ctx, j.Settings, &c), job.Close())
	stop()
	var verdict error
	level, line := slog.LevelInfo, fmt.Sprintf("batches: %d, documents: %d, rows: %d; %d written, %d dropped, %d set aside",
		c.Batches.Load(), c.Documents.Load(), c.Rows.Load(), c.Written.Load(), c.Dropped.Load(), c.SetAside.Load())
	if c.SetAside.Load() > 0 {
		if line, verdict = line+" in "+j.Rejects.Path, setAside; !slog.Default().Enabled(ctx, level) {
			level = slog.LevelError
		}
	}
	if err != nil && c.Documents.Load()+c.Written.Load() > 0 {
		printError(err)
		err = failed
	} else if err != nil {
		return err
	}
	logEscapedFormulas(c.EscapedFormulas.Load())
	slog.Log(ctx, level, line)
	return cmp.Or(err, verdict)
}
